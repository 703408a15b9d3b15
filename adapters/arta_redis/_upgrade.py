"""Turns a namespace of format 1 into format 2, at its first use.

Only rows and orders differ. A row was an array, with its newer fields in an *extra* under another
key, and times were microseconds. Each step is atomic and can be repeated, so several processes may
do this at once, and one that is killed leaves the rest to the next.
"""

import json
from importlib.resources import files
from itertools import count, takewhile
from typing import Any

from arta_core._model import status
from arta_core._model.status import Phase
from arta_core._store.codec import UNREADABLE, decode_order, decode_row, encode_order, to_text
from arta_redis._calls import entry_of, pack

_SCRIPT = files("arta_redis").joinpath("upgrade.lua").read_bytes()
_BATCH = 500  # Keys in one step, which keeps the server busy for a few milliseconds.
_ANY_ROW = (
    *("account", "channel", "last", "stalls", "started", "expires", "held"),
    *("agent", "id", "human", "title", "thread", "direct"),
)
_SESSION = (*_ANY_ROW, "task", "status", "via", "since")
_JOB = (*_ANY_ROW, "label", "status", "done", "total", "step", "error")
_TURN = ("handle", "task", "stoppable", "job")
_TIMES = {
    *("last", "stalls", "started", "expires", "since"),
    *("answered", "due", "finishes", "finishes_known_until"),
}


def upgrade(connection: Any, prefix: str) -> None:
    def run(step: str, arguments: object = None) -> Any:
        connection.send_command(
            "EVAL", _SCRIPT, 1, f"{prefix}version", prefix, step, pack(arguments)
        )
        return connection.read_response()

    batches = (run("old_rows", [start, start + _BATCH - 1]) for start in count(0, _BATCH))
    # All are read before any is changed, as reading finds out whether they are still in use.
    for found in list(takewhile(lambda batch: batch is not None, batches)):
        rows = [
            (to_text(key), to_text(process), _entry(key, line, extra))
            for key, process, line, extra in found
        ]
        run("replace_rows", list(filter(all, rows)))
    orders = [
        (to_text(number), to_text(process), _order(data))
        for number, process, data in run("old_orders") or ()
    ]
    run("finish", list(filter(all, orders)))


def _entry(key: bytes, line: bytes, extra: bytes) -> str | None:
    """Return the row in format 2, or None if it cannot be read."""
    try:
        names = _JOB if key.startswith(b"job:") else _SESSION
        fields = dict(zip(names, json.loads(line), strict=False))
        fields = {"phase": _plain_phase(fields)} | fields | _newer_fields(extra, fields["last"])
        if fields["phase"] != Phase.RUNNING:
            fields["stalls"] = None  # Other unfinished work had a time in the far future.
        fields |= {name: fields[name] / 1e6 for name in _TIMES if fields.get(name) is not None}
        fields["turns"] = [dict(zip(_TURN, turn, strict=True)) for turn in fields.get("turns", ())]
    except UNREADABLE:
        return None
    row = decode_row(key, pack(fields), 0)
    return entry_of(row, 0) if row else None


def _plain_phase(fields: dict[str, Any]) -> Phase:
    """Return the phase of a row that names none. A held session's status is the host's text."""
    if fields["stalls"] is not None:
        return Phase.RUNNING
    return Phase.FAILED if fields["status"] == status.FAILED and not fields["held"] else Phase.ENDED


def _newer_fields(extra: bytes, last: int) -> dict[str, Any]:
    try:
        fields: dict[str, Any] = json.loads(extra)
        return fields if fields["last"] == last else {}  # Else it has outlived its own row.
    except UNREADABLE:
        return {}


def _order(data: bytes) -> str | None:
    """Return the order in format 2, or None if it cannot be read or has no use any more."""
    try:
        fields = json.loads(data)
        order = decode_order(pack(fields | _kind_of(fields) | {"at": fields["at"] / 1e6}))
    except UNREADABLE:
        return None
    return encode_order(order, 0) if order else None


def _kind_of(fields: dict[str, Any]) -> dict[str, Any]:
    if "kind" in fields:
        return {"order": fields["kind"], "job_id": fields.get("job")}
    if fields["moved_to"]:
        return {"order": "move", "old": fields["channels"][0], "new": fields["moved_to"]}
    return {"order": "forget" if fields["forget"] else "leave" if fields["instance_id"] else "drop"}
