"""Each page's code blocks run unmodified, in order, on a new box."""

import pytest

from tests.guides.pages import PAGES, Block

GUIDES = [page for page in PAGES if any(block.is_executable for block in page.blocks)]


@pytest.mark.parametrize("page", GUIDES, ids=str)
def test_page_blocks_run_successfully(page, guide_runner):
    for block in page.blocks:
        if block.is_executable:
            print(f"Running {block.location}")
            guide_runner.run_block(block)


def test_failing_block_raises_an_assertion_error(guide_runner):
    for language, marks, text, expected_error in [
        ("sh", {}, "false\ntrue\n", "exited with status 1"),
        ("sh", {}, "curl -s 127.0.0.1:7700/api/nowhere | cat\n", "404"),
        ("sh", {"types": "y"}, "true\n", "No prompt consumed"),
        ("python", {}, "import nowhere\n", "ModuleNotFoundError"),
        ("console", {}, "$ echo 2\n1\n", "Expected output"),
        ("console", {"varies": "t1"}, "$ echo t2 t3\nt1 t1\n", "Expected output"),
    ]:
        with pytest.raises(AssertionError, match=expected_error):
            guide_runner.run_block(Block("sample.md:1", language, marks, text))
