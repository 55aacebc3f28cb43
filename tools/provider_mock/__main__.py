"""Serve a script until stopped. It is a JSON object with `key`, `turns` and `faults`."""

import argparse
import json
import signal
from pathlib import Path

from .server import ProviderMock

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("script", type=Path)
parser.add_argument("--port", type=int, default=0)
arguments = parser.parse_args()
with ProviderMock(**json.loads(arguments.script.read_bytes())).serve(arguments.port) as mock:
    print(mock.url, flush=True)
    signal.pause()
