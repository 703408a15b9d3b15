"""What a platform tells a bot only in events, kept so that its next run knows it from the start."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from arta_core import _runtime
from arta_core._model.errors import Faults, StoreUnavailable
from arta_core._model.hooks import BoundedMap
from arta_core._model.orders import Order, Reset
from arta_core._model.requests import Value, digest
from arta_core._store.backend import Backend

KEPT_FOR = 365 * 24 * 3600  # From when a run last learnt it. A bot can run for months.
MAX_FACTS = 10_000  # Of one bot. Past that, the oldest is only in the store.
RETRY_AFTER = 1.0  # Seconds, while the store is away.


class Facts:
    """Each is a value of its own, "fact/KEY/VALUE", so that two processes never undo each other."""

    def __init__(self, backend: Backend, platform: str, faults: Faults) -> None:
        self._backend, self._platform, self._faults = backend, platform, faults
        self._known = BoundedMap[tuple[str, str], float](MAX_FACTS)  # With when it was learnt.
        self._is_open = True
        self._listener = _runtime.weakly(self._hear)

    def close(self) -> None:
        self._is_open = False
        with suppress(ValueError):
            self._backend.registry.order_listeners.remove(self._listener)

    def remember(self, key: str, value: str) -> None:
        if (key, value) not in self._known:
            if not len(self._known):
                self._backend.registry.order_listeners.append(self._listener)
            self._known.put((key, value), self._backend.now())
            self._keep_trying(partial(self._store, [(key, value)]))

    async def recall(self, key: str) -> list[str]:
        times = {value: time for (name, value), time in self._known.items() if name == key}
        for text in (await self._backend.group(self._group(key))).values():
            time, _, value = text.partition(" ")
            with suppress(ValueError):
                times[value] = max(times.get(value, 0), float(time))
        return sorted(times, key=times.__getitem__, reverse=True)

    def when_recalled(
        self, key: str, then: Callable[[list[str]], None], loop: _runtime.Loop | None
    ) -> None:
        """Call *then*, on *loop* or else on ARTA's, once a shared store has answered."""

        async def recall() -> None:
            _runtime.call_on(loop or _runtime.own_loop(), partial(then, await self.recall(key)))

        self._keep_trying(recall)

    def _hear(self, order: Order) -> None:
        if isinstance(order, Reset):
            self._keep_trying(partial(self._store, [fact for fact, _ in self._known.items()]))

    async def _store(self, facts: list[tuple[str, str]]) -> None:
        values: dict[str, Value | None] = {}
        for key, value in facts:
            text = f"{self._known.get((key, value)) or 0} {value}"
            values[f"{self._group(key)}/{digest(value)}"] = Value(text, KEPT_FOR)
        await self._backend.swap({}, values)

    def _group(self, key: str) -> str:
        return f"fact/{digest(self._platform, key)}"

    def _keep_trying(self, attempt: Callable[[], Awaitable[None]]) -> None:
        async def keep_trying() -> None:
            with self._faults.contained("keep a fact in the store"):
                is_first = True  # A detach can come before this has begun.
                while is_first or self._is_open:
                    with suppress(StoreUnavailable):
                        await attempt()
                        break
                    is_first = False
                    await asyncio.sleep(RETRY_AFTER)

        if self._backend.shared:
            _runtime.spawn(keep_trying())
