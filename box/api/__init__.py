"""The HTTP API: parses and authorises requests, calls services, and serializes results."""
