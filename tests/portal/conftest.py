from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.support.agents import use_anthropic_mock
from tools.browser import SIZES, launch_chromium

TIMEOUT_MS = 120_000
expect.set_options(timeout=TIMEOUT_MS)


@pytest.fixture(scope="module")
def browser():
    """Module-scoped, because no other event loop can run on this thread while Playwright does."""
    with launch_chromium() as browser:
        yield browser


@pytest.fixture(params=SIZES)
def make_browser_context(browser, request):
    """Return a factory of empty contexts. A script error or a CSP violation fails the test."""
    contexts, errors = [], []

    def record_policy_violation(message):
        if "Content Security Policy" in message.text:
            errors.append(message.text)

    def make_context(origin):
        options = {"base_url": origin, "ignore_https_errors": True, "reduced_motion": "reduce"}
        context = browser.new_context(**SIZES[request.param], **options)
        context.set_default_timeout(TIMEOUT_MS)
        context.on("weberror", lambda error: errors.append(error.error))
        context.on("console", record_policy_violation)
        contexts.append(context)
        return context

    yield make_context
    for context in contexts:
        context.close()
    assert errors == []


@pytest.fixture
def open_page(make_browser_context):
    """Return a function that opens a path as the owner, over loopback."""

    def open_tab(box, path):
        page = make_browser_context(f"http://127.0.0.1:{box.port}").new_page()
        page.goto(path)
        return page

    return open_tab


@pytest.fixture
def provider(dedicated_box):
    with ExitStack() as stack:
        with ThreadPoolExecutor() as executor:
            mock = executor.submit(stack.enter_context, use_anthropic_mock(dedicated_box))
        yield mock.result()
