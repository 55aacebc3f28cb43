"""Writes the seed's values to the box's state files. Only the token's hash is stored."""

from pathlib import Path

from appliance.installer.seed import Seed
from box.auth.devices import build_initial_devices
from box.linux.fs.durability import write_atomically
from box.models.base import to_json


def write_seed_state(seed: Seed, home: Path, feed_file: Path) -> None:
    contents = {}
    if seed.name:
        contents[home / "settings.json"] = to_json({"name": seed.name})
    if seed.token:
        contents[home / "devices.json"] = to_json(build_initial_devices(seed.token, "Install seed"))
    if seed.feed:
        contents[feed_file] = seed.feed.encode()
    for path, content in contents.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, content + b"\n")
