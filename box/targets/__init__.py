"""What a task runs against: the owner's directories, or a workspace."""
