"""Lets pickles load that are from version 0.1, which had other modules and fewer fields."""

import sys
from collections import namedtuple
from dataclasses import fields
from types import ModuleType
from typing import Any

_MODULES = ("_errors", "_origin", "_rows", "_snapshots", "_view", "_wording")
# The named tuples inside a View, each with its fields.
_TUPLES = {
    "Report": "rows here more now agent own caveats when_empty",
    "SessionRow": "agent id channel account human title thread via direct task status started "
    "last since stalls expires held",
    "JobRow": "agent id channel account human title thread direct label status done total step "
    "error started last stalls expires held",
}
# A View held these sentences themselves, where it now holds their keys.
_KEYS = {
    "Ask me in a private chat to see your other chats.": "caveat.ask_in_private",
    "This may be incomplete: the shared store did not answer.": "caveat.incomplete",
    "I cannot tell who is asking, so I cannot say what is going on elsewhere.": "caveat.no_asker",
    "I am not doing anything for you in other chats.": "empty.for_you",
    "I am not doing anything in other chats.": "empty.for_anyone",
    "No chats or jobs match.": "empty.no_match",
}


def install(package: ModuleType) -> None:
    old = ModuleType(__name__)  # It stands for each of the old modules.
    sys.modules.update({f"arta_core.{name}": old for name in _MODULES})
    vars(old).update({name: namedtuple(name, names) for name, names in _TUPLES.items()})
    for name in package.__all__:
        setattr(old, name, public := getattr(package, name))
        if issubclass(public, Exception) or hasattr(public, "__setstate__"):
            public.__module__ = "arta_core"  # New pickles then name what never moves.
    for record in (package.Origin, package.Session, package.JobState):
        record.__setstate__ = _set_state
    set_view_state = package.View.__setstate__
    package.View.__setstate__ = lambda view, state: set_view_state(view, _view_state(state))


def _set_state(record: Any, state: list[object]) -> None:
    for place, field in enumerate(fields(record)):
        value = state[place] if place < len(state) else field.default
        object.__setattr__(record, field.name, value)


def _view_state(state: dict[str, Any]) -> dict[str, Any]:
    """Return the state of a View as `View.__getstate__` gives it today."""
    if (report := state.get("_report")) is None:
        return state
    rows = {
        (row.agent, row.id) if hasattr(row, "task") else row.id: row
        for row in filter(None, [*report.rows, report.here])
    }
    details: list[dict[str, Any]] = []
    offset = 0.0
    for each in filter(None, [*state["sessions"], *state["jobs"], state["here"]]):
        row = rows.get((each.agent, each.instance_id) if hasattr(each, "task") else each.id)
        if row is None:  # The host has put it in.
            details.append({})
            continue
        offset = each.started.timestamp() - row.started
        ended = "failed" if row.status in ("failed", "interrupted") else "ended"
        details.append(row._asdict() | {"phase": ended if row.stalls is None else "running"})
    question = report._asdict() | {
        "caveats": tuple(_KEYS[caveat] for caveat in report.caveats),
        "when_empty": _KEYS[report.when_empty],
        "language": "en",
        "offset": offset,
    }
    return state | {"question": question, "details": details}
