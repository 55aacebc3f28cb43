class ApplianceError(Exception):
    """An expected error. Its message gives the owner the cause and the remedy."""
