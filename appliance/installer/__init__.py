"""Installs GurtOS from the running ISO onto a disk."""
