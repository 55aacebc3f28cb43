"""The nftables rule files."""
