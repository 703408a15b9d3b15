import asyncio
import contextvars
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from fractions import Fraction
from threading import Barrier, Event

import pytest

from arta_core import AlreadyRunning
from tests.support import ANA, ANA_IN_OPS, BO, MARKER, Pause, speak


async def only_job(arta):
    (job,) = (await arta.everything()).jobs
    return job


async def test_a_job_shows_from_the_owners_other_chats_for_a_day(new_arta, clock):
    arta = new_arta()
    with arta.turn(ANA_IN_OPS):
        job = arta.job("Export invoices", total=10)
    async with job:
        assert arta.origin() == ANA_IN_OPS
        job.progress(3, step="uploading")
        clock.now += 120
        speak(arta, ANA_IN_OPS, BO)
        assert (
            "• Export invoices: ▰▰▰▱▱▱▱▱▱▱ 3/10, uploading, 2 min (Telegram Ops)"
            in await arta.answer("", ANA)
        )
        assert "Export" not in await arta.answer("", BO) + (await arta.elsewhere(BO)).as_prompt()
    (state,) = (await arta.elsewhere(ANA)).jobs
    assert state.as_dict() == {
        "id": state.id,
        "label": "Export invoices",
        "status": "done",
        "done": 3,
        "total": 10,
        "step": "uploading",
        "error": None,
        "account": "telegram:10",
        "channel": "telegram:-1001",
        "title": "Ops",
        "started": 1_800_000_000_000,
        "ended": 1_800_000_120_000,
        "thread": None,
        "human": "Ana",
        "note": None,
        "due": None,
        "shared": False,
    }
    clock.now += 86399
    assert (await arta.elsewhere(ANA)).jobs
    clock.now += 1
    assert not await arta.elsewhere(ANA)


async def test_an_exception_passes_through_and_only_its_class_is_kept(new_arta):
    arta, error = new_arta(), TimeoutError(MARKER)
    with pytest.raises(TimeoutError) as caught:
        async with arta.job("Backup", key="k"):
            raise error
    job = await only_job(arta)
    assert (caught.value, job.status, job.error) == (error, "failed", "TimeoutError")
    assert MARKER not in repr(job)
    async with arta.job("The key is free", key="k"):
        pass


async def test_fail_ends_a_job_as_failed(arta):
    with arta.job("Backup") as job:
        job.fail()
    state = await only_job(arta)
    assert (state.status, state.error) == ("failed", None)


async def test_a_cancelled_job_says_so_and_frees_its_key(new_arta):
    arta, pause = new_arta(), Pause()

    async def work():
        async with arta.job("Export", key="k"):
            await pause()

    running = asyncio.create_task(work())
    await pause.reached()
    running.cancel()
    await asyncio.wait([running])
    assert running.cancelled()
    assert (await only_job(arta)).status == "cancelled"
    async with arta.job("Again", key="k"):
        pass


async def test_a_hung_job_stalls_but_is_never_forgotten(new_arta, clock):
    arta = new_arta()
    async with arta.job("Export", key="k", origin=ANA):
        clock.now += 10**6
        assert (await only_job(arta)).status == "stalled"
        with pytest.raises(AlreadyRunning, match=r"^This is already running\.$"):
            await arta.job("Other", key="k", origin=BO).__aenter__()


async def test_of_100_attempts_from_tasks_and_threads_one_runs(new_arta):
    arta, start, all_tried, results = new_arta(), Barrier(10), Event(), []

    async def attempt():
        try:
            async with arta.job("Export", key="k"):
                note("ran")
                await asyncio.to_thread(all_tried.wait, 30)
        except AlreadyRunning:
            note("refused")

    def note(result):
        results.append(result)
        if len(results) == 100:
            all_tried.set()

    async def ten():
        start.wait()
        await asyncio.gather(*(attempt() for _ in range(10)))

    with ThreadPoolExecutor(10) as pool:
        list(pool.map(lambda _: asyncio.run(ten()), range(10)))
    assert (results.count("ran"), results.count("refused")) == (1, 99)


@pytest.mark.parametrize("nonsense", [-1, float("nan"), float("inf"), 10**400, "3", True])
async def test_nonsense_progress_changes_nothing(arta, nonsense):
    with arta.job("Export", total=10) as job:
        job.progress(1)
        with pytest.raises((ValueError, TypeError), match=r"^total:"):
            job.progress(5, nonsense, "later")
        state = await only_job(arta)
    assert (state.done, state.total, state.step) == (1, 10, None)


async def test_misuse_raises_and_changes_nothing(arta):
    with arta.job("Export") as job:
        with pytest.raises(RuntimeError, match="once"):
            job.__enter__()
        assert (await only_job(arta)).status == "running"
    job.progress(7)
    assert (await only_job(arta)).done is None


async def test_a_job_made_after_its_turn_belongs_to_nobody_with_one_warning(arta, caplog):
    with arta.job("Scheduled"):
        assert not caplog.records
    with arta.turn(ANA):
        inherited = contextvars.copy_context()
    for _ in range(2):
        with inherited.run(arta.job, "Late"):
            assert arta.origin() is None
    assert not (await arta.elsewhere(ANA)).jobs
    (record,) = caplog.records
    assert "origin=" in record.getMessage()


def test_a_job_for_someone_else_cannot_write_into_this_turn(arta):
    with arta.turn(ANA, task="photo"), arta.job("Payroll", origin=BO):
        arta.set_task("Bo's payroll")
        arta.fail()
    assert [(session.task, session.status) for session in arta.query()] == [("photo", "idle")]


@pytest.mark.parametrize(
    ("done", "total", "shown"),
    [
        (3, Decimal(40), "3/40"),
        (Fraction(1, 4), Decimal("2.5"), "0.25/2.5"),
        (0.1 + 0.2, 12 * 2**30, "0.3/12,884,901,888"),
    ],
)
async def test_progress_takes_any_real_number_and_shows_it_readably(arta, done, total, shown):
    with arta.job("Export", origin=ANA) as job:
        job.progress(done, total)
        assert shown in await arta.answer("", ANA)


def test_ending_a_job_does_not_read_the_accounts_running_ones(arta):
    def calls_to_end_one_of(count):
        jobs = [arta.job("Export", origin=ANA) for _ in range(count)]
        for job in jobs:
            contextvars.Context().run(job.__enter__)
        lines = []
        sys.settrace(trace := lambda *event: lines.append(None) or trace)
        jobs[0].__exit__(None, None, None)
        sys.settrace(None)
        return len(lines)

    assert calls_to_end_one_of(50) * 2 > calls_to_end_one_of(1000)
