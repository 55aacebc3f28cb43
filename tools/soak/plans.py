"""A random plan for each task, as a script for the box and as changes for the model."""

import random
from dataclasses import dataclass
from typing import Literal, Self

from tools.soak.files import DIGEST_COMMAND, SHARED_PATHS, Changes, Files, diff_files

type Scenario = Literal["done", "failing", "cancelled", "stuck", "approved", "denied"]

_SCENARIO_WEIGHTS: dict[Scenario, int] = {
    "done": 54,
    "failing": 8,
    "cancelled": 10,
    "stuck": 4,
    "approved": 18,
    "denied": 6,
}
_ASK = """curl -sf --unix-socket "$BOX_SOCKET" http://box/ask -d '{"question": "Go on?"}'"""
_HANG = "sleep 9999 & sleep 9999"
_MAX_NEW_FILES = 30


@dataclass(frozen=True)
class Plan:
    name: str
    scenario: Scenario
    written: Files
    moved: tuple[str, str]
    removed: str

    @classmethod
    def generate(cls, name: str, rng: random.Random) -> Self:
        [scenario] = rng.choices(list(_SCENARIO_WEIGHTS), list(_SCENARIO_WEIGHTS.values()))
        source, target, removed, rewritten = rng.sample(SHARED_PATHS, 4)
        new_paths = [f"{name}/{number}" for number in range(rng.choice([0, 1, 3, _MAX_NEW_FILES]))]
        written = {path: f"{name} wrote {path}" for path in [rewritten, *new_paths]}
        return cls(name, scenario, written, (source, target), removed)

    @property
    def script(self) -> str:
        """The digest follows the approval, so a lower layer may have been undone by then."""
        source, target = self.moved
        needs_approval = self.scenario in ("approved", "denied")
        lines = ["set -e", f"{_ASK} | grep -q '\"approved\"' || exit 4" if needs_approval else ":"]
        lines += [DIGEST_COMMAND, f"if [ -e {source} ]; then mv {source} {target}; fi"]
        lines += [f"rm -f {self.removed}", f"mkdir {self.name}" if len(self.written) > 1 else ":"]
        lines += [f"echo {text} >{path}" for path, text in self.written.items()]
        last_lines = {"failing": "exit 3", "cancelled": _HANG, "stuck": _HANG}
        return "\n".join([*lines, last_lines.get(self.scenario, ":")])

    def compute_changes(self, initial_files: Files) -> Changes:
        (source, target), final_files = self.moved, dict(initial_files)
        if source in final_files:
            final_files[target] = final_files.pop(source)
        final_files.pop(self.removed, None)
        return diff_files(initial_files, final_files | self.written)
