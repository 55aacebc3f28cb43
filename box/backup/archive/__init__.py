"""The pax archive inside a backup."""
