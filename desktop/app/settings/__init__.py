"""GurtOS Settings."""
