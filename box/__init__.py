"""The GurtOS box: the service, its client and the `box` command."""

__version__ = "0.1.0"
