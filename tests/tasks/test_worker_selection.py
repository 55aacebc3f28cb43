import pytest

from box.errors import Invalid
from box.models.tasks import NewTask
from box.tasks.launch.registry import select_worker

ANTHROPIC, FACTORY = {"ANTHROPIC_API_KEY": "a"}, {"FACTORY_API_KEY": "f"}


def get_worker_name(vault, default=None, **fields):
    return select_worker(NewTask(prompt="Tidy up", **fields), default, vault).name


def test_the_keys_and_the_setting_select_the_worker():
    assert get_worker_name(ANTHROPIC) == get_worker_name(ANTHROPIC | FACTORY) == "agent"
    assert get_worker_name({"ANTHROPIC_BASE_URL": "http://localhost:11434"}) == "agent"
    assert get_worker_name(FACTORY) == "droid"
    assert get_worker_name(ANTHROPIC, "claude") == "claude"
    assert get_worker_name({}, "claude", worker="script") == "script"


@pytest.mark.parametrize(
    ("vault", "fields", "complaint"),
    [
        ({}, {}, "ANTHROPIC_API_KEY or FACTORY_API_KEY"),
        (FACTORY, {"worker": "claude"}, "needs ANTHROPIC_API_KEY"),
        (ANTHROPIC, {"default": "droid"}, "defaultWorker, needs FACTORY_API_KEY"),
        (
            FACTORY,
            {"model": "gpt-5"},
            "droid worker only with a model whose name starts with 'claude'",
        ),
        ({"ANTHROPIC_BASE_URL": "ftp://a"}, {}, "ANTHROPIC_BASE_URL in the vault"),
    ],
)
def test_the_error_names_the_missing_key(vault, fields, complaint):
    with pytest.raises(Invalid, match=complaint):
        get_worker_name(vault, **fields)
