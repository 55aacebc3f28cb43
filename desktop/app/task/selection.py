"""Which of a task's files the next Keep applies."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from box.models.files import FileDiff


class Selection:
    """Every file is selected until the owner deselects it. Each task has its own selection."""

    def __init__(self, on_change: Callable[[], object]) -> None:
        self.keepable: set[str] = set()
        self.deselected: set[str] = set()
        """The part of `keepable` that is not selected."""
        self._on_change = on_change
        self._task_id = ""
        self._units: dict[str, str] = {}
        # Persists across Keep and task switches, so that no file is reselected implicitly.
        self._deselected_by_task: defaultdict[str, set[str]] = defaultdict(set)

    @property
    def selected(self) -> set[str]:
        return self.keepable - self.deselected

    @property
    def has_checkboxes(self) -> bool:
        return len(self.keepable) > 1 or bool(self.deselected)

    def set_files(self, task_id: str, keepable_files: Iterable[FileDiff]) -> None:
        self._task_id = task_id
        self._units = {file.path: file.unit or file.path for file in keepable_files}
        self.keepable = set(self._units)
        self.deselected = self._expand_units(self._deselected_by_task[task_id])

    def set_selected(self, paths: Iterable[str], is_selected: bool) -> None:
        members, stored = self._expand_units(paths), self._deselected_by_task[self._task_id]
        if is_selected:
            stored -= members
        else:
            stored |= members
        self.deselected = self._expand_units(stored)
        self._on_change()

    def has_deselected_files(self, task_id: str) -> bool:
        return bool(self._deselected_by_task[task_id])

    def get_keep_paths(self) -> list[str] | None:
        """Return the `paths` of the Keep request, where None means all."""
        return sorted(self.selected) if self.deselected else None

    def _expand_units(self, paths: Iterable[str]) -> set[str]:
        units = {self._units[path] for path in paths if path in self._units}
        return {path for path, unit in self._units.items() if unit in units}
