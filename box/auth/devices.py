"""`devices.json`: paired devices, each with the hash of its token."""

import asyncio
import hashlib
import hmac
import re
import secrets
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import Field

from box.errors import NotFound, TooMany
from box.eventlog.log import EventLog
from box.models.access import Device
from box.models.base import Model, get_timestamp
from box.models.event_types import DevicePaired, DeviceRevoked
from box.store.files import StateFile

MAX_OPEN_REQUESTS = 64
SEED_TOKEN = re.compile(r"[A-Za-z0-9._~+/=-]{20,512}")


class _StoredDevice(Device):
    token_sha256: str = Field(pattern="^[0-9a-f]{64}$")

    def to_public(self) -> Device:
        return Device.model_construct(**{name: getattr(self, name) for name in Device.model_fields})


class _DeviceList(Model):
    devices: list[_StoredDevice]


def generate_token() -> str:
    return "gurt_" + secrets.token_urlsafe(32)


def hash_secret(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="surrogatepass")).hexdigest()


def build_initial_devices(token: str, name: str) -> Model:
    """Return the initial content of `devices.json`: one owner's device with `token`."""
    return _DeviceList(devices=[_build_device(token, name, owner=True)])


def _build_device(token: str, name: str, *, owner: bool) -> _StoredDevice:
    device_id = "d" + secrets.token_hex(5)[:9]
    return _StoredDevice(
        id=device_id,
        name=name,
        owner=owner,
        paired_at=get_timestamp(),
        revoked=False,  # Unset fields are not written.
        token_sha256=hash_secret(token),
    )


class Devices:
    def __init__(self, path: Path, log: EventLog) -> None:
        self._file = StateFile(path, _DeviceList(devices=[]))
        self._log = log
        self._lock = asyncio.Lock()
        self._open_requests: dict[str, dict[object, asyncio.Transport]] = defaultdict(dict)

    @property
    def all(self) -> list[Device]:
        return [device.to_public() for device in self._file.value.devices]

    def get(self, device_id: str) -> Device:
        for device in self._file.value.devices:
            if device.id == device_id:
                return device.to_public()
        raise NotFound("no_such_device", f"There is no device {device_id!r}.")

    def find_by_token(self, token: str) -> Device | None:
        """Return the device that has `token`, even if it is revoked."""
        token_hash, devices = hash_secret(token), self._file.value.devices
        matches = [
            device for device in devices if hmac.compare_digest(device.token_sha256, token_hash)
        ]
        return matches[0].to_public() if matches else None

    async def add(self, token: str, name: str, *, owner: bool, who: str) -> Device:
        device = _build_device(token, name, owner=owner)
        await self._file.update(lambda old: _DeviceList(devices=[*old.devices, device]))
        await self._log_event(DevicePaired, device, who)
        return device.to_public()

    async def revoke_device(self, device_id: str, who: str) -> Device:
        """Revoke `device_id` and abort its open requests, except the current one. Idempotent."""

        def mark_revoked(old: _DeviceList) -> _DeviceList:
            change = {"revoked": True, "revoked_at": get_timestamp()}
            devices = [d.model_copy(update=change) if d.id == device_id else d for d in old.devices]
            return _DeviceList(devices=devices)

        async with self._lock:
            if not (device := self.get(device_id)).revoked:
                await self._file.update(mark_revoked)
                for task, connection in self._open_requests[device_id].items():
                    if task is not asyncio.current_task() and not connection.is_closing():
                        connection.abort()
                await self._log_event(DeviceRevoked, device, who)
            return self.get(device_id)

    @contextmanager
    def track_request(self, device: Device, connection: asyncio.Transport) -> Iterator[None]:
        """Abort `connection` if `device` is revoked before the block exits."""
        requests, task = self._open_requests[device.id], asyncio.current_task()
        if (
            not device.owner
            and sum(not c.is_closing() for c in requests.values()) >= MAX_OPEN_REQUESTS
        ):
            message = (
                f"Device {device.id} has reached the limit of {MAX_OPEN_REQUESTS} open requests."
            )
            raise TooMany("too_many_open", message)
        requests[task] = connection
        try:
            yield
        finally:
            del requests[task]

    async def _log_event(
        self, model: type[DevicePaired | DeviceRevoked], device: Device, who: str
    ) -> None:
        event = model(who=who, device=device.id, name=device.name, owner=device.owner)
        await self._log.append(event)
