"""The vault, the settings, the owner and first-run setup, through the API."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.api.callers import get_status_and_code, make_account_caller


def read_event_payloads(box):
    envelope_keys = ("seq", "at", "prev")
    return [{k: v for k, v in e.items() if k not in envelope_keys} for e in box.get("/api/log")]


def test_vault_reports_which_keys_run_agents(dedicated_box):
    expected_names = ["ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "FACTORY_API_KEY"]
    names = [*expected_names, "ANTHROPIC_MODEL", "ANTHROPIC_API_KEY_OLD", "FACTORY_API_BASE_URL"]
    dedicated_box.vault.write_text("".join(f"{name}=x\n" for name in names))
    assert [
        key["name"] for key in dedicated_box.get("/api/vault") if key.get("runsAgents")
    ] == expected_names


def test_key_is_set_listed_and_removed_without_exposing_value(dedicated_box):
    manual_content = b"# Mine\r\nexport OTHER = 'by hand'\r\n"
    dedicated_box.vault.write_bytes(manual_content)
    key = dedicated_box.call(
        "PUT", "/api/vault/anthropic_api_key", {"value": " sk-secret\n"}
    ).expect_ok()
    assert dedicated_box.vault.read_bytes() == manual_content + b"ANTHROPIC_API_KEY=sk-secret\r\n"
    assert dedicated_box.vault.stat().st_mode & 0o777 == 0o600
    dedicated_box.restart(kill=True)
    assert dedicated_box.get("/api/vault") == [key, {"name": "OTHER", "setAt": None}]
    metadata_file = dedicated_box.home / "vault-meta.json"
    assert json.loads(metadata_file.read_text()) == {"ANTHROPIC_API_KEY": {"setAt": key["setAt"]}}
    assert dedicated_box.call("GET", "/api/vault/ANTHROPIC_API_KEY").status == 405
    assert dedicated_box.call("DELETE", "/api/vault/ANTHROPIC_API_KEY").expect_ok() == key
    assert get_status_and_code(dedicated_box.call("DELETE", "/api/vault/ANTHROPIC_API_KEY")) == (
        404,
        "no_such_key",
    )
    assert (dedicated_box.vault.read_bytes(), json.loads(metadata_file.read_text())) == (
        manual_content,
        {},
    )
    assert read_event_payloads(dedicated_box) == [
        {"type": kind, "who": "owner", "name": "ANTHROPIC_API_KEY"}
        for kind in ("vault.set", "vault.removed")
    ]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *((name, "sk-secret") for name in ("1A", "A-B", "A%3Db", "A%0AB", "%FF", "A" * 129)),
        *(("A", value) for value in (" ", "sk-secret\0", "sk-secret\ud800", ["sk-secret"])),
    ],
    ids=ascii,
)
def test_invalid_key_is_rejected_without_echoing_value(server, name, value):
    before = server.vault.read_bytes()
    response = server.call("PUT", f"/api/vault/{name}", {"value": value})
    assert get_status_and_code(response) == (400, "invalid_request")
    assert b"sk-secret" not in response.body
    assert server.vault.read_bytes() == before


def test_concurrent_key_updates_are_all_stored(server):
    names = [f"KEY_{number:02}" for number in range(20)]
    with ThreadPoolExecutor(20) as pool:
        pool.map(lambda name: server.call("PUT", f"/api/vault/{name}", {"value": name}), names)
    assert [key["name"] for key in server.get("/api/vault") if key["setAt"]] == names


def test_only_changed_settings_are_stored_and_logged(dedicated_box):
    defaults = dedicated_box.get("/api/settings")
    for _ in range(2):
        dedicated_box.update_settings(name="Attic", defaultBudgetCents=0)
    for invalid_fields in ({"nmae": "x"}, {"default_budget_cents": 1}, {"defaultBudgetCents": "5"}):
        response = dedicated_box.call(
            "PATCH", "/api/settings", {"name": "Cellar", **invalid_fields}
        )
        assert get_status_and_code(response) == (400, "invalid_request")
        assert next(iter(invalid_fields)) in response.json["error"]
    dedicated_box.restart(kill=True)
    stored = json.loads((dedicated_box.home / "settings.json").read_text())
    assert stored == {"name": "Attic", "defaultBudgetCents": 0}
    assert dedicated_box.get("/api/settings") == defaults | stored
    keys = ["name", "defaultBudgetCents"]
    assert read_event_payloads(dedicated_box) == [
        {"type": "settings.changed", "who": "owner", "keys": keys}
    ]


def test_owner_change_is_immediate_and_persistent(dedicated_box):
    for user, code in (("root", "root_owner"), ("no such", "no_such_user")):
        assert get_status_and_code(dedicated_box.call("PUT", "/api/owner", {"user": user})) == (
            400,
            code,
        )
    for _ in range(2):
        assert dedicated_box.call("PUT", "/api/owner", {"user": "guest"}).expect_ok() == {
            "user": "guest"
        }
        assert make_account_caller(dedicated_box, "guest").get("/api/me") == {
            "owner": True,
            "device": None,
        }
        assert make_account_caller(dedicated_box, "owner").call("GET", "/api/me").status == 401
        dedicated_box.restart()
    assert json.loads((dedicated_box.home / "owner.json").read_text()).keys() == {"user", "setAt"}
    assert read_event_payloads(dedicated_box) == [
        {"type": "owner.changed", "who": "owner", "user": "guest"}
    ]


def test_setup_steps_persist_and_first_task_does_not_finish_setup(dedicated_box):
    for step in ({"step": "key", "skipped": True}, {"step": "name"}, {"step": "key"}):
        dedicated_box.post("/api/setup/step", step)
    dedicated_box.complete_task("true")
    dedicated_box.restart(kill=True)
    setup = dedicated_box.get("/api/setup")
    assert not setup["done"]
    assert [(s["step"], s["skipped"]) for s in setup["steps"]] == [("name", False), ("key", False)]
    finished = dedicated_box.post("/api/setup/finish")
    assert finished["done"]
    assert dedicated_box.post("/api/setup/finish") == finished


def test_setup_is_done_if_tasks_predate_setup_file(dedicated_box):
    dedicated_box.complete_task("true")
    dedicated_box.stop()
    (dedicated_box.home / "setup.json").unlink()
    dedicated_box.start()
    assert dedicated_box.get("/api/setup")["done"]
    assert json.loads((dedicated_box.home / "setup.json").read_text())["done"]
