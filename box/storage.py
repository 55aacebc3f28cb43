"""Opening every state file of a `BOX_HOME`.

The service injects the parts into handlers. A restore opens them to validate a backup.
"""

from box.apps.catalogue import Apps
from box.auth.devices import Devices
from box.auth.network import NetworkSwitch
from box.auth.owner import OwnerFile
from box.auth.tls import Tls
from box.eventlog.cursors import Cursors
from box.eventlog.head import read_signing_key
from box.eventlog.log import EventLog
from box.eventlog.writer import LogWriter
from box.proxy.authority import ensure_authority
from box.setup.progress import SetupFile
from box.store import reserve
from box.store.config import Config
from box.store.layout import Home
from box.store.settings import SettingsFile, WebhookFile
from box.targets.directory.aliases import AliasStore
from box.tasks.index import TaskIndex
from box.vault.file import Vault
from box.vault.keys import VaultKeys


class Storage:
    def __init__(self, config: Config) -> None:
        """Lock and open `config.home`. Blocks."""
        self.home = home = Home(config.home)
        home.lock_and_initialize()
        self.vault = Vault(config.vault)
        self.settings = SettingsFile(home)
        self.webhook = WebhookFile(home)
        self.owner = OwnerFile(home.path / "owner.json", config.owner)
        self.network = NetworkSwitch(config.vault.with_name("firewall.d"))
        self.cursors = Cursors(home.cursors)
        ensure_authority(home)
        writer = LogWriter(home, read_signing_key(config.identity_key))
        self.log = log = EventLog(writer)
        self.index = TaskIndex(home, writer, log)
        self.vault_keys = VaultKeys(self.vault, home.path / "vault-meta.json", log)
        self.devices = Devices(home.path / "devices.json", log)
        self.setup = SetupFile(home.path / "setup.json", log)
        self.tls = Tls(config, log)
        self.apps = Apps(home, log)
        self.links = AliasStore(home.path)
        reserve.refill_reserve(home.reserve)

    async def close(self) -> None:
        await self.log.close()
        await self.index.close()
