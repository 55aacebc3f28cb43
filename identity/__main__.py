"""Run at every boot by gurtos-identity.service."""

import socket
import sys
from pathlib import Path

from identity.hostname import update_hostname_file
from identity.keys import CorruptKeyError, ensure_identity

try:
    public_key = ensure_identity(Path("/etc/box"))
except CorruptKeyError as error:
    sys.exit(str(error))
if name := update_hostname_file(Path("/etc/hostname"), public_key):
    socket.sethostname(name)
