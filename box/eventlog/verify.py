"""Verifying the log's hash chain and its head's signature. Safe while the service runs."""

from collections.abc import Iterator
from pathlib import Path

from nacl.signing import VerifyKey

from box.eventlog import lines
from box.eventlog.head import Head, read_head
from box.models.events import LogVerification


def verify_log(log: Path, head_file: Path, key: VerifyKey | None) -> LogVerification:
    # Read the head first, because a running service writes it after the lines that it covers.
    head = read_head(head_file)
    count, previous_hash, signed_from = 0, lines.GENESIS_HASH, 1
    logged_problem: tuple[int, str] | None = None

    def build_failure(line: int, reason: str) -> LogVerification:
        message = f"The log is altered at line {line}: {reason}."
        return LogVerification(ok=False, events=count, signed=False, line=line, message=message)

    complete_lines = _iter_complete_lines(log)
    for count, line in enumerate(complete_lines, 1):
        event, current_hash = lines.parse_record(line), lines.hash_line(line)
        if event is None or event["seq"] != count:
            return build_failure(count, f"it is not event {count}")
        if event.get("prev") != previous_hash:
            # If `prev` was edited, the next link is broken too. Otherwise the line before was.
            is_intact = count > 1 and _is_hash_chained(
                current_hash, next(complete_lines, None), head
            )
            return build_failure(
                count - 1 if is_intact else count, "its hash is not the one recorded"
            )
        if head and head.seq == count and head.hash != current_hash:
            return build_failure(count, "it does not match the head")
        if event.get("type") == "log.altered" and logged_problem is None:
            logged_problem = (count, f"when the box started there, {event.get('reason')}")
        if event.get("type") == "log.signed":
            signed_from = count
        previous_hash = current_hash
    if problem := logged_problem or _check_head(head, count, key):
        return build_failure(*problem)
    since = f" from line {signed_from} on" if signed_from > 1 else ""
    signature = f"signed by this box{since}" if key else "unsigned: this box has no identity key"
    message = f"The log is whole: {count} events, {signature}."
    return LogVerification(ok=True, events=count, signed=key is not None, message=message)


def _iter_complete_lines(log: Path) -> Iterator[bytes]:
    with log.open("rb") as file:
        yield from (line[:-1] for line in file if line.endswith(b"\n"))


def _is_hash_chained(line_hash: str, next_line: bytes | None, head: Head | None) -> bool:
    if next_line is None:
        return head is None or head.hash == line_hash
    return (lines.parse_record(next_line) or {}).get("prev") == line_hash


def _check_head(head: Head | None, count: int, key: VerifyKey | None) -> tuple[int, str] | None:
    if head and head.seq > count:
        return count + 1, f"it ends there, but had {head.seq} lines"
    if key and not (head and head.is_signed_by(key)):
        return max(count, 1), "the head is missing, or is not signed by this box"
    return None
