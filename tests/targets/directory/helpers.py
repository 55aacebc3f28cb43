from tests.support.trees import run_shell, snapshot_tree


def start_task(box, directory, setup, script):
    """Run `setup` in `directory` and then `script` as a task. Return the finished task's URL."""
    run_shell(setup, directory)
    return f"/api/tasks/{box.complete_task(f'set -e; {script}', folder=directory)}"


def keep_task(storage, setup, script):
    """Run and keep `script` in a new directory. Return it, the task's id and its earlier state."""
    directory = storage.create_directory(setup)
    before = snapshot_tree(directory)
    task = storage.box.complete_task(f"set -e; {script}", folder=directory)
    storage.box.post(f"/api/tasks/{task}/keep")
    return directory, task, before


def request_conflicts(box, url, directory):
    """POST to `url`, assert a conflict that leaves `directory` unchanged, and return its paths."""
    before = snapshot_tree(directory)
    response = box.call("POST", url)
    assert (response.status, response.json["code"]) == (409, "conflict")
    assert snapshot_tree(directory) == before
    return response.json["conflicts"]
