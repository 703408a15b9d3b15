"""Format version 2: the names of keys, and how a row is filed. See docs/store-format.md."""

from functools import cache
from urllib.parse import quote

from arta_core._model.rows import Row, needs_its_process
from arta_core._model.status import URGENCY, Phase
from arta_core._store.codec import dumps, encode_row, stored_time, to_bytes
from arta_core._store.driver import JobKey, RowKey, other_listings

VERSION = 2

# Added to the milliseconds of a row's last sign of life, by its urgency.
_BOOSTS = (0, 5 * 10**11, 10**12, 4 * 10**12, 5 * 10**12)
_IF_INTERRUPTED = _BOOSTS[URGENCY[Phase.FAILED]]


def pack(value: object) -> bytes:
    return to_bytes(dumps(value))


def prefix_of(namespace: str) -> str:
    return f"arta:{{{_escaped(namespace)}}}:"


def key_name(key: RowKey) -> str:
    return f"job:{key.id}" if isinstance(key, JobKey) else f"session:{_escaped(key.agent)}:{key.id}"


def entry_of(row: Row, offset: float) -> bytes:
    """Return two lines: the *head*, which is all that the script has to parse, and the row."""
    boost = _BOOSTS[URGENCY[row.phase]]
    if_dead = _IF_INTERRUPTED if needs_its_process(row) else boost
    indexes = [listing.name for listing in other_listings(row)]
    head = row.account, row.channel, stored_time(row.last, offset), boost, if_dead, indexes
    return b"%b\n%b" % (pack(head), encode_row(row, offset))


@cache
def _escaped(name: str) -> str:
    return quote(to_bytes(name), safe="")
