"""The pinned Python, which Debian does not have: for hosts that lack it, and for the image."""
