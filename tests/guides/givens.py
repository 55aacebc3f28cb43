"""The preconditions that a code block can request in its `given` mark."""

from tests.support.agents import KEY
from tests.support.certificates import create_self_signed_context
from tests.support.topics import serve_recording_topic
from tools.provider_mock.server import ProviderMock
from tools.scratch.machine import chown_to_owner

_RENAME_COMMAND = 'for name in *; do mv "$name" "2026-10-$name"; done'
_MOCK_RESPONSES = [
    {"tool": "bash", "input": {"command": _RENAME_COMMAND}},
    {"text": "Renamed the receipts."},
]


def start_provider(runner):
    mock = runner.cleanup.enter_context(ProviderMock(KEY, _MOCK_RESPONSES).serve())
    runner.box.vault.write_text(f"ANTHROPIC_BASE_URL={mock.url}\n")
    runner.terminal.environment["KEY"] = KEY


def store_api_key(runner):
    start_provider(runner)
    runner.box.call("PUT", "/api/vault/ANTHROPIC_API_KEY", {"value": KEY}).expect_ok()


def start_webhook_receiver(runner):
    runner.terminal.environment["TOPIC"] = runner.cleanup.enter_context(serve_recording_topic()).url


def create_finished_task(runner):
    runner.box.complete_task("date > today.txt")


def create_certificate(runner):
    create_self_signed_context(runner.home)
    (runner.home / "certificate.pem").rename(runner.home / "fullchain.pem")
    (runner.home / "key.pem").rename(runner.home / "privkey.pem")
    chown_to_owner(runner.home)


def create_sample_files(runner):
    passphrase = runner.terminal.environment["PASSPHRASE"] = "correct-horse-battery"
    for name, text in {
        "Documents/receipts/scan.txt": "Bakery, 7.40\n",
        "receipts/scan.txt": "Bakery, 7.40\n",
        "photos/IMG_0001.JPG": "",
        "notes.txt": "pears\napples\n",
        "passphrase.txt": passphrase,
        "tidy.sh": "mv IMG_0001.JPG beach.jpg\n",
    }.items():
        runner.write_file(name, text)


PRECONDITIONS = {
    "provider": start_provider,
    "key": store_api_key,
    "topic": start_webhook_receiver,
    "task": create_finished_task,
    "certificate": create_certificate,
    "files": create_sample_files,
}
