"""A task's change list, which is read once from its overlay layer and then sealed."""
