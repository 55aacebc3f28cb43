"""Building the command line, environment and files of a task's worker."""

import asyncio

from box.models.base import to_json
from box.models.hosts import HostRule
from box.models.records import TaskRecord
from box.proxy.estimator import load_pricing
from box.sandbox.command import Program
from box.store.layout import Home
from box.tasks.launch.installs import PackageInstaller, StepLogger
from box.tasks.launch.python import build_command_program, build_worker_program
from box.tasks.launch.registry import RELAY_CA_PATH, WORKERS

_SCRIPT_PATH = "/run/box/script"
_CONFIG_PATH = "/run/box/brief.json"
_LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")


class Programs:
    def __init__(self, home: Home, proxy_port: int) -> None:
        """Blocks."""
        self._proxy_url = f"http://127.0.0.1:{proxy_port}"
        self._installs = PackageInstaller(home.path / "programs")
        self._relay_ca = home.relay_ca.read_bytes()
        self._command, self._launcher = build_command_program(), build_worker_program()
        self._pricing_task: asyncio.Task[object] | None = None

    def needs_install(self, task: TaskRecord) -> bool:
        return WORKERS[task.worker].package is not None

    async def install_worker(self, task: TaskRecord, log_step: StepLogger) -> None:
        if package := WORKERS[task.worker].package:
            await self._installs.ensure_installed(task.worker, package, log_step)

    def build_program(self, task: TaskRecord) -> Program:
        worker, environment = WORKERS[task.worker], self._build_environment(task)
        files, binds = dict(self._command.files), dict(self._command.binds)
        if not worker.is_agent:
            files[_SCRIPT_PATH] = _normalize_script(task.prompt)
            return Program(["/bin/sh", _SCRIPT_PATH], environment, files, binds)
        # The price table loads while the worker starts.
        self._pricing_task = self._pricing_task or asyncio.create_task(load_pricing())
        config = {"prompt": task.prompt, "model": task.model, "hosts": task.hosts}
        files |= {**self._launcher.files, _CONFIG_PATH: to_json(config)}
        binds |= self._launcher.binds
        if worker.package:
            binds[f"/run/box/bin/{worker.name}"] = self._installs.get_program_path(
                worker.name, worker.package
            )
        if RELAY_CA_PATH in environment.values():
            files[RELAY_CA_PATH] = self._relay_ca
        return Program([*self._launcher.argv, worker.name], environment, files, binds)

    def _build_environment(self, task: TaskRecord) -> dict[str, str]:
        # Loopback is the task's own, unless `task.hosts` allows the box's.
        allowed = {HostRule.parse(entry).host for entry in task.hosts}
        no_proxy = ",".join(host for host in _LOOPBACK_HOSTS if host not in allowed)
        url = self._proxy_url
        proxies = {"http_proxy": url, "https_proxy": url, "no_proxy": no_proxy}
        worker_variables = WORKERS[task.worker].environment.items()
        return {
            **proxies,
            **{name.upper(): value for name, value in proxies.items()},
            **{name: value.format(proxy_url=url) for name, value in worker_variables},
        }


def _normalize_script(prompt: str) -> bytes:
    if prompt.count("\n") == prompt.count("\r\n"):
        prompt = prompt.replace("\r\n", "\n")
    return prompt.removeprefix("\ufeff").encode()
