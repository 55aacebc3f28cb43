"""What Keep applies only after confirmation."""

import pytest

from tests.support.trees import read_contents, run_shell, snapshot_tree
from tests.targets.directory.helpers import start_task

COMMIT = "git add -A; git -c user.name=t -c user.email=t@localhost commit -qm m"
REPOSITORY = f"git init -q; echo 1 >a; {COMMIT}"
HOOK = "echo exit >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit"
READ_ONLY = "echo 1 >a; mkdir -m 555 ro"
ARCHIVE = "chmod u+w ro; gzip -c a >ro/a.gz"


def get_warnings(box, url):
    return {warning["path"]: warning["kind"] for warning in box.get(f"{url}/diff")["warnings"]}


def write_file(path):
    return f"mkdir -p $(dirname {path}); echo changed >{path}"


CODE_CASES = [
    (REPOSITORY, HOOK, ".git/hooks/pre-commit"),
    (REPOSITORY, "cd .git/hooks; mv pre-push.sample pre-push", ".git/hooks/pre-push"),
    (f"{REPOSITORY}; >.git/hooks/x", "chmod +x .git/hooks/x", ".git/hooks/x"),
    (REPOSITORY, "rm -r .git/hooks; ln -s ../scripts .git/hooks", ".git/hooks"),
    (REPOSITORY, "git config core.fsmonitor ./watch", ".git/config"),
    (REPOSITORY, "git config alias.st '!sh x'", ".git/config"),
    (REPOSITORY, "echo ../other >.git/commondir", ".git/commondir"),
    (":", "git init -q --bare b; git -C b config core.pager x", "b/config"),
    (f"{REPOSITORY}; git config core.hooksPath ci", write_file("ci/pre-push"), "ci/pre-push"),
    (f"{REPOSITORY}; ln -s ../../a .git/hooks/pre-push", "echo 2 >a", "a"),
    (f"{REPOSITORY}; git config include.path ../c", "git config -f c core.editor x", "c"),
    (":", "mkdir other; ln -s other .vscode", ".vscode"),
    *(
        (":", write_file(path), path)
        for path in (".vscode/tasks.json", "app/.claude/settings.local.json", ".mcp.json", ".envrc")
    ),
]
LINK_CASES = [
    (":", "ln -s ../secret link", "link"),
    (":", "ln -s {home}/.ssh/id_ed25519 link", "link"),
    (":", "ln -s / link", "link"),
    (":", "ln -s /proc/self/cwd/.ssh link", "link"),
    ("mkdir d; ln -s .. d/top", "ln -s d/top/../secret link", "link"),
    ("mkdir d; ln -s ../a d/link", "mv d/link link", "link"),
    (":", "mkdir -p v/bin; >v/pyvenv.cfg; ln -s {home}/.netrc v/bin/python", "v/bin/python"),
]


@pytest.mark.parametrize(
    ("setup", "script", "path", "kind"),
    [
        (READ_ONLY, f"{ARCHIVE}; rm a", "ro/a.gz", "skipped_content"),
        (READ_ONLY, f"{ARCHIVE}; : >a", "ro/a.gz", "skipped_content"),
        ("echo 1 >a; mkfifo pipe", "rm pipe; gzip -c a >pipe; rm a", "pipe", "skipped_content"),
        *((*case, "runs_code") for case in CODE_CASES),
        *((*case, "outside_link") for case in LINK_CASES),
    ],
)
def test_keep_needs_confirmation(box, directory, setup, script, path, kind):
    url = start_task(box, directory, setup, script.format(home=directory.parents[1]))
    before = snapshot_tree(directory)
    assert get_warnings(box, url) == {path: kind}
    response = box.call("POST", f"{url}/keep")
    assert (response.status, response.json["code"]) == (409, "confirmation_required")
    assert response.json["warnings"] == box.get(f"{url}/diff")["warnings"]
    assert (snapshot_tree(directory), box.get(url)["review"]) == (before, "pending")
    assert box.post(f"{url}/keep", {"confirm": True})["kept"]
    box.post(f"{url}/undo")
    assert snapshot_tree(directory) == before


@pytest.mark.parametrize(
    ("setup", "script"),
    [
        (":", REPOSITORY),
        (REPOSITORY, f"git status; git rm -q a; echo 2 >b; {COMMIT}; git gc -q"),
        (
            REPOSITORY,
            "git config user.name T; git remote add origin x:y; git config alias.s status",
        ),
        (f"{REPOSITORY}; git config core.pager less", "git config core.autocrlf input"),
        (f"mkdir old; cd old; {REPOSITORY}; {HOOK}; git config core.pager x", "mv old new"),
        (f"{REPOSITORY}; {HOOK}", "rm .git/hooks/pre-commit"),
        (":", "python3 -m venv --without-pip .venv"),
        (":", "mkdir -p v/bin; >v/pyvenv.cfg; ln -s {home}/.pyenv/bin/python3.15 v/bin/python"),
        (":", write_file("node_modules/p/.vscode/tasks.json")),
        (":", "mkdir d; ln -s ../a d/link; ln -s /dev/null null; ln -s loop loop"),
        ("ln -s ../shared link", "mv link renamed"),
        (READ_ONLY, f"{ARCHIVE}; mv a b"),
    ],
)
def test_ordinary_work_raises_no_warning(box, directory, setup, script):
    url = start_task(box, directory, setup, script.format(home=directory.parents[1]))
    assert get_warnings(box, url) == {}
    assert box.post(f"{url}/keep")["kept"]


def test_a_warning_blocks_only_the_changes_that_it_covers(box, directory):
    script = f"{HOOK}; {ARCHIVE}; rm a; touch new"
    url = start_task(box, directory, f"git init -q; {READ_ONLY}", script)
    box.post(f"{url}/keep", {"paths": ["new"]})
    for path, expected in (("a", "ro/a.gz"), (".git", ".git/hooks/pre-commit")):
        warnings = box.call("POST", f"{url}/keep", {"paths": [path]}).json["warnings"]
        assert [warning["path"] for warning in warnings] == [expected]


def test_a_setting_is_recognised_when_its_directory_is_the_tasks_directory(box, directory):
    run_shell("mkdir .vscode", directory)
    url = f"/api/tasks/{box.complete_task('echo {} >tasks.json', folder=directory / '.vscode')}"
    assert get_warnings(box, url) == {"tasks.json": "runs_code"}


def test_a_replaced_directory_is_written_only_after_confirmation(volume):
    box, directory = volume.box, volume.create_directory()
    url = f"/api/tasks/{box.complete_task('echo 1 >new', folder=directory)}"
    box.restart()
    assert get_warnings(box, url) == {}
    run_shell(
        f"mv {directory} {directory}.old; install -d -o owner {directory}", directory.parent, user=0
    )
    response = box.call("POST", f"{url}/keep")
    assert (response.json["code"], read_contents(directory)) == ("confirmation_required", {})
    assert f"{directory} was replaced by another folder" in response.json["error"]
    box.post(f"{url}/keep", {"confirm": True})
    assert read_contents(directory) == {"new": b"1\n"}


def test_each_of_several_directories_has_its_own_identity(box, directory):
    run_shell("mkdir one two", directory)
    directories = [str(directory / name) for name in ("one", "two")]
    url = (
        f"/api/tasks/{box.complete_task('ln -s ../two/b one/a; touch two/b', folders=directories)}"
    )
    run_shell("mv two old; mkdir two", directory)
    assert get_warnings(box, url) == {"two/": "replaced_folder"}
    box.post(f"{url}/keep", {"paths": ["one"]})
    assert box.call("POST", f"{url}/keep").json["code"] == "confirmation_required"
