"""Queued jobs."""

import base64
import json
from datetime import UTC, datetime

import pytest

from arta_core import AlreadyRunning, Stopped
from tests.chat import Running, job_statuses
from tests.support import ANA, ANA_IN_OPS, MARKER

DAY = 86400
# As version 0.2 writes it. Every later release must read it.
GOLDEN = {
    "id": "0123456789abcdef0123456789abcdef",
    "label": "Export",
    "origin": {
        "channel": "telegram:-1001",
        "account": "telegram:10",
        "human": "Ana",
        "title": "Ops",
        "private": False,
        "thread": None,
        "via": "telegram:777",
        "language": None,
    },
    "key_hash": "8254c329a92850f6d539dd376f4816ee2764517da5e0235514af433164480d7a",
    "total": 10,
    "stall_after": 60,
    "stoppable": True,
    "shared": True,
    "notify": False,
    "due": 1_800_000_060.0,
    "namespace": None,
}


def ticket_with(**changes):
    text = json.dumps(GOLDEN | changes, separators=(",", ":"))
    return "arta1." + base64.urlsafe_b64encode(text.encode()).decode()


def at(seconds):
    return datetime.fromtimestamp(seconds, UTC)


async def the_job(arta):
    (job,) = (await arta.elsewhere(ANA)).jobs
    return job


def test_a_ticket_is_written_in_its_format(arta):
    job = arta.job(
        "Export", key="k", total=10, origin=ANA_IN_OPS, stall_after=60, stoppable=True, shared=True
    )
    assert job.set_queued(at(1_800_000_060)) == ticket_with(id=job.id)


async def test_a_ticket_is_read_in_its_format_with_unknown_fields_ignored(arta):
    async with arta.job_from(ticket_with(colour="red") + "\n"):
        job = await the_job(arta)
        assert (arta.origin(), job.id, job.total, job.shared) == (
            ANA_IN_OPS,
            GOLDEN["id"],
            10,
            True,
        )
        with pytest.raises(AlreadyRunning):
            await arta.job("Other", key="k").__aenter__()


@pytest.mark.parametrize("through_ticket", [False, True])
async def test_a_queued_job_is_one_row_to_its_end(new_arta, clock, through_ticket):
    arta = new_arta()
    job = arta.job("Export", origin=ANA)
    ticket, queued_at = job.set_queued(), clock.now
    clock.now += 1000
    queued = await the_job(arta)
    assert (queued.id, queued.status, queued.started, queued.ended) == (
        job.id,
        "queued",
        at(queued_at),
        None,
    )
    async with arta.job_from(ticket) if through_ticket else job:
        running = await the_job(arta)
        assert (running.id, running.status, running.started) == (job.id, "running", at(clock.now))
    assert [(state.id, state.status) for state in (await arta.everything()).jobs] == [
        (job.id, "done")
    ]


async def test_a_job_is_scheduled_until_it_is_due_and_goes_a_day_later(new_arta, clock):
    arta = new_arta()
    ticket = arta.job("Digest", origin=ANA).set_queued(due := at(clock.now + 3 * DAY))
    assert (await the_job(arta)).due == due
    for seconds, expected in [
        (3 * DAY - 1, ["scheduled"]),
        (1, ["queued"]),
        (DAY - 1, ["queued"]),
        (1, []),
    ]:
        clock.now += seconds
        assert await job_statuses(arta) == expected
    assert await (await Running(arta.job_from(ticket))).finish() == "done"


async def test_queued_never_overwrites_a_later_status(arta):
    job = arta.job("Export", origin=ANA)
    async with arta.job_from(job.set_queued()):
        job.set_queued()
        assert await job_statuses(arta) == ["running"]
    job.set_queued()
    assert await job_statuses(arta) == ["done"]


async def test_a_running_ticket_is_refused_and_an_ended_one_is_a_retry(new_arta):
    arta = new_arta()
    ticket = arta.job("Export", key="k", origin=ANA).set_queued()
    async with arta.job_from(ticket) as first:
        with pytest.raises(AlreadyRunning):
            await arta.job_from(ticket).__aenter__()
        with pytest.raises(AlreadyRunning):
            await arta.job("Other", key="k").__aenter__()
        first.fail()
    async with arta.job_from(ticket) as retry:
        assert (retry.id, await job_statuses(arta)) == (first.id, ["running"])
    assert await job_statuses(arta) == ["done"]


async def test_a_queued_job_holds_no_key_and_stays_queued_if_that_is_taken(new_arta):
    arta = new_arta()
    ticket = arta.job("Export", key="k", origin=ANA).set_queued()
    async with arta.job("Other", key="k"):
        with pytest.raises(AlreadyRunning):
            await arta.job_from(ticket).__aenter__()
        assert await job_statuses(arta) == ["queued"]
    assert await (await Running(arta.job_from(ticket))).finish() == "done"


async def test_past_100_queued_jobs_an_account_loses_its_oldest_row(arta, clock):
    for number in range(101):
        clock.now += 1
        arta.job(str(number), origin=ANA).set_queued()
    view = await arta.elsewhere(ANA)
    assert (view.jobs[-1].label, len(view.jobs), view.more) == ("1", 100, 0)


@pytest.mark.parametrize("started", [False, True])
async def test_a_stopped_ticket_raises_stopped_for_a_day_even_after_forget(arta, clock, started):
    job = arta.job("Export", origin=ANA, stoppable=started)
    ticket = job.set_queued()
    running = started and await Running(arta.job_from(ticket))
    assert await arta.stop(job.id)
    assert not running or await running.result() == "stopped"
    assert await job_statuses(arta) == ["cancelled"]
    await arta.answer("forget", ANA)
    clock.now += DAY - 1
    with pytest.raises(Stopped):
        await arta.job_from(ticket).__aenter__()
    assert await job_statuses(arta) == []
    clock.now += 1
    assert await (await Running(arta.job_from(ticket))).finish() == "done"


@pytest.mark.parametrize(("stoppable", "status"), [(True, "cancelled"), (False, "queued")])
async def test_its_owner_cancels_a_queued_job_only_if_it_is_stoppable(new_arta, stoppable, status):
    arta = new_arta()
    arta.job("Export", origin=ANA, stoppable=stoppable).set_queued()
    assert (await arta.answer("stop", ANA)).startswith("Stopped") == stoppable
    assert await job_statuses(arta) == [status]


@pytest.mark.parametrize(
    "ticket",
    [
        "",
        MARKER,
        ticket_with()[:-9],
        ticket_with().replace("arta1", "arta2"),
        "arta1." + base64.b64encode(b"[" * 2900).decode(),
        ticket_with(label="x" * 4096),
        *(
            ticket_with(**{name: value})
            for name, value in [("id", "*"), ("id", 5), ("label", None)]
        ),
        *(
            ticket_with(**{name: value})
            for name, value in [("origin", {}), ("total", -1), ("due", 1e99)]
        ),
        ticket_with(key_hash="run-1"),
    ],
)
async def test_a_malformed_or_oversize_ticket_is_refused(arta, ticket):
    with pytest.raises(ValueError, match=r"^ticket: expected") as caught:
        arta.job_from(ticket)
    assert MARKER not in str(caught.value)


@pytest.mark.parametrize("due", [datetime(2030, 1, 1), 5, datetime.max.replace(tzinfo=UTC)])
async def test_a_bad_due_time_queues_nothing(arta, due):
    with pytest.raises((ValueError, TypeError), match=r"^due: expected"):
        arta.job("Digest", origin=ANA).set_queued(due)
    assert await job_statuses(arta) == []


def test_a_job_cannot_be_queued_once_its_block_has_ended(arta):
    with arta.job("Export") as job:
        pass
    with pytest.raises(RuntimeError, match="not after"):
        job.set_queued()
