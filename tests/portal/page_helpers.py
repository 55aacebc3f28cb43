"""Locators by role and label, and accessibility checks."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

_AXE = Axe()
_HAS_HORIZONTAL_OVERFLOW = (
    "document.documentElement.scrollWidth > document.documentElement.clientWidth"
)


def get_button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def get_link(scope, name):
    return scope.get_by_role("link", name=name).first


def get_field(scope, label):
    return scope.get_by_label(label, exact=True)


def confirm_dialog(page, button_name):
    get_button(page.get_by_role("alertdialog"), button_name).click()
    expect(page.get_by_role("alertdialog")).to_have_count(0)


def expect_status(page, label):
    expect(page.locator("#heading").get_by_role("status")).to_have_text(label)


def expect_toast(page, text):
    expect(page.locator("#said")).to_have_text(text)


def check_accessibility(page):
    """Assert no axe violation and no horizontal overflow. Phone sizes use the dark scheme."""
    page.wait_for_load_state()
    expect(page.locator("[aria-busy]")).to_have_count(0)
    is_phone = page.viewport_size["width"] < 500
    page.emulate_media(color_scheme="dark" if is_phone else "light")
    results = _AXE.run(page)
    assert results.violations_count == 0, results.generate_report()
    assert not page.evaluate(_HAS_HORIZONTAL_OVERFLOW)
