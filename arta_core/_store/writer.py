"""Writes this process's changed rows to the store, behind the work that changed them."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from arta_core._live.registry import Registry
from arta_core._live.work import OUTCOME_TTL, Work
from arta_core._model.errors import StoreUnavailable
from arta_core._model.orders import AnyOrder, Requested
from arta_core._model.requests import Request, index_of, requests_in
from arta_core._model.rows import Row, SessionRow
from arta_core._runtime import steady
from arta_core._store.backend import TOO_MANY_REQUESTS
from arta_core._store.driver import (
    Announce,
    Call,
    Client,
    Get,
    GetGroup,
    JobKey,
    Listing,
    Read,
    RowKey,
    SessionKey,
    Swap,
    Write,
    key_of,
)
from arta_core._store.rounds import together

DELAY = 0.05  # Seconds from a change to its write, so that a short turn is written once.
MAX_KEEP = 30 * 24 * 3600  # Every row expires in the store. Those that must not are rewritten.
_ROWS_A_CALL = 250  # The store does nothing else meanwhile, so this is a few milliseconds.
_CALLS_A_ROUND = 8
_REQUESTS_A_ROUND = 250
_ROWS_TO_CHECK = 1000
_EXCESS_A_ROUND = 500


class _Batch(NamedTuple):
    write: Write
    requests: list[tuple[Work, Request]]  # Of its jobs with `notify=True`, if not stored yet.


class Writer:
    """A chore. `keep` is how long the store keeps a held row without hearing of it again."""

    def __init__(
        self, registry: Registry, client: Client, log: logging.Logger, wake: Callable[[], None]
    ) -> None:
        self._registry, self._tables = registry, registry.tables
        self._process, self._log, self._wake = client.process, log, wake
        self.keep = min(max(registry.idle_ttl or MAX_KEEP, 3 * client.lease), MAX_KEEP)
        self.is_behind = False  # The last round left rows that were already waiting.
        self._sending = 0
        self._write_due, self._refresh_due = math.inf, 0.0
        self._distrusts_store = self._has_warned = False
        self._tables.on_dirty = self._tables.on_excess = self._changed

    def __len__(self) -> int:
        return len(self._tables.dirty_sessions) + len(self._tables.dirty_jobs) + self._sending

    @property
    def due(self) -> float:
        return (
            0
            if self.is_behind or self._tables.handed_over
            else min(self._write_due, self._refresh_due)
        )

    def hurry(self) -> None:
        self._write_due = 0

    def pause(self) -> None:
        """Have the next change wake the store's thread, which is about to end."""
        self._write_due = math.inf

    def start_over(self) -> None:
        """Write every row and request again, as the store may have lost or undone some writes."""
        with self._registry.lock:
            for job in self._tables.requests.values():
                end_was_stored = job.outcome is not None and job.id not in self._tables.dirty_jobs
                if job.request and job.request_is_stored and end_was_stored:
                    job.request = job.request._replace(perhaps_told=True)
                job.request_is_stored = False
            self._mark(self._tables.sessions, self._tables.jobs)
        self.is_behind = self._distrusts_store = True

    def announcing(self, orders: Sequence[AnyOrder]) -> Announce:
        return Announce(orders, self.keep, max(self.keep, OUTCOME_TTL))

    async def run(self) -> None:
        self._write_due = math.inf
        if steady() >= self._refresh_due:
            self._refresh_due = steady() + min(self.keep, OUTCOME_TTL) / 3
            self._mark_held_rows()
        if self._distrusts_store:
            await self._look_for_old_rows()
        else:
            await self._write()
        if self._tables.excess:
            self.is_behind = True  # For the deletions.
            await self._drop_excess()

    def _changed(self) -> None:
        if self._write_due == math.inf:
            self._write_due = steady() + DELAY
            self._wake()

    async def _write(self) -> None:
        batches = list(self._take_batches())
        writes = [batch.write for batch in batches]
        jobs = dict(each for batch in batches for each in batch.requests)
        handed_over = list(self._tables.handed_over)
        requests = [*jobs.values(), *handed_over]
        self._sending = sum(len(write.rows) + len(write.gone) for write in writes)
        self.is_behind = len(writes) == _CALLS_A_ROUND or len(requests) >= _REQUESTS_A_ROUND
        # A request goes with its row and ahead of it, so the one is never stored without the other.
        swaps = [Swap({one.name: None}, one.values()) for one in requests]
        news = Requested(self._registry.now(), tuple(one.name for one in requests))
        calls: list[Call[Any]] = [*swaps, *writes, *([self.announcing([news])] if swaps else [])]
        try:
            replies = await together(calls)
        except StoreUnavailable:
            self._mark_keys(key for write in writes for key in _keys_in(write))
            self.is_behind = True
            raise
        finally:
            self._sending = 0
        del self._tables.handed_over[: len(handed_over)]
        for job, request in jobs.items():
            job.request_is_stored = job.request is request
        if "full" in replies and not self._has_warned:
            self._has_warned = True
            self._log.warning(TOO_MANY_REQUESTS)
        if requests:
            self._registry.follow(news)

    def _take_batches(self) -> Iterator[_Batch]:
        requests = 0
        for _ in range(_CALLS_A_ROUND):
            batch = self._take()
            if not (batch.write.rows or batch.write.gone):
                return
            yield batch
            if (requests := requests + len(batch.requests)) >= _REQUESTS_A_ROUND:
                return

    def _take(self) -> _Batch:
        """Return some changes: the rows as they are now, and the keys that are gone."""
        registry, tables = self._registry, self._tables
        rows: list[Row] = []
        gone: list[RowKey] = []
        requests = []
        with registry.lock as now:
            room = max(_ROWS_A_CALL // 2, _ROWS_A_CALL - len(tables.dirty_sessions))
            job_ids = _take(tables.dirty_jobs, room)
            for job_id in job_ids:
                if job := tables.job(job_id, now):
                    rows.append(registry.row(job, now))
                    if job.request is not None and not job.request_is_stored:
                        requests.append((job, job.request))
                else:
                    gone.append(JobKey(job_id))
            for session_id in _take(tables.dirty_sessions, _ROWS_A_CALL - len(job_ids)):
                if session := tables.session(session_id, now):
                    rows.append(registry.session_row(session, now))
                else:
                    gone.append(SessionKey(registry.agent, session_id))
        return _Batch(Write([(row, self._keep_for(row, now)) for row in rows], gone), requests)

    def _keep_for(self, row: Row, now: float) -> float:
        left = math.inf if row.expires is None else row.expires - now
        if isinstance(row, SessionRow):  # A job always has an end, which may be far off.
            left = min(left, MAX_KEEP)
        return max(left, self.keep if row.held else 0.001)

    def _mark_held_rows(self) -> None:
        """Mark as changed the rows that must not expire while this process lives."""
        with self._registry.lock:
            tables = self._tables
            held: Iterable[str] = tables.sessions
            if tables.ttl != math.inf:
                at_work = tables.sessions.keys() & tables.job_counts.keys()
                held = chain((one.id for one in chain(tables.registered, tables.busy)), at_work)
            self._mark(held, (job.id for job in tables.running_jobs))

    def _mark(self, session_ids: Iterable[str], job_ids: Iterable[str]) -> None:
        with self._registry.lock:
            self._tables.dirty_sessions.update(dict.fromkeys(session_ids, False))
            self._tables.dirty_jobs.update(dict.fromkeys(job_ids, False))

    def _mark_keys(self, keys: Iterable[RowKey]) -> None:
        keys = list(keys)
        sessions = (key.id for key in keys if isinstance(key, SessionKey))
        self._mark(sessions, (key.id for key in keys if isinstance(key, JobKey)))

    async def _look_for_old_rows(self) -> None:
        """An old copy of the store can show as running what has since ended and been dropped."""
        found = await Read([Listing("all")], limit=_ROWS_TO_CHECK)  # Running work is near the top.
        self._mark_keys(key_of(one.row) for one in found.listed if one.process == self._process)
        self._distrusts_store = False

    async def _drop_excess(self) -> None:
        """Drop the outcomes past a cap, except those that a bot of any process owes a notice of."""
        with self._registry.lock:
            excess = list(islice(self._tables.excess, _EXCESS_A_ROUND))
        owed = await requests_of({work.account or "" for work in excess})
        with self._registry.lock:
            self._tables.drop_excess(excess, {request.work for request in owed})


async def requests_of(accounts: Iterable[str]) -> list[Request]:
    """Return the requests by or about *accounts*. It is a task, in the sense of `rounds`."""
    indexes = await together(GetGroup(index_of(account)) for account in accounts)
    names = list({name for index in indexes for name in index.values()})
    return requests_in(dict(zip(names, await Get(names), strict=True))) if names else []


def _take(dirty: dict[str, bool], count: int) -> list[str]:
    ids = list(islice(dirty, count))
    for row_id in ids:
        del dirty[row_id]
    return ids


def _keys_in(write: Write) -> list[RowKey]:
    return [*(key_of(row) for row, _ in write.rows), *write.gone]
