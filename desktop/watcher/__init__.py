"""A per-session daemon that sends notifications and publishes state for the top bar and Files."""
