"""Run by gurtos-status.service: displays the status screen in place of a login prompt."""

from appliance.console import Console
from appliance.encryption import recovery
from appliance.status.monitor import StatusMonitor
from appliance.status.screen import render_status

POLL_SECONDS = 5
STARTUP_POLL_SECONDS = 1
INPUT_TIMEOUT_SECONDS = 600


def authenticate_owner(console: Console) -> bool:
    """Return whether the user enters the recovery key. The TPM unlocks the disk for anyone."""
    prompt = "To pair as the owner, type the recovery key:"
    while entered_key := console.read_line(prompt, secret=True, timeout=INPUT_TIMEOUT_SECONDS):
        if recovery.hash_recovery_key(entered_key) == recovery.HASH_FILE.read_text():
            return True
        console.write_lines("That is not this box's recovery key. Enter alone goes back.")
    return False


def main() -> None:
    is_encrypted = recovery.HASH_FILE.exists()
    console, monitor = Console.open_kernel_consoles(), StatusMonitor(is_encrypted=is_encrypted)
    displayed_status, is_enter_pressed, request_code = None, False, False
    while True:
        status = monitor.get_status(request_code=request_code)
        if is_enter_pressed or status != displayed_status:
            console.replace_screen(render_status(status))
        displayed_status = status
        timeout = POLL_SECONDS if status.fingerprint else STARTUP_POLL_SECONDS
        is_enter_pressed = console.wait_for_enter(timeout)
        is_code_requested = (
            is_enter_pressed and status.fingerprint is not None and status.code is None
        )
        request_code = is_code_requested and (not is_encrypted or authenticate_owner(console))


if __name__ == "__main__":
    main()
