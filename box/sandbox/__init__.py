"""Runs a confined process on an overlay, under a dedicated uid."""
