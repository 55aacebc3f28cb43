from http.server import SimpleHTTPRequestHandler
from urllib.parse import urlsplit

import pytest

from box.tasks.launch.registry import PACKAGES
from tests.support.agents import serve_http
from tools.agent_packages import get_archive_path


@pytest.fixture(scope="module")
def registry():
    """Serve the real agent packages at their npm registry paths, and yield the base URL."""
    files = {
        urlsplit(package.get_url()).path: get_archive_path(name)
        for name, package in PACKAGES.items()
    }
    for file in files.values():
        assert file.exists(), f"{file} is missing. `python -m tools.agent_packages` fetches it."

    class RegistryHandler(SimpleHTTPRequestHandler):
        def translate_path(self, path):
            return str(files[path])

        def log_message(self, *arguments):
            pass

    with serve_http(RegistryHandler) as port:
        yield f"http://127.0.0.1:{port}/"
