"""Code that runs inside a task's sandbox, where it can reach only the broker and the proxy."""
