"""The layout of `BOX_HOME`, its state files, the trash directory and the disk reserve."""
