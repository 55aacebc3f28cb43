"""Remapping the uid and gid of Undo Keep's saved files to this machine's owner."""

import asyncio
import logging
import struct
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import Field

from box.auth.owner import OwnerFile
from box.backup.contents import FORMER_OWNER_NAME
from box.errors import BoxError
from box.eventlog.log import EventLog
from box.linux.accounts import Account
from box.linux.fs.durability import sync_directory
from box.linux.fs.metadata import ACCESS_ACL, DEFAULT_ACL, Metadata
from box.linux.processes import run_program
from box.models.base import Model
from box.store.files import read_model, write_model
from box.store.layout import Home
from box.targets.directory.apply.undo_store import KeptRecord, UndoStore
from box.targets.directory.locks import DirectoryLockManager

# An ACL is a version, then a tag, permissions and an id for each entry.
_ACL_ENTRY = struct.Struct("<HHI")
_ACL_USER, _ACL_GROUP = 0x02, 0x08
_ANY_ID = 0xFFFFFFFF

logger = logging.getLogger(__name__)


class FormerOwner(Model):
    """Untrusted, because it comes from the backup. The id 0 is never remapped."""

    uid: int = Field(ge=0, lt=_ANY_ID)
    gid: int = Field(ge=0, lt=_ANY_ID)


@dataclass(frozen=True)
class OwnerRemapper:
    home: Home
    log: EventLog
    owner: OwnerFile
    locks: DirectoryLockManager

    async def run(self) -> None:
        """Remap the ids as soon as the box has an owner, which may be long after the restore."""
        marker = self.home.path / FORMER_OWNER_NAME
        try:
            while marker.exists():
                seq = self.log.head.seq
                if self.owner.name:
                    # Acquired before any other await, so that no Undo runs first.
                    async with self.locks.acquire_all():
                        if account := await self.owner.get_account():
                            undo_directory = self.home.timemachine
                            return await asyncio.to_thread(
                                _remap_owner_ids, marker, undo_directory, account
                            )
                await self.log.wait_for_event_after(seq)
        except (BoxError, OSError) as error:
            logger.error("Could not remap the owner's ids. The next start retries: %s", error)


def _remap_owner_ids(marker: Path, undo_directory: Path, owner: Account) -> None:
    """Remap the ids that `marker` names to those of `owner`, and delete `marker`. Idempotent."""
    former = read_model(marker, FormerOwner)
    if former and (former.uid, former.gid) != (owner.uid, owner.gid):
        for file in undo_directory.glob("*/kept.json"):
            if record := read_model(file, KeptRecord):
                saved = {
                    path: _remap_metadata(old, former, owner) for path, old in record.saved.items()
                }
                write_model(file, record.model_copy(update={"saved": saved}))
        if former.uid:
            _chown_copies(undo_directory, f"+{former.uid}", f"+{owner.uid}")
        if former.gid:
            _chown_copies(undo_directory, f":+{former.gid}", f":+{owner.gid}")
    marker.unlink()
    sync_directory(marker.parent)


def _chown_copies(undo_directory: Path, old: str, new: str) -> None:
    """Skip `kept.json`, because its owner could control what Undo Keep writes as root."""
    stores = map(UndoStore, undo_directory.iterdir())
    copies = (
        directory
        for store in stores
        for directory in (store.files, store.rescued)
        if directory.is_dir()
    )
    names = b"\0".join(map(bytes, copies))
    run_program("xargs", "-0r", "chown", "-hR", f"--from={old}", new, stdin=names)


def _remap_metadata(old: Metadata, former: FormerOwner, owner: Account) -> Metadata:
    ids = {(_ACL_USER, former.uid): owner.uid, (_ACL_GROUP, former.gid): owner.gid}
    ids = {(tag, entry_id): new for (tag, entry_id), new in ids.items() if entry_id}
    xattrs = dict(old.xattrs)
    for name in xattrs.keys() & {ACCESS_ACL, DEFAULT_ACL}:
        # Leave a malformed ACL for the kernel to reject, so that other files are still remapped.
        with suppress(ValueError, struct.error):
            acl = bytes.fromhex(xattrs[name])
            entries = (
                _ACL_ENTRY.pack(tag, permissions, ids.get((tag, entry_id), entry_id))
                for tag, permissions, entry_id in _ACL_ENTRY.iter_unpack(acl[4:])
            )
            xattrs[name] = (acl[:4] + b"".join(entries)).hex()
    uid, gid = ids.get((_ACL_USER, old.uid), old.uid), ids.get((_ACL_GROUP, old.gid), old.gid)
    return replace(old, uid=uid, gid=gid, xattrs=xattrs)
