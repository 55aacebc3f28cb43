"""The portal's routes, in matching order. `home` is last because it has the catch-all route."""

from box.api.routing import Route
from box.portal.pages import files, history, home, log, settings, setup, sign_in, task, tasks
from box.portal.routing import PageRoute

_MODULES = (sign_in, tasks, task, history, files, log, settings, setup, home)


def list_portal_routes() -> list[Route]:
    return [PageRoute(**vars(route)) for module in _MODULES for route in module.routes]
