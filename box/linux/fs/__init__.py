"""Filesystem operations."""
