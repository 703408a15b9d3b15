"""The store that is just this process's memory."""

from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Mapping

from arta_core._live.registry import Registry
from arta_core._model.errors import StoreUnavailable
from arta_core._model.orders import AnyOrder
from arta_core._model.rows import Page, Row, Scope
from arta_core._store import backend
from arta_core._store.backend import Backend, Value, group_of


class MemoryBackend(Backend):
    shared = False

    def __init__(self, registry: Registry) -> None:
        self.registry = registry
        self._lock = registry.lock
        self._values: dict[str, str] = {}
        # Of expiring values, by group. Those of one group have one lifetime, and so are in order.
        self._deadlines = defaultdict[str | None, OrderedDict[str, float]](OrderedDict)
        self._holders: dict[str, str] = {}
        registry.lock.sweeps.append(self._sweep)

    def now(self) -> float:
        return self.registry.now()

    async def read(self, scope: Scope, here: str | None, offset: int, limit: int) -> Page:
        return self.registry.select(scope, here, offset, limit)

    async def find(self, *, job_id: str | None = None, handle: str | None = None) -> Row | None:
        return self.registry.find(job_id=job_id, handle=handle)

    async def group(self, group: str) -> dict[str, str]:
        with self._lock as now:
            self._sweep(now, len(self._values))
            return {name: self._values[name] for name in self._deadlines.get(group, ())}

    def health(self) -> None:
        return None

    def announce(self, order: AnyOrder) -> None:
        """There is no other process to tell."""

    async def get(self, names: Iterable[str]) -> dict[str, str | None]:
        with self._lock as now:
            return {name: self._get(name, now) for name in names}

    async def swap(self, seen: Mapping[str, str | None], new: Mapping[str, Value | None]) -> bool:
        with self._lock as now:
            self._sweep(now, len(self._values))
            if any(self._values.get(name) != text for name, text in seen.items()):
                return False
            for name, value in new.items():
                group = group_of(name)
                most = backend.MAX_EXPIRING_VALUES if group is None else backend.MAX_IN_GROUP
                adds = value and value.ttl and name not in self._values
                if adds and len(self._deadlines[group]) >= most:
                    raise StoreUnavailable(backend.TOO_MANY_VALUES)
            for name, value in new.items():
                self._values.pop(name, None)
                self._deadlines[group_of(name)].pop(name, None)
                if value is not None:
                    self._values[name] = value.text
                    if value.ttl is not None:
                        self._deadlines[group_of(name)][name] = now + value.ttl
            return True

    async def claim(self, key: str, holder: str) -> bool:
        with self._lock:
            return self._holders.setdefault(key, holder) == holder

    def release(self, key: str, holder: str) -> None:
        with self._lock:
            if self._holders.get(key) == holder:
                del self._holders[key]

    async def settle(self) -> None:
        """Releases and removals take effect at once."""

    def start(self) -> None:
        """Nothing runs in the background."""

    async def flush(self) -> None:
        """Nothing is written behind."""

    async def close(self) -> None:
        """Nothing is open."""

    def _get(self, name: str, now: float) -> str | None:
        expired = self._deadlines[group_of(name)].get(name, now + 1) <= now
        return None if expired else self._values.get(name)

    def _sweep(self, now: float, budget: int) -> bool:
        for deadlines in list(self._deadlines.values()):
            while deadlines and next(iter(deadlines.values())) <= now:
                if (budget := budget - 1) < 0:
                    return False
                del self._values[deadlines.popitem(last=False)[0]]
        return True
