"""Template rendering. Every value is escaped."""

from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined

from box import formatting
from box.formatting import access, disk, events, review, tasks
from box.portal.assets import get_assets_version
from box.portal.previews import get_preview_media_type
from box.tasks.launch.registry import AGENT_NAMES


def render_template(template: str, **values: Any) -> bytes:
    """Blocks."""
    return formatting.escape_control_characters(
        _environment.get_template(template).render(values)
    ).encode()


def _to_datetime(at: str | float) -> datetime:
    """Clamp a timestamp to `datetime`'s range, because a task can set any mtime."""
    if isinstance(at, str):
        return datetime.fromisoformat(at)
    return datetime.fromtimestamp(min(max(at, 0), 2**37), UTC)


def _build_url(base: str, /, **query: object) -> str:
    parameters = {name: value for name, value in query.items() if value}
    return f"{base}?{urlencode(parameters, errors='surrogateescape')}" if parameters else base


_environment = Environment(
    loader=PackageLoader("box.portal"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_environment.globals |= {
    "AGENT_NAMES": AGENT_NAMES,
    "url": _build_url,
    "static": f"/static/{get_assets_version()}",
}
# Templates use these modules' string constants, such as `KEEP_CONFLICT`, by name.
for _module in (access, disk, review, tasks):
    _environment.globals |= {name: value for name, value in vars(_module).items() if name.isupper()}
_environment.tests["tool_step"] = tasks.is_tool_step
_environment.filters |= {
    "format_count": formatting.format_count,
    "format_dollars": formatting.format_dollars,
    "describe_encryption": disk.describe_encryption,
    "escape_line": formatting.escape_single_line,
    "format_approval_kind": tasks.format_approval_kind,
    "format_spending": tasks.format_spending,
    "abbreviate_home": formatting.abbreviate_home,
    "preview_media_type": get_preview_media_type,
    "to_datetime": _to_datetime,
    "format_pairing_terms": access.format_pairing_terms,
    "format_target": tasks.format_target_name,
    "list_reversible_calls": tasks.list_reversible_calls,
    "format_event": events.format_event,
    "get_status": tasks.get_task_status,
    "format_undo_effect": tasks.describe_undo_effect,
}
