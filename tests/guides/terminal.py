"""The owner's terminal. The working directory and environment persist between scripts."""

import io
import os
import re
import sys
from pathlib import Path

import pexpect

from tools.scratch.machine import get_owner_account

_PROMPT_PATTERN = r": \Z"
# A script that contains `sudo` runs entirely as root. These programs do not modify the host.
_SUDO_ALLOWLIST = ("box", "curl", "tar")
_OWNER_COMMAND_PREFIX = ["setpriv", "--reuid=owner", "--regid=owner", "--init-groups"]
_PRELUDE = """\
set -o errexit -o nounset -o pipefail -o allexport
sudo() { "$@"; }
curl() { command curl --fail --show-error "$@"; }
"""


def would_modify_host(script):
    programs = set(re.findall(r"\bsudo +(\S+)", script))
    return bool(
        programs.difference(_SUDO_ALLOWLIST) or re.search(r"\./just\b|\bsystemctl\b", script)
    )


class Terminal:
    def __init__(self, **environment):
        home = get_owner_account().home
        self._environment_file = Path(home, ".variables")
        self.environment = {
            "HOME": home,
            "PWD": home,
            "USER": "owner",
            "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "TERM": "dumb",
            **environment,
        }

    def run_script(self, script, prompt_inputs):
        """Run `script` and return its output. Each prompt pops one item of `prompt_inputs`."""
        assert not would_modify_host(script)
        prefix = [] if re.search(r"\bsudo ", script) else _OWNER_COMMAND_PREFIX
        command = f"{_PRELUDE}{script}\nenv -0 >{self._environment_file}"
        program, *arguments = *prefix, "bash", "-c", command
        options = {"env": self.environment, "cwd": self.environment["PWD"], "dimensions": (50, 120)}
        with pexpect.spawn(program, arguments, encoding="utf-8", timeout=60, **options) as shell:
            shell.logfile_read, shell.delaybeforesend = io.StringIO(), None
            while prompt_inputs and shell.expect([pexpect.EOF, _PROMPT_PATTERN]):
                shell.sendline(prompt_inputs.pop(0))
            shell.expect(pexpect.EOF)
            exit_status = shell.wait()
        output = shell.logfile_read.getvalue().replace("\r\n", "\n")
        assert exit_status == 0, f"{script}\nexited with status {exit_status}:\n{output}"
        self._load_environment()
        return output

    def _load_environment(self):
        entries = os.fsdecode(self._environment_file.read_bytes()).split("\0")[:-1]
        self.environment = dict(entry.split("=", 1) for entry in entries)
        self._environment_file.unlink()
