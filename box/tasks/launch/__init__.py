"""The worker registry, and the command line of each worker."""
