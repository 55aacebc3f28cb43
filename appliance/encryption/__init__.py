"""Unlocking of the data partition: by TPM or passphrase, and always by recovery key."""
