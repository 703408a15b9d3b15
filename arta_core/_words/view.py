"""The answer to a question, as the host's code gets it."""

from collections.abc import Container
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Self

from arta_core._model import checks
from arta_core._model.rows import Contact, JobRow, Row, SessionRow, TurnRow
from arta_core._model.snapshots import JobState, Session, job_state_of, row_of, session_of
from arta_core._model.status import Phase, rank, view_order
from arta_core._words.answer import text_of
from arta_core._words.language import Reader, english, language_of
from arta_core._words.prompt import prompt_of
from arta_core._words.report import Report, is_shared_by_another

_PUBLIC_FIELDS = ("sessions", "here", "jobs", "more", "complete")
_PLAIN = ("now", "agent", "own", "caveats", "when_empty", "asking")  # Fields of a report.
_ENUMS = {"phase": Phase, "contact": Contact}


class Question:
    """A report without its rows, which a view holds as snapshots."""

    def __init__(self, report: Report, offset: float) -> None:
        self.report = report._replace(rows=(), here=None)
        self._offset = offset

    def __deepcopy__(self, memo: object) -> Self:
        return self  # It never changes, and its reader leads to the host's whole bot.

    def row(self, snapshot: Session | JobState) -> Row:
        return row_of(snapshot, self.report.agent, self._offset)

    def restore(self, snapshot: Session | JobState, details: dict[str, Any]) -> None:
        """Give *snapshot* back the row that `_details_of` took apart."""
        row = self.row(snapshot)
        object.__setattr__(snapshot, "_row", row._replace(**_fields_in(details, row._fields)))

    def as_dict(self) -> dict[str, Any]:
        """Return it as plain values. The reader's bot stays behind, and with it links to chats."""
        values = {name: getattr(self.report, name) for name in _PLAIN}
        return values | {"language": self.report.reader.language.tag, "offset": self._offset}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        reader = Reader(language_of(values["language"]) or english())
        plain = {name: values[name] for name in _PLAIN if name in values}
        return cls(Report(rows=(), here=None, more=0, reader=reader, **plain), values["offset"])


@dataclass(frozen=True)
class View:
    """Sessions and jobs, running work first and then the most recent.

    `here` is the asking session, which `sessions` leaves out. `more` counts rows left out for
    room. `complete` is false when ARTA cannot tell whether there is more.
    """

    sessions: tuple[Session, ...]
    here: Session | None
    jobs: tuple[JobState, ...]
    more: int
    complete: bool
    _question: Question = field(repr=False, compare=False)

    def __bool__(self) -> bool:
        return bool(self.sessions or self.jobs)

    def as_text(self, limit: int = 2000) -> str:
        """Return plain text for a person, of at most *limit* UTF-16 units."""
        return text_of(self._report(), checks.whole("limit", limit, 1))

    def as_prompt(self, limit: int = 1500) -> str:
        """Return one block of quoted data for a model; nothing if there is nothing to say."""
        return prompt_of(self._report(), checks.whole("limit", limit, 1))

    def as_dict(self) -> dict[str, Any]:
        """Return the view for JSON. Names, titles and labels are as given: escape them."""
        return {
            "sessions": [session.as_dict() for session in self.sessions],
            "here": None if self.here is None else self.here.as_dict(),
            "jobs": [job.as_dict() for job in self.jobs],
            "more": self.more,
            "complete": self.complete,
        }

    def __getstate__(self) -> dict[str, Any]:
        """Return only public classes and plain values, so that a later release can load them."""
        return {name: getattr(self, name) for name in _PUBLIC_FIELDS} | {
            "question": self._question.as_dict(),
            "details": [_details_of(self._question.row(each)) for each in self._snapshots()],
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        question = Question.from_dict(state["question"])
        vars(self).update({name: state[name] for name in _PUBLIC_FIELDS}, _question=question)
        for snapshot, details in zip(self._snapshots(), state["details"], strict=True):
            question.restore(snapshot, details)

    def _snapshots(self) -> list[Session | JobState]:
        return [*self.sessions, *self.jobs, *filter(None, [self.here])]

    def _report(self) -> Report:
        rows = [*map(self._question.row, self.jobs), *map(self._question.row, self.sessions)]
        here = self.here and self._question.row(self.here)
        return self._question.report._replace(
            rows=sorted(rows, key=rank, reverse=True),
            here=here if isinstance(here, SessionRow) else None,
            more=self.more,
        )


def view_of(report: Report, offset: float, *, complete: bool) -> View:
    rows = sorted(report.rows, key=view_order, reverse=True)
    rows.sort(key=is_shared_by_another)
    return View(
        sessions=tuple(session_of(r, offset) for r in rows if isinstance(r, SessionRow)),
        here=None if report.here is None else session_of(report.here, offset),
        jobs=tuple(job_state_of(r, offset) for r in rows if isinstance(r, JobRow)),
        more=report.more,
        complete=complete,
        _question=Question(report, offset),
    )


def _details_of(row: Row | TurnRow) -> dict[str, Any]:
    """Return what wording needs of *row*, as plain values."""
    details = {
        name: value.value if isinstance(value, Enum) else value
        for name, value in row._asdict().items()
        if name != "ended"
    }
    if isinstance(row, SessionRow):
        details["turns"] = list(map(_details_of, row.turns))
    return details


def _fields_in(details: dict[str, Any], known: Container[str]) -> dict[str, Any]:
    """Undo `_details_of`. Fields that only another release has are ignored."""
    values = {name: value for name, value in details.items() if name in known}
    values |= {name: kind(values[name]) for name, kind in _ENUMS.items() if name in values}
    if "turns" in values:
        values["turns"] = tuple(TurnRow(**_fields_in(t, TurnRow._fields)) for t in values["turns"])
    return values
