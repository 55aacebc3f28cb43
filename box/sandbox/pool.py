"""Resources that all sandboxes share: ids, a cgroup, an nftables chain and a launcher thread."""

import os
from concurrent.futures import ThreadPoolExecutor

from box.linux.cgroups import Cgroup
from box.linux.mounts import list_mounts_below, unmount
from box.sandbox import nftables
from box.sandbox.ids import IdRange
from box.store.config import Config
from box.store.layout import Home

_TASK_NICENESS = 5


class SandboxPool:
    def __init__(self, home: Home, config: Config, proxy_port: int) -> None:
        """Also remove the processes and mounts left by a previous run of the service. Blocks."""
        self._home = home
        self.hidden_paths = (home.path, config.vault)
        self.proxy_port = proxy_port
        self.ids = IdRange()
        self.cgroup = Cgroup.create_parent(f"box-{home.tag}")
        self._remove_sandboxes()
        rules = nftables.render_chain_rules(
            home.tag, self.ids.first_id, self.ids.last_id, proxy_port
        )
        nftables.load_chain(rules)
        # A sandbox is killed when its parent thread exits, and inherits that thread's niceness.
        self.launcher = ThreadPoolExecutor(1, "launcher", os.nice, (_TASK_NICENESS,))

    def close(self) -> None:
        self.launcher.shutdown()
        self._remove_sandboxes()
        self.cgroup.remove()
        nftables.remove_chain(self._home.tag)

    def _remove_sandboxes(self) -> None:
        self.cgroup.remove_children()
        home = self._home
        for mount_point in reversed(list_mounts_below(home.path)):
            if any(
                directory in mount_point.parents
                for directory in (home.tasks, home.views, home.trash)
            ):
                unmount(mount_point)
