"""Preserving the JSON keys that a newer version wrote, so that a rollback loses none."""

from collections.abc import Iterator
from typing import Any


def iter_unknown_keys(stored: Any, known: Any) -> Iterator[str]:
    """Yield the keys of `stored` that are not in `known`, its validated and dumped form."""
    if isinstance(stored, dict) and isinstance(known, dict):
        for key, value in stored.items():
            yield from iter_unknown_keys(value, known[key]) if key in known else [key]
    elif isinstance(stored, list) and isinstance(known, list):
        for pair in zip(stored, known, strict=False):
            yield from iter_unknown_keys(*pair)


def merge_unknown_keys(new: Any, stored: Any, known: Any) -> Any:
    """Return `new`, plus the unknown keys in `stored` of each object that `new` still has."""
    if all(isinstance(value, dict) for value in (new, stored, known)):
        unknown = {key: value for key, value in stored.items() if key not in known}
        return unknown | {
            key: merge_unknown_keys(value, stored.get(key), known.get(key))
            for key, value in new.items()
        }
    if all(isinstance(value, list) for value in (new, stored, known)):
        previous = {_get_item_key(pair[1]): pair for pair in zip(stored, known, strict=False)}
        return [
            merge_unknown_keys(item, *previous.get(_get_item_key(item), (None, None)))
            for item in new
        ]
    return new


def _get_item_key(item: Any) -> str:
    """Identify a list item by the value of its first field, which is usually its id."""
    return repr(next(iter(item.values()), None) if isinstance(item, dict) else item)
