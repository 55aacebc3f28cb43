"""Workspaces: stacks of layers, and their read-only views."""
