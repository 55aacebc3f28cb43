"""Fixtures that run the real `box` command, through pipes or in a pseudo-terminal."""

import io
import json
import subprocess

import pexpect
import pytest

from tests.support.trees import AS_OWNER
from tools.scratch.box import BOX
from tools.scratch.machine import isolate_process


class CommandRunner:
    def __init__(self, box, config):
        self.box = box
        self.terminals = []
        self.environment = {
            "PATH": "/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "HOME": str(isolate_process() / "owner"),
            "XDG_CONFIG_HOME": str(config),
            "BOX_HOME": str(box.home),
        }

    def __call__(self, *arguments, exit_code=0, stdin=b"", cwd="/", account=None, **environment):
        """Run through pipes. The result's `out` and `err` are the decoded streams."""
        result = subprocess.run(
            [*BOX, *arguments],
            env=self.environment | environment,
            input=stdin,
            capture_output=True,
            cwd=cwd,
            **(account or {}),
        )
        result.out, result.err = result.stdout.decode(errors="replace"), result.stderr.decode()
        assert result.returncode == exit_code, result.err
        assert "Traceback" not in result.err
        return result

    def run_as_owner(self, *arguments, **options):
        return self(*arguments, account=AS_OWNER, **options)

    def run_json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def spawn_terminal(self, *arguments, rows=60, columns=120, **environment):
        self.terminals.append(
            Terminal([*BOX, *map(str, arguments)], self.environment | environment, (rows, columns))
        )
        return self.terminals[-1]


class Terminal(pexpect.spawn):
    def __init__(self, argv, environment, size):
        super().__init__(
            argv[0], argv[1:], env=environment, dimensions=size, encoding="utf-8", timeout=120
        )
        self.delaybeforesend = None
        self.logfile_read = io.StringIO()

    def expect_output(self, *texts):
        for text in texts:
            self.expect_exact(text)

    def answer_prompt(self, prompt, reply):
        self.expect_output(prompt, ": ")
        self.sendline(reply)

    def expect_exit(self, exit_code=0):
        """Assert `exit_code`, and return the process's complete output."""
        self.expect(pexpect.EOF)
        self.wait()
        output = self.logfile_read.getvalue()
        assert self.exitstatus == exit_code, output
        return output


def _create_runner(box, scratch):
    runner = CommandRunner(box, scratch / "config")
    yield runner
    for terminal in runner.terminals:
        terminal.close(force=True)


@pytest.fixture
def cli(box, scratch_directory):
    yield from _create_runner(box, scratch_directory)


@pytest.fixture
def own_cli(dedicated_box, scratch_directory):
    yield from _create_runner(dedicated_box, scratch_directory)
