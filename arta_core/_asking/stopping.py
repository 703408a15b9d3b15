"""Stops work, in whichever process has it, and finds out what has really happened."""

import asyncio
import math
import uuid
from collections.abc import Iterable, Sequence
from enum import Enum

from arta_core._live.work import OUTCOME_TTL, Outcome, Work
from arta_core._model.errors import StoreUnavailable
from arta_core._model.orders import Start, Stop
from arta_core._model.origin import Origin
from arta_core._model.requests import Value
from arta_core._model.rows import JobRow, Row, SessionRow, key_of
from arta_core._model.status import INTERRUPTED, Phase, is_unfinished
from arta_core._model.tickets import JobSpec
from arta_core._store.backend import PATIENCE, Backend, within

# Seconds between looks at work that is changing hands or ending. Together they stay under 1.
LOOKS = (0.002, 0.01, 0.04, 0.1, 0.25, 0.5)
_AT_ONCE = 20  # Between these, the loop gets on with other people's messages.


class Result(Enum):
    """What has come of a stop. Each value is the key of its sentence."""

    STOPPED = "stop.stopped"
    STOPPING = "stop.stopping"
    LINGERING = "stop.lingers"
    TOO_LATE = "stop.too_late"
    UNKNOWN = "stop.ended"  # It is gone, and nothing says how it has ended.
    LOST = "stop.lost"
    REFUSED = "stop.refused"  # It is not stoppable, or had ended before it was asked.


async def stop(
    backend: Backend, work: Sequence[Row], pauses: Iterable[float] | None = None
) -> list[Result]:
    """Stop each piece of *work*, and watch for its end. The caller has checked who may."""
    # What runs here is watched directly, as so many ends at once can push each other's rows out.
    local = [backend.registry.unfinished(row.handle) for row in work]
    local = [None if one is None or (one.job and one.is_queued) else one for one in local]
    asked: list[Result] = []
    for start in range(0, len(work), _AT_ONCE):
        asked += await asyncio.gather(
            *(_ask(backend, row) for row in work[start : start + _AT_ONCE])
        )
    results = [
        Result.STOPPING if here and here.stop_asked else result
        for result, here in zip(asked, local, strict=True)
    ]
    pauses = LOOKS if pauses is None else pauses
    if all(row.phase is Phase.STOPPING for row in work):  # They have had their time.
        pauses = [0]
    for pause in pauses:
        watched = [i for i, one in enumerate(results) if one in (Result.STOPPING, Result.LINGERING)]
        if not watched:
            break
        await asyncio.sleep(pause)
        async with within(PATIENCE):
            page = await backend.rows([key_of(work[i]) for i in watched if local[i] is None])
        rows = {key_of(row): row for row in page.rows}
        for place in watched:
            if (here := local[place]) is not None:
                results[place] = _result_here(here)
            elif page.complete:
                results[place] = _result(work[place], rows.get(key_of(work[place])))
    return results


def _result_here(work: Work) -> Result:
    if work.outcome is not None:
        return _result_of_end(work.outcome)
    return Result.LINGERING if work.tails and not work.holds else Result.STOPPING


def _result(asked: Row, now: Row | None) -> Result:
    if isinstance(now, SessionRow):
        now = now.turn(asked.handle)
    if now is None:
        return Result.UNKNOWN
    return Result.STOPPING if is_unfinished(now.phase) else _result_of_end(now)


def _result_of_end(end: Outcome | Row) -> Result:
    if end.status == INTERRUPTED and end.phase is Phase.FAILED:
        return Result.LOST
    return Result.STOPPED if end.stopped else Result.TOO_LATE


async def ask(backend: Backend, work: Row) -> bool:
    """Ask work to stop, without waiting for its end. A queued job need not be stoppable."""
    return await _ask(backend, work) is not Result.REFUSED


async def _ask(backend: Backend, work: Row) -> Result:
    found: Row | None = work
    for pause in LOOKS:
        if not isinstance(found, JobRow) or found.phase is not Phase.QUEUED:
            break
        if await _cancel(backend, found):
            return Result.STOPPED
        await asyncio.sleep(pause)  # A worker is just starting it.
        found = await backend.find(job_id=work.id)
    else:
        raise StoreUnavailable("the job is being started, and the shared store has no news of it")
    if found is None or not (is_unfinished(found.phase) and found.stoppable and found.handle):
        return Result.REFUSED
    if found.phase is Phase.STOPPING:
        return Result.STOPPING
    order = Stop(backend.registry.now(), found.handle)
    if backend.registry.follow(order):
        return Result.STOPPING
    if not backend.shared:
        return Result.REFUSED
    async with within(PATIENCE):
        if isinstance(found, JobRow) and found.ticketed:
            await mark_stopped(backend, found.id)  # Its worker may die before it can.
        backend.announce(order)
        await backend.settle()
    return Result.STOPPING


# What all processes agree on about a queued job: whether it runs, and whether it was stopped.


def run_key(job_id: str) -> str:
    """Return the key that is held while the job runs, or while it is being cancelled."""
    return f"run-{job_id}"  # A host's key is a hash, and so never looks like this.


def stop_mark(job_id: str) -> str:
    return f"stopped/{job_id}"


async def mark_stopped(backend: Backend, job_id: str, due: float | None = None) -> None:
    """Keep a job's ticket from starting, until a day after now or after it is *due*."""
    days = 1 + math.ceil(max((due or 0) - backend.registry.now(), 0) / OUTCOME_TTL)
    await backend.swap({}, {stop_mark(job_id): Value("1", days * OUTCOME_TTL)})


def end_queued(backend: Backend, job: Work) -> None:
    """Record the end of a job that has not run, in the place of its queued row in any process."""
    backend.registry.end_unstarted(job)
    backend.announce(Start(job.last, job.id, job.handle or ""))


async def _cancel(backend: Backend, row: JobRow) -> bool:
    """Cancel a queued job. Holding its key keeps any worker from starting it meanwhile."""
    key, holder = run_key(row.id), uuid.uuid4().hex
    async with within(PATIENCE):
        if not await backend.claim(key, holder):
            return False
        try:
            still = await backend.find(job_id=row.id)
            if still is None or still.phase is not Phase.QUEUED:
                return False
            await mark_stopped(backend, row.id, row.due)
            end_queued(backend, _cancelled(row))
        finally:
            backend.release(key, holder)
        await backend.settle()
    return True


def _cancelled(row: JobRow) -> Work:
    origin = None
    if row.channel is not None:
        place = {
            "human": row.human,
            "title": row.title,
            "private": row.direct,
            "thread": row.thread,
        }
        origin = Origin(row.channel, row.account, **place)  # type: ignore[arg-type]
    job = Work.of_job(JobSpec(row.id, row.label, origin, total=row.total, shared=row.shared))
    job.started, job.due, job.handle = row.started, row.due, row.handle
    job.cut_short = job.stop_asked = job.ticketed = True
    return job
