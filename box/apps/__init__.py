"""Apps: the tools that they offer to tasks, and the reversal of tool calls on Undo."""
