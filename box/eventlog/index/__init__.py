"""SQLite tables that cache state derived from the log."""
