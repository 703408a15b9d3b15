"""Notices: who is promised one, and what counts as news. `owed` and `notifier` do the rest."""

import uuid
from collections.abc import Sequence
from typing import NamedTuple

from arta_core._model import status
from arta_core._model.orders import Requested, Withdrawn
from arta_core._model.origin import UNKNOWN, Origin
from arta_core._model.requests import (
    MAX_PER_ACCOUNT,
    Request,
    deletion_of,
    index_of,
    name_for,
    names_in_old_index,
    requests_in,
)
from arta_core._model.rows import JobRow, Row, SessionRow
from arta_core._model.status import Phase
from arta_core._store.backend import Backend

MAX_INTERIM = 2  # Notices of stalls and waits, for one piece of work.
_END, _LOST = "end", "lost"


async def promise(backend: Backend, asker: Origin, work: Sequence[Row]) -> list[Row]:
    """Store a request about each piece of *work*. Return those that the cap has let through."""
    now, offset = backend.now(), backend.offset()
    accounts = frozenset({asker.account or "", *(row.account or "" for row in work)})
    earlier = await requests_of(backend, accounts)
    asked = {one.work for one in earlier if one.asker.instance_id == asker.instance_id}
    room = MAX_PER_ACCOUNT - sum(one.lost is None for one in earlier)
    promised, new = [], list[Request]()
    for row in work:
        name = id_of(row)
        if name not in asked:
            if len(new) >= room:
                continue
            unique, owner = name_for(asker, name, uuid.uuid4().hex), row.account or ""
            request = Request(
                unique, asker, name, owner, row.channel, now, told=_episode(row, offset)
            )
            if isinstance(row, SessionRow):
                request = request._replace(session=row.id, task=row.task, agent=row.agent)
            elif not row.ticketed:
                request = request._replace(task=row.label)
            new.append(request)
        promised.append(row)
    if new:
        try:
            await backend.swap({}, {k: v for one in new for k, v in one.values().items()})
        finally:  # A write that has timed out may still have reached the store.
            backend.order(Requested(backend.registry.now(), tuple(one.name for one in new)))
    return promised


async def withdraw(backend: Backend, requests: Sequence[Request]) -> None:
    """End *requests*, in the store and in every process that would store them again."""
    if requests:
        backend.order(Withdrawn(backend.registry.now(), tuple(one.name for one in requests)))
        await backend.swap({}, deletion_of(requests))


async def requests_of(backend: Backend, accounts: frozenset[str]) -> list[Request]:
    """Return the requests by or about *accounts*, also those on their way to the store."""
    with backend.registry.lock:
        jobs = (job for one in accounts for job in backend.registry.tables.jobs_of.get(one))
        requests = [job.request for job in jobs if job.request is not None]
    requests += await backend.requests_of(accounts)
    return list({request.name: request for request in requests}.values())


async def forget(backend: Backend, account: str) -> None:
    """End the requests by or about *account*, also of a bot that is not running."""
    requests = await requests_of(backend, frozenset({account}))
    if old := (await backend.get([index_of(account)]))[index_of(account)]:
        requests += requests_in(await backend.get(names_in_old_index(old)))
        await backend.swap({}, {index_of(account): None})
    await withdraw(backend, requests)


# What is news. These are pure rules.


class News(NamedTuple):
    """What there is to tell about one request."""

    name: str  # The end, lost contact, "stalled" or "waiting".
    row: Row
    episode: str | None = None  # Which stall or wait.


def id_of(work: Row) -> str:
    return work.id if isinstance(work, JobRow) else work.handle or ""


def work_of(request: Request, row: Row | None) -> Row | None:
    """Return the work that *request* is about, if *row* has it."""
    if not isinstance(row, SessionRow):
        return row if row is not None and row.id == request.work else None
    return row.turn(request.work)


def lost_work(request: Request, agent: str, now: float) -> SessionRow:
    """Return what the request itself says of work that no process knows of."""
    asker, channel = request.asker, request.channel or ""
    is_here = channel == asker.channel
    return SessionRow(
        agent=request.agent or agent,
        id=request.work,  # It has no handle, by which to tell two turns of one session apart.
        channel=channel,
        account=request.owner,
        human=UNKNOWN,
        title=asker.title if is_here else None,
        thread=asker.thread if is_here else None,
        via=None,
        direct=is_here and asker.private,
        task=request.task or "",
        status=status.INTERRUPTED,
        phase=Phase.FAILED,
        started=now,
        last=now,
        since=None,
        stalls=None,
        expires=None,
        held=False,
    )


def news_of(request: Request, work: Row, offset: float) -> News | None:
    """Return what its asker has yet to hear. *offset* leads to the store's clock."""
    if is_lost(work):
        return News(_LOST, work) if request.lost is None else None
    if has_ended(work):
        return News(_END, work)
    episode = _episode(work, offset)
    if episode is None or is_told_of(request, work, offset) or request.sent >= MAX_INTERIM:
        return None
    return News(episode.partition(" ")[0], work, episode)


def after(request: Request, news: News, now: float) -> Request | None:
    """Return what *request* is once *news* has been told. None: it is over."""
    request = request._replace(news=None, tries=0, first_try=None, claimed_until=None)
    if news.name == _LOST:
        return request._replace(lost=now)
    return None if news.name == _END else request._replace(sent=request.sent + 1, told=news.episode)


def restored(request: Request, last_seen: Row | None) -> Request:
    """Return *request* for a store that has lost it, with what only this process may still know."""
    if isinstance(last_seen, JobRow) and last_seen.phase is not Phase.QUEUED:
        request = request._replace(task=last_seen.label)  # It no longer waits without a row.
    return request._replace(perhaps_told=True) if last_seen and has_ended(last_seen) else request


def may_be_a_repeat(request: Request, news: News) -> bool:
    was_tried = request.news == news.name and request.tries > 0
    return was_tried or request.perhaps_told


def has_ended(work: Row) -> bool:
    return not (status.is_unfinished(work.phase) or is_lost(work))


def is_lost(work: Row) -> bool:
    """Its process has let its lease run out. That may be a crash, or only a long pause."""
    return work.status == status.INTERRUPTED and work.phase is Phase.FAILED


def is_told_of(request: Request, work: Row, offset: float) -> bool:
    """Tell whether the asker knows of the very stall or wait that *work* is in, or has ended in."""
    if (episode := _episode(work, offset)) is None:
        return False
    # Two processes, or one before and after a restart, may round the time differently.
    kind, _, time = episode.partition(" ")
    return request.told in [f"{kind} {int(time) + slack}" for slack in (-1, 0, 1)]


def _episode(work: Row, offset: float) -> str | None:
    if work.phase is Phase.RUNNING and work.status == status.STALLED:
        return f"stalled {work.last + offset:.0f}"
    if work.phase in (Phase.WAITING, Phase.LEFT_WAITING) and not work.inferred:
        return None if work.since is None else f"waiting {work.since + offset:.0f}"
    return None
