"""The caps, over seeded random workloads, with the real estimator, prices, ledger and log."""

import asyncio
import base64
import errno
import json
import random
from collections import Counter
from contextlib import suppress
from functools import partial

import pytest

from box.auth.actor import Actor
from box.errors import Conflict, DiskFull, Forbidden
from box.eventlog.writer import LogWriter
from box.models.event_types import TaskCreated, TaskStateChanged
from box.providers import anthropic_messages
from box.providers.base import Charge
from box.providers.pricing import calculate_charge
from box.proxy.estimator import CostEstimator, InputHistory
from box.storage import Storage
from box.store import reserve
from box.store.config import Config
from box.tasks.approvals import Approvals
from box.tasks.daily_budget import DailyBudget
from box.tasks.execution.budget import TaskBudget
from box.tasks.execution.costs import CostLedger
from box.tasks.state import TaskStateMachine
from box.util.ids import generate_id
from tools.provider_mock import wire
from tools.provider_mock.billing import Billing, count_tokens

MODELS = ["claude-sonnet-5-6", "claude-opus-5-6", "claude-haiku-5-5", "claude-sonnet-4-5", "local"]


@pytest.fixture
async def store(tmp_path):
    environment = {"BOX_HOME": str(tmp_path / "home"), "BOX_VAULT": str(tmp_path / "vault.env")}
    store = Storage(Config.from_environment(environment))
    yield store
    await store.close()


def create_ledger(store, daily_budget=None):
    daily_budget = daily_budget or DailyBudget(store.settings, store.index.spending)
    return CostLedger(store.home, store.log, store.index.tasks, daily_budget)


async def create_task(store, budget_cents):
    task_id = generate_id("t")
    fields = {"title": "", "prompt": "", "worker": "script", "workspace": "home"}
    await store.log.append(TaskCreated(task=task_id, **fields, budgetCents=budget_cents))
    await store.log.append(TaskStateChanged(task=task_id, state="running"))
    (store.home.tasks / task_id).mkdir()
    return store.index.tasks[task_id]


def create_random_block(rng):
    pdf = base64.b64encode(b"/Type /Page " * rng.randint(1, 12)).decode()
    block = rng.choice(
        [
            {"type": "text", "text": rng.choice("a字") * rng.choice([10, 3000, 30_000])},
            {"type": "image", "source": {"type": "base64", "data": "AAAA" * rng.randint(1, 9000)}},
            {"type": "document", "source": {"type": "base64", "data": pdf}},
        ]
    )
    return {"role": "user", "content": [block]}


async def run_conversation(rng, budget, history):
    """Make calls as the gateway does, against a provider that may miss its cache at any call."""
    billing, has_count_route = Billing(), rng.random() < 0.7
    cache_control = {"type": "ephemeral", "ttl": rng.choice(["5m", "1h"])}
    body = {"model": rng.choice(MODELS), "speed": rng.choice(["standard", "fast"]), "messages": []}
    body["max_tokens"] = rng.choice([100, 4096, 128_000])
    if body["max_tokens"] > 100 and rng.random() < 0.5:
        body["thinking"] = {"type": "enabled", "budget_tokens": body["max_tokens"] - 1}

    async def estimate_tokens(request):
        # The provider's count can be slightly too low.
        return int(0.99 * count_tokens(json.loads(request.encode_token_count()))) * has_count_route

    for _ in range(6):
        body["messages"].append(create_random_block(rng))
        last_block = body["messages"][-1]["content"][0]
        last_block["cache_control"] = cache_control
        request = anthropic_messages.parse_request(json.dumps(body).encode())
        del last_block["cache_control"]
        estimator = CostEstimator(request, history, partial(estimate_tokens, request))
        pending = await budget.reserve_cost(estimator.get_quote)
        await pending.wait_until_durable()
        sent = json.loads(request.encode_body(pending.max_output_tokens))
        assert wire.find_request_error(sent) is None
        billing.has_cache = rng.random() < 0.6
        output_tokens = rng.choice([sent["max_tokens"], 50])
        figures = billing.bill_input(sent) | {"output_tokens": output_tokens}
        meter = anthropic_messages.create_meter(0, 0)
        meter.read_body(json.dumps({"usage": figures}).encode())
        estimator.record_usage(meter.get_usage())
        charge = calculate_charge(request, meter.get_usage())
        assert charge.cents <= pending.max_charge.cents
        pending.settle_charge(charge)


@pytest.mark.parametrize("seed", range(12))
async def test_no_workload_exceeds_an_approved_amount(store, seed):
    rng = random.Random(seed)
    daily_limit = rng.choice([30, 300, 2000])
    await store.settings.update(
        lambda old: old.model_copy(update={"daily_budget_cents": daily_limit})
    )
    daily_budget = DailyBudget(store.settings, store.index.spending)
    ledger = create_ledger(store, daily_budget)
    state_machine = TaskStateMachine(store.log, store.index.tasks)
    approvals = Approvals(store.log, store.index.approvals, state_machine, daily_budget)

    async def run_task():
        task = await create_task(store, rng.choice([0, 1, 20, 100, 10_000_000]))
        approvals.open(task.id)
        budget, history = TaskBudget(task, daily_budget, ledger, approvals, print), InputHistory()

        async def run_until_denied(conversation_rng):
            with suppress(Forbidden):
                await run_conversation(conversation_rng, budget, history)

        await asyncio.gather(*(run_until_denied(random.Random(rng.random())) for _ in range(3)))
        await approvals.close(task.id, "box")
        await budget.close()

    async def answer_approvals():
        async for batch in store.log.follow_records(
            0, predicate=lambda one: one["type"] == "approval.asked"
        ):
            for asked in batch:
                if store.index.approvals[asked["approval"]].state == "pending":
                    with suppress(Conflict):  # The box may withdraw it first.
                        approved = rng.random() < 0.8
                        await approvals.answer_approval(
                            asked["approval"], approved, Actor("owner", True)
                        )

    owner = asyncio.create_task(answer_approvals())
    await asyncio.gather(*(run_task() for _ in range(4)))
    owner.cancel()
    await asyncio.wait([owner])

    budgets, costs = {}, Counter()
    for logged in (await store.log.read(0, 10_000)).records:
        task_id = logged["task"]
        budgets[task_id] = budget = logged.get("budgetCents", budgets.get(task_id))
        daily_limit = max(daily_limit, logged.get("dailyLimitCents", 0))
        if logged["type"] == "cost":
            costs[task_id] += logged["costCents"]
            assert costs[task_id] <= budget + max(1, 0.05 * budget) + 1e-6
            assert costs.total() <= daily_limit + 1e-6
    assert costs.total() > 0
    assert daily_budget.get_spending().spent_cents == pytest.approx(costs.total())
    assert daily_budget.get_reserved_cents() == 0


CHARGE = Charge(5, "local", {}, is_estimated=False)


async def test_no_call_is_admitted_while_the_disk_is_low(store, monkeypatch):
    task = await create_task(store, 100)
    monkeypatch.setattr(reserve, "get_free_bytes", lambda path: 4096)
    with pytest.raises(DiskFull, match="was not sent"):
        await create_ledger(store).write_intent(task.id, "m1", CHARGE)


@pytest.mark.parametrize("is_restarted", [False, True])
async def test_a_cost_that_cannot_be_logged_blocks_calls_until_it_is(
    store, monkeypatch, is_restarted
):
    def fail_write(writer, events):
        raise OSError(errno.ENOSPC, "No space left on device")

    task, ledger = await create_task(store, 100), create_ledger(store)
    await ledger.recover_costs([])
    await ledger.write_intent(task.id, "m1", CHARGE)
    with monkeypatch.context() as patch:
        patch.setattr(LogWriter, "write", fail_write)
        with pytest.raises(DiskFull):
            await ledger.commit_charge(task.id, "m1", CHARGE)
        if is_restarted:
            ledger = create_ledger(store)
            await ledger.recover_costs([])
        with pytest.raises(DiskFull, match="was not sent"):
            await ledger.write_intent(task.id, "m2", CHARGE)
    await ledger.write_intent(task.id, "m3", CHARGE)
    await ledger.recover_costs([])
    assert store.index.tasks[task.id].cost_cents == store.index.spending.get_model_cents() == 5
