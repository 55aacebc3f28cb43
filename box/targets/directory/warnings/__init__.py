"""Changes that Keep applies only after confirmation."""
