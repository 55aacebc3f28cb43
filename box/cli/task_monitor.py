"""Prints a running task's steps and cost, and prompts for its approvals."""

import threading
import time
from queue import SimpleQueue
from typing import Any

from box.cli import prompts, terminal, views
from box.cli.text import Line, dim, format_paragraph, green, red, yellow
from box.client import Client, Refused, Unreachable, models
from box.formatting.tasks import DOINGS

_FINAL_STATES = ("done", "failed", "undone")

type Event = dict[str, Any]


class TaskMonitor:
    def __init__(self, client: Client, task: models.tasks.Task) -> None:
        self._client = client
        self._task = task
        self._stream = client.events(task=task.id)
        self._event_queue: SimpleQueue[Event | Exception] = SimpleQueue()
        self._answered_ids = {
            item.id for item in client.approvals(task=task.id) if item.state != "pending"
        }
        """Updated by the reader thread, so it may be ahead of the printed events."""
        self._blocked_hosts: set[str] = set()
        self._state = "queued"
        self._cost_cents = 0.0

    def follow_task(self) -> None:
        # A reader thread lets an answer from another device cancel the prompt.
        threading.Thread(target=self._read_events, daemon=True).start()
        start_time = time.monotonic()
        try:
            while self._state not in _FINAL_STATES:
                with terminal.show_progress(self._format_progress, start_time=start_time):
                    request = self._print_until_approval()
                if request:
                    self._prompt_approval(request)
        finally:
            self._stream.close()

    def _read_events(self) -> None:
        try:
            for event in (event.model_dump() for event in self._stream):
                if event["type"] == "approval.answered":
                    self._answered_ids.add(event["approval"])
                self._event_queue.put(event)
        except Exception as error:
            self._event_queue.put(error)

    def _print_until_approval(self) -> Event | None:
        while self._state not in _FINAL_STATES:
            event = self._event_queue.get()
            if isinstance(event, Exception):
                raise event
            if event["type"] == "approval.asked":
                return event
            terminal.print_stderr(*self._apply_event(event))
        return None

    def _apply_event(self, event: Event) -> list[Line]:
        match event["type"]:
            case "task.state":
                self._state = event["state"]
                if "budgetCents" in event:
                    budget = {"budget_cents": event["budgetCents"]}
                    self._task = self._task.model_copy(update=budget)
            case "cost":
                self._cost_cents += event["costCents"]
            case "task.step":
                return format_paragraph(event["text"], dim("  • "))
            case "tool.result":
                return format_paragraph(
                    event["summary"], green("  ✓ ") if event["ok"] else red("  ✗ ")
                )
            case "net.blocked" if event["host"] not in self._blocked_hosts:
                self._blocked_hosts.add(event["host"])
                return [[yellow("  ⊘ "), dim(f"Blocked {event['host']}")]]
            case "approval.answered":
                label = green("  Approved") if event["approved"] else red("  Denied")
                return [[label, dim(f" by {event['who']}")]]
        return []

    def _format_progress(self) -> Line:
        if not self._stream.connected:
            return [yellow("Waiting for the box to answer")]
        cost = views.format_cost(self._task, self._cost_cents)
        return [DOINGS.get(self._state, "Working"), dim(f"  {cost}".rstrip())]

    def _prompt_approval(self, request: Event) -> None:
        approval_id = request["approval"]
        terminal.print_stderr(
            *views.format_approval(request["question"], request.get("costCents", 0))
        )

        def is_answered() -> bool:
            return approval_id in self._answered_ids

        while not is_answered():
            choice = prompts.is_interactive() and prompts.prompt_choice(
                "  OK?", ["yes", "no"], is_cancelled=is_answered
            )
            if not choice:
                if not is_answered():
                    terminal.print_stderr(
                        views.format_hint(f"approve {approval_id}", f"deny {approval_id}")
                    )
                return
            try:
                self._client.answer(approval_id, approved=choice == "yes")
            except Unreachable as error:
                terminal.print_stderr(*views.format_error(error))
                continue
            except Refused as error:
                if error.code == "owner_only":  # The task waits for the owner's answer.
                    terminal.print_stderr(*views.format_error(error))
                elif error.code != "answered":
                    raise
            return
