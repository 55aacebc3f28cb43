"""The automation server inside a session. `Screen` calls its functions with JSON lines."""

import json
import subprocess
import sys
from collections.abc import Callable

from PIL import ImageGrab

from tools.desktop.accessibility import Node, call_method, list_windows

_WINDOW_COORDINATES = 1
_nodes: list[Node] = []


def list_widgets(program: str | None) -> list[dict[str, object]]:
    """List the visible widgets in reading order. Each `id` is valid until the next call."""
    visible = [pair for window in list_windows(program) for pair in window.walk()]
    _nodes[:] = [node for node, _ in visible]
    attributes = ("role", "name", "text", "states")
    return [
        {
            "id": id,
            "depth": depth,
            **{attribute: getattr(node, attribute) for attribute in attributes},
        }
        for id, (node, depth) in enumerate(visible)
    ]


def activate_widget(widget_id: int) -> bool:
    """Invoke the widget's default action. Return False if it has none."""
    for index, (name, *_) in enumerate(call_method(_nodes[widget_id], "Action.GetActions") or ()):
        if name.lower() in ("click", "toggle", "activate"):
            return bool(call_method(_nodes[widget_id], "Action.DoAction", "(i)", index))
    return False


def get_centre(widget_id: int) -> tuple[int, int]:
    """Return the widget's centre relative to its window, since GTK 4 has no screen position."""
    x, y, width, height = call_method(
        _nodes[widget_id], "Component.GetExtents", "(u)", _WINDOW_COORDINATES
    )
    return x + width // 2, y + height // 2


def set_text(widget_id: int, text: str) -> None:
    call_method(_nodes[widget_id], "EditableText.SetTextContents", "(s)", text)


def run_xdotool(*arguments: str) -> None:
    subprocess.run(["xdotool", *arguments], check=True, stdout=subprocess.DEVNULL)


def save_screenshot(path: str) -> None:
    ImageGrab.grab().save(path)


def main() -> None:
    exported: list[Callable[..., object]] = [
        list_widgets,
        activate_widget,
        get_centre,
        set_text,
        run_xdotool,
        save_screenshot,
    ]
    functions = {function.__name__: function for function in exported}
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        try:
            response = {"result": functions[name](*arguments)}
        except subprocess.CalledProcessError as error:
            response = {"error": str(error)}
        print(json.dumps(response), flush=True)


if __name__ == "__main__":
    main()
