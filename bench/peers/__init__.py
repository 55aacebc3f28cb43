"""Other sandboxes for agents, installed from their makers' packages."""
