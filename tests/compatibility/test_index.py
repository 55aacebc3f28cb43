"""`index.db` is a cache, so each version rebuilds one that lacks its fields."""

from tests.compatibility.versions import run_box
from tests.support.trees import run_shell


def test_conflict_cached_by_the_released_version_reports_its_paths(scratch_directory, directory):
    with run_box("released", scratch_directory) as box:
        url = f"/api/tasks/{box.complete_task('echo task >a', folder=directory)}"
        run_shell("echo owner >a", directory)
        assert box.call("POST", f"{url}/keep").status == 409
        box.stop()
        assert (box.home / "index.db").exists()
    with run_box("current", scratch_directory) as box:
        assert box.get(url)["conflicts"] == ["a"]
    with run_box("released", scratch_directory) as box:
        assert box.get(url)["review"] == "conflict"
