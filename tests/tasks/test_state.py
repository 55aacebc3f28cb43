import asyncio

import pytest

from box.errors import Conflict
from box.models.event_types import TaskCreated, TaskStateChanged
from box.storage import Storage
from box.store.config import Config
from box.tasks.state import TaskStateMachine


@pytest.fixture
async def storage(scratch_directory):
    storage = Storage(
        Config(
            scratch_directory / "state", scratch_directory / "vault.env", "127.0.0.1", 0, 0, None
        )
    )
    await storage.log.append(
        TaskCreated(task="t1", title="", prompt="", worker="script", workspace="home")
    )
    yield storage
    await storage.close()


def apply_state(state_machine, state):
    return state_machine.apply_transition(TaskStateChanged(task="t1", state=state))


@pytest.mark.parametrize(
    ("history", "refused"),
    [
        ([], "done"),
        ([], "waiting"),
        (["running"], "queued"),
        (["running", "waiting", "running", "done"], "failed"),
        (["running", "failed"], "running"),
        (["undone"], "running"),
        (["running", "done", "undone"], "undone"),
    ],
)
async def test_an_invalid_transition_is_not_logged(storage, history, refused):
    state_machine = TaskStateMachine(storage.log, storage.index.tasks)
    for state in history:
        await apply_state(state_machine, state)
    head = storage.log.head
    with pytest.raises(Conflict, match=f"cannot become {refused}"):
        await apply_state(state_machine, refused)
    assert storage.log.head == head


async def test_a_transition_is_checked_against_one_that_is_not_yet_synced(storage):
    state_machine = TaskStateMachine(storage.log, storage.index.tasks)
    transitions = [apply_state(state_machine, state) for state in ("undone", "running")]
    results = await asyncio.gather(*transitions, return_exceptions=True)
    assert [type(result) for result in results] == [type(None), Conflict]
    assert storage.index.tasks["t1"].state == "undone"
