"""How a row is spelt in Redis. See docs/store-format.md.

Version 0.1.0 skips a row with one field more, so a row is two texts: the *line* that it knows,
and an *extra* under another key, which holds the newer fields that are not at their defaults.
"""

import json
import math
from collections.abc import Callable
from contextlib import suppress
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias

from arta_core._model import status
from arta_core._model.rows import Contact, JobRow, Row, SessionRow, TurnRow, needs_its_process
from arta_core._model.status import URGENCY, Phase
from arta_core._store.driver import is_slight, key_of, other_listings
from arta_redis._format import LATEST, dumps, index_name, key_name, micros

# Added to the milliseconds of a row's last sign of life, by its urgency. Version 0.1.0 adds 4e12
# for running work and otherwise nothing, so those two are fixed.
_BOOSTS = (0, 5 * 10**11, 10**12, 4 * 10**12, 5 * 10**12)
_IF_INTERRUPTED = _BOOSTS[URGENCY[Phase.FAILED]]
_CORRUPT = (ValueError, TypeError, LookupError, RecursionError)

_Fields: TypeAlias = dict[str, Callable[[Any], Any]]


class Encoded(NamedTuple):
    head: list[object]  # What the script needs to file the row without parsing it.
    line: str
    extra: str


def _of(*types: type) -> Callable[[Any], Any]:
    def check(value: Any) -> Any:
        if type(value) not in types:
            raise ValueError
        return value

    return check


_text, _flag, _whole = _of(str), _of(bool), _of(int)
_maybe_text, _maybe_number = _of(str, type(None)), _of(int, float, type(None))


def _time(value: Any) -> int:
    if not 0 <= _whole(value) <= LATEST:
        raise ValueError
    return int(value)


def _maybe_time(value: Any) -> int | None:
    return None if value is None else _time(value)


def _turns(value: Any) -> tuple[TurnRow, ...]:
    return tuple(TurnRow(_text(t[0]), _text(t[1]), _flag(t[2]), _maybe_text(t[3])) for t in value)


# Each field, with what reads it or raises. Those of a line are in their order.
_LINE_START: _Fields = {
    "account": _maybe_text,
    "channel": _maybe_text,
    "last": _time,
    "stalls": _maybe_time,
    "started": _time,
    "expires": _maybe_time,
    "held": _flag,
    "agent": _text,
    "id": _text,
    "human": _text,
    "title": _maybe_text,
    "thread": _maybe_text,
    "direct": _flag,
}
_SESSION_LINE = _LINE_START | {
    "channel": _text,
    "task": _text,
    "status": _text,
    "via": _maybe_text,
    "since": _maybe_time,
}
_JOB_LINE = _LINE_START | {
    "label": _text,
    "status": _text,
    "done": _maybe_number,
    "total": _maybe_number,
    "step": _maybe_text,
    "error": _maybe_text,
}
_SESSION_EXTRA: _Fields = {
    "step": _text,
    "error": _text,
    "inferred": _flag,
    "stopped": _flag,
    "answered": _time,
    "contact": Contact,
    "job": _text,
    "turns": _turns,
}
_JOB_EXTRA: _Fields = {
    "since": _time,
    "inferred": _flag,
    "stopped": _flag,
    "note": _text,
    "due": _time,
    "shared": _flag,
    "stoppable": _flag,
    "ticketed": _flag,
    "handle": _text,
    "finishes": _time,
    "finishes_known_until": _time,
}
_TIMES = (
    *("last", "stalls", "started", "expires", "since"),
    *("answered", "due", "finishes", "finishes_known_until"),
)


class _Form:
    """The fields of one kind of row."""

    def __init__(self, kind: type[Row], line: _Fields, extra: _Fields) -> None:
        self.kind, self.line, self.extra = kind, line, extra
        self.line_of, self.extra_of = attrgetter(*line), attrgetter(*extra)
        self.defaults = tuple(kind._field_defaults[name] for name in extra)
        self.times_in_line = [place for place, name in enumerate(line) if name in _TIMES]


_SESSION = _Form(SessionRow, _SESSION_LINE, _SESSION_EXTRA)
_JOB = _Form(JobRow, _JOB_LINE, _JOB_EXTRA)
_LAST, _STALLS = 2, 3  # Places in a line.


def encode_row(row: Row, keep: float, offset: float) -> Encoded:
    """Return *row*, which Redis is to *keep* for so many seconds."""
    form = _JOB if isinstance(row, JobRow) else _SESSION
    line = list(form.line_of(row))
    for place in form.times_in_line:
        if line[place] is not None:
            line[place] = micros(line[place] + offset)
    last, boost = line[_LAST], _BOOSTS[URGENCY[row.phase]]
    extra = _newer_fields(row, form, offset)
    # A failure needs its boosts even where its line shows it, as the script reads no status.
    if row.phase is Phase.FAILED or row.phase is not _plain_phase(row.stalls, row.status, row.held):
        extra["phase"] = row.phase.value
        extra["boosts"] = (boost, _IF_INTERRUPTED if needs_its_process(row) else boost)
        if status.is_unfinished(row.phase):
            line[_STALLS] = LATEST  # Else version 0.1.0 would list it as finished.
    key, ms, score = key_name(key_of(row)), math.ceil(keep) * 1000, str(last // 1000 + boost)
    head = [key, ms, row.account, row.channel, last, score, is_slight(row)]
    if not extra:
        return Encoded(head, dumps(line), "")
    if indexes := [index_name(listing) for listing in other_listings(row)]:
        extra["indexes"] = indexes
    return Encoded([*head, indexes], dumps(line), dumps({"last": last} | extra))


def _newer_fields(row: Row, form: _Form, offset: float) -> dict[str, Any]:
    values = form.extra_of(row)
    if values == form.defaults:
        return {}
    return {
        name: micros(value + offset) if name in _TIMES else _plain(value)
        for name, value, default in zip(form.extra, values, form.defaults, strict=True)
        if value != default
    }


def _plain(value: object) -> object:
    return value.value if isinstance(value, Contact) else value


def decode_row(key: str, line: str, extra: str, offset: float) -> Row | None:
    """Return the row, or None if its line is corrupt."""
    form = _JOB if key.startswith("job:") else _SESSION
    try:
        values = zip(form.line.items(), json.loads(line)[: len(form.line)], strict=True)
        fields = {name: read(value) for (name, read), value in values}
    except _CORRUPT:
        return None
    fields["phase"] = _plain_phase(fields["stalls"], fields["status"], fields["held"])
    if extra:
        fields |= _read_extra(extra, form.extra, fields["last"])
    if fields["phase"] is not Phase.RUNNING:
        fields["stalls"] = None
    for name in _TIMES:
        if (time := fields.get(name)) is not None:
            fields[name] = time / 1e6 - offset
    return form.kind(**fields)


def _read_extra(text: str, form: _Fields, last: int) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    with suppress(*_CORRUPT):
        extra = json.loads(text)
        if extra["last"] == last:  # Else it is left from a row that version 0.1.0 has deleted.
            for name, read in (("phase", Phase), *form.items()):
                if name in extra:
                    with suppress(*_CORRUPT):  # A later version may know more values.
                        fields[name] = read(extra[name])
    return fields


def _plain_phase(stalls: float | None, shown: str, held: bool) -> Phase:
    """Return the phase that a line means by itself. A held session's status is the host's text."""
    if stalls is not None:
        return Phase.RUNNING
    return Phase.FAILED if shown == status.FAILED and not held else Phase.ENDED
