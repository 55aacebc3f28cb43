"""Reads the AT-SPI widget tree with pipelined D-Bus calls, since libatspi blocks on each call."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import gi

gi.require_version("Atspi", "2.0")
from gi.repository import Atspi, Gio, GLib  # noqa: E402

type Address = tuple[str, str]

_DESKTOP = ("org.a11y.atspi.Registry", "/org/a11y/atspi/accessible/root")
_TIMEOUT_MILLISECONDS = 30_000
_TEXT_ROLES = ("entry", "label", "password text", "text")

_last_visible: dict[str | None, list[Address]] = {}


@dataclass
class Node:
    owner: str
    path: str
    role: str = ""
    name: str = ""
    text: str = ""
    states: list[str] = field(default_factory=list)
    child_addresses: list[Address] = field(default_factory=list)
    children: list[Node] = field(default_factory=list)

    def walk(self, depth: int = 0) -> Iterator[tuple[Node, int]]:
        if "visible" in self.states:
            yield self, depth
            for child in self.children:
                yield from child.walk(depth + 1)


def list_windows(program: str | None) -> list[Node]:
    """Return the windows of `program`, or of all programs, with their visible descendants."""
    loaded: dict[Address, Node] = {}

    def load_nodes(addresses: Sequence[Address]) -> list[Node]:
        new = {address: Node(*address) for address in addresses if address not in loaded}
        _read_nodes(list(new.values()))
        loaded.update(new)
        return [loaded[address] for address in addresses]

    # Prefetch the previously visible nodes: one round trip instead of one per tree level.
    desktop, *_ = load_nodes([_DESKTOP, *_last_visible.get(program, ())])
    programs = [
        node for node in load_nodes(desktop.child_addresses) if program in (None, node.name)
    ]
    level = programs
    while level:
        next_level = load_nodes([address for node in level for address in node.child_addresses])
        for node in level:
            node.children = load_nodes(node.child_addresses)
        level = [node for node in next_level if "visible" in node.states]
    windows = [window for node in programs for window in node.children]
    visible = [node for window in windows for node, _ in window.walk()]
    _last_visible[program] = [
        address for node in (desktop, *programs, *visible) for address in node.child_addresses
    ]
    _read_texts([node for node in visible if node.role in _TEXT_ROLES])
    _name_menu_items([node for node in visible if node.role == "menu item" and not node.name])
    return windows


def call_method(node: Node, method: str, signature: str = "()", *arguments: object) -> Any:
    """Call `method` on `node`. Return None if the widget or the method does not exist."""
    return _call_batch([node], (method, GLib.Variant(signature, arguments)))[0][0]


def _read_nodes(nodes: Sequence[Node]) -> None:
    name = ("Properties.Get", GLib.Variant("(ss)", ("org.a11y.atspi.Accessible", "Name")))
    other_calls = [
        (f"Accessible.Get{attribute}", None) for attribute in ("Role", "State", "Children")
    ]
    for node, results in zip(nodes, _call_batch(nodes, name, *other_calls), strict=True):
        if None not in results:
            node.name, role, (low, high), node.child_addresses = results
            node.role = Atspi.role_get_name(Atspi.Role(role))
            node.states = _decode_states(high << 32 | low)


def _read_texts(nodes: Sequence[Node]) -> None:
    texts = _call_batch(nodes, ("Text.GetText", GLib.Variant("(ii)", (0, -1))))
    for node, (text,) in zip(nodes, texts, strict=True):
        node.text = text or ""
    # GTK's entries do not accept -1 as the end offset.
    for node in nodes:
        if "editable" in node.states and not node.text:
            length = call_method(
                node, "Properties.Get", "(ss)", "org.a11y.atspi.Text", "CharacterCount"
            )
            node.text = call_method(node, "Text.GetText", "(ii)", 0, length or 0) or ""


def _name_menu_items(items: Sequence[Node]) -> None:
    """Name each item after its LABELLED_BY target, because GTK 4.18 leaves it unnamed."""
    labels = [
        (item, Node(*targets[0]))
        for item, (relations,) in zip(
            items, _call_batch(items, ("Accessible.GetRelationSet", None)), strict=True
        )
        for kind, targets in relations or ()
        if kind == Atspi.RelationType.LABELLED_BY and targets
    ]
    _read_texts([label for _, label in labels])
    for item, label in labels:
        item.name = label.text


@cache
def _decode_states(bits: int) -> list[str]:
    state_values = range(Atspi.StateType.LAST_DEFINED)
    return [Atspi.StateType(index).value_nick for index in state_values if bits >> index & 1]


def _call_batch(nodes: Sequence[Node], *calls: tuple[str, Any]) -> list[list[Any]]:
    results: dict[tuple[int, str], Any] = {}

    def store_result(key: tuple[int, str], bus: Any, result: Any) -> None:
        try:
            results[key] = bus.call_finish(result).unpack()[0]
        except GLib.Error:
            results[key] = None

    for index, node in enumerate(nodes):
        for member, arguments in calls:
            interface, method = member.split(".")
            namespace = "org.freedesktop.DBus" if interface == "Properties" else "org.a11y.atspi"
            target = (node.owner, node.path, f"{namespace}.{interface}", method)
            options = (Gio.DBusCallFlags.NONE, _TIMEOUT_MILLISECONDS, None)
            _connect_bus().call(
                *target, arguments, None, *options, partial(store_result, (index, member))
            )
    while len(results) < len(nodes) * len(calls):
        GLib.MainContext.default().iteration(True)
    return [[results[index, member] for member, _ in calls] for index in range(len(nodes))]


@cache
def _connect_bus() -> Any:
    launcher = ("org.a11y.Bus", "/org/a11y/bus", "org.a11y.Bus", "GetAddress")
    session = Gio.bus_get_sync(Gio.BusType.SESSION)
    (address,) = session.call_sync(*launcher, None, None, Gio.DBusCallFlags.NONE, -1).unpack()
    flags = Gio.DBusConnectionFlags
    return Gio.DBusConnection.new_for_address_sync(
        address, flags.AUTHENTICATION_CLIENT | flags.MESSAGE_BUS_CONNECTION
    )
