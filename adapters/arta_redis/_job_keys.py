"""The job keys that this process holds."""

import threading


class JobKeys:
    """Within one process a key has one holder whatever becomes of the server."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._reserved: dict[str, str] = {}
        self._sent: dict[str, str] = {}  # By holder: the keys that the server may have granted.
        self._granted: dict[str, str] = {}
        self._released: dict[str, str] = {}

    def reserve(self, key: str, holder: str) -> bool:
        with self._lock:
            return self._reserved.setdefault(key, holder) == holder

    def sending(self, key: str, holder: str) -> bool:
        """Note that a claim is on its way. Return False if it has been given up meanwhile."""
        with self._lock:
            if wanted := self._reserved.get(key) == holder:
                self._sent[holder] = key
            return wanted

    def answered(self, holder: str, *, granted: bool) -> None:
        with self._lock:
            if granted and holder in self._sent:
                self._granted[holder] = self._sent[holder]
            else:
                self._sent.pop(holder, None)

    def release(self, key: str, holder: str) -> None:
        with self._lock:
            if self._reserved.get(key) == holder:
                del self._reserved[key]
            self._granted.pop(holder, None)
            if self._sent.pop(holder, None):
                self._released[holder] = key

    def granted(self) -> dict[str, str]:
        """Return the keys to extend, by holder."""
        with self._lock:
            return dict(self._granted)

    def released(self) -> dict[str, str]:
        """Return the keys that the server has yet to free, by holder."""
        with self._lock:
            return dict(self._released)

    def freed(self, holders: dict[str, str]) -> None:
        with self._lock:
            for holder in holders:
                self._released.pop(holder, None)
