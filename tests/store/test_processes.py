"""Real processes that race, crash, freeze and exit."""

import signal
import time
from pathlib import Path

import pytest

from arta_core import AlreadyRunning
from arta_core._arta import flush
from tests.processes import finished, next_line
from tests.support import ANA, BO, eventually

RUNNER = Path(__file__).parent / "programs" / "runner.py"


@pytest.fixture
def start(children, store):
    async def start(count=1, lease=1):
        runners = [await children.python(RUNNER, store.address, lease) for _ in range(count)]
        assert [await next_line(runner) for runner in runners] == ["ready"] * count
        for runner in runners:
            runner.stdin.write(b"go\n")
        return runners, [await next_line(runner) for runner in runners]

    return start


async def wait_for(arta, *expected):
    async def shown():
        view = await arta.elsewhere(ANA)
        return tuple(row.status for row in (*view.sessions, *view.jobs)) == expected

    await eventually(shown)


async def is_free(arta):
    try:
        async with arta.job("Mine", key="k"):
            return True
    except AlreadyRunning:
        return False


async def test_a_job_shows_in_another_process_for_its_owner_alone(start, connect):
    await start(lease=60)
    bot = connect()
    await wait_for(bot, "active", "running")
    assert "3/10" in await bot.answer("", ANA)
    assert "Export" not in await bot.answer("", BO)


async def test_a_clean_exit_ends_a_job_and_frees_its_key(start, connect):
    (runner,), _ = await start(lease=60)
    assert await finished(runner, "end\n") == (0, "", "")
    view = await connect().elsewhere(ANA)
    assert (view.sessions[0].status, view.jobs[0].status) == ("idle", "done")
    assert await is_free(connect())


async def test_a_killed_processs_work_is_interrupted_and_its_key_free(start, connect):
    (runner,), _ = await start()
    bot = connect()
    await wait_for(bot, "active", "running")
    runner.kill()
    await wait_for(bot, "interrupted", "interrupted")
    assert await is_free(bot)


async def test_a_blocked_event_loop_is_not_taken_for_dead(start, connect):
    await start()
    two_leases_later = time.monotonic() + 2
    bot = connect()
    await wait_for(bot, "active", "running")

    async def outlasted():
        assert (await bot.elsewhere(ANA)).jobs[0].status == "running"
        assert not await is_free(bot)
        return time.monotonic() > two_leases_later

    await eventually(outlasted)


async def test_of_eight_racing_processes_one_wins(start):
    _, results = await start(8, lease=15)
    assert sorted(results) == ["refused"] * 7 + ["running"]


async def test_a_holder_that_lost_its_lease_cannot_release_the_next_holders_key(start, connect):
    (runner,), _ = await start()
    bot = connect()
    await wait_for(bot, "active", "running")
    runner.send_signal(signal.SIGSTOP)
    await eventually(lambda: is_free(bot))
    async with bot.job("Next", key="k"):
        runner.send_signal(signal.SIGCONT)
        await wait_for(bot, "active", "running")
        assert (await finished(runner, "end\n")).status == 0
        assert not await is_free(connect())


async def test_a_forked_child_writes_as_a_process_of_its_own(children, store, connect):
    result = await finished(
        await children.python("-W", "ignore", RUNNER, store.address, 15, "fork")
    )
    assert result == (0, "", "")
    assert [(job.label, job.status) for job in (await connect().elsewhere(ANA)).jobs] == [
        ("The parent's", "done"),
        ("The child's", "done"),
    ]
    assert store.count_rows() == 2


async def test_a_dead_processs_jobs_do_not_keep_a_live_one_off_the_first_page(
    children, store, connect
):
    bot, reader = connect(), connect()
    with bot.job("Live", origin=ANA):
        await flush(bot)
        crowd = await children.python(RUNNER, store.address, 1, "crowd")
        assert await next_line(crowd) == "running"
        crowd.kill()

        async def seen_dead():
            return "interrupted" in [job.status for job in (await reader.everything()).jobs]

        await eventually(seen_dead)

        async def live_one_shows():  # The store sorts the dead rows anew soon after their lease.
            return all(
                [job.label for job in view.jobs if job.status == "running"] == ["Live"]
                for view in (await reader.everything(), await reader.elsewhere(ANA))
            )

        await eventually(live_one_shows)


async def test_an_exit_that_cannot_write_its_rows_warns_once_with_their_count(children, store):
    begin, _ = store.outage("gone")
    begin()
    result = await finished(await children.python(RUNNER, store.address, 15), "go\nend\n")
    assert result.err.count("has not taken 1 change") == 1
