"""The vault, settings and device commands, and remote connections."""

import json
import os
import select
import socket
from pathlib import Path

import pytest

from tests.support.trees import run_shell
from tools.scratch.machine import GUEST_ID

SECRET = "sk-test-0123456789"


def test_a_secret_comes_from_a_prompt_or_standard_input_only(own_cli):
    terminal = own_cli.spawn_terminal("vault", "set", "TYPED")
    terminal.answer_prompt("TYPED", f"{SECRET}-typed")
    assert SECRET not in terminal.expect_exit()
    own_cli("vault", "set", "PIPED", stdin=f"{SECRET}-piped\r\n".encode())
    for misplaced in (["A", SECRET], [f"A={SECRET}"], [SECRET], ["A", f"--value={SECRET}"], ["A"]):
        assert SECRET not in own_cli("vault", "set", *misplaced, exit_code=2).err
    assert SECRET not in own_cli("vault", SECRET, exit_code=2).err
    stored = run_shell(f'. {own_cli.box.vault}; echo "$TYPED $PIPED"', "/", user=0)
    assert stored == f"{SECRET}-typed {SECRET}-piped\n"
    own_cli("vault", "remove", "TYPED")
    assert [key["name"] for key in own_cli.run_json("vault")] == ["PIPED"]


def test_settings_accept_varied_spellings(own_cli, directory):
    def change_setting(*arguments, **options):
        (value,) = own_cli.run_json("settings", *arguments, **options).values()
        return value

    assert change_setting("default-budget-cents", "$2.50") == 250
    assert change_setting("defaultBudgetCents", "40") == 40
    assert change_setting("defaultBudgetCents", "--reset") == 100
    assert change_setting("NAME", "Living", "room") == "Living room"
    assert change_setting("defaultHosts", "a.example, b.example") == ["a.example", "b.example"]
    assert change_setting("defaultHosts", "--remove", "A.example") == ["b.example"]
    assert change_setting("agentFolders", "--add", ".", cwd=directory) == [str(directory)]
    assert change_setting("agentFolders", "--remove", f"{directory}/") == []
    own_cli("settings", "nope", "1", exit_code=5)
    assert "maxRunningTasks" in own_cli("settings", "maxRunningTasks", "0", exit_code=2).err
    assert own_cli.box.get("/api/settings")["name"] == "Living room"
    assert own_cli("owner", "guest").out == own_cli("owner").out == "guest\n"


def test_connect_shows_the_certificate_and_saves_a_private_login(own_cli, directory):
    own_cli.box.complete_task("true", folder=directory)
    shared = own_cli.box.complete_task("true")
    code, address = own_cli.run_json("pair"), f"localhost:{own_cli.box.port}"
    terminal = own_cli.spawn_terminal("connect", address, "--name", "Laptop", BOX_HOME="")
    terminal.expect_output(code["fingerprint"][:47])
    terminal.answer_prompt("the same?", "y")
    terminal.answer_prompt("Pairing code", code["code"].lower())
    terminal.expect_exit()
    login = Path(own_cli.environment["XDG_CONFIG_HOME"], "box/login.json")
    assert login.stat().st_mode & 0o777 == 0o600
    assert [task["id"] for task in own_cli.run_json("tasks", BOX_HOME="")] == [shared]
    assert address in own_cli("status", BOX_HOME="").out
    assert len(own_cli("log", "-n", "3", BOX_HOME="").out.splitlines()) == 3
    own_cli("vault", exit_code=6, BOX_HOME="")
    assert "Laptop" in own_cli("devices").out
    own_cli("devices", "revoke", "laptop")
    own_cli("tasks", exit_code=6, BOX_HOME="")
    own_cli("disconnect")
    assert not login.exists()


def test_environment_variables_select_a_remote_box(own_cli, directory):
    code, address = own_cli.run_json("pair", "--owner"), f"127.0.0.1:{own_cli.box.port}"
    code_input = {"stdin": code["code"].encode()}
    own_cli("connect", address, exit_code=2, **code_input)
    own_cli("connect", address, "--fingerprint", "00" * 32, exit_code=7, **code_input)
    own_cli("connect", address, "--fingerprint", code["fingerprint"], **code_input)
    login = Path(own_cli.environment["XDG_CONFIG_HOME"], "box/login.json")
    remote = {
        "BOX_URL": address,
        "BOX_TOKEN": json.loads(login.read_text())["token"],
        "BOX_FINGERPRINT": code["fingerprint"].replace(":", "").lower(),
    }
    run = ("run", "touch made", "--worker", "script", "--keep")
    assert "full path" in own_cli(*run, ".", cwd=directory, exit_code=2, **remote).err
    own_cli(*run, directory, **remote)
    assert (directory / "made").exists()
    own_cli("tasks", exit_code=7, **remote | {"BOX_FINGERPRINT": ""})
    own_cli("tasks", "--local", **remote | {"BOX_FINGERPRINT": ""})


@pytest.mark.parametrize("listen", ["127.0.0.1", "0.0.0.0", "::"])
def test_no_request_is_sent_to_another_accounts_listener_on_a_stale_port(cli, make_box, listen):
    box = make_box(BOX_LISTEN=listen)
    box.start()
    cli.run_as_owner("vault", BOX_HOME=str(box.home))
    box.kill()
    with socket.socket() as listener:
        os.fchown(listener.fileno(), GUEST_ID, GUEST_ID)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(("127.0.0.1", box.port))
        listener.listen()
        cli.run_as_owner(
            "vault", "set", "KEY", stdin=b"secret", exit_code=7, BOX_HOME=str(box.home)
        )
        assert not select.select([listener], [], [], 0)[0]
    box.start()


@pytest.mark.parametrize("is_reachable", [True, False])
def test_disconnect_revokes_the_token_or_reports_the_failure(own_cli, is_reachable):
    code, address = own_cli.run_json("pair"), f"127.0.0.1:{own_cli.box.port}"
    own_cli("connect", address, "--fingerprint", code["fingerprint"], stdin=code["code"].encode())
    if not is_reachable:
        own_cli.box.stop()
    result = own_cli("disconnect", "--json")
    assert json.loads(result.out) == {"disconnected": True, "revoked": is_reachable}
    assert ("may still be valid" in result.err) != is_reachable
    assert own_cli.run_json("disconnect") == {"disconnected": False, "revoked": False}
    own_cli.box.restart()
    assert [device["revoked"] for device in own_cli.box.get("/api/devices")] == [is_reachable]
