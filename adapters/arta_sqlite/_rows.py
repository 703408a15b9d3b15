"""Rows, and their places in the listings.

A key has one place in each listing that any of its rows belongs to, which points to the best of
those rows. Deleting a row deletes its places.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from arta_core._model import status
from arta_core._model.rows import JobKey, Row, RowKey, key_of, needs_its_process
from arta_core._model.status import Phase
from arta_core._store.codec import decode_row, dumps, encode_row, to_bytes
from arta_core._store.driver import (
    Delete,
    Found,
    Listing,
    Read,
    Stored,
    Tidy,
    Write,
    is_slight,
    other_listings,
)
from arta_sqlite._transaction import BATCH, Transaction

_FARTHEST = 2**62  # SQLite takes no number past 64 bits.
# Whether a row's process lives. It takes this process and the time.
_IS_ALIVE = "(process = ? OR process IN (SELECT process FROM leases WHERE expires > ?))"


class _Entry(NamedTuple):
    id: int
    stored: Stored


def write(tx: Transaction, call: Write) -> None:
    gone = [key_name(key) for key in call.gone]
    rows = {key_name(key_of(row)): (row, keep) for row, keep in call.rows}
    own = "DELETE FROM rows WHERE namespace = ? AND process = ? AND key IN ({})"
    tx.remove(own, tx.namespace, tx.process, records=zip(gone))
    tx.run(own, tx.namespace, tx.process, records=zip(rows))

    entries, replaced, added = _entries(tx, tx.namespace, [*gone, *rows]), set(), []
    first_id = (tx.one("SELECT max(id) FROM rows") or 0) + 1
    for row_id, (key, (row, keep)) in enumerate(rows.items(), first_id):
        replaced |= {other.id for other in entries[key] if _replaces(row, other.stored)}
        data = to_bytes(encode_row(row, tx.offset))
        entries[key] = [other for other in entries[key] if other.id not in replaced]
        entries[key].append(_Entry(row_id, Stored(row, tx.process, True, data)))
        is_needed = needs_its_process(row)
        added.append((row_id, tx.namespace, key, tx.process, is_needed, tx.now + keep, data))
    tx.remove("DELETE FROM rows WHERE id IN ({})", records=zip(replaced))
    tx.run(
        "INSERT INTO rows (id, namespace, key, process, needs_process, expires, data) {}",
        records=added,
    )
    _place(tx, tx.namespace, entries.values())
    sweep(tx)  # So that it keeps up with any rate of writes.


def delete(tx: Transaction, call: Delete) -> None:
    versions = {(one.process, one.version) for one in call.rows}
    keys = [key_name(key_of(one.row)) for one in call.rows]
    unchanged = [
        entry.id
        for entries in _entries(tx, tx.namespace, keys).values()
        for entry in entries
        if (entry.stored.process, entry.stored.version) in versions
    ]
    tx.remove("DELETE FROM rows WHERE id IN ({})", records=zip(unchanged))
    _place_again(tx, tx.namespace, keys)


def read(tx: Transaction, calls: Sequence[Read]) -> list[Found]:
    """Reads that follow each other in a round share the statement that fetches their rows."""
    pages = [_listed_keys(tx, call) for call in calls]
    named = [[key_name(key) for key in call.keys] for call in calls]
    entries = _entries(tx, tx.namespace, chain(*(keys for keys, _ in pages), *named))

    def rows_of(call: Read, keys: list[bytes]) -> list[Stored]:
        found = (entry.stored for key in keys for entry in entries[key])
        return [one for one in found if not (call.others_only and one.process == tx.process)]

    return [
        Found(rows_of(call, listed), more, rows_of(call, keys))
        for call, (listed, more), keys in zip(calls, pages, named, strict=True)
    ]


def _listed_keys(tx: Transaction, call: Read) -> tuple[list[bytes], int]:
    """Return the keys in its ranges, and how many come after those."""
    listed, more = [], 0
    for name in map(listing_name, call.listings):
        page = tx.select(
            "hex((SELECT key FROM rows WHERE id = row))",
            "SELECT row FROM places WHERE namespace = ? AND listing = ?"
            " ORDER BY urgency DESC, last DESC, row DESC LIMIT ? OFFSET ?",
            *(tx.namespace, name, min(call.limit, _FARTHEST), min(call.offset, _FARTHEST)),
        )
        listed += [bytes.fromhex(key) for (key,) in page]
        if len(page) == call.limit:
            size = "SELECT count(*) FROM places WHERE namespace = ? AND listing = ?"
            more += max(tx.one(size, tx.namespace, name) - call.offset - call.limit, 0)
    return listed, more


def tidy(tx: Transaction, call: Tidy) -> bool:
    """Tidy every listing at once: only dead processes' rows have to move, and each only once."""
    if sweep(tx):
        return False
    moving = tx.select(
        "id, hex(key)",
        "SELECT id, key FROM rows INDEXED BY rows_by_process"
        f" WHERE namespace = ? AND needs_process = 1 AND NOT {_IS_ALIVE} LIMIT {BATCH}",
        *(tx.namespace, tx.process, tx.now),
    )
    ids = [(row_id,) for row_id, _ in moving]
    tx.run("UPDATE rows SET needs_process = 0 WHERE id IN ({})", records=ids)
    _place_again(tx, tx.namespace, [bytes.fromhex(key) for _, key in moving])
    return len(moving) < BATCH


def sweep(tx: Transaction) -> bool:
    """Clear away a batch of expired rows, in any namespace. Tell whether there may be more."""
    expired = tx.select(
        "id, hex(namespace), hex(key)",
        f"SELECT id, namespace, key FROM rows WHERE expires <= ? LIMIT {BATCH}",
        tx.now,
    )
    tx.remove("DELETE FROM rows WHERE id IN ({})", records=[(row_id,) for row_id, _, _ in expired])
    keys_by_namespace = defaultdict(list)
    for _, namespace, key in expired:
        keys_by_namespace[bytes.fromhex(namespace)].append(bytes.fromhex(key))
    for namespace, keys in keys_by_namespace.items():
        _place_again(tx, namespace, keys)
    return len(expired) == BATCH


def key_name(key: RowKey) -> bytes:
    if isinstance(key, JobKey):
        return to_bytes(f"job:{key.id}")
    return to_bytes(f"session:{dumps(key.agent)}:{key.id}")


def listing_name(listing: Listing) -> bytes:
    return to_bytes(listing.name)


def _replaces(row: Row, other: Stored) -> bool:
    is_over = not other.alive and other.row.last <= row.last
    return is_over and (other.row.phase is Phase.ENDED or not is_slight(row))


def _entries(tx: Transaction, namespace: bytes, keys: Iterable[bytes]) -> dict[bytes, list[_Entry]]:
    """Return the rows of each key that have not expired and can be read."""
    entries: dict[bytes, list[_Entry]] = {key: [] for key in keys}
    for row_id, hex_key, process, is_alive, hex_data in tx.select(
        "id, hex(key), process, is_alive, hex(data)",
        f"SELECT *, {_IS_ALIVE} AS is_alive FROM rows"
        " WHERE namespace = ? AND expires > ? AND key IN ({})",
        *(tx.process, tx.now, namespace, tx.now),
        records=zip(entries),
    ):
        key, data = bytes.fromhex(hex_key), bytes.fromhex(hex_data)
        if (row := decode_row(key, data, tx.offset)) is not None:
            entries[key].append(_Entry(row_id, Stored(row, process, bool(is_alive), data)))
    return entries


def _place_again(tx: Transaction, namespace: bytes, keys: list[bytes]) -> None:
    _place(tx, namespace, _entries(tx, namespace, keys).values())


def _place(tx: Transaction, namespace: bytes, entries_by_key: Iterable[list[_Entry]]) -> None:
    """Give each key its places, by all of its rows."""
    ids, places = [], {}
    for number, entries in enumerate(entries_by_key):
        for entry in sorted(entries, key=_rank):  # The best comes last, and so stays.
            ids.append(entry.id)
            urgency, last = _rank(entry)
            for name in map(listing_name, _listings_of(entry.stored.row)):
                places[number, name] = entry.id, namespace, name, urgency, last + tx.offset
    tx.run("DELETE FROM places WHERE row IN ({})", records=zip(ids))
    tx.run(
        "INSERT INTO places (row, namespace, listing, urgency, last) {}", records=places.values()
    )


def _rank(entry: _Entry) -> tuple[int, float]:
    row = entry.stored.row
    is_interrupted = needs_its_process(row) and not entry.stored.alive
    return status.rank(row.interrupted() if is_interrupted else row)


def _listings_of(row: Row) -> list[Listing]:
    listings = [Listing("all"), *other_listings(row)]
    if row.account is not None:
        listings.append(Listing("account", row.account))
    if row.channel is not None:
        listings.append(Listing("channel", row.channel))
    return listings
