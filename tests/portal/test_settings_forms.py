"""A settings form sends only the fields that were edited since it last showed the box's values."""

from playwright.sync_api import expect

from tests.portal.page_helpers import get_button, get_field


def save_form(page):
    """Press Save, and return the request's body."""
    with page.expect_request("**/api/settings") as request:
        get_button(page, "Save").click()
    expect(page.locator("form[aria-busy]")).to_have_count(0)
    return request.value.post_data_json


def test_general_does_not_revert_another_devices_change(dedicated_box, open_page):
    page = open_page(dedicated_box, "/settings/general")
    get_field(page, "Name").fill("First")
    page.get_by_label("Agent", exact=True).select_option("claude")
    page.get_by_label("Budget in dollars", exact=True).fill("2")
    expected = {"name": "First", "defaultWorker": "claude", "defaultBudgetCents": 200}
    assert save_form(page) == expected

    get_field(page, "Name").fill("Typed and then reverted")
    get_field(page, "Name").fill("First")
    get_field(page, "Tasks running at once").fill("3")
    dedicated_box.update_settings(
        name="Second", defaultWorker="droid", defaultBudgetCents=5, maxRunningTasks=4
    )
    expect(get_field(page, "Name")).to_have_value("Second")
    expect(page.get_by_label("Agent", exact=True)).to_have_value("droid")
    assert save_form(page) == {"maxRunningTasks": 3}


def test_permissions_do_not_revert_another_devices_change(dedicated_box, open_page):
    dedicated_box.update_settings(agentFolders=["/srv/b", "/srv/c"])
    page = open_page(dedicated_box, "/settings/permissions")
    page.route("**/settings/permissions", lambda route: route.abort())  # the page stays stale
    dedicated_box.update_settings(
        agentFolders=["/srv/b", "/srv/c", "/srv/d"], allowedHosts=["box.example"]
    )
    get_field(page, "Hosts that a new task may reach").fill("example.com")
    assert save_form(page) == {"defaultHosts": ["example.com"]}

    page.unroute("**/settings/permissions")
    get_field(page, "/srv/b").uncheck()
    get_field(page, "Add folders, one a line").fill("/srv/e")
    dedicated_box.update_settings(agentFolders=["/srv/a", "/srv/b"])
    expect(get_field(page, "/srv/a")).to_be_checked()
    assert save_form(page) == {"agentFolders": ["/srv/a", "/srv/e"]}
