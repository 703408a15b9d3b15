"""All that this process knows, behind one lock."""

import heapq
import math
import threading
from collections import deque
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from itertools import chain, islice
from operator import attrgetter
from typing import NamedTuple, Protocol

from arta_core._clock import Clock
from arta_core._entries import Entry, Running, by_last
from arta_core._job_book import JobBook, JobRecord
from arta_core._origin import Origin
from arta_core._outbox import Outbox
from arta_core._rows import Page, Removal, Row, Scope, SessionRow, is_running
from arta_core._sessions import Sessions

# When much expires at once, each turn or question removes only this many rows.
SWEEP_BUDGET = 50
SWEEP_EVERY = 1.0


class Change(NamedTuple):
    """What to tell the store about one id. Without a row, it is gone."""

    is_job: bool
    id: str
    row: Row | None


class Frame(Protocol):
    """A turn or a job, as the tasks started inside it see it.

    A task keeps its copy of the context for ever, so the context holds this and not an origin.
    """

    def is_over(self) -> bool: ...

    def live_origin(self) -> Origin | None: ...

    def live_turn(self) -> Running | None: ...


class Registry:
    def __init__(
        self,
        agent: str,
        clock: Clock,
        idle_ttl: float | None,
        stall_after: float,
        max_sessions: int,
    ) -> None:
        self.agent = agent
        self.clock = clock
        self.now = clock.now
        self.idle_ttl = idle_ttl
        self.current: ContextVar[Frame | None] = ContextVar("arta", default=None)
        self.lock = threading.RLock()
        self.sessions = Sessions(agent, idle_ttl, stall_after, max_sessions)
        self.jobs = JobBook(agent, self.sessions, stall_after, max_sessions)
        self.sweep_at = -math.inf
        self._postponed: deque[Callable[[], None]] = deque()

    def tick(self) -> float:
        """Return the time, after a little upkeep. The caller holds the lock."""
        now = self.now()
        if now >= self.sweep_at:
            while self._postponed:
                self._postponed.popleft()()
            done = self.sessions.sweep(now, SWEEP_BUDGET) & self.jobs.sweep(now, SWEEP_BUDGET)
            self.sweep_at = now + SWEEP_EVERY if done and not self._postponed else now
        return now

    def when_safe(self, change: Callable[[], None]) -> None:
        """Make a change under the lock; later, if this thread is in the middle of using the tables.

        The garbage collector can end an abandoned turn or job at any point.
        """
        if self.lock._is_owned():  # type: ignore[attr-defined]
            self._postponed.append(change)
            self.sweep_at = -math.inf
        else:
            with self.lock:
                change()

    # Reads

    def session_rows(self, channel: str | None = None) -> list[SessionRow]:
        """Return the live sessions, of one channel or all, in order of first registration."""
        with self.lock:
            now, sessions = self.tick(), self.sessions
            found = (
                sessions.entries.values() if channel is None else sessions.by_channel.get(channel)
            )
            entries = sorted(found, key=attrgetter("position"))
            return [sessions.row(e, now) for e in entries if sessions.is_live(e, now)]

    def select(self, scope: Scope, here: str | None, offset: int, limit: int) -> Page:
        """Return all rows of a scope that names accounts; of any other, one page in order."""
        with self.lock:
            now = self.tick()
            entry = None if here is None else self.sessions.get(here, now)
            asking: list[Row] = [] if entry is None else [self.sessions.row(entry, now)]
            if scope.accounts is None:
                records, more = self._page(scope.channel, offset, limit, now)
                return Page([self._row(record, now) for record in records], more, asking)
            rows = (self._row(r, now) for a in sorted(scope.accounts) for r in self._own(a, now))
            return Page([row for row in rows if scope.admits(row)], 0, asking)

    def needs_lease(self) -> bool:
        """Tell whether anything here would look wrong to others if this process seemed dead."""
        return bool(self.sessions.turns or self.jobs.running or self.sessions.has_registered())

    def _row(self, record: Entry | JobRecord, now: float) -> Row:
        if isinstance(record, Entry):
            return self.sessions.row(record, now)
        return self.jobs.row(record, now)

    def _own(self, account: str, now: float) -> list[Entry | JobRecord]:
        sessions, jobs = self.sessions, self.jobs
        own: list[Entry | JobRecord] = [
            *(job for job in jobs.by_account.get(account) if jobs.is_live(job, now)),
            *(entry for entry in sessions.by_account.get(account) if sessions.is_live(entry, now)),
        ]
        return own[::-1]  # Of two rows with the same time, the later one shows first.

    def _page(
        self, channel: str | None, offset: int, limit: int, now: float
    ) -> tuple[list[Entry | JobRecord], int]:
        sessions, jobs = self.sessions, self.jobs
        if channel is None:
            total = len(sessions.entries) + len(jobs.running) + len(jobs.ended)
        else:
            total = len(sessions.by_channel.get(channel)) + len(jobs.by_channel.get(channel))
        if offset >= total:
            return [], 0
        running: dict[Entry | JobRecord, float] = {
            job: job.last for job in jobs.running.values() if channel in (None, job.channel)
        }
        running.update(sessions.running(channel, now).items())
        runs: list[Iterable[Entry | JobRecord]] = [
            *sessions.by_recency(channel, now),
            jobs.outcomes(channel, now),
        ]
        quiet = (r for r in heapq.merge(*runs, key=by_last, reverse=True) if r not in running)
        in_order = chain(sorted(running, key=running.__getitem__, reverse=True), quiet)
        found = list(islice(in_order, offset, offset + limit + 1))
        return found[:limit], total - offset - limit if len(found) > limit else 0

    # Removals

    def remove(self, removal: Removal, *, foreign: bool = False) -> bool:
        """Follow an order, and tell whether it met a session.

        A *foreign* order comes late, from another process, so newer activity outlasts it.
        """
        with self.lock:
            now, sessions, jobs = self.tick(), self.sessions, self.jobs
            if removal.moved_to is not None:
                self._move(removal.channels, removal.moved_to, now)
                return False
            goes = removal.covers if foreign else removal.matches
            met = False
            for entry in self._candidates(removal):
                row = sessions.row(entry, now)
                if goes(row) and not (removal.forget and is_running(row)):
                    met = met or sessions.is_live(entry, now)
                    sessions.leave(entry, now)
            if removal.forget and removal.account:
                for job in jobs.by_account.get(removal.account):
                    if job.outcome and goes(jobs.row(job, now)):
                        jobs.drop(job)
            return met

    def _candidates(self, removal: Removal) -> Iterable[Entry]:
        if removal.instance_id is not None:
            entry = self.sessions.entries.get(removal.instance_id)
            return [] if entry is None else [entry]
        if removal.account is not None:
            return self.sessions.by_account.get(removal.account)
        return [e for channel in removal.channels for e in self.sessions.by_channel.get(channel)]

    def _move(self, channels: Iterable[str], new: str, now: float) -> None:
        for old in set(channels) - {new}:
            for entry in self.sessions.by_channel.get(old):
                self.sessions.move(entry, new)
            for job in self.jobs.by_channel.get(old):
                self.jobs.move(job, new, now)

    # What a shared store draws on

    def track_changes(self, wake: Callable[[], None]) -> None:
        """Start to note which rows change, and call *wake* for each change."""
        self.sessions.outbox, self.jobs.outbox = Outbox(wake), Outbox(wake)

    def disown_running_work(self) -> None:
        """In a forked child, forget the turns and jobs that run in the parent, and tell nobody."""
        sessions, jobs = self.sessions, self.jobs
        sessions.outbox = jobs.outbox = None
        for turn in list(sessions.turns):
            sessions.end(turn, math.inf)
        for job in list(jobs.running.values()):
            jobs.finish(job, "interrupted", None, self.now())
            if job.id in jobs.ended:
                jobs.drop(job)

    def has_changes(self) -> bool:
        return bool(self.sessions.outbox or self.jobs.outbox)

    def take_changes(self, count: int) -> list[Change]:
        with self.lock:
            self.tick()
            job_ids = self.jobs.outbox.take(count // 2) if self.jobs.outbox else []
            ids = self.sessions.outbox.take(count - len(job_ids)) if self.sessions.outbox else []
            return [self._change(True, i) for i in job_ids] + [self._change(False, i) for i in ids]

    def refreshed(self, changes: Iterable[Change]) -> list[Change]:
        """Return *changes* as they stand now, for another try."""
        with self.lock:
            return [self._change(change.is_job, change.id) for change in changes]

    def resend(self, *, everything: bool) -> None:
        """Mark as changed every row, or those that must not expire while this process lives."""
        with self.lock:
            sessions, jobs = self.sessions, self.jobs
            if sessions.outbox is not None and jobs.outbox is not None:
                sessions.outbox.resend(sessions.entries if everything else sessions.held_ids())
                jobs.outbox.resend(chain(jobs.running, jobs.ended if everything else ()))

    def resend_one(self, is_job: bool, row_id: str) -> None:
        with self.lock:
            if (outbox := (self.jobs if is_job else self.sessions).outbox) is not None:
                outbox.resend([row_id])

    def _change(self, is_job: bool, row_id: str) -> Change:
        now = self.now()
        record = self.jobs.get(row_id, now) if is_job else self.sessions.get(row_id, now)
        return Change(is_job, row_id, None if record is None else self._row(record, now))
