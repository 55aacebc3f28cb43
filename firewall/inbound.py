"""Builds /etc/nftables.conf for an image's profiles."""

from collections.abc import Iterable
from importlib.resources import files

# The rule files that each profile appends to inbound.nft.
PROFILE_RULE_FILES = {
    "personal": ["server.nft", "personal.nft"],
    "server": ["server.nft"],
    "debug": ["debug.nft"],
}


def build_inbound_rules(profiles: Iterable[str]) -> str:
    names = ["inbound.nft", *(name for profile in profiles for name in PROFILE_RULE_FILES[profile])]
    return "\n".join(files("firewall").joinpath(name).read_text() for name in names)
