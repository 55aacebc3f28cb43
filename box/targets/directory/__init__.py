"""Tasks on the owner's directories."""
