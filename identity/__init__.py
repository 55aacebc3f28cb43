"""The box's ed25519 key pair, and the hostname derived from it."""
