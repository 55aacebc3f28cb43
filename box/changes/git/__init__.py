"""Readers for git's file formats and directory layout."""
