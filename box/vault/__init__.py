"""The secrets file, and the metadata of its entries."""
