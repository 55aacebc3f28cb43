from typing import Literal

from box.api.callers import Role
from box.api.routing import RequestContext, Routes
from box.models.base import Model
from box.portal.pages.tasks import read_configured_agents
from box.portal.routing import View
from box.setup.progress import SetupFile
from box.store.settings import SettingsFile
from box.vault.file import Vault

routes = Routes()

type Step = Literal["name", "key", "task"]
_STEPS: tuple[Step, ...] = ("name", "key", "task")


class SetupQuery(Model):
    step: Step | None = None


@routes.add("GET /setup", Role.OWNER)
async def show_setup_page(
    context: RequestContext,
    query: SetupQuery,
    setup: SetupFile,
    settings: SettingsFile,
    vault: Vault,
) -> View:
    recorded_steps = {entry.step for entry in setup.value.steps}
    step = query.step or next((step for step in _STEPS if step not in recorded_steps), "task")
    name = settings.value.name
    return View(
        "setup.html", step=step, name=name, configured_agents=await read_configured_agents(vault)
    )
