"""The thread that waits for other processes' orders, so that nothing has to poll for them."""

import threading
from collections.abc import Callable
from contextlib import closing, suppress

from arta_core._store.driver import Listener, StoreTrouble
from arta_core._store.lease import RETRY_EVERY, Lease

# A wait has an end, or a dead connection would go unnoticed. Routers drop those that idle longer.
_LEASES_A_WAIT, _LONGEST_WAIT = 4, 200
_PAUSE = 0.05  # Seconds after each piece of news, so that a flood of orders is read in batches.


class Watcher:
    """It only reports that there are orders. The renewal that it asks for reads them."""

    def __init__(self, listener: Listener, lease: Lease, wake: Callable[[], None]) -> None:
        self._listener, self._lease, self._wake = listener, lease, wake
        self._stopped = threading.Event()
        with suppress(RuntimeError):  # The interpreter is shutting down.
            threading.Thread(target=self._run, name="arta-orders", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        self._listener.interrupt()
        self._lease.followed.set()

    def _run(self) -> None:
        with closing(self._listener):
            while not self._stopped.is_set():
                if self._may_have_orders():
                    self._have_them_followed()

    def _may_have_orders(self) -> bool:
        assert self._lease.cursor is not None
        seconds = min(_LEASES_A_WAIT * self._lease.seconds, _LONGEST_WAIT)
        try:
            return self._listener.wait(self._lease.cursor, seconds)
        except StoreTrouble:  # If the store is away, the renewal finds that out and reports it.
            return not self._stopped.wait(RETRY_EVERY)

    def _have_them_followed(self) -> None:
        self._lease.followed.clear()
        if not self._stopped.is_set():
            self._lease.hurry()
            self._wake()
            self._lease.followed.wait(self._lease.seconds)
            self._stopped.wait(_PAUSE)
