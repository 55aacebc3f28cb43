from box.api.callers import Role
from box.api.routing import RequestContext, Routes
from box.models.base import validate_request
from box.models.vault import KeyNameQuery, VaultKey, VaultValue
from box.tasks.launch.registry import get_configured_agents
from box.vault.keys import VaultKeys

routes = Routes()


@routes.add("GET /api/vault", Role.OWNER)
async def list_keys(context: RequestContext, keys: VaultKeys) -> list[VaultKey]:
    """List the vault's keys, sorted by name. No route returns a value."""
    return [_add_runs_agents(key) for key in await keys.list_keys()]


@routes.add("PUT /api/vault/{name}", Role.OWNER)
async def set_key(
    context: RequestContext, name: str, body: VaultValue, keys: VaultKeys
) -> VaultKey:
    """Add or replace a key. The file's other lines stay as they are."""
    return _add_runs_agents(
        await keys.set_key(_parse_key_name(name), body.value, context.caller.name)
    )


@routes.add("DELETE /api/vault/{name}", Role.OWNER)
async def remove_key(context: RequestContext, name: str, keys: VaultKeys) -> VaultKey:
    """Remove a key."""
    return _add_runs_agents(await keys.remove_key(_parse_key_name(name), context.caller.name))


def _add_runs_agents(key: VaultKey) -> VaultKey:
    runs_agents = bool(get_configured_agents({key.name: ""}))
    return key.model_copy(update={"runs_agents": runs_agents})


def _parse_key_name(name: str) -> str:
    return validate_request({"name": name.strip()}, KeyNameQuery).name.upper()
