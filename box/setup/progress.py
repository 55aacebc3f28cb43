"""`setup.json`: the progress of first-run setup."""

from pathlib import Path

from box.errors import Invalid
from box.eventlog.log import EventLog
from box.models.base import get_timestamp
from box.models.event_types import SetupFinished
from box.models.setup import Setup, SetupStep, StepTaken
from box.store.files import StateFile

_MAX_STEPS = 100


class SetupFile:
    def __init__(self, path: Path, log: EventLog) -> None:
        self._file = StateFile(path, Setup())
        self._log = log

    @property
    def value(self) -> Setup:
        return self._file.value

    async def initialize_file(self, *, has_tasks: bool) -> None:
        """Create the file at the first start. With `has_tasks`, the box predates setup: skip it."""
        if not self._file.exists:
            initial = Setup(
                done=has_tasks, done_at=get_timestamp() if has_tasks else None, steps=[]
            )
            await self._file.update(lambda _: initial)

    async def record_step(self, step: SetupStep) -> Setup:
        def add_step(old: Setup) -> Setup:
            others = [recorded for recorded in old.steps if recorded.step != step.step]
            if len(others) >= _MAX_STEPS:
                raise Invalid("too_many_steps", f"Setup has the maximum of {_MAX_STEPS} steps.")
            recorded = StepTaken(step=step.step, skipped=step.skipped, at=get_timestamp())
            return old.model_copy(update={"steps": [*others, recorded]})

        return await self._file.update(add_step)

    async def mark_finished(self, who: str) -> Setup:
        if not self.value.done:
            done = {"done": True, "done_at": get_timestamp()}
            await self._file.update(lambda old: old.model_copy(update=done))
            await self._log.append(SetupFinished(who=who))
        return self.value
