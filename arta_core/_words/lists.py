"""Lists of work that fit a platform's limit, and the names in them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from arta_core._model.rows import Row
from arta_core._words.language import Language, Reader
from arta_core._words.names import Labels, Places
from arta_core._words.report import worth_saying
from arta_core._words.text import units

BULLET = "• "


class Line(NamedTuple):
    text: str
    heading: str = ""


class Frame(NamedTuple):
    """What stands around a list, and the order of its headings."""

    language: Language
    head: str = ""
    tail: str = ""
    headings: Sequence[str] = ("",)

    def around(self, lines: Sequence[Line], left_out: int = 0) -> str:
        parts = [self.head]
        for heading in self.headings:
            if under := [line.text for line in lines if line.heading == heading]:
                parts += [heading, *under]
        return "\n".join(filter(None, [*parts, self._more(left_out), self.tail]))

    def fit(self, lines: Iterable[Line], total: int, limit: int) -> str:
        """Return the first *lines* that fit, of *total*. The rest are never asked for."""
        kept: list[Line] = []
        room, headings = limit + 1 - _size(self.head) - _size(self.tail), {""}
        for line in lines:
            room -= _size(line.text) + (0 if line.heading in headings else _size(line.heading))
            if room < 0:
                break
            kept.append(line)
            headings.add(line.heading)
        # The count of those that are left out needs room too.
        while units(text := self.around(kept, total - len(kept))) > limit and kept:
            kept.pop()
        return text

    def _more(self, left_out: int) -> str:
        return self.language.say("list.more", count=left_out) if left_out else ""


def _size(line: str) -> int:
    """Return the room that *line* takes with its line break. An empty one is not written."""
    return units(line) + 1 if line else 0


def work_names(works: Sequence[Row], reader: Reader, among: Sequence[Row] = ()) -> list[str]:
    """Return each piece of work with its place, like "Export invoices (Discord #billing, Acme)".

    No two read alike, and none like any of *among*, which is the reader's other work.
    """
    labels, places = _labels(works, among, reader), Places([*works, *among], reader)
    return [placed(labels.of(work), places.of(work), reader) for work in works]


def work_name(work: Row, reader: Reader, among: Sequence[Row] = ()) -> str:
    return work_names([work], reader, among)[0]


def stop_labels(works: Sequence[Row], reader: Reader, among: Sequence[Row] = ()) -> list[str]:
    """Return a label for each one's stop button, told apart as in `work_names`."""
    return list(map(_labels(works, among, reader).on_button, works))


def _labels(works: Sequence[Row], among: Sequence[Row], reader: Reader) -> Labels:
    # As in the answer, a turn that only runs a job is no namesake of anything.
    return Labels(worth_saying([*works, *among]), reader)


def placed(text: str, place: str, reader: Reader) -> str:
    return reader.say("line.placed", text=text, place=place) if place else text


def with_command(text: str, command: str, reader: Reader) -> str:
    """Return *text* and then *command*, which can be copied whichever way the language runs."""
    return reader.say("line.command", text=text, command=command)


def listing(head: str, lines: Sequence[str], tail: str, limit: int, reader: Reader) -> str:
    """Return as many *lines* as fit, as a list between *head* and *tail*."""
    frame = Frame(reader.language, head, tail)
    return frame.fit((Line(BULLET + line) for line in lines), len(lines), limit)
