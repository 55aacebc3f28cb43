"""The types that the API, the log and the state files share."""
