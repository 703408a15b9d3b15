"""Which rows the shared store has yet to hear about."""

import math
from collections.abc import Callable, Iterable
from itertools import chain, islice

from arta_core._live.changes import ADDED, REMOVED, UPDATED, Change
from arta_core._live.entries import Entry
from arta_core._live.registry import Registry
from arta_core._live.work import JobRecord
from arta_core._model.rows import Row
from arta_core._store.driver import JobKey, RowKey, SessionKey


class Outbox:
    """Holds ids, not rows, so many changes to one row make one write.

    It stays bounded while the store is away, because a row that comes and goes unsent leaves
    nothing behind.
    """

    def __init__(self, registry: Registry, wake: Callable[[], None]) -> None:
        self._registry, self._wake = registry, wake
        # By id, whether the store has never had the row.
        self._sessions: dict[str, bool] = {}
        self._jobs: dict[str, bool] = {}
        registry.changes.listen(self._note, ADDED, UPDATED, REMOVED)

    def __len__(self) -> int:
        return len(self._sessions) + len(self._jobs)

    def close(self) -> None:
        self._registry.changes.unlisten(self._note)

    def take(self, count: int) -> tuple[list[Row], list[RowKey]]:
        """Return up to *count* changes: the rows as they are now, and the keys that are gone."""
        registry = self._registry
        rows: list[Row] = []
        gone: list[RowKey] = []
        with registry.lock as now:
            job_ids = _take(self._jobs, max(count // 2, count - len(self._sessions)))
            for job_id in job_ids:
                if job := registry.jobs.get(job_id, now):
                    rows.append(registry.row(job, now))
                else:
                    gone.append(JobKey(job_id))
            for session_id in _take(self._sessions, count - len(job_ids)):
                if entry := registry.sessions.get(session_id, now):
                    rows.append(registry.row(entry, now))
                else:
                    gone.append(SessionKey(registry.agent, session_id))
        return rows, gone

    def add(self, keys: Iterable[RowKey]) -> None:
        with self._registry.lock:
            for key in keys:
                (self._jobs if isinstance(key, JobKey) else self._sessions)[key.id] = False

    def resend(self, *, everything: bool) -> None:
        """Mark as changed every row, or those that must not expire while this process lives."""
        with self._registry.lock:
            sessions, jobs = self._registry.sessions, self._registry.jobs
            ids: Iterable[str] = sessions.entries
            if not everything and sessions.ttl != math.inf:
                held = chain(sessions.recency.registered, sessions.recency.set_aside)
                ids = chain(
                    (entry.id for entry in held), sessions.entries.keys() & sessions.busy_ids()
                )
            self._sessions.update(dict.fromkeys(ids, False))
            ids = chain(jobs.running, jobs.queued, jobs.ended) if everything else jobs.running
            self._jobs.update(dict.fromkeys(ids, False))

    def _note(self, change: Change, subject: Entry | JobRecord) -> None:
        unsent = self._jobs if isinstance(subject, JobRecord) else self._sessions
        if change == REMOVED and unsent.get(subject.id):
            del unsent[subject.id]
        else:
            unsent.setdefault(subject.id, change == ADDED)
            self._wake()


def _take(unsent: dict[str, bool], count: int) -> list[str]:
    ids = list(islice(unsent, count))
    for row_id in ids:
        del unsent[row_id]
    return ids
