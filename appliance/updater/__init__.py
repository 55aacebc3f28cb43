"""Installs a signed release in the spare slot, and rolls back if its health check fails."""
