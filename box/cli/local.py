"""Commands that access this machine's files and kernel directly, without the API."""

from box.errors import CannotStart
lazy from box import service
lazy from box.eventlog.head import read_signing_key
lazy from box.eventlog.verify import verify_log
lazy from box.sandbox.requirements import check_machine
lazy from box.store.config import Config
lazy from box.store.layout import Home


def run_service() -> int:
    """Run the service in the foreground. Requires root."""
    service.run_service(Config.from_environment())
    return 0


def check_requirements() -> int:
    """Check that this machine meets the service's requirements."""
    findings = list(check_machine(Config.from_environment().home))
    for finding in findings:
        print(f"FAIL  {finding.problem}" if finding.problem else f"ok    {finding.requirement}")
    return 1 if any(finding.problem for finding in findings) else 0


def verify_event_log() -> int:
    """Verify the log's hash chain and signature, and report the first altered line."""
    config = Config.from_environment()
    home = Home(config.home)
    try:
        key = read_signing_key(config.identity_key)
        result = verify_log(home.log, home.log_head, key.verify_key if key else None)
    except OSError as error:
        message = f"Cannot read {error.filename}: {error.strerror}. Use sudo, and check BOX_HOME."
        raise CannotStart("unreadable_log", message) from error
    print(result.message)
    return 0 if result.ok else 1
