"""The media types that a browser may display inline. None can run scripts."""

from box.api.downloads import OCTET_STREAM
from box.formatting.changes import get_viewable_media_type


def get_preview_media_type(path: str) -> str:
    """Return `OCTET_STREAM`, which forces a download, for other types such as SVG and HTML."""
    return get_viewable_media_type(path) or OCTET_STREAM
