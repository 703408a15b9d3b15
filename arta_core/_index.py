"""A look-up from one key to many records."""

from collections.abc import Collection
from typing import Generic, TypeVar

Record = TypeVar("Record")


class Index(Generic[Record]):
    """Keeps each key's records in the order added. The key None is not indexed."""

    def __init__(self) -> None:
        # Most keys have one record. It is held bare, since a dict around it costs 220 bytes.
        self._held: dict[str, Record | dict[Record, None]] = {}

    def add(self, key: str | None, record: Record) -> int:
        """Add *record*, and return how many its key has now."""
        if key is None:
            return 0
        held = self._held.setdefault(key, record)
        if held is record:
            return 1
        if not isinstance(held, dict):
            held = self._held[key] = {held: None}
        held[record] = None
        return len(held)

    def remove(self, key: str | None, record: Record) -> None:
        if key is None:
            return
        held = self._held[key]
        if isinstance(held, dict):
            del held[record]
            if len(held) == 1:
                (self._held[key],) = held
        else:
            del self._held[key]

    def get(self, key: str) -> Collection[Record]:
        held = self._held.get(key)
        if held is None:
            return ()
        return list(held) if isinstance(held, dict) else (held,)
