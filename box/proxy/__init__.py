"""A task's only way out: to its model, metered, and to the hosts on its list."""
