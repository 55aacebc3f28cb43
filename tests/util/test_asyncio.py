from itertools import islice

from box.util.asyncio import iter_backoff_delays, supervise_job


async def test_a_job_that_crashes_is_restarted_until_it_returns(caplog):
    attempts = []

    async def run_job():
        attempts.append(len(attempts))
        if len(attempts) == 1:
            raise RuntimeError("injected")

    await supervise_job("sample", run_job)
    assert attempts == [0, 1]
    assert "The sample job failed" in caplog.text


def test_backoff_doubles_up_to_its_maximum():
    assert list(islice(iter_backoff_delays(5), 5)) == [1, 2, 4, 5, 5]
