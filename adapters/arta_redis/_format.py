"""Format version 1: how rows and removals are spelt in Redis. See docs/store-format.md.

Stored times are whole microseconds since the epoch. *offset* is what turns a reading of this
process's clock into seconds since the epoch.
"""

import json
import math
from types import NoneType
from typing import Any
from urllib.parse import quote

from arta_core._adapter_api import JobRow, Removal, Row, SessionRow

VERSION = 1

_TEXT, _FLAG, _TIME = (str,), (bool,), (int,)
_MAYBE_TEXT, _MAYBE_TIME, _MAYBE_NUMBER = (str, NoneType), (int, NoneType), (int, float, NoneType)
_HEAD = (_TEXT, _TIME, _MAYBE_TIME, _TIME, _MAYBE_TEXT, _MAYBE_TEXT)
_COMMON = (
    _TEXT,
    _TEXT,
    _TEXT,
    _MAYBE_TEXT,
    _MAYBE_TEXT,
    _FLAG,
    _TEXT,
    _TEXT,
    _TIME,
    _MAYBE_TIME,
    _FLAG,
)
_SESSION = (*_HEAD, *_COMMON, _MAYBE_TEXT, _MAYBE_TIME)
_JOB = (*_HEAD, *_COMMON, _MAYBE_NUMBER, _MAYBE_NUMBER, _MAYBE_TEXT, _MAYBE_TEXT)
_LATEST = 250_000_000_000 * 10**6  # Near the last date that Python can show.

_dumps = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode


def to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")  # A name can hold half of a pair.


def to_text(data: bytes) -> str:
    return data.decode(errors="surrogatepass")


def pack(value: object) -> bytes:
    return to_bytes(_dumps(value))


def escaped(name: str) -> str:
    return quote(to_bytes(name), safe="")


def prefix_of(namespace: str) -> str:
    return f"arta:{{{escaped(namespace)}}}:"


def job_key(job_id: str) -> str:
    return f"job:{job_id}"


def session_prefix(agent: str) -> str:
    return f"session:{escaped(agent)}:"


def encode_row(key: str, keep: float, row: Row, offset: float) -> str:
    """Return *row* as one line of JSON. The scripts read its first six fields."""

    def micros(time: float | None) -> int | None:
        return None if time is None else int(min((time + offset) * 1e6, _LATEST))

    own: tuple[Any, ...]
    if isinstance(row, SessionRow):
        label, own = row.task, (row.via, micros(row.since))
    else:
        label, own = row.label, (row.done, row.total, row.step, row.error)
    return _dumps(
        (
            key,
            math.ceil(keep * 1000),
            micros(row.stalls),
            micros(row.last),
            row.account,
            row.channel,
            row.agent,
            row.id,
            row.human,
            row.title,
            row.thread,
            row.direct,
            label,
            row.status,
            micros(row.started),
            micros(row.expires),
            row.held,
            *own,
        )
    )


def decode_row(data: bytes, offset: float) -> Row | None:
    """Return the row in *data*, or None if it is corrupt."""
    try:
        fields = json.loads(to_text(data))
        is_job = fields[0].startswith("job:")
        for value, kinds in zip(fields, _JOB if is_job else _SESSION, strict=True):
            if type(value) not in kinds:
                return None
            if kinds in (_TIME, _MAYBE_TIME) and not 0 <= (value or 0) <= _LATEST:
                return None
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        return None

    def local(micros: Any) -> Any:
        return None if micros is None else micros / 1e6 - offset

    _, _, stalls, last, account, channel, agent, row_id, human, title, thread, *rest = fields
    direct, label, status, started, expires, held, *own = rest
    common = {
        "agent": agent,
        "id": row_id,
        "channel": channel,
        "account": account,
        "human": human,
        "title": title,
        "thread": thread,
        "direct": direct,
        "status": status,
        "started": local(started),
        "last": local(last),
        "stalls": local(stalls),
        "expires": local(expires),
        "held": held,
    }
    if is_job:
        return JobRow(label=label, done=own[0], total=own[1], step=own[2], error=own[3], **common)
    return SessionRow(task=label, via=own[0], since=local(own[1]), **common) if channel else None


def encode_removal(removal: Removal, offset: float) -> bytes:
    return pack(removal._asdict() | {"at": math.ceil((removal.at + offset) * 1e6)})


def decode_removal(data: bytes, offset: float) -> Removal | None:
    try:
        removal = Removal(**json.loads(to_text(data)))
        return removal._replace(at=removal.at / 1e6 - offset, channels=tuple(removal.channels))
    except (ValueError, TypeError):
        return None
