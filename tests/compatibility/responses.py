"""Reads a box's state through the routes that both versions have, and compares the results."""

_ROUTES = (
    *("tasks", "approvals", "workspaces", "devices", "vault", "settings", "owner", "setup"),
    *("webhook", "apps", "tls", "log/cursors/mirror"),
)
# Sentences that a version composes on each request, and may therefore reword.
_GENERATED_TEXT_KEYS = {"cannotRecall", "description"}


def read_responses(box):
    """Return the response to each GET request that shows stored state, by URL."""
    responses = {f"/api/{route}": box.get(f"/api/{route}") for route in _ROUTES}
    for task in responses["/api/tasks"]:
        url = f"/api/tasks/{task['id']}"
        responses[url] = box.get(url)
        responses[f"{url}/undo"] = box.get(f"{url}/undo")
        responses[f"{url}/log"] = box.get("/api/log", task=task["id"])
        if task["state"] == "done":
            responses |= _read_diff(box, url)
    for workspace in responses["/api/workspaces"]:
        url = f"/api/workspaces/{workspace['name']}"
        responses[url] = box.get(url)
    return responses


def _read_diff(box, task_url):
    diff = box.get(f"{task_url}/diff", patch="false")
    responses = {f"{task_url}/diff": diff}
    for path in (change["path"] for change in diff["changes"]):
        if not path.startswith(".git/"):
            for side in ("before", "after"):
                response = box.call("GET", f"{task_url}/file", path=path, side=side)
                content = response.body if response.status == 200 else response.status
                responses[f"{task_url}/file?path={path}&side={side}"] = content
    return responses


def find_differences(released, current, location=""):
    """Yield each value of `released` that `current` lacks or changes. `current` may add keys."""
    if isinstance(released, dict) and isinstance(current, dict):
        for key in released.keys() - _GENERATED_TEXT_KEYS:
            if key in current:
                yield from find_differences(released[key], current[key], f"{location} {key}")
            else:
                yield f"{location} {key}: missing"
    elif isinstance(released, list) and isinstance(current, list) and len(released) == len(current):
        for index, pair in enumerate(zip(released, current, strict=True)):
            yield from find_differences(*pair, f"{location}[{index}]")
    elif released != current:
        yield f"{location}: released {released!r}, current {current!r}"
