"""Tool calls and reversals on real storage, with custom tools."""

import asyncio
from contextlib import suppress

import pytest

from box.apps.reversals import ReversalConsumer
from box.apps.shopping import Purchase, Shop
from box.errors import Conflict
from box.models.broker import EmptyRequest, NewCall
from box.models.event_types import TaskCreated, TaskStateChanged
from box.storage import Storage
from box.store.config import Config
from box.tasks.execution.tool_calls import ToolCallExecutor
from box.tasks.history import read_task_detail
from box.tasks.tools import Done, Tool, Toolbox


class FakeToolbox(Toolbox):
    def __init__(self, tools):
        self._tools = tools

    def get_enabled_tools(self):
        return {"app": self._tools}


@pytest.fixture
async def storage(scratch_directory):
    storage = Storage(
        Config(
            scratch_directory / "state", scratch_directory / "vault.env", "127.0.0.1", 0, 0, None
        )
    )
    yield storage
    await storage.close()


async def call_tools_and_undo(storage, task_id, *tools):
    fields = {"title": "", "prompt": "", "workspace": "home", "worker": "script"}
    await storage.log.append(TaskCreated(task=task_id, **fields))
    calls = ToolCallExecutor(storage.log, None, FakeToolbox(tools), storage.index.tasks[task_id])
    for tool in tools:
        await calls.execute_call(NewCall(tool=tool.name))
    await storage.log.append(TaskStateChanged(task=task_id, state="undone"))


async def run_reversals(storage, tools, count):
    by_name = {tool.name: tool for tool in tools}
    consumer = ReversalConsumer(storage.log, storage.cursors, storage.index.tasks, by_name)
    consumer_task = asyncio.create_task(consumer.run())
    async for batch in storage.log.follow_records(
        0, predicate=lambda e: e["type"] == "tool.reversed"
    ):
        if (count := count - len(batch)) <= 0:
            break
    consumer_task.cancel()
    with suppress(asyncio.CancelledError):
        await consumer_task


async def send_letter(call_id, arguments):
    return Done("Sent a letter.")


async def test_irreversible_calls_are_listed(storage):
    async def raise_conflict(call_id, arguments):
        raise Conflict("closed", "The post office is closed.")

    tools = (
        Tool("send", "", EmptyRequest, send_letter),
        Tool("late", "", EmptyRequest, raise_conflict),
    )
    await call_tools_and_undo(
        storage, "t1", *tools, Tool("look", "", EmptyRequest, send_letter, read_only=True)
    )
    assert (await read_task_detail(storage.log, storage.index.tasks["t1"])).cannot_recall == [
        "Sent a letter."
    ]


async def test_a_failing_reversal_is_retried_and_blocks_no_other(storage):
    order = []

    async def reverse_flakily(call_id):
        order.append("flaky")
        if "sound" not in order:
            raise OSError("down")
        return "Back."

    async def reverse_reliably(call_id):
        order.append("sound")
        return "Back."

    tools = [
        Tool(undo.__name__, "", EmptyRequest, send_letter, reverse=undo)
        for undo in (reverse_flakily, reverse_reliably)
    ]
    await call_tools_and_undo(storage, "t1", tools[0])
    await call_tools_and_undo(storage, "t2", tools[1])
    await run_reversals(storage, tools, 2)
    assert order == ["flaky", "sound", "flaky"]


async def test_a_call_whose_outcome_is_unknown_is_reversed(storage):
    async def raise_runtime_error(call_id, arguments):
        raise RuntimeError

    async def reverse_call(call_id):
        return "Back."

    tool = Tool("pay", "", EmptyRequest, raise_runtime_error, reverse=reverse_call)
    await call_tools_and_undo(storage, "t1", tool)
    await run_reversals(storage, [tool], 1)
    (call,) = (await read_task_detail(storage.log, storage.index.tasks["t1"])).tool_calls
    assert call.state == "reversed"


async def test_a_refund_is_idempotent(scratch_directory):
    file = scratch_directory / "shop.json"
    assert "never placed" in await Shop(file).refund_order("c1")
    await Shop(file).create_order("c1", Purchase(item="paper"))
    first, written = await Shop(file).refund_order("c1"), file.stat().st_ino
    assert (await Shop(file).refund_order("c1"), file.stat().st_ino) == (first, written)
