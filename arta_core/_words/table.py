"""A row as cells, for a terminal."""

from collections.abc import Sequence
from typing import NamedTuple

from arta_core._model import status
from arta_core._model.rows import JobRow, Row
from arta_core._words.language import Reader, english
from arta_core._words.names import Places, safe_label, safe_name, who
from arta_core._words.phrases import Phrases, beyond_status
from arta_core._words.report import due_in, moment, step_of


class Cells(NamedTuple):
    agent: str
    chat: str
    who: str
    what: str
    share_done: float | None  # From 0 to 1, for a live job with a total.
    status: str
    outcome: str  # What the status leaves unsaid of how it ended, like "cut short".
    error: str
    age: str
    ids: list[str]  # An unfinished job's id, or the handles of the turns that can be stopped.


def cells_of(rows: Sequence[Row], now: float) -> list[Cells]:
    places = Places(rows, Reader(english()))
    return [_cells(row, places.of(row) or "no chat", now) for row in rows]


def _cells(row: Row, place: str, now: float) -> Cells:
    language, share_done = english(), None
    if isinstance(row, JobRow):
        what = [row.label, step_of(row), row.note, Phrases(language, now).progress(row)]
        ids = [row.id] if status.is_unfinished(row.phase) else []
        if row.total and status.is_live(row.phase):
            share_done = min(row.done or 0, row.total) / row.total
    else:
        what = [row.task, step_of(row)]
        ids = [turn.handle for turn in row.turns if turn.stoppable]
    if (due := due_in(row, now)) is not None:
        age = language.say("state.due", time=language.time_until(due))
    else:
        age = language.duration(now - moment(row))
    return Cells(
        agent=safe_name(row.agent),
        chat=place,
        who=who(row.human, row.account),
        what=language.join(safe_label(part or "") for part in what),
        share_done=share_done,
        status=safe_label(row.status),
        outcome=beyond_status(row),
        error=safe_label(row.error or ""),
        age=age,
        ids=list(map(safe_label, ids)),
    )
