"""Which rows the shared store has yet to hear about."""

from collections.abc import Callable, Iterable
from itertools import islice


class Outbox:
    """Holds ids, not rows, so many changes to one row make one write.

    It stays bounded while the store is away, because a row that comes and goes unsent leaves
    nothing behind. The caller holds the registry's lock.
    """

    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._is_new: dict[str, bool] = {}

    def __len__(self) -> int:
        return len(self._is_new)

    def changed(self, row_id: str, *, new: bool = False) -> None:
        self._is_new.setdefault(row_id, new)
        self._wake()

    def dropped(self, row_id: str) -> None:
        if self._is_new.get(row_id):
            del self._is_new[row_id]
        else:
            self.changed(row_id)

    def resend(self, row_ids: Iterable[str]) -> None:
        self._is_new.update(dict.fromkeys(row_ids, False))

    def take(self, count: int) -> list[str]:
        row_ids = list(islice(self._is_new, count))
        for row_id in row_ids:
            del self._is_new[row_id]
        return row_ids
