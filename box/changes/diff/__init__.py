"""Rendering a change list as rows, hunks and a patch."""
