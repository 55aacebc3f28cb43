"""Programs that run only on the GurtOS image."""
