"""The service's side of system updates."""
