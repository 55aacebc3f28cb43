"""Authentication: the owner, paired devices, TLS and rate limits."""
