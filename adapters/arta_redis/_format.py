"""Format version 1: its names, text and times. See docs/store-format.md."""

import json
from functools import cache
from urllib.parse import quote

from arta_core._store.driver import JobKey, Listing, RowKey

VERSION = 1
LATEST = 250_000_000_000 * 10**6  # Near the last date that Python can show.

dumps = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode


def to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")  # A name can hold half of a pair.


def to_text(data: bytes) -> str:
    return data.decode(errors="surrogatepass")


def pack(value: object) -> bytes:
    return to_bytes(dumps(value))


def micros(seconds: float) -> int:
    """Return a time as it is stored: whole microseconds since the epoch."""
    if seconds < 0:
        return 0
    return int(seconds * 1e6) if seconds * 1e6 < LATEST else LATEST


def prefix_of(namespace: str) -> str:
    return f"arta:{{{_escaped(namespace)}}}:"


def key_name(key: RowKey) -> str:
    return f"job:{key.id}" if isinstance(key, JobKey) else f"session:{_escaped(key.agent)}:{key.id}"


def index_name(listing: Listing) -> str:
    return "all" if listing.by == "all" else f"{listing.by}:{listing.value}"


@cache
def _escaped(name: str) -> str:
    return quote(to_bytes(name), safe="")
