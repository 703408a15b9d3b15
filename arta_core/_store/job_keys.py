"""The job keys that this process holds."""

import math
import threading

from arta_core._store.driver import Claim, Release


class JobKeys:
    """Within one process a key has one holder, whatever becomes of the store.

    As a chore, it frees the released keys in the store.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._reserved: dict[str, str] = {}  # Holders by key. The rest are keys by holder.
        self._asked_for: dict[str, str] = {}  # The store may have granted these.
        self._granted: dict[str, str] = {}
        self._released: dict[str, str] = {}

    @property
    def due(self) -> float:
        return 0 if self._released else math.inf

    async def run(self) -> None:
        with self._lock:
            released = dict(self._released)
        await Release(released)
        with self._lock:
            for holder in released:
                self._released.pop(holder, None)

    def reserve(self, key: str, holder: str) -> bool:
        with self._lock:
            return self._reserved.setdefault(key, holder) == holder

    async def claim(self, key: str, holder: str) -> bool:
        """Take a reserved key in the store as well."""
        with self._lock:
            if self._reserved.get(key) != holder:  # It has been given up meanwhile.
                return False
            self._released.pop(holder, None)
            self._asked_for[holder] = key
        granted = await Claim(key, holder)
        with self._lock:
            if granted and holder in self._asked_for:
                self._granted[holder] = key
            else:
                self._asked_for.pop(holder, None)
        return granted

    def release(self, key: str, holder: str) -> None:
        with self._lock:
            if self._reserved.get(key) == holder:
                del self._reserved[key]
            self._granted.pop(holder, None)
            if self._asked_for.pop(holder, None):
                self._released[holder] = key

    def granted(self) -> dict[str, str]:
        with self._lock:
            return dict(self._granted)
