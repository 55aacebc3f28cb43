"""Live updates: steps, costs, approvals, and reconnection after a restart."""

import pytest
from playwright.sync_api import expect

from tests.portal.page_helpers import (
    check_accessibility,
    confirm_dialog,
    expect_status,
    get_button,
    get_field,
    get_link,
)
from tests.support.agents import MODEL
from tests.support.gates import ASK_COMMAND, release_task, wait_for_approval


@pytest.mark.slow
def test_agent_approval_is_granted_from_notification(dedicated_box, provider, open_page):
    provider.usage = {"input_tokens": 10_000, "output_tokens": 0}
    provider.turns = [
        {"text": "Buying <paper>.", "tool": "shopping_buy", "input": {"item": "paper"}}
    ]
    page = open_page(dedicated_box, "/tasks")
    expect(page.get_by_role("heading", name="No tasks yet")).to_be_visible()
    check_accessibility(page)
    dedicated_box.post("/api/tasks", {"title": "Restock", "prompt": "Buy paper", "model": MODEL})
    notification = get_field(page, "Notifications").get_by_role("article")
    expect(notification).to_contain_text("Printer paper, 500 sheets for $6.99?")
    expect(page).to_have_title("(1) Tasks · GurtOS")
    check_accessibility(page)

    get_link(notification, "Restock").click()
    expect_status(page, "Needs you")
    expect(page.locator("#steps")).to_contain_text("Buying <paper>.")
    expect(page.locator("#cost")).to_contain_text("$0.03 of a $1.00 budget")
    expect(get_button(page, "Undo task")).to_have_count(0)
    check_accessibility(page)
    get_button(page, "Approve").click()
    expect_status(page, "Done")
    expect(page.locator("#cost")).to_contain_text("$0.06")

    get_button(page, "Undo task").click()
    expect(page.get_by_role("alertdialog")).to_contain_text("$0.06 spent on model calls")
    confirm_dialog(page, "Undo task")
    expect(page.locator("#reach")).to_contain_text("Refunded $6.99")
    get_link(page, "See all in the log").click()
    expect(page.locator("#events li").first).to_contain_text("Refunded $6.99")
    check_accessibility(page)


def test_approval_is_denied_or_dismissed_without_losing_input(dedicated_box, open_page):
    page = open_page(dedicated_box, "/tasks/new")
    get_field(page, "Prompt").fill("Half a thought")
    first = dedicated_box.submit_task(ASK_COMMAND, title="First")
    expect(get_button(page, "Deny")).to_be_visible()
    expect(get_field(page, "Prompt")).to_be_focused()
    get_button(page, "Deny").click()
    expect(page.get_by_role("article")).to_have_count(0)
    assert dedicated_box.get("/api/approvals", task=first)[0]["state"] == "denied"

    second = dedicated_box.submit_task(ASK_COMMAND, title="Second")
    get_button(page, "Later").click()
    expect(page.get_by_role("article")).to_have_count(0)
    expect(get_field(page, "Prompt")).to_have_value("Half a thought")
    get_button(page, "Start task").click()
    expect(page.get_by_role("alert")).to_contain_text("needs a model key")

    get_link(page, "Needs you").click()
    expect(page.get_by_role("article")).to_contain_text("Second")
    check_accessibility(page)
    release_task(dedicated_box, second)
    expect(page.get_by_role("heading", name="Nothing needs you")).to_be_visible()


def test_steps_update_live_and_running_task_can_be_stopped(box, workspace, open_page):
    step = """curl -sf --unix-socket "$BOX_SOCKET" http://box/step -d '{"text": "Halfway"}'"""
    task = box.submit_task(f"{ASK_COMMAND}; {step}; sleep 600", workspace=workspace)
    wait_for_approval(box, task)
    page = open_page(box, f"/tasks/{task}")
    get_button(page, "Approve").click()
    expect(page.locator("#steps li")).to_contain_text(["Halfway", "Working"])
    get_button(page, "Stop…").click()
    confirm_dialog(page, "Undo task")
    expect_status(page, "Undone")


@pytest.mark.slow
def test_eight_tabs_reconnect_after_restart(make_box, open_page):
    box = make_box(BOX_PORT="7700")
    box.start()
    first_tab = open_page(box, "/tasks")
    tabs = [first_tab, *(first_tab.context.new_page() for _ in range(7))]
    for tab in tabs[1:]:
        tab.goto("/tasks")
    tabs.pop().close()  # This tab held the event stream.
    box.complete_task("true", title="Before")
    for tab in tabs:
        expect(get_link(tab, "Before")).to_be_visible()
    box.kill()
    expect(first_tab.locator("#offline")).to_contain_text("Reconnecting")
    box.start()
    box.complete_task("true", title="After")
    for tab in tabs:
        expect(get_link(tab, "After")).to_be_visible()
        expect(tab.locator("#offline")).to_be_empty()
