"""Executes the code blocks of a manual page as the owner."""

import re
import shlex
import shutil
from pathlib import Path
from string import Template

from tests.guides.givens import PRECONDITIONS
from tests.guides.terminal import Terminal
from tools.cache import CHECKOUT
from tools.scratch.machine import chown_to_owner

_COMMAND_AND_OUTPUT = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


class GuideRunner:
    def __init__(self, box, cleanup):
        self.box, self.cleanup = box, cleanup
        self.terminal = Terminal(BOX_VAULT=str(box.vault))
        self.home = Path(self.terminal.environment["HOME"])
        # Maps the page's example values, such as a task id, to their actual values.
        self._substitutions = {}

    def run_block(self, block):
        for name in block.split_mark("given"):
            PRECONDITIONS[name](self)
        self._substitutions |= dict(pair.split("=") for pair in self._expand_mark(block, "fills"))
        prompt_inputs = self._expand_mark(block, "types")
        if "file" in block.marks:
            self.write_file(block.marks["file"], block.text)
        elif block.language == "console":
            for command, expected_output in _COMMAND_AND_OUTPUT.findall(block.text):
                actual_output = self.terminal.run_script(
                    self._substitute_examples(command), prompt_inputs
                )
                self._assert_output_matches(
                    expected_output, actual_output, block.split_mark("varies")
                )
        else:
            self.terminal.run_script(self._substitute_examples(_build_script(block)), prompt_inputs)
        assert not prompt_inputs, f"No prompt consumed these values of `types`: {prompt_inputs}"

    def write_file(self, name, text):
        if name.startswith("box/"):
            self._append_to_source(name, text)
            return
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(text)
        chown_to_owner(self.home)

    def _append_to_source(self, name, text):
        """Append `text` to the file `name` in a copy of the source, and restart the box on it."""
        source_directory = self.box.service_log.with_name("source")
        if not source_directory.exists():
            shutil.copytree(CHECKOUT / "box", source_directory / "box")
        with (source_directory / name).open("a") as file:
            file.write(text)
        self.box.environment["PYTHONPATH"] = str(source_directory)
        self.box.restart()

    def _expand_mark(self, block, mark):
        words = (
            Template(word).substitute(self.terminal.environment) for word in block.split_mark(mark)
        )
        return list(map(self._substitute_examples, words))

    def _substitute_examples(self, text):
        for example, actual_value in self._substitutions.items():
            text = actual_value.join(re.split(rf"(?<!\w){re.escape(example)}(?!\w)", text))
        return text

    def _assert_output_matches(self, expected_output, actual_output, varying_values):
        pattern = re.escape(self._substitute_examples(expected_output))
        pattern = re.sub(r"(?m)^…\\\n", lambda _: r"(?:.*\n)*", pattern)
        unbound_values = [
            value
            for value in varying_values
            if value in expected_output and value not in self._substitutions
        ]
        for index, example in enumerate(unbound_values):
            first, *remaining = pattern.split(re.escape(example))
            pattern = rf"{first}(?P<v{index}>\S+)" + f"(?P=v{index})".join(remaining)
        match = re.fullmatch(pattern, actual_output)
        assert match, f"Expected output:\n{expected_output}\nActual output:\n{actual_output}"
        self._substitutions |= dict(zip(unbound_values, match.groups(), strict=True))


def _build_script(block):
    if block.language == "python":
        return shlex.join(["python3", "-c", block.text])
    if block.marks.get("in") == "task":
        return shlex.join(["box", "run", "--worker", "script", f"set -e\n{block.text}"])
    return block.text
