"""What the calls of one transaction share.

Python lets other threads run at each statement and at each row of a result. Beside a busy thread
it then takes 5 ms to get back, while the file is locked. So many entries go into one statement,
and come back in one row.
"""

import json
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

from arta_core._store.codec import to_bytes
from arta_core._store.driver import Client

BATCH = 500  # Entries cleared away or ranked anew in one call, which takes a few milliseconds.
_MOST_VALUES = 5000  # In one statement. Old versions of SQLite allow fewer.

Records: TypeAlias = Iterable[Sequence[object]]


class Transaction:
    """Where a method takes *records*, they stand in for `{}`, after the statement's own values."""

    def __init__(self, db: sqlite3.Connection, client: Client, offset: float) -> None:
        self._db, self.offset = db, offset
        self.namespace = to_bytes(client.namespace)
        self.process, self.lease = client.process, float(client.lease)
        self.now = time.time()
        self.has_removed = False  # Something about a person is gone, and has to be overwritten.
        self.has_met_forget = False

    def run(self, statement: str, *values: object, records: Records | None = None) -> int:
        """Return the number of entries that were changed."""
        batches = self._batches(statement, values, records)
        return sum(self._db.execute(*batch).rowcount for batch in batches)

    def one(self, query: str, *values: object) -> Any:
        """Return the first column of the only result, or None if there is none."""
        found = self._db.execute(query, values).fetchall()
        return found[0][0] if found else None

    def select(
        self, columns: str, query: str, *values: object, records: Records | None = None
    ) -> list[Any]:
        """Return *columns* of each result of *query*. A BLOB has to be given as `hex(column)`."""
        gathered = f"SELECT json_group_array(json_array({columns})) FROM ({query})"
        batches = self._batches(gathered, values, records)
        return [found for text, bound in batches for found in json.loads(self.one(text, *bound))]

    def remove(self, statement: str, *values: object, records: Records | None = None) -> int:
        """Run a statement that deletes what is about people."""
        count = self.run(statement, *values, records=records)
        self.has_removed |= count > 0
        return count

    def remove_expired(self, table: str, primary_key: str) -> bool:
        """Clear away a batch, in any namespace. Tell whether there may be more."""
        expired = f"SELECT {primary_key} FROM {table} WHERE expires <= ? LIMIT {BATCH}"
        deletion = f"DELETE FROM {table} WHERE ({primary_key}) IN ({expired})"
        return self.remove(deletion, self.now) == BATCH

    def _batches(
        self, statement: str, values: Sequence[object], records: Records | None
    ) -> Iterator[tuple[str, Sequence[object]]]:
        if records is None:
            yield statement, values
        elif listed := list(records):
            most = min(self._db.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER), _MOST_VALUES)
            size = (most - len(values)) // len(listed[0])
            marks = f"({','.join('?' * len(listed[0]))})"
            for start in range(0, len(listed), size):
                batch = listed[start : start + size]
                text = statement.format(f"VALUES {','.join([marks] * len(batch))}")
                yield text, [*values, *(value for record in batch for value in record)]
