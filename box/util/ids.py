"""Identifiers of tasks, approvals and calls. The prefix letter tells which kind an id names."""

import hashlib
import secrets

_ALPHABET = "0123456789abcdefghijklmnopqrstuvwxyz"


def generate_id(prefix: str) -> str:
    return prefix + "".join(secrets.choice(_ALPHABET) for _ in range(9))


def derive_id(prefix: str, task_id: str, idempotency_key: str | None) -> str:
    """Return the same id for the same `idempotency_key`, or a random id without one."""
    if idempotency_key is None:
        return generate_id(prefix)
    return prefix + hashlib.sha256(f"{task_id} {idempotency_key}".encode()).hexdigest()[:12]
