"""Pauses a task at a known point, without sleeps."""

from tools.scratch.box import wait_until

ASK_COMMAND = """curl -sf --unix-socket "$BOX_SOCKET" http://box/ask -d '{"question": "Go on?"}'"""
"""A shell command that blocks until the test calls `release_task`."""


def wait_for_approval(box, task_id):
    """Wait until the task has reached `ASK_COMMAND`, and return its pending approval."""

    def list_pending():
        task = box.get(f"/api/tasks/{task_id}")
        assert task["endedAt"] is None, task
        return box.get("/api/approvals", task=task_id, state="pending")

    return wait_until(list_pending)[0]


def release_task(box, task_id):
    """Approve the pending request, and return the task in its terminal state."""
    box.post(f"/api/approvals/{wait_for_approval(box, task_id)['id']}", {"approved": True})
    box.wait_for_task(task_id)
    return box.get(f"/api/tasks/{task_id}")
