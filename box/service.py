"""`box serve`: check the machine, open the state, listen, and stop cleanly on a signal."""

import asyncio
import gc
import logging
import os
import resource
import signal
import socket
from contextlib import AsyncExitStack, suppress

from box.api.routes import list_api_routes
from box.api.server import serve_api
from box.backup.swap import RestoreTransaction
from box.composition import start_services
from box.errors import BoxError, CannotStart
from box.linux.memory import DefaultExecutor, limit_malloc_arenas, trim_memory_when_idle
from box.portal.health import recent_log_handler
from box.portal.pages import list_portal_routes
from box.proxy.server import reject_non_task_connections
from box.sandbox.nftables import PROXY_PORT_RANGE
from box.sandbox.pool import SandboxPool
from box.sandbox.requirements import check_machine
from box.storage import Storage
from box.store.config import Config
from box.store.layout import RUNTIME_DIRECTORY, Home
from box.store.reserve import release_for_startup
from box.util.asyncio import supervise_job

_EPHEMERAL_PROXY_PORTS = range(8800, 8888)
# SpacetimeDB, the API and the proxies. No task reaches these on the box, whatever its `hosts`.
_CLOSED_PORTS = (3000, 7700, *PROXY_PORT_RANGE)
_MAX_OPEN_FILES = 65536

logger = logging.getLogger(__name__)


def run_service(config: Config) -> None:
    try:
        _prepare_process(config)
        asyncio.run(_serve_until_stopped(config))
    except BoxError as error:
        with suppress(OSError):  # The process may not be root.
            RUNTIME_DIRECTORY.mkdir(0o700, exist_ok=True)
            Home(config.home).startup_error_file.write_bytes(os.fsencode(str(error)))
        raise


def _prepare_process(config: Config) -> None:
    limit_malloc_arenas()
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s")
    logging.getLogger().addHandler(recent_log_handler)
    release_for_startup(Home(config.home).reserve)
    if problems := [result.problem for result in check_machine(config.home) if result.problem]:
        raise CannotStart("missing_feature", "\n".join(problems))
    os.umask(0o022)
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard_limit, _MAX_OPEN_FILES), hard_limit))


async def _serve_until_stopped(config: Config) -> None:
    loop, stop_requested = asyncio.get_running_loop(), asyncio.Event()
    threads = DefaultExecutor()
    for signal_number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(signal_number, stop_requested.set)
    async with AsyncExitStack() as stack:
        RestoreTransaction(config).resolve_pending()
        storage = Storage(config)
        stack.push_async_callback(storage.close)
        api = stack.enter_context(_create_listener(config.listen, [config.port], "BOX_PORT"))
        proxy_ports = [config.proxy_port] if config.proxy_port else list(_EPHEMERAL_PROXY_PORTS)
        proxy = stack.enter_context(_create_listener("127.0.0.1", proxy_ports, "BOX_PROXY_PORT"))
        sandboxes = SandboxPool(storage.home, config, proxy.getsockname()[1])
        stack.callback(sandboxes.close)
        closed_ports = {*_CLOSED_PORTS, api.getsockname()[1], sandboxes.proxy_port}
        injector = await start_services(stack, config, storage, sandboxes, closed_ports)
        trim_memory = supervise_job(
            "memory", lambda: trim_memory_when_idle(threads, storage.index.flush)
        )
        stack.callback(asyncio.create_task(trim_memory).cancel)
        await stack.enter_async_context(reject_non_task_connections(proxy))
        routes = list_api_routes() + list_portal_routes()
        await stack.enter_async_context(injector.bind_services(serve_api)(api, routes))
        logger.info("Serving %s on %s, port %d", storage.home.path, *api.getsockname()[:2])
        storage.home.startup_error_file.unlink(missing_ok=True)
        _notify_systemd(b"READY=1")
        gc.freeze()
        await stop_requested.wait()


def _create_listener(address: str, ports: list[int], variable: str) -> socket.socket:
    """Listen on the first free one of `ports`, which the environment's `variable` sets."""
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    for port in ports:
        try:
            return socket.create_server(
                (address, port), family=family, dualstack_ipv6=address == "::"
            )
        except OSError as error:
            cause = os.strerror(error.errno or 0)
    raise CannotStart(
        "no_port", f"Cannot listen on {address} port {port}: {cause}. Set {variable}."
    )


def _notify_systemd(message: bytes) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
            systemd.sendto(message, "\0" + address[1:] if address[0] == "@" else address)
