"""A running GurtOS VM, driven with a shell and curl."""

import json
import shlex
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import feed_server
import testinfra

from tools.guest import SSH_HOST, STATUS_SCREEN, boot_guest
from tools.qemu import MachineConfig

SNAPSHOT = "first-boot"
BOOT_ID = "cat /proc/sys/kernel/random/boot_id"
API = "127.0.0.1:7700/api"
RESUMED = MachineConfig(snapshot=SNAPSHOT)


class InstalledBox(ExitStack):
    def __init__(self, directory, setup=RESUMED, keys=()):
        super().__init__()
        self.directory = directory
        self._boot(setup, keys)
        self.host = testinfra.get_host(
            f"ssh://{SSH_HOST}",
            ssh_config=str(self.guest.ssh_config),
            controlpath=str(directory / "ssh.sock"),
            timeout=120,
        )

    def cut_power_and_boot(self, keys=(), **setup):
        self.close()
        self._boot(MachineConfig(**setup), keys)

    def _boot(self, setup, keys):
        setup = replace(setup, host_port=feed_server.PORT)
        self.guest = self.enter_context(boot_guest(self.directory, setup, keys))

    def reboot(self):
        self.guest.machine.shut_down()
        self.cut_power_and_boot()

    @contextmanager
    def expect_reboot(self):
        """Wait, after the block, until the VM has rebooted at least once."""
        machine, boot_id = self.guest.machine, self.run_shell(BOOT_ID)
        offset = len(machine.console)
        yield
        self.close_ssh()
        # The firmware prints BdsDxe only during boot.
        machine.wait_for_console(f"(?s)BdsDxe.*{STATUS_SCREEN}", after=offset)

        # Use a single SSH call, because another reboot could interrupt a second one.
        def is_new_boot():
            result = subprocess.run(
                self.guest.build_ssh_command(BOOT_ID), input="", capture_output=True, text=True
            )
            return result.stdout.strip() not in ("", boot_id)

        machine.wait_for_condition("the boot id changed", is_new_boot)

    def close_ssh(self):
        """Close the SSH master connection, which would not detect a reboot."""
        control = ["ssh", "-S", self.directory / "ssh.sock", "-O", "exit", SSH_HOST]
        subprocess.run(control, capture_output=True)

    def run_shell(self, script):
        return self.host.check_output("bash -euo pipefail -c %s", script)

    def wait_for_command(self, script):
        self.guest.machine.wait_for_condition(
            f"`{script}` succeeded", lambda: self.host.run(script).succeeded
        )

    def call_api(self, method, path, body=None):
        command = ["curl", "-sS", "--fail-with-body", "-X", method, API + path]
        if body is not None:
            command += ["-H", "content-type: application/json", "-d", json.dumps(body)]
        return json.loads(self.run_shell(shlex.join(command)))

    def start_task(self, script, **fields):
        return self.call_api("POST", "/tasks", {"worker": "script", "prompt": script, **fields})[
            "id"
        ]

    def get_task(self, task_id):
        return self.call_api("GET", f"/tasks/{task_id}")

    def wait_for_task(self, task_id):
        def has_ended():
            return self.get_task(task_id)["state"] not in ("queued", "running", "waiting")

        self.guest.machine.wait_for_condition(f"task {task_id} ended", has_ended)
        return self.get_task(task_id)

    def finish_task(self, script, **fields):
        task = self.wait_for_task(self.start_task(script, **fields))
        assert task["state"] == "done", task
        return task["id"]

    def get_changes(self, task_id):
        diff = self.call_api("GET", f"/tasks/{task_id}/diff")
        return {change["path"]: change["change"] for change in diff["changes"]}

    def list_tree(self, directory):
        """List every entry with its owner and mode, and every file with its mtime and hash."""
        return self.run_shell(
            f"cd {shlex.quote(directory)}\n"
            r"find . -printf '%p %y %u:%g %m\n' -type f -printf '%p %T@\n' | sort"
            "\nfind . -type f -exec sha256sum {} + | sort"
        ).splitlines()
