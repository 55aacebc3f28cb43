"""One run of a task, and the services that it uses."""
