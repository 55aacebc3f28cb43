"""A box and the owner's home directory, on each filesystem layout."""

import itertools
import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from box.linux.processes import run_program
from tests.support.trees import run_shell
from tools.scratch.box import ScratchBox
from tools.scratch.machine import chown_to_owner, isolate_process, mount_data_partition, remove_tree

VOLUME_KINDS = ["ext4", "btrfs", "two-filesystems"]
_counter = itertools.count()


@dataclass
class Volume:
    kind: str
    box: ScratchBox
    home: Path

    def create_directory(self, script=":", padded=True):
        """Create a directory and run `script` in it.

        On btrfs, `padded` adds enough files that tasks use a snapshot instead of a copy.
        """
        directory = self.home / f"f{next(_counter)}"
        directory.mkdir()
        chown_to_owner(directory)
        if self.kind == "btrfs" and padded:
            run_shell("mkdir .padding; cd .padding; touch $(seq 101)", directory)
        run_shell(script, directory)
        return directory


@contextmanager
def create_volume(kind, size_mb=1000):
    with ExitStack() as stack:
        root = Path(tempfile.mkdtemp(dir=isolate_process()))
        root.chmod(0o755)
        stack.callback(remove_tree, root)
        disk = root / "disk"
        stack.enter_context(
            mount_data_partition("ext4" if kind == "ext4" else "btrfs", size_mb, disk)
        )
        box = ScratchBox(root, BOX_HOME=(root if kind == "two-filesystems" else disk) / "state")
        stack.enter_context(box)
        box.update_settings(agentFolders=[str(disk / "home")])
        yield Volume(kind, box, disk / "home")
        assert "Traceback" not in box.service_log.read_text(), box.service_log.read_text()


@contextmanager
def fill_filesystem(directory, free_bytes=0):
    """Fill the filesystem of `directory`, including root's reserve, except for `free_bytes`."""
    filler = directory / "filler"
    with filler.open("wb", buffering=0) as file:
        for size in (1 << 20, 4096):
            try:
                while file.write(b"x" * size):
                    pass
            except OSError:
                run_program("sync", "-f", directory)
        file.truncate(max(0, file.tell() - free_bytes))
    run_program("sync", "-f", directory)
    try:
        yield
    finally:
        filler.unlink()
        run_program("sync", "-f", directory)
