import asyncio

from box.api.callers import Role
from box.api.routing import RequestContext, Routes
from box.auth.network import NetworkSwitch
from box.eventlog.log import EventLog
from box.models.event_types import NetworkSwitched
from box.models.network import Network, NetworkRequest

routes = Routes()


@routes.add("GET /api/network", Role.OWNER)
async def show_network(context: RequestContext, network: NetworkSwitch) -> Network:
    """Return whether other devices can reach GurtOS Personal."""
    return await asyncio.to_thread(network.read)


@routes.add("PUT /api/network", Role.OWNER)
async def switch_network(
    context: RequestContext, body: NetworkRequest, network: NetworkSwitch, log: EventLog
) -> Network:
    """Open port 7700 to private networks, or close it and drop their connections."""
    if await network.set_open(body.open):
        await log.append(NetworkSwitched(who=context.caller.name, open=body.open))
    return await show_network(context, network)
