"""Under overload, refuses some callers at once, so that the rest are served in time."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from arta_core._model.errors import StoreUnavailable
from arta_core._store.backend import current_deadline

MAX_WAITING = 1000  # About what one idle core answers in the time that a question waits.
_SLOW = 0.5  # Seconds. Once calls take this long, half as many may wait, or most would time out.
_WARN_EVERY = 60


class Admission:
    def __init__(self, log: logging.Logger) -> None:
        self._log = log
        self._waiting: set[object] = set()
        self._is_slow = False  # Then it stays so until nothing waits.
        self._warned = -math.inf

    def clear(self) -> None:
        self._waiting.clear()

    @contextmanager
    def place(self) -> Iterator[None]:
        """Hold a place for one call, or raise. A question that has begun is never turned away."""
        deadline = current_deadline()
        most = MAX_WAITING // 2 if self._is_slow else MAX_WAITING
        if not deadline.admitted and len(self._waiting) >= most:
            self._warn()
            raise StoreUnavailable("the shared store is overloaded")
        deadline.admitted, place, began = True, object(), time.monotonic()
        self._waiting.add(place)
        try:
            yield
        finally:
            self._waiting.discard(place)
            self._is_slow = bool(self._waiting) and (
                self._is_slow or time.monotonic() - began > _SLOW
            )

    def _warn(self) -> None:
        if time.monotonic() - self._warned >= _WARN_EVERY:
            self._warned = time.monotonic()
            self._log.warning(
                "the shared store is overloaded: some answers are incomplete, "
                "and some jobs with a key are refused"
            )
