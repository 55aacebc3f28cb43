"""One-time initialization: the setup state, and the owner's token from the install seed."""

import asyncio
import logging
import os
from pathlib import Path

from box.auth.devices import SEED_TOKEN, Devices
from box.errors import is_disk_full
from box.setup.progress import SetupFile

CREDENTIAL = "box.owner-token"

logger = logging.getLogger(__name__)


async def initialize_first_start(setup: SetupFile, devices: Devices, *, has_tasks: bool) -> None:
    try:
        await setup.initialize_file(has_tasks=has_tasks)
        token = await asyncio.to_thread(_read_seed_token)
        # A revoked device keeps its hash, so the same token is never imported twice.
        if token and devices.find_by_token(token) is None:
            await devices.add(token, "Install seed", owner=True, who="seed")
    except Exception as error:
        # The service must start on a full disk, so that the owner can undo tasks.
        if not is_disk_full(error):
            raise


def _read_seed_token() -> str | None:
    directory = os.environ.get("CREDENTIALS_DIRECTORY")
    if not (directory and Path(directory, CREDENTIAL).exists()):
        return None
    token = Path(directory, CREDENTIAL).read_text("utf-8-sig", "replace").strip()
    if SEED_TOKEN.fullmatch(token):
        return token
    # The service still starts, because its screen is then the only way to claim the box.
    logger.error("Ignored the credential %s: it must match %s", CREDENTIAL, SEED_TOKEN.pattern)
    return None
