"""Reading and writing pydantic models as small JSON files."""

import asyncio
import json
import logging
from collections.abc import Callable
from pathlib import Path

from pydantic import BaseModel, ValidationError

from box.errors import Conflict
from box.linux.fs.durability import write_atomically
from box.models.base import format_validation_error, to_json
from box.store.unknown_keys import iter_unknown_keys, merge_unknown_keys

logger = logging.getLogger(__name__)


def read_model[M: BaseModel](path: Path, model: type[M]) -> M | None:
    """Return None if `path` does not exist, and raise `damaged_state` if it is not a `model`."""
    return _read_model_and_json(path, model)[0]


def _read_model_and_json[M: BaseModel](path: Path, model: type[M]) -> tuple[M | None, object]:
    """Return the model and the raw JSON, which may have keys that a newer version wrote."""
    try:
        raw_json = json.loads(path.read_bytes())
        return model.model_validate(raw_json, extra="ignore"), raw_json
    except FileNotFoundError:
        return None, None
    except (ValueError, RecursionError) as error:
        cause = format_validation_error(error) if isinstance(error, ValidationError) else error
        message = f"{path} is damaged ({cause}). Fix it, or move it away to use the defaults."
        raise Conflict("damaged_state", message) from error


def write_model(path: Path, value: BaseModel) -> None:
    write_atomically(path, serialize_model(value) + b"\n")


def serialize_model(value: BaseModel) -> bytes:
    """Prefer pydantic's serializer, which copies no list but rejects non-UTF-8 file names."""
    try:
        return value.__pydantic_serializer__.to_json(value)
    except ValueError:
        return to_json(value)


class StateFile[M: BaseModel]:
    """A model that is cached in `value`, and written to `path` on every update."""

    def __init__(self, path: Path, default: M) -> None:
        self._path = path
        self._lock = asyncio.Lock()
        stored, raw_json = _read_model_and_json(path, type(default))
        if stored is not None and (keys := set(iter_unknown_keys(raw_json, stored.model_dump()))):
            logger.warning(
                "%s has keys that this version keeps but ignores: %s", path, sorted(keys)
            )
        self.exists = stored is not None
        self.value = default if stored is None else stored

    def _read(self) -> tuple[M | None, object]:
        return _read_model_and_json(self._path, type(self.value))

    async def update(self, change: Callable[[M], M]) -> M:
        async with self._lock:
            # Reread the file, so that a manual edit is merged and a damaged file is preserved.
            stored, raw_json = await asyncio.to_thread(self._read)
            self.value = self.value if stored is None else stored
            changed = change(self.value)
            if changed is not self.value:
                # Unset fields are omitted, so that they follow a later version's defaults.
                new = changed.model_dump(exclude_unset=True)
                data = to_json(merge_unknown_keys(new, raw_json, self.value.model_dump())) + b"\n"
                await asyncio.to_thread(write_atomically, self._path, data)
                self.value, self.exists = changed, True
            return changed
