"""`./just soak`: runs concurrent tasks under repeated SIGKILL, and checks them against a model."""
