"""Holds an account to its cap on queued jobs, across processes and restarts."""

import math
from collections.abc import Iterable

from arta_core._live.jobs import MAX_QUEUED_PER_ACCOUNT
from arta_core._model.rows import JobRow, Row
from arta_core._model.status import Phase
from arta_core._store.driver import Delete, Found, Listing, Read, Stored
from arta_core._store.rounds import together

_ACCOUNTS_A_ROUND = 50
_ROWS_TO_READ = 1000  # Only running, waiting and failed work comes before queued jobs.


class QueueCap:
    """A chore. It looks at the accounts for which this process has just queued a job."""

    def __init__(self) -> None:
        self._accounts: set[str] = set()
        self._is_running = False

    @property
    def is_busy(self) -> bool:
        return bool(self._accounts) or self._is_running

    @property
    def due(self) -> float:
        return 0 if self._accounts else math.inf

    def note_written(self, rows: Iterable[Row]) -> None:
        self._accounts.update(row.account for row in rows if _is_queued(row) and row.account)

    async def run(self) -> None:
        count = min(len(self._accounts), _ACCOUNTS_A_ROUND)
        listings = [Listing("account", self._accounts.pop()) for _ in range(count)]
        self._is_running = True
        try:
            founds = await together(Read([listing], limit=_ROWS_TO_READ) for listing in listings)
            if excess := [stored for found in founds for stored in _excess(found)]:
                await Delete(excess)
        finally:
            self._is_running = False


def _is_queued(row: Row) -> bool:
    return isinstance(row, JobRow) and row.phase is Phase.QUEUED


def _excess(found: Found) -> list[Stored]:
    queued = [stored for stored in found.listed if _is_queued(stored.row)]
    return sorted(queued, key=lambda stored: stored.row.last)[:-MAX_QUEUED_PER_ACCOUNT]
