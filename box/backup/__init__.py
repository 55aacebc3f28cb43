"""Backing up a box's state to one encrypted file, and restoring it."""
