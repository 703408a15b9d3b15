"""The answer for a person, and the operator's pages."""

from collections.abc import Sequence
from functools import cache, partial

from arta_core._model.rows import JobRow, Row
from arta_core._model.status import Phase, is_unfinished
from arta_core._words.lists import BULLET, Frame, Line, placed, with_command
from arta_core._words.names import WIDTH, Labels, Places, safe_name, who
from arta_core._words.phrases import Phrases
from arta_core._words.report import Report, Section, rows_to_tell, section_of
from arta_core._words.text import clip, units

_WIDTHS = (WIDTH, 100, 60, 40, 24)  # For labels and names: tried in turn, until a line fits.
_HEADING_AND_COUNT = 50  # Room kept for those, so that one long row is shortened and not cut.


def text_of(report: Report, limit: int, hint: str = "") -> str:
    """Return the answer to "what are you doing elsewhere?". *hint* follows an empty one."""
    say, rows = report.reader.say, rows_to_tell(report)
    tail = "\n".join(map(say, report.caveats))
    if not (tail or report.more or not all(map(report.is_here, rows))):
        tail = say("empty.only_here") if rows else f"{say(report.when_empty)} {hint}".strip()
    lines, room = _Lines(report, rows), max(limit - units(tail) - _HEADING_AND_COUNT, limit // 2)
    total = len(rows) + report.more
    return clip(
        _frame(report, "", tail).fit((lines.of(r, room) for r in rows), total, limit), limit
    )


def page_size(limit: int) -> int:
    """Return how many rows of any length a page can hold."""
    return max(1, min(limit // 200, 20))


def page_of(report: Report, page: int, limit: int, next_command: str) -> str:
    """Return one page of everything. Long rows are shortened, so that none is left out."""
    say, rows = report.reader.say, rows_to_tell(report, each_turn=False)
    tail = [say("list.more_pages", command=next_command)] if report.more else []
    tail += map(say, report.caveats)
    if not (rows or tail):
        return clip(say("list.empty_page", page=page), limit)
    frame = _frame(report, say("list.page", page=page), "\n".join(tail))
    blank = [Line("", say(section_of(row, report).value)) for row in rows]
    room = max((limit - units(frame.around(blank))) // max(len(rows), 1) - 1, 1)
    lines = _Lines(report, rows)
    return clip(frame.around([lines.of(row, room) for row in rows]), limit)


def _frame(report: Report, head: str, tail: str) -> Frame:
    headings = [report.reader.say(section.value) for section in Section]
    return Frame(report.reader.language, head, tail, headings)


class _Lines:
    def __init__(self, report: Report, rows: Sequence[Row]) -> None:
        self._report, self._reader = report, report.reader
        self._labels = Labels(filter(report.is_own_work, rows), report.reader)
        self._places = cache(partial(Places, rows, report.reader))

    def of(self, row: Row, room: int) -> Line:
        """Return the line for *row*, in at most *room* units. Its command is never cut."""
        section = section_of(row, self._report)
        command = self._stop_command(row)
        if command:
            room = max(room - units(with_command("", command, self._reader)), 1)
        for width in _WIDTHS:
            text = BULLET + self._text(row, section, width)
            if units(text) <= room:
                break
        text = clip(text, room)
        if command:
            text = with_command(text, command, self._reader)
        return Line(text, self._reader.say(section.value))

    def _text(self, row: Row, section: Section, width: int) -> str:
        reader, label = self._reader, self._labels.of(row, width)
        phrases = Phrases(reader.language, self._report.now, width, section is not Section.SHARED)
        if isinstance(row, JobRow):
            text = reader.say("line.about", subject=label, details=phrases.of_job(row))
            return placed(text, self._place(row, width), reader)
        place = self._place(row, width, starts_line=True)
        return reader.say("line.about", subject=place, details=phrases.of_session(row, label))

    def _place(self, row: Row, width: int, *, starts_line: bool = False) -> str:
        report, say = self._report, self._reader.say
        if report.is_here(row):
            return say("place.here")
        place = self._places(width).of(row)
        if row.account not in report.own and (owner := who(row.human, row.account, width)):
            place = say("place.owner", owner=owner, place=place) if place else owner
        elif starts_line:
            place = place[:1].upper() + place[1:]
        if row.agent != report.agent:
            agent = say("place.agent", agent=safe_name(row.agent, width // 2))
            place = self._reader.language.join([place, agent])
        return place

    def _stop_command(self, row: Row) -> str:
        can_stop = row.stoppable and is_unfinished(row.phase) and row.phase is not Phase.STOPPING
        if not (self._report.shows_handles and can_stop and row.handle):
            return ""
        return self._reader.spell("stop", code=row.handle)
