"""The web portal. Pages are read-only, and their forms call the API's routes."""
