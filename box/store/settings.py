"""The owner's settings files."""

from box.models.settings import Settings
from box.models.webhook import StoredWebhook
from box.store.files import StateFile
from box.store.layout import Home


class SettingsFile(StateFile[Settings]):
    def __init__(self, home: Home) -> None:
        super().__init__(home.path / "settings.json", Settings())


class WebhookFile(StateFile[StoredWebhook]):
    def __init__(self, home: Home) -> None:
        super().__init__(home.path / "webhook.json", StoredWebhook())
