"""Installation of the pinned Python from a local mirror."""

import dataclasses
import hashlib
import io
import json
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from rattler.exceptions import InstallerError

from tools.interpreter.conda import LockedPackage, install_packages, read_lock
from tools.wheels import PYTHON_VERSION

PLACEHOLDER = "/opt/placeholder"


def create_archive():
    """Return a conda package with one file, which contains the installation prefix."""
    entry = {"_path": "prefix.txt", "path_type": "hardlink"}
    entry |= {"prefix_placeholder": PLACEHOLDER, "file_mode": "text"}
    index = {"name": "sample", "version": "1", "build": "0", "build_number": 0}
    files = {
        "prefix.txt": PLACEHOLDER,
        "info/index.json": json.dumps(index),
        "info/paths.json": json.dumps({"paths": [entry], "paths_version": 1}),
    }
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:bz2") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return buffer.getvalue()


@pytest.fixture
def mirrored_package(tmp_path, monkeypatch):
    archive = tmp_path / "mirror/conda-forge/linux-64/sample-1-0.tar.bz2"
    archive.parent.mkdir(parents=True)
    archive.write_bytes(create_archive())
    sha256 = hashlib.sha256(archive.read_bytes()).hexdigest()
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "mirror")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        monkeypatch.setenv("CONDA_CHANNEL_ALIAS", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield LockedPackage("sample", "1", "0", "linux-64", archive.name, sha256)
        server.shutdown()


def test_a_package_is_installed_for_its_runtime_prefix(mirrored_package, tmp_path):
    directory = tmp_path / "prefix"
    install_packages([mirrored_package], directory, Path("/usr/lib/gurtos"))
    assert (directory / "prefix.txt").read_text() == "/usr/lib/gurtos"
    assert (directory / "ssl/cert.pem").readlink() == Path("/etc/ssl/certs/ca-certificates.crt")


def test_package_with_a_mismatched_hash_is_not_installed(mirrored_package, tmp_path):
    directory = tmp_path / "prefix"
    with pytest.raises(InstallerError):
        install_packages([dataclasses.replace(mirrored_package, sha256="0" * 64)], directory)
    assert not (directory / "prefix.txt").exists()


def test_the_lock_has_the_projects_python_version():
    (python,) = (package for package in read_lock() if package.name == "python")
    assert python.version.startswith(f"{PYTHON_VERSION}.")
