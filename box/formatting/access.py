"""UI text for vault keys and device pairing."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from box.models.access import PairingCode

PROVIDERS = {"ANTHROPIC_API_KEY": "Anthropic (Claude)", "FACTORY_API_KEY": "Factory (Droid)"}
KEY_HINT = (
    "Paste it from your account with the provider. Agents never see it, and it is never shown "
    "again."
)
SWITCH_IS_OFF = "No phone can reach this computer until you turn on “Let phones connect”."
NO_NETWORK = (
    "No other device can reach this computer: it has no network, or its box listens only on "
    "loopback."
)


def format_pairing_terms(pairing: PairingCode) -> str:
    device_kind = "an owner's device" if pairing.owner else "a device for workspaces only"
    return f"It works once, for {pairing.expires_in // 60} minutes, and pairs {device_kind}."
