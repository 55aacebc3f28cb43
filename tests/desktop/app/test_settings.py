"""GurtOS Settings, in the real app."""

import os
import re
import signal

import pytest

from box import __version__
from box.linux.processes import run_program
from firewall.inbound import build_inbound_rules
from tests.api.callers import BOX_V4, Network
from tools.scratch.box import wait_until

pytestmark = pytest.mark.slow
ARGUMENTS = ["--settings"]


def get_setting(app, name):
    return app.box.get("/api/settings")[name]


def test_permissions_page_edits_agent_directories(app, screen, directory):
    app.open("--settings")
    field = re.compile("^Add a folder")
    screen.find_widget(field)
    screen.press_keys("alt+f")
    app.submit_text("~/nowhere")
    screen.find_widget("There is no such folder")
    app.submit_text(f"file://{directory}")
    screen.find_widget(re.compile("^Remove ~/.*receipts$"))
    screen.press("Remove ~/nowhere")
    screen.wait_until_hidden("There is no such folder")
    assert get_setting(app, "agentFolders") == [str(directory)]
    screen.press(re.compile("^Remove ~/.*receipts$"))
    screen.find_widget(re.compile("may be given any folder in your home"))
    screen.press("Remove")
    screen.find_widget(re.compile("^Any folder in your home"))
    assert get_setting(app, "agentFolders") == []


def test_concurrent_removals_apply_and_last_requires_confirmation(app, screen):
    app.box.update_settings(agentFolders=["/srv/a", "/srv/b", "/srv/c", "/srv/d"])
    app.open("--settings", "permissions")

    def remove_while_service_is_stopped(*names):
        screen.find_widget(f"Remove /srv/{names[-1]}")
        os.kill(app.box.pid, signal.SIGSTOP)
        try:
            for name in names:
                screen.press_keys("alt+h")
                screen.find_widget(re.compile("^Hosts, such"), state="focused")
                screen.press(f"Remove /srv/{name}")
                # GTK emits `clicked` after a delay. The focus change shows that the removal ran.
                screen.find_widget(re.compile("^Add a folder"), state="focused")
        finally:
            os.kill(app.box.pid, signal.SIGCONT)

    remove_while_service_is_stopped("a", "b")
    screen.wait_until_hidden(re.compile("^Remove /srv/[ab]"))
    assert get_setting(app, "agentFolders") == ["/srv/c", "/srv/d"]
    remove_while_service_is_stopped("c", "d")
    screen.find_widget(re.compile("may be given any folder in your home"))
    assert get_setting(app, "agentFolders") == ["/srv/d"]
    screen.press("Remove")
    screen.find_widget(re.compile("^Any folder in your home"))


def test_budget_entry_saves_input_and_shows_external_changes(app, screen):
    app.open("--settings", "budget")
    screen.find_widget("$1.00")
    screen.press_keys("alt+b", "ctrl+a")
    app.submit_text("2,5 usd")
    screen.find_widget("$2.50")
    assert get_setting(app, "defaultBudgetCents") == 250
    app.box.update_settings(defaultBudgetCents=7)
    screen.find_widget("$0.07")


def test_daily_limit_is_saved_and_shown_with_spending(app, screen):
    app.open("--settings", "budget")
    screen.find_widget("Spent $0.00 of $20.00 in the last 24 hours")
    screen.press_keys("alt+l", "ctrl+a")
    app.submit_text("35")
    screen.find_widget("Spent $0.00 of $35.00 in the last 24 hours")
    assert get_setting(app, "dailyBudgetCents") == 3500


def test_key_is_listed_by_name_and_removed(app, screen):
    app.box.call("PUT", "/api/vault/FACTORY_API_KEY", {"value": "fk-secret"}).expect_ok()
    app.open("--settings", "keys")
    screen.press("Remove FACTORY_API_KEY")
    screen.press("Remove Key")
    screen.find_widget("No keys yet")
    assert app.box.get("/api/vault") == []


def test_device_is_paired_and_revoked_after_opening_port(app, screen):
    app.box.vault.with_name("firewall.d").mkdir()
    run_program("nft", "--file", "-", stdin=build_inbound_rules(["personal"]).encode())
    try:
        app.open("--settings", "devices")
        screen.press("Let phones connect")
        wait_until(lambda: app.box.get("/api/network")["open"])
    finally:
        run_program("nft", "delete table inet inbound")
    screen.press(re.compile("^It is mine"))
    screen.press("Show Pairing Code")
    screen.find_widget(re.compile("it has no network"))
    assert not screen.find_all("QR code")
    screen.press_keys("Escape")
    screen.wait_until_hidden(re.compile("it has no network"))
    with Network():
        screen.press("Show Pairing Code")
        screen.find_widget(re.compile(f"open https://{BOX_V4}:{app.box.port} on it"))
    code = screen.find_widget(re.compile(r"^\w{4}-\w{4}-\w{4}$")).name
    screen.find_widget("QR code")
    paired = app.box.post("/api/pair", {"code": code, "name": "<b>Phone & co"})
    assert paired["device"]["owner"]
    screen.wait_until_hidden("QR code")
    screen.press("Revoke <b>Phone & co")
    screen.find_widget(re.compile("^“<b>Phone & co” is cut off"))
    screen.press("Revoke Device")
    screen.find_widget("No devices are paired")
    assert app.box.get("/api/devices")[0]["revoked"]


def test_backup_opens_in_the_portal(app, screen):
    read_opened_uris = app.record_opened_uris("x-scheme-handler/http")
    app.open("--settings", "updates")
    screen.find_widget(f"GurtOS {__version__}")
    app.open("--settings", "disk")
    screen.press("Open Portal")
    assert wait_until(read_opened_uris) == [f"http://127.0.0.1:{app.box.port}/settings/backup"]
    assert app.box.call("GET", "/settings/backup").status == 200
