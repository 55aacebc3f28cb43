"""The tables of tasks and approvals, with the columns that queries filter on."""

from box.errors import NotFound
from box.eventlog.index.database import Database
from box.eventlog.index.table import Columns, Table
from box.models.records import ApprovalRecord, TaskRecord

TASK_COLUMNS: Columns[TaskRecord] = {
    "state": lambda task: task.state,
    "on_folders": lambda task: task.is_folder_task,
    "workspace": lambda task: task.workspace,
    "review": lambda task: task.review or "",
    "changed": lambda task: task.changed > 0,
}
APPROVAL_COLUMNS: Columns[ApprovalRecord] = {
    "state": lambda approval: approval.state,
    "on_folders": lambda approval: approval.is_folder_task,
    "task": lambda approval: approval.task,
}


class TaskTable(Table[TaskRecord]):
    def __init__(self, database: Database) -> None:
        super().__init__(database, TaskRecord, TASK_COLUMNS)

    def __getitem__(self, task_id: str) -> TaskRecord:
        if (task := self.get(task_id)) is None:
            raise NotFound("no_such_task", f"There is no task {task_id!r}.")
        return task


class ApprovalTable(Table[ApprovalRecord]):
    def __init__(self, database: Database) -> None:
        super().__init__(database, ApprovalRecord, APPROVAL_COLUMNS)

    def __getitem__(self, approval_id: str) -> ApprovalRecord:
        if (approval := self.get(approval_id)) is None:
            raise NotFound("no_such_approval", f"There is no approval {approval_id!r}.")
        return approval
