from urllib.parse import urlsplit

import pytest

from tests.guides.pages import PAGES, README, Page


def list_link_targets(page):
    """Return (path, anchor) for each link in `page` that has no URL scheme."""
    links = (link for link in map(urlsplit, page.links) if not link.scheme)
    return [
        ((page.path.parent / link.path).resolve() if link.path else page.path, link.fragment)
        for link in links
    ]


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_links_and_anchors_resolve(page):
    for file, anchor in list_link_targets(page):
        assert file.exists()
        assert not anchor or anchor in Page(file).anchors, f"{file.name}#{anchor}"


def test_readme_links_to_every_page():
    assert {page.path for page in PAGES[1:]} - {
        file for file, _ in list_link_targets(README)
    } == set()


def test_every_image_is_referenced():
    linked_paths = {file for page in PAGES for file, _ in list_link_targets(page)}
    assert set(README.path.parent.glob("docs/images/*")) - linked_paths == set()
