"""The registry of workers, and the selection of one for a new task."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from box.errors import Invalid
from box.models.tasks import NewTask
from box.providers.base import Provider
from box.providers.registry import ANTHROPIC, FACTORY
from box.tasks.launch.installs import Package

RELAY_CA_PATH = "/run/box/relay-ca.pem"
_PLACEHOLDER_KEY = "placeholder-the-proxy-adds-the-key"
_ANTHROPIC_ENVIRONMENT = {ANTHROPIC.key_name: _PLACEHOLDER_KEY, ANTHROPIC.url_name: "{proxy_url}"}


@dataclass(frozen=True)
class Worker:
    name: str
    """The task's `worker`. An agent's module in `box.workers` has the same name."""
    provider: Provider = ANTHROPIC
    environment: Mapping[str, str] = field(default_factory=lambda: _ANTHROPIC_ENVIRONMENT)
    """A value may contain `{proxy_url}`."""
    is_agent: bool = True
    is_automatic: bool = False
    """It is selected for a task that names no worker, if the vault has its provider's key."""
    package: Package | None = None
    """The program to install on first use."""
    model_prefix: str = ""
    """The proxy can meter only the models whose names start with this."""


WORKERS = {
    worker.name: worker
    for worker in (
        Worker("script", is_agent=False),
        Worker("agent", is_automatic=True),
        Worker(
            "claude",
            package=Package(
                title="Claude Code",
                name="@anthropic-ai/claude-code-linux-x64",
                version="2.1.358",
                sha512="hJzq7K+oWwLZAe6VlpCAvk2WE3ZQKybzSveBE3a+9VD5ICQHkoc+J5wu1aiabJuTafMImHES9i9CQYI6LfF1KA==",
                member="package/claude",
            ),
        ),
        Worker(
            "droid",
            provider=FACTORY,
            environment={
                FACTORY.key_name: f"fk-{_PLACEHOLDER_KEY}",
                "NODE_EXTRA_CA_CERTS": RELAY_CA_PATH,
            },
            is_automatic=True,
            # The baseline build also runs on processors without AVX2.
            package=Package(
                title="Droid",
                name="@factory/cli-linux-x64-baseline",
                version="0.225.2",
                sha512="dA4r2ZAGXAQCHxmSfuEmIVjetvbteRJxEIkwSx0bh8rgW2rUu4R/xdhD+Rjq2MQgfBa8sLWnHK8pcXPQ6UZhAQ==",
                member="package/bin/droid",
            ),
            model_prefix="claude",
        ),
    )
}
AGENT_NAMES = [name for name, worker in WORKERS.items() if worker.is_agent]
PACKAGES = {name: worker.package for name, worker in WORKERS.items() if worker.package}


def get_configured_agents(secrets: Mapping[str, str]) -> list[str]:
    """Return the agents whose provider the vault's `secrets` configure."""
    return [name for name in AGENT_NAMES if WORKERS[name].provider.is_configured(secrets)]


def select_worker(request: NewTask, default_name: str | None, secrets: Mapping[str, str]) -> Worker:
    worker = WORKERS[request.worker or default_name or _select_automatically(secrets)]
    if not worker.is_agent:
        return worker
    provider = worker.provider
    if not provider.is_configured(secrets):
        subject = f"The {worker.name} worker" + ("" if request.worker else ", your defaultWorker,")
        raise Invalid(
            "no_key",
            f"{subject} needs {provider.key_name}. Add it to the vault, for example with "
            f"`box vault set {provider.key_name}`.",
        )
    provider.get_base_url(secrets, provider.hosts[0])  # Raises if the URL is invalid.
    if request.model and not request.model.startswith(worker.model_prefix):
        raise Invalid(
            "unmetered_model",
            f"The box can meter the {worker.name} worker only with a model whose name starts with "
            f"{worker.model_prefix!r}. Give one, or leave `model` out.",
        )
    return worker


def _select_automatically(secrets: Mapping[str, str]) -> str:
    candidates = [worker for worker in WORKERS.values() if worker.is_automatic]
    for worker in candidates:
        if worker.provider.is_configured(secrets):
            return worker.name
    key_names = " or ".join(worker.provider.key_name for worker in candidates)
    raise Invalid(
        "no_key",
        f"An agent needs a model key. Add {key_names} to the vault, for example with "
        f"`box vault set {candidates[0].provider.key_name}`. "
        'To run the prompt as a shell script instead, send "worker": "script".',
    )
