"""Setting and testing the webhook."""

from tests.support.topics import serve_recording_topic

PORTAL = "https://192.168.1.20:7700"


def test_the_webhook_is_set_tested_and_removed(own_cli):
    assert "No webhook is set" in own_cli("webhook").out
    own_cli("webhook", "test", exit_code=5)
    with serve_recording_topic() as topic:
        address = topic.url.encode()
        assert "--portal" in own_cli("webhook", "set", stdin=address, exit_code=2).err
        own_cli("webhook", "set", "--portal", PORTAL, stdin=address)
        own_cli("webhook", "test")
        assert topic.got == [("GurtOS", "This is a test. Notifications work.", f"{PORTAL}/")]
        topic.statuses.append(403)
        assert "returned status 403" in own_cli("webhook", "test", exit_code=1).err
        webhook = own_cli.run_json("webhook", "set", stdin=address + b"-2")
    assert own_cli.run_json("webhook") == webhook == {"host": "127.0.0.1", "portal": PORTAL}
    own_cli("webhook", "remove")
    assert own_cli.box.get("/api/webhook")["host"] is None


def test_the_topic_is_never_taken_as_an_argument_or_repeated(cli):
    as_argument = cli(
        "webhook", "set", "https://ntfy.example/hush", "--portal", PORTAL, exit_code=2
    )
    malformed = cli(
        "webhook", "set", "--portal", PORTAL, stdin=b"ftp://ntfy.example/hush", exit_code=2
    )
    assert "https://" in malformed.err
    assert "hush" not in as_argument.err + malformed.err
