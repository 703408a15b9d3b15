"""Writes this process's changed rows to the store, behind the work that changed them."""

import math
from collections.abc import Callable, Iterator

from arta_core._live.jobs import OUTCOME_TTL
from arta_core._live.registry import Registry
from arta_core._model.errors import StoreUnavailable
from arta_core._model.rows import Row, SessionRow
from arta_core._store.chores import steady
from arta_core._store.driver import Client, Listing, Read, RowKey, Write, key_of
from arta_core._store.outbox import Outbox
from arta_core._store.queue_cap import QueueCap
from arta_core._store.rounds import together

DELAY = 0.05  # Seconds from a change to its write, so that a short turn is written once.
MAX_KEEP = 30 * 24 * 3600  # Every row expires in the store. Those that must not are rewritten.
_ROWS_A_CALL = 250  # The store does nothing else meanwhile, so this is a few milliseconds.
_CALLS_A_ROUND = 8
_ROWS_TO_CHECK = 1000


class Writer:
    """A chore. `keep` is how long the store keeps a held row without hearing of it again."""

    def __init__(self, registry: Registry, client: Client, wake: Callable[[], None]) -> None:
        self._registry, self._process, self._wake = registry, client.process, wake
        self.keep = min(max(registry.idle_ttl or MAX_KEEP, 3 * client.lease), MAX_KEEP)
        self.outbox = Outbox(registry, self._changed)
        self.queue_cap = QueueCap()
        self.is_behind = False  # The last round left rows that were already waiting.
        self._sending = 0
        self._write_due, self._refresh_due = math.inf, 0.0
        self._distrusts_store = False

    def __len__(self) -> int:
        return len(self.outbox) + self._sending

    @property
    def due(self) -> float:
        return 0 if self.is_behind else min(self._write_due, self._refresh_due)

    def hurry(self) -> None:
        self._write_due = 0

    def pause(self) -> None:
        """Have the next change wake the store's thread, which is about to end."""
        self._write_due = math.inf

    def start_over(self) -> None:
        """Write every row again, as the store may have lost or undone some writes."""
        self.outbox.resend(everything=True)
        self.is_behind = self._distrusts_store = True

    async def run(self) -> None:
        self._write_due = math.inf
        if steady() >= self._refresh_due:
            self._refresh_due = steady() + min(self.keep, OUTCOME_TTL) / 3
            self.outbox.resend(everything=False)
        if self._distrusts_store:
            await self._look_for_old_rows()
        else:
            await self._write()

    async def _write(self) -> None:
        writes = list(self._take_writes())
        self._sending = sum(len(write.rows) + len(write.gone) for write in writes)
        self.is_behind = len(writes) == _CALLS_A_ROUND
        try:
            await together(writes)
        except StoreUnavailable:
            self.outbox.add(key for write in writes for key in _keys_in(write))
            self.is_behind = True
            raise
        finally:
            self._sending = 0
        self.queue_cap.note_written(row for write in writes for row, _ in write.rows)

    def _changed(self) -> None:
        if self._write_due == math.inf:
            self._write_due = steady() + DELAY
            self._wake()

    def _take_writes(self) -> Iterator[Write]:
        for _ in range(_CALLS_A_ROUND):
            rows, gone = self.outbox.take(_ROWS_A_CALL)
            if not rows and not gone:
                return
            now = self._registry.now()
            yield Write([(row, self._keep_for(row, now)) for row in rows], gone)

    def _keep_for(self, row: Row, now: float) -> float:
        left = math.inf if row.expires is None else row.expires - now
        if isinstance(row, SessionRow):  # A job always has an end, which may be far off.
            left = min(left, MAX_KEEP)
        return max(left, self.keep if row.held else 0.001)

    async def _look_for_old_rows(self) -> None:
        """An old copy of the store can show as running what has since ended and been dropped."""
        found = await Read([Listing("all")], limit=_ROWS_TO_CHECK)  # Running work is near the top.
        self.outbox.add(key_of(one.row) for one in found.listed if one.process == self._process)
        self._distrusts_store = False


def _keys_in(write: Write) -> list[RowKey]:
    return [*(key_of(row) for row, _ in write.rows), *write.gone]
