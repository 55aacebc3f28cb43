import pytest
from hypothesis import given
from hypothesis import strategies as st

from box.models.hosts import HostRule


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        (" Example.COM ", "example.com"),
        ("https://user:secret@example.com/a/b?c#d", "example.com"),
        ("example.com/docs", "example.com"),
        ('"example.com."', "example.com"),
        ("HTTP://Example.com:8080/", "example.com:8080"),
        ("https://*.Example.com/*", "*.example.com"),
        (".example.com", "*.example.com"),
        ("bücher.example", "xn--bcher-kva.example"),
        ("::1", "[::1]"),
        ("[FD00:0::1]:80", "[fd00::1]:80"),
        ("::ffff:10.0.0.1", "10.0.0.1"),
        ("*", "*"),
    ],
)
def test_an_entry_is_normalized(typed, stored):
    assert str(HostRule.parse(typed)) == stored


@pytest.mark.parametrize(
    "typed",
    [
        *("", "a b", "a.com, b.com", "a.*.com", "*a.com", "a.com:0", "a.com:99999", "a.com:x"),
        *("127.1", "0x7f000001", "10.0.0.0/8", "*.10.0.0.1", "fe80::1%eth0", "http://"),
    ],
)
def test_an_invalid_host_is_rejected(typed):
    with pytest.raises(ValueError, match="is not a host"):
        HostRule.parse(typed)


@given(st.text("aB1.:*/[]-%é ", max_size=12))
def test_a_stored_entry_round_trips(typed):
    try:
        rule = HostRule.parse(typed)
    except ValueError:
        return
    assert HostRule.parse(str(rule)) == rule


@pytest.mark.parametrize(
    ("entry", "host", "port", "matches"),
    [
        ("example.com", "example.com", 22, True),
        ("example.com", "www.example.com", 443, False),
        ("example.com:443", "example.com", 80, False),
        ("*.example.com", "a.b.example.com", 443, True),
        ("*.example.com", "example.com", 443, False),
        ("*.example.com", "notexample.com", 443, False),
        ("*", "example.org", 443, True),
    ],
)
def test_matching(entry, host, port, matches):
    assert HostRule.parse(entry).matches(host, port) == matches


def test_the_api_stores_the_normalized_form_and_reports_an_invalid_entry(box, workspace):
    task = box.run_task("true", workspace=workspace, hosts=["HTTPS://Example.com/a", "example.com"])
    assert task["hosts"] == ["example.com"]
    reply = box.call("POST", "/api/tasks", {"worker": "script", "prompt": ":", "hosts": ["a b"]})
    assert reply.status == 400
    assert "'a b' is not a host" in reply.json["error"]
