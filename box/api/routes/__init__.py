"""API routes. Each module's name is the OpenAPI tag of its routes."""

import importlib
import pkgutil

from box.api.routing import Route


def list_api_routes() -> list[Route]:
    """Return the `routes` of every module in this package."""
    modules = (
        importlib.import_module(f"{__name__}.{m.name}") for m in pkgutil.iter_modules(__path__)
    )
    return [route for module in modules for route in module.routes]
