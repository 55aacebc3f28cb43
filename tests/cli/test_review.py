"""diff, file, keep, unkeep and undo."""

import os
import subprocess

import pytest

from tests.support.trees import read_contents, run_shell


def test_a_piped_diff_is_the_exact_patch(cli, directory):
    run_shell(r"printf 'a\r\nb' > crlf; echo x > 'old name'; echo gone > gone", directory)
    script = r"""printf 'a\r\nc\033[0m' > crlf; mv 'old name' 报告; rm gone
        printf 'caf\351\n' > "$(printf 'caf\351')"; printf '\0' > binary"""
    task = cli.box.complete_task(script, folder=directory)
    result = cli("diff", task)
    assert result.stdout == os.fsencode(cli.box.get(f"/api/tasks/{task}/diff")["diff"])
    assert "Not in the patch: binary  (It is a binary file.)" in result.err
    subprocess.run(["git", "apply"], input=result.stdout, cwd=directory, check=True)
    assert read_contents(directory) == {
        "crlf": b"a\r\nc\x1b[0m",
        "报告": b"x\n",
        "caf\udce9": b"caf\xe9\n",
    }
    binary_patch = cli("diff", "--binary", task, "binary").stdout
    subprocess.run(["git", "apply"], input=binary_patch, cwd=directory, check=True)
    assert (directory / "binary").read_bytes() == b"\0"


def test_a_patch_that_the_api_truncates_is_piped_completely(cli, directory):
    script = "mkdir -p d/e; for f in a d/1 d/2 d/e/3 z; do seq -f %099g 15000 > $f; done"
    task = cli.box.complete_task(script, folder=directory)
    assert cli.box.get(f"/api/tasks/{task}/diff", path="d")["truncated"]
    assert "later files are cut" in cli.spawn_terminal("diff", task, PAGER="tail -1").expect_exit()
    subprocess.run(["git", "apply"], input=cli("diff", task).stdout, cwd=directory, check=True)
    sizes = {name: len(data) for name, data in read_contents(directory).items() if data != "folder"}
    assert sizes == dict.fromkeys(["a", "d/1", "d/2", "d/e/3", "z"], 1_500_000)


@pytest.mark.parametrize(
    ("working_directory", "argument", "expected"),
    [
        ("/", "sub/a", ["sub/a"]),
        ("/", "./sub/", ["sub/a", "sub/b"]),
        ("/", "{folder}/a", ["a"]),
        ("/", "{folder}/../link/a", ["a"]),
        ("{folder}/..", "receipts/sub/b", ["sub/b"]),
        ("{folder}/sub", "a", ["sub/a"]),
        ("{folder}/sub", "../a", ["a"]),
        ("{folder}/sub", ".", ["sub/a", "sub/b"]),
        ("{folder}/sub", "sub/b", ["sub/b"]),
        ("{folder}", ".", ["a", "sub/a", "sub/b"]),
        ("{folder}/other", ".", None),
        ("{folder}/other", "./a", None),
        ("/", ".", None),
        ("/", "/a", None),
        ("/", "sub/..", None),
        ("{folder}", "", None),
    ],
)
def test_keep_resolves_relative_and_absolute_paths(
    cli, directory, working_directory, argument, expected
):
    run_shell("mkdir sub other; ln -s receipts ../link", directory)
    task = cli.box.complete_task("touch a sub/a sub/b", folder=directory)
    options = {"cwd": working_directory.format(folder=directory), "exit_code": 0 if expected else 5}
    cli("keep", task, argument.format(folder=directory), **options)
    assert sorted(read_contents(directory).keys() - {"sub", "other"}) == (expected or [])


def test_paths_resolve_in_a_task_with_several_roots(cli, directory):
    run_shell("mkdir one two", directory)
    folders = [str(directory / "one"), str(directory / "two")]
    task = cli.box.complete_task("echo 1 > one/x; echo 2 > two/x", folders=folders)
    assert cli("diff", task, "x", cwd=directory / "one").out.count("diff --git") == 1
    assert "Left to review: 1 added" in cli("keep", task, "x", cwd=directory / "two").out
    assert read_contents(directory) == {"one": "folder", "two": "folder", "two/x": b"2\n"}


def test_keep_unkeep_and_undo_with_conflicts(cli, directory):
    run_shell("echo old > note", directory)
    task = cli.box.complete_task("echo new > note; touch extra", folder=directory)
    cli("keep", task)
    cli("unkeep", task)
    assert read_contents(directory) == {"note": b"old\n"}
    cli("keep", task)
    assert cli.run_json("undo", task, "--preview")["removed"] == ["extra"]
    unconfirmed = cli("undo", task, exit_code=2).err
    assert all(text in unconfirmed for text in ("comes out   extra", "comes back  note", "--yes"))
    run_shell("echo mine > note", directory)
    assert cli.run_json("undo", task, "--yes", exit_code=3)["conflicts"] == ["note"]
    run_shell("echo new > note", directory)
    cli("undo", "-y", task)
    assert read_contents(directory) == {"note": b"old\n"}


def test_saving_a_changed_file_never_overwrites(cli, directory):
    run_shell(r"printf '\0old' > scan.pdf", directory)
    task = cli.box.complete_task(r"printf '\0new' > scan.pdf", folder=directory)
    cli("file", task, "scan.pdf", cwd=directory)
    cli("file", task, "scan.pdf", "-o", "scan.pdf", cwd=directory, exit_code=2)
    assert read_contents(directory) == {"scan.pdf": b"\0old", "scan.after.pdf": b"\0new"}
    assert cli("file", task, "scan.pdf", "--before", "-o", "-").stdout == b"\0old"


def test_workspace_upload_and_download_round_trip(cli, workspace, scratch_directory):
    source = scratch_directory / "in"
    (source / "deep").mkdir(parents=True)
    names = ["deep/报告 1.txt", 'a";b\\c%20', 'caf\udce9 "x"', "new\nline", "-dash"]
    for name in names:
        (source / name).write_bytes(os.fsencode(name) + b"\r\n--\xff")
    (source / "link").symlink_to("/etc/hostname")
    assert "Left out" in cli("upload", source, "--to", "docs", "-w", workspace).err
    (source / "link").unlink()
    assert read_contents(cli.box.home / "views" / workspace / "docs/in") == read_contents(source)
    assert "deep/" in cli("files", "docs/in", "-w", workspace).out
    assert workspace in cli("workspaces").out
    cli("download", "docs/in/-dash", "-w", workspace, cwd=scratch_directory)
    assert (scratch_directory / "-dash").read_bytes() == b"-dash\r\n--\xff"
    cli("download", "docs/in/", "-w", workspace, cwd=scratch_directory)
    assert "报告" in run_shell("tar tzf in.tar.gz", scratch_directory, user=0)
    assert "No such file" in cli("upload", scratch_directory / "missing", exit_code=1).err
