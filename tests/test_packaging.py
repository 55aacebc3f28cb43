"""The service works when it is installed outside the checkout."""

import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.support.trees import get_changes, read_contents, run_shell, snapshot_tree
from tools.cache import CHECKOUT
from tools.commands import run
from tools.scratch.box import ScratchBox
from tools.wheels import build_wheel, get_image_pins

PACKAGES = ["appliance", "box", "desktop", "firewall", "identity"]


def list_source_files(*directories):
    """Return the tracked files and the untracked files that git does not ignore."""
    output = run(
        ["git", "-C", CHECKOUT, "ls-files", "-z", "-co", "--exclude-standard", *directories]
    )
    return {name for name in output.split("\0") if (CHECKOUT / name).is_file()}


def create_git_repository(repository):
    """Commit a copy of the source to `repository`, and return its URL for pip."""
    for name in list_source_files():
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECKOUT / name, repository / name)
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--no-verify", "-m", "."]):
        run([*git, *command])
    return f"git+{repository.as_uri()}"


def install_into_venv(source, venv):
    """Install `source` offline, reusing this venv's dependencies. Return the site-packages path."""
    run([sys.executable, "-m", "venv", "--without-pip", venv])
    site_packages = next(venv.glob("lib/python*/site-packages"))
    # Python ignores the .pth files in a directory added this way, including the checkout's.
    (site_packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed"]
    run([venv / "bin/python", "-m", "pip", "install", "--no-compile", *offline, source])
    return site_packages


@pytest.mark.slow
@pytest.mark.parametrize(
    "create_source", [build_wheel, create_git_repository], ids=["wheel", "git"]
)
def test_installed_package_keeps_and_undoes_a_task(create_source, scratch_directory, directory):
    venv = scratch_directory / "venv"
    site_packages = install_into_venv(create_source(scratch_directory / "source"), venv)
    installed_files = {
        str(path.relative_to(site_packages))
        for package in PACKAGES
        for path in (site_packages / package).rglob("*")
        if path.is_file()
    }
    assert installed_files == list_source_files(*PACKAGES)
    module_path = run([venv / "bin/python", "-I", "-c", "import box; print(box.__file__)"])
    assert Path(module_path.strip()).is_relative_to(site_packages)

    run_shell("echo 12.50 > total.txt; echo scan > scan-1.pdf", directory)
    original_tree = snapshot_tree(directory)
    with ScratchBox(scratch_directory, command=[str(venv / "bin/box")]) as box:
        task_id = box.complete_task(
            "echo 4.20 >> total.txt; mv scan-1.pdf bakery.pdf", folder=directory
        )
        assert get_changes(box, task_id) == {
            "bakery.pdf": "added",
            "scan-1.pdf": "deleted",
            "total.txt": "modified",
        }
        assert snapshot_tree(directory) == original_tree
        box.post(f"/api/tasks/{task_id}/keep")
        assert read_contents(directory) == {"bakery.pdf": b"scan\n", "total.txt": b"12.50\n4.20\n"}
        box.post(f"/api/tasks/{task_id}/undo")
        assert snapshot_tree(directory) == original_tree


def test_image_pins_are_filtered_by_platform_marker():
    lock = (
        "both==1 \\\n    --hash=sha256:a \\\n    --hash=sha256:b\n"
        "forked==1 ; platform_machine != 'x86_64' \\\n    --hash=sha256:c\n"
        "forked==2 ; platform_machine == 'x86_64' \\\n    --hash=sha256:d\n"
        "windows==1 ; sys_platform == 'win32' \\\n    --hash=sha256:e\n"
    )
    assert get_image_pins(lock) == [
        "both==1 --hash=sha256:a --hash=sha256:b",
        "forked==2 --hash=sha256:d",
    ]
