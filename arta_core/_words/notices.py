"""The message that tells a person that their work has ended, has stalled or needs them."""

from collections.abc import Sequence

from arta_core._model import status
from arta_core._model.rows import JobRow, Row
from arta_core._model.status import Phase
from arta_core._words import lists
from arta_core._words.language import Reader
from arta_core._words.lists import Frame, Line
from arta_core._words.names import safe_label
from arta_core._words.phrases import Phrases
from arta_core._words.report import is_stalled, is_waiting, worth_saying
from arta_core._words.text import clip

_ROOM_FOR_COUNT = 30  # For "and 12 more".


def notice_text(rows: Sequence[Row], reader: Reader, now: float, limit: int) -> str:
    """Return one message with a line for each of *rows*, the most urgent first.

    A turn's row is its session's, with that turn's task and outcome.
    """
    rows = sorted(worth_saying(rows), key=status.rank, reverse=True)
    room = limit if len(rows) == 1 else max(limit - _ROOM_FOR_COUNT, 1)
    lines = (Line(clip(_line(row, rows, reader, now), room)) for row in rows)
    return clip(Frame(reader.language).fit(lines, len(rows), limit), limit)


def _line(row: Row, among: Sequence[Row], reader: Reader, now: float) -> str:
    language, phrases = reader.language, Phrases(reader.language, now)
    work = lists.name(row.label if isinstance(row, JobRow) else row.task, row, reader, among)
    details = [safe_label(row.error or "")]
    if is_waiting(row):
        details.append(phrases.label(row.step))
    elif is_stalled(row):
        details.append(language.say("notice.silent", time=language.duration(now - row.last)))
    else:
        details += phrases.ending_details(row)
    return language.say(_news(row), work=language.join([work, *details]))


def _news(row: Row) -> str:
    if is_waiting(row):
        return "notice.waiting" if row.inferred else "notice.waiting_for_you"
    if is_stalled(row):
        return "notice.stalled"
    if status.is_unfinished(row.phase):
        return "notice.unfinished"  # It has moved on since the notice fell due.
    if row.phase is Phase.FAILED:
        return "notice.interrupted" if row.status == status.INTERRUPTED else "notice.failed"
    if row.stopped:
        return "notice.stopped"
    is_cancelled = isinstance(row, JobRow) and row.status == status.CANCELLED
    return "notice.cancelled" if is_cancelled else "notice.done"
