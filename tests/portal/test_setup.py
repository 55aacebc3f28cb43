"""Claiming, first-run setup, pairing and Settings."""

import re

import pytest
from playwright.sync_api import expect

from tests.api.callers import BOX_V4, Network, pair_device
from tests.portal.page_helpers import (
    check_accessibility,
    confirm_dialog,
    expect_status,
    expect_toast,
    get_button,
    get_field,
    get_link,
)


@pytest.fixture(scope="module", autouse=True)
def network():
    """Created before the browser starts, because a network change aborts its requests."""
    with Network() as network:
        yield network


def open_remote_page(make_browser_context, box):
    return make_browser_context(f"https://{BOX_V4}:{box.port}").new_page()


def open_section(page, name):
    get_link(page.get_by_role("navigation", name="Settings"), name).click()
    expect(page).to_have_title(re.compile(f"^{name}"))
    check_accessibility(page)


def test_new_server_is_claimed_and_set_up(make_box, make_browser_context):
    box = make_box(BOX_LISTEN="::", BOX_OWNER="")
    box.start()
    page = open_remote_page(make_browser_context, box)
    page.goto(f"http://{BOX_V4}:{box.port}/")
    expect(page.get_by_role("heading")).to_have_text("Claim this box")
    get_field(page, "Code").fill("AAAA-AAAA-AAAA")
    get_button(page, "Claim").click()
    expect(page.get_by_role("alert")).to_contain_text("wrong, used or expired")
    check_accessibility(page)
    get_field(page, "Code").fill(box.post("/api/pair/start", {"owner": True})["code"].lower())
    get_button(page, "Claim").click()

    get_field(page, "Name").fill("Attic")
    assert page.evaluate("document.cookie") == ""
    get_button(page, "Continue").click()
    get_field(page, "API key").fill(" sk-made-up ")
    check_accessibility(page)
    get_button(page, "Save key").click()
    expect(get_field(page, "Prompt")).to_have_value(re.compile("welcome.txt"))
    assert "sk-made-up" in box.vault.read_text()

    box.call(
        "DELETE", "/api/vault/ANTHROPIC_API_KEY"
    ).expect_ok()  # no agent may call a real provider
    page.reload()
    get_button(page, "Start task").click()
    expect_status(page, "Done")
    expect(page).to_have_title("Write a welcome note · Attic")
    setup = box.get("/api/setup")
    assert (setup["done"], [entry["step"] for entry in setup["steps"]]) == (
        True,
        ["name", "key", "task"],
    )
    get_link(page, "New task").click()
    expect(get_field(page, "Workspace")).to_have_value("home")
    expect(page.get_by_text("My folders")).to_have_count(0)


def test_setup_steps_can_be_skipped_and_first_task_can_use_agent(
    dedicated_box, provider, open_page
):
    provider.turns = [{"tool": "write", "input": {"path": "welcome.txt", "text": "Hello\n"}}]
    page = open_page(dedicated_box, "/")
    get_button(page, "Skip for now").click()
    expect(page.get_by_text("The box already has one")).to_be_visible()
    get_button(page, "Skip for now").click()
    get_button(page, "Start task").click()
    expect(get_field(page, "Lines of welcome.txt")).to_contain_text("Hello")


@pytest.mark.slow
def test_a_phone_pairs_follows_a_link_and_is_revoked(make_box, open_page, make_browser_context):
    box = make_box(BOX_LISTEN="::")
    box.start()
    task = box.complete_task("true", title="Linked")
    owner, phone = open_page(box, "/settings/devices"), open_remote_page(make_browser_context, box)
    get_button(owner, "Show pairing code").click()
    expect(owner.get_by_role("img", name="QR code")).to_be_visible()
    check_accessibility(owner)
    address, code = owner.locator(".invitation :is(strong, .pairing)").all_inner_texts()
    phone.goto(f"{address}/pair#{code}")
    get_field(phone, "Name of this device").fill("Pocket")
    get_button(phone, "Pair").click()
    expect(get_link(phone, "Linked")).to_be_visible()

    external_page = phone.context.new_page()
    external_page.set_content(f'<a href="{address}/tasks/{task}">From another app</a>')
    get_link(external_page, "From another app").click()
    expect(external_page.get_by_role("heading", level=1)).to_have_text("Linked")
    external_page.close()
    phone.goto("/settings/keys")
    expect(phone.get_by_role("heading")).to_have_text("Not allowed")
    check_accessibility(phone)

    get_button(owner, "Revoke Pocket").click()
    confirm_dialog(owner, "Revoke device")
    expect(phone.get_by_role("heading")).to_have_text("Pair this device")
    get_field(phone, "Code").fill(box.post("/api/pair/start")["code"])
    get_button(phone, "Pair").click()
    get_link(phone, "Settings").click()
    get_button(phone, "Sign out").click()
    confirm_dialog(phone, "Sign out")
    expect(phone.get_by_role("heading")).to_have_text("Pair this device")
    assert box.get("/api/devices")[-1]["revoked"]


def test_revoked_cookie_does_not_lock_out_local_owner(dedicated_box, open_page):
    paired = pair_device(dedicated_box)
    dedicated_box.call("DELETE", f"/api/devices/{paired['device']['id']}").expect_ok()
    page = open_page(dedicated_box, "/pair")
    cookie = {"name": f"box-token-{dedicated_box.port}", "value": paired["token"], "url": page.url}
    page.context.add_cookies([cookie])
    page.goto("/log")
    expect(page.get_by_role("heading", level=1)).to_have_text("Log")


@pytest.mark.slow
def test_general_settings_are_saved(dedicated_box, open_page):
    page = open_page(dedicated_box, "/settings")
    check_accessibility(page)
    get_field(page, "Budget in dollars").fill("2.5")
    get_field(page, "Agent").select_option("Droid")
    get_field(page, "Tasks running at once").fill("3")
    get_button(page, "Save").click()
    expect_toast(page, "Saved")
    stored = '{"defaultBudgetCents":250,"defaultWorker":"droid","maxRunningTasks":3}\n'
    assert (dedicated_box.home / "settings.json").read_text() == stored


def test_a_key_is_saved_and_removed(dedicated_box, open_page):
    page = open_page(dedicated_box, "/settings")
    open_section(page, "Keys")
    get_field(page, "Provider").select_option("Factory (Droid)")
    get_field(page, "API key").fill("fk-made-up")
    get_button(page, "Save key").click()
    expect(get_field(page, "API key")).to_be_empty()
    assert "fk-made-up" in dedicated_box.vault.read_text()
    get_button(page, "Remove FACTORY_API_KEY").click()
    confirm_dialog(page, "Remove key")
    assert dedicated_box.get("/api/vault") == []


def test_permissions_are_validated_and_saved(dedicated_box, directory, open_page):
    page = open_page(dedicated_box, "/settings")
    open_section(page, "Permissions")
    get_field(page, "Add folders, one a line").fill(f"{directory}/\n\n")
    get_field(page, "Hosts that a new task may reach").fill("a!b")
    get_button(page, "Save").click()
    expect(page.get_by_role("alert")).to_contain_text("'a!b' is not a host")
    get_field(page, "Hosts that a new task may reach").fill("example.com")
    get_button(page, "Save").click()
    expect_toast(page, "Saved")
    settings = dedicated_box.get("/api/settings")
    assert (settings["agentFolders"], settings["defaultHosts"]) == (
        [str(directory)],
        ["example.com"],
    )
    page.get_by_role("checkbox").uncheck()
    get_button(page, "Save").click()
    expect(page.get_by_role("checkbox")).to_have_count(0)


def test_the_webhook_is_set_tested_and_turned_off(dedicated_box, open_page):
    page = open_page(dedicated_box, "/settings")
    open_section(page, "Notifications")
    get_field(page, "Topic's address").fill("http://127.0.0.1:9/hush")
    get_field(page, "This portal's address, from the phone").fill("box.example:7700")
    get_button(page, "Save").click()
    get_button(page, "Send a test").click()
    expect(page.locator("#try").get_by_role("alert")).to_contain_text("could not be reached")
    assert "hush" not in page.content()
    get_button(page, "Turn off").click()
    expect(page.locator("#announcing")).to_have_count(0)


def test_an_app_is_turned_off(dedicated_box, open_page):
    page = open_page(dedicated_box, "/settings")
    open_section(page, "Apps")
    page.get_by_role("switch").click()
    expect(page.get_by_role("switch")).not_to_be_checked()
    assert not dedicated_box.get("/api/apps")[0]["enabled"]


def test_health_shows_the_service_log(dedicated_box, open_page):
    page = open_page(dedicated_box, "/settings")
    open_section(page, "Health")
    expect(page.locator("#service-log")).to_contain_text(f"port {dedicated_box.port}")


def test_setup_notice_is_hidden_once_tasks_and_key_exist(dedicated_box, open_page):
    dedicated_box.complete_task("true")
    page = open_page(dedicated_box, "/")
    expect(get_link(page, "Finish setup")).to_be_visible()
    dedicated_box.call("PUT", "/api/vault/ANTHROPIC_API_KEY", {"value": "sk-made-up"}).expect_ok()
    page.reload()
    expect(get_field(page, "App grid")).to_be_visible()
    expect(get_link(page, "Finish setup")).to_have_count(0)
