"""Runs the provider mock inside the guest, which has no other network access."""

import json
import shlex

from tools.cache import CHECKOUT

PORT = 9400
PYTHON = "/usr/lib/gurtos/bin/python"


def use_mock(box, script):
    files = {file.name: file.read_text() for file in CHECKOUT.glob("tools/provider_mock/*.py")}
    box.run_shell("mkdir /run/provider_mock")
    for name, text in (files | {"script.json": json.dumps(script)}).items():
        box.run_shell(f"printf %s {shlex.quote(text)} > /run/provider_mock/{name}")
    mock = f"{PYTHON} -m provider_mock provider_mock/script.json --port {PORT}"
    box.run_shell(f"systemd-run --working-directory=/run {mock}")
    box.wait_for_command(f"curl -s 127.0.0.1:{PORT}")
    box.call_api("PUT", "/vault/ANTHROPIC_API_KEY", {"value": script["key"]})
    box.call_api("PUT", "/vault/ANTHROPIC_BASE_URL", {"value": f"http://127.0.0.1:{PORT}"})
