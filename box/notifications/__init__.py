"""Webhook notifications."""
