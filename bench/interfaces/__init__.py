"""A timer for each feature of each interface."""
