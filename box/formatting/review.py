"""UI text for Keep and Undo, shared by the portal and the desktop app."""

KEEP_CONFLICT = (
    "These files in your folder were edited after the task started, or are open in another program:"
)
UNDO_CONFLICT = (
    "These files were edited since you kept the changes, or are open in another program. Save "
    "your edits under another name, close the files or put them back as they were kept, then try "
    "again."
)
KEEP_ADVICE = (
    "Close them or put them back as they were, then keep again. Or leave them out, and keep the "
    "rest. Or undo the task, and run it again."
)
RESCUED = (
    "You saved these while the changes were going in or coming out. They are safe, and an "
    "administrator can copy them from:"
)
UNKEEP_EFFECT = (
    "Your folder goes back to how it was before Keep. The task's changes stay here, so you can "
    "keep them again."
)
WARNINGS_HEADING = "Check before you keep"
KEEP_UNCONFIRMED = "Nothing was kept, because these changes need your confirmation."
CONFIRM_KEEP = "Nothing has been kept yet. Keep these changes only if you expected all of this:"
