"""What a question found, and what each of its rows means to the reader."""

from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

from arta_core._model import status
from arta_core._model.rows import Contact, JobRow, Row, SessionRow
from arta_core._model.status import Phase, is_live, rank
from arta_core._words.language import Reader, english


def worth_saying(rows: Sequence[Row]) -> list[Row]:
    """Leave out chats that saw only the command, and turns that only run a job among *rows*."""
    jobs = {row.id: row for row in rows if isinstance(row, JobRow)}
    return [
        row
        for row in rows
        if isinstance(row, JobRow)
        or not (_only_asked(row) or _is_told_by(row, jobs.get(row.job or "")))
    ]


def _only_asked(row: SessionRow) -> bool:
    return row.contact is Contact.ONLY_ASKED and is_quiet(row)


def _is_told_by(row: SessionRow, job: JobRow | None) -> bool:
    if job is None:
        return False
    if row.phase is Phase.RUNNING:
        return status.is_live(job.phase)
    return row.phase is job.phase or is_quiet(row)


def is_quiet(row: Row) -> bool:
    """Tell whether *row* is a chat whose last turn simply ended."""
    return (
        isinstance(row, SessionRow)
        and row.phase is Phase.ENDED
        and row.status == status.IDLE
        and not row.stopped
    )


def is_waiting(row: Row) -> bool:
    return row.phase in (Phase.WAITING, Phase.LEFT_WAITING)


def is_stalled(row: Row) -> bool:
    return row.phase is Phase.RUNNING and row.status == status.STALLED


def is_overheard(row: SessionRow) -> bool:
    return row.contact in (Contact.OVERHEARD, Contact.ONLY_OVERHEARD)


def is_shared_by_another(row: Row) -> bool:
    """Tell whether the reader sees *row* only because it is shared, and so without its account."""
    return isinstance(row, JobRow) and row.shared and row.account is None and row.handle is None


def moment(row: Row) -> float:
    """Return when unfinished work came into its present state, or when other work ended."""
    if row.since is not None:
        return row.since
    if isinstance(row, JobRow) and row.phase is Phase.QUEUED:
        return max(row.started, row.due or row.started)
    return row.started if isinstance(row, JobRow) and status.is_live(row.phase) else row.last


def due_in(row: Row, now: float) -> float | None:
    if isinstance(row, JobRow) and row.status == status.SCHEDULED and row.due is not None:
        return row.due - now
    return None


def time_left(row: Row, now: float) -> float | None:
    """Return the seconds that a job still needs, while that is more than a guess."""
    if not isinstance(row, JobRow) or row.status != status.RUNNING or row.finishes is None:
        return None
    return row.finishes - now if now < (row.finishes_known_until or now) else None


def step_of(row: Row) -> str | None:
    """Return the open step, the reason for a wait, or where work failed. Others are stale."""
    return None if row.phase in (Phase.QUEUED, Phase.ENDED) else row.step


class Report(NamedTuple):
    rows: Sequence[Row]
    here: SessionRow | None
    more: int
    now: float
    agent: str
    own: frozenset[str]  # The reader's accounts. Rows of others name their owner.
    caveats: tuple[str, ...]  # The keys of sentences on why the rows may not be all there is.
    when_empty: str
    reader: Reader
    shows_handles: bool = False  # The reader is an operator, who may stop anyone's work.

    def without_rows(self) -> str:
        """Return what to tell a model of no rows. With a caveat, that is never "nothing"."""
        return "\n".join(map(english().say, self.caveats or [self.when_empty]))


class Section(Enum):
    """In the order of the text. Each value is the key of its heading."""

    WAITING_FOR_YOU = "heading.waiting_for_you"
    WAITING = "heading.waiting"
    RUNNING = "heading.running"
    COMING_UP = "heading.coming_up"
    FINISHED = "heading.finished"
    RECENT = "heading.recent"
    SHARED = "heading.shared"


def section_of(row: Row, report: Report) -> Section:
    if is_shared_by_another(row):
        return Section.SHARED
    if is_waiting(row):
        is_for_reader = row.account in report.own and not row.inferred
        return Section.WAITING_FOR_YOU if is_for_reader else Section.WAITING
    if is_live(row.phase):
        return Section.RUNNING
    if row.phase is Phase.QUEUED:
        return Section.COMING_UP
    if isinstance(row, JobRow) or row.phase is Phase.FAILED or row.stopped:
        return Section.FINISHED
    return Section.RECENT


def rows_to_tell(report: Report) -> list[Row]:
    """Return the rows that are worth a line, the most important first.

    The asking session is among them, unless it is quiet.
    """

    def importance(row: Row) -> tuple[bool, bool, int, bool, float]:
        section, (urgency, last) = section_of(row, report), rank(row)
        # Of work that is yet to start, the next comes first.
        time = -moment(row) if section is Section.COMING_UP else last
        is_news, is_own = section is not Section.RECENT, section is not Section.SHARED
        return is_news, is_own, urgency, row is report.here, time

    here = [] if report.here is None or is_quiet(report.here) else [report.here]
    return sorted(worth_saying([*report.rows, *here]), key=importance, reverse=True)
