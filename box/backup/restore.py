"""Restoring a backup: it is unpacked and validated beside the state before anything changes."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

from box.backup.adapt import adapt_restored_state
from box.backup.archive.reader import ChunkReader
from box.backup.archive.unpacking import unpack_archive
from box.backup.contents import is_allowed_path
from box.backup.encryption import build_newer_backup_error, decrypt_stream
from box.backup.erased_data import format_restore_warning, list_erased_data
from box.backup.swap import RestoreTransaction
from box.backup.validate import build_bad_backup_error
from box.errors import Conflict, DiskFull
from box.models.backup import BackupLabel, Restored, RestorePreview, RestoreQuery
from box.store.config import Config
from box.store.layout import FORMAT_VERSION, Home
from box.store.reserve import get_free_bytes
from box.store.settings import SettingsFile
from box.store.trash_collector import TrashCollector
from box.targets.directory.apply.applier import translate_write_error
from box.targets.directory.locks import DirectoryLockManager
from box.tasks.queue import TaskQueue
from box.tasks.tables import TaskTable
from box.util.maintenance import WriteGate
from box.vault.file import Vault

# Left free for the tasks that still run, and for the next start.
_RESERVED_BYTES = 16 << 20


@dataclass(frozen=True)
class BackupRestorer:
    config: Config
    home: Home
    settings: SettingsFile
    vault: Vault
    tasks: TaskTable
    locks: DirectoryLockManager
    queue: TaskQueue
    trash: TrashCollector
    write_gate: WriteGate

    async def preview_restore(
        self, passphrase: str, file: Iterable[bytes], size: int | None
    ) -> RestorePreview:
        """Read only the label at the start of `file`, whose iteration may block."""
        label = await asyncio.to_thread(_read_label, decrypt_stream(passphrase, file))
        await asyncio.to_thread(self._require_free_space, size or 0)
        erased = await list_erased_data(self.home, self.tasks, self.vault)
        return RestorePreview(backup=label, erases=erased, warning=format_restore_warning(erased))

    @asynccontextmanager
    async def restore_backup(
        self,
        passphrase: str,
        file: Iterable[bytes],
        query: RestoreQuery,
        who: str,
        device_id: str | None,
    ) -> AsyncIterator[Restored]:
        """Inside the block the restore is committed and no task runs. A restart completes it."""
        transaction = RestoreTransaction(self.config)

        def prepare_state() -> Restored:
            self._require_free_space(query.size or 0)
            messages = decrypt_stream(passphrase, file)
            label = _read_label(messages)
            transaction.create_staging()
            reader = ChunkReader(self._check_space_between(messages))
            unpack_archive(
                reader, transaction.staging_directory, partial(is_allowed_path, self.config)
            )
            hosts = self.settings.value.allowed_hosts
            restored = asyncio.run(
                adapt_restored_state(
                    transaction.staging_directory, label, self.config, hosts, who, device_id
                )
            )
            transaction.make_durable()
            return restored

        await self._require_consent(query)
        try:
            try:
                restored = await asyncio.to_thread(prepare_state)
            except ConnectionError:
                raise
            except OSError as error:
                raise translate_write_error(error) from error
            # Before the locks are taken, because a Keep in flight may be waiting for them.
            await self.write_gate.pause_writes()
            # The journal is replaced with the old state, so no transaction may be open from here.
            async with self.locks.acquire_all():
                await self._require_consent(query)
                await asyncio.to_thread(transaction.commit)
                await self.queue.close()
                await self.trash.flush()
                yield restored
        except Exception:
            self.write_gate.resume_writes()
            await asyncio.to_thread(transaction.rollback)
            raise

    async def _require_consent(self, query: RestoreQuery) -> None:
        if query.replace:
            return
        if erased := await list_erased_data(self.home, self.tasks, self.vault):
            raise Conflict(
                "not_empty",
                f"{format_restore_warning(erased)} Nothing was changed. Back this box up first if "
                "you need its data, and then restore with `replace`.",
            )

    def _require_free_space(self, size: int) -> None:
        if (free := get_free_bytes(self.home.path)) < size + _RESERVED_BYTES:
            needs = f"needs {size + _RESERVED_BYTES >> 20} MB and {free >> 20} are free"
            raise DiskFull(
                f"The backup {needs if size else 'does not fit'}, so nothing was changed."
            )

    def _check_space_between(self, messages: Iterable[bytes]) -> Iterator[bytes]:
        for message in messages:
            self._require_free_space(0)
            yield message


def _read_label(messages: Iterator[bytes]) -> BackupLabel:
    try:
        label = BackupLabel.model_validate_json(next(messages))
    except ValueError:
        raise build_bad_backup_error("its label cannot be read") from None
    if label.format > FORMAT_VERSION:
        raise build_newer_backup_error()
    return label
