"""Kernel interfaces: mounts, ids, filesystems, sockets and processes. Independent of tasks."""
