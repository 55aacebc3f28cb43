"""Running a shell command, and capturing its output in bounded memory."""

import os
import select
import signal
import subprocess
import tempfile
import threading
import time
from contextlib import suppress

MAX_OUTPUT_BYTES = 30_000
_HALF_OUTPUT_BYTES = MAX_OUTPUT_BYTES // 2
# The largest buffer that an unprivileged process can give a pipe, so one read empties it.
_READ_BYTES = 1 << 20
_POLL_INTERVAL_SECONDS = 0.05


class _OutputBuffer:
    """Holds the start and the end of an output of any length."""

    def __init__(self) -> None:
        self._head = self._tail = b""
        self._byte_count = 0

    def read_from(self, pipe: int, timeout_seconds: float) -> bool:
        """Read once, if `pipe` has data within `timeout_seconds`. Return False at end of file."""
        if not select.select([pipe], [], [], timeout_seconds)[0]:
            return True
        chunk = os.read(pipe, _READ_BYTES)
        self._byte_count += len(chunk)
        free_bytes = _HALF_OUTPUT_BYTES - len(self._head)
        self._head += chunk[:free_bytes]
        self._tail = (self._tail + chunk[free_bytes:])[-_HALF_OUTPUT_BYTES:]
        return bool(chunk)

    def format_text(self) -> str:
        omitted_bytes = self._byte_count - len(self._head) - len(self._tail)
        gap = f"\n[{omitted_bytes} bytes left out]\n".encode() if omitted_bytes else b""
        return (self._head + gap + self._tail).decode(errors="replace")


def run_command(command: str, timeout_seconds: float) -> tuple[int | None, str]:
    """Return the exit status, or None after a timeout, and stdout interleaved with stderr."""
    deadline, output = time.monotonic() + timeout_seconds, _OutputBuffer()
    # The command goes in a file, because an argument has a size limit.
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as script:
        script.write(command)
        script.flush()
        # Output goes to a pipe, because `> /dev/stderr` would reopen a file and truncate it.
        process = subprocess.Popen(
            ["bash", script.name],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        assert process.stdout
        with process.stdout:
            pipe = os.dup(process.stdout.fileno())
        # A background job can hold the pipe open, so the shell's exit also ends the loop.
        while process.poll() is None and time.monotonic() < deadline:
            if not output.read_from(pipe, _POLL_INTERVAL_SECONDS):
                with suppress(subprocess.TimeoutExpired):
                    process.wait(deadline - time.monotonic())
        if (status := process.poll()) is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
    output.read_from(pipe, 0)
    threading.Thread(target=_discard_output, args=(pipe,), daemon=True).start()
    return status, output.format_text()


def _discard_output(pipe: int) -> None:
    """Read and close `pipe`, so that a background job neither blocks on it nor gets SIGPIPE."""
    while os.read(pipe, select.PIPE_BUF):
        pass
    os.close(pipe)
