"""The life of a task. The only writer of task state."""
