"""What a question found, and what each of its rows means to the reader."""

from collections.abc import Sequence
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from arta_core._model import status
from arta_core._model.rows import Contact, JobRow, Row, SessionRow
from arta_core._model.status import Phase, is_live, is_unfinished, rank
from arta_core._words.language import Reader, english

_WAITS = (Phase.WAITING, Phase.LEFT_WAITING)
_OVERHEARD = (Contact.OVERHEARD, Contact.ONLY_OVERHEARD)
_SURELY_QUEUED_FOR = 300  # Seconds. Most jobs start sooner, and need no word of doubt.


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
    asking: str | None = None  # The handle of the turn of *here* that asks, which gets no line.

    def is_here(self, row: Row) -> bool:
        """Tell whether *row* is the asking session, or one of its turns."""
        here = self.here
        if here is None or row.id != here.id:
            return False
        return isinstance(row, SessionRow) and row.agent == here.agent

    def is_own_work(self, row: Row) -> bool:
        """Tell whether *row* is unfinished work of the reader's, which they can name by handle."""
        return row.account in self.own and is_unfinished(row.phase) and row.handle is not None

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


class Outcome(StrEnum):
    """How work ended. Each value names its sentences, like "notice.cut_short"."""

    FAILED = auto()
    STOPPED = auto()
    INTERRUPTED = auto()  # Its process has gone silent.
    # Of a job, whose end the host declares.
    DONE = auto()
    DONE_WITH_ERROR = auto()  # Its last step raised.
    CANCELLED = auto()
    # Of a turn, where ARTA says only what it saw.
    CUT_SHORT = auto()
    ERRED = auto()
    ANSWERED = auto()
    ENDED = auto()


def rows_to_tell(report: Report, *, each_turn: bool = True) -> list[Row]:
    """Return the rows that are worth a line, the most important first.

    The asking session is among them, unless it is quiet. With *each_turn*, each of the reader's
    unfinished turns is a row of its own, as it can have a button of its own.
    """

    def importance(row: Row) -> tuple[bool, bool, int, bool, float]:
        section, (urgency, last) = section_of(row, report), rank(row)
        # Of work that is yet to start, the next comes first.
        time = -moment(row) if section is Section.COMING_UP else last
        is_news, is_own = section is not Section.RECENT, section is not Section.SHARED
        return is_news, is_own, urgency, report.is_here(row), time

    rows: list[Row] = []
    for row in filter(None, [*report.rows, report.here]):
        if isinstance(row, JobRow):
            rows.append(row)
        else:
            turns = _turns_of(row, report.asking if report.is_here(row) else None)
            rows += turns if each_turn and row.account in report.own else turns[:1]
    rows = [row for row in worth_saying(rows) if not (report.is_here(row) and _is_quiet(row))]
    return sorted(rows, key=importance, reverse=True)


def _turns_of(session: SessionRow, asking: str | None) -> list[SessionRow]:
    """Return a row for each turn but the asking one. What the session itself shows is first."""
    if not (session.turns or asking):
        return [session]
    turns = [session.showing(turn) for turn in session.turns]
    shown = [turn for turn in turns if turn.phase is session.phase]
    others = [turn for turn in turns if turn.phase is not session.phase]
    if len(shown) == 1:  # Only the session's row says whether the turn was merely overheard.
        shown = [shown[0]._replace(contact=session.contact)]
    elif not shown:  # It shows how a turn ended, or one that is too old to be listed.
        is_asking = asking and session.phase is Phase.RUNNING
        shown = [] if is_asking or (others and _is_quiet(session)) else [session._replace(turns=())]
    return [turn for turn in shown + others if not (asking and turn.handle == asking)]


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
    return row.contact is Contact.ONLY_ASKED and _is_quiet(row)


def _is_told_by(turn: SessionRow, job: JobRow | None) -> bool:
    if job is None:
        return False
    if is_unfinished(turn.phase) and turn.stoppable and not job.stoppable:
        return False  # Its button needs a line of the same name.
    if turn.phase is Phase.RUNNING:
        return is_live(job.phase)
    if turn.stopped or turn.cut_short:
        return job.status == status.CANCELLED and job.stopped == turn.stopped
    return turn.phase is job.phase or _is_quiet(turn)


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


def outcome_of(row: Row) -> Outcome | None:
    """Return how *row* ended, if it has, and if ARTA's own words fit its status."""
    if is_unfinished(row.phase):
        return None
    if row.phase is Phase.FAILED and row.status == status.INTERRUPTED:
        return Outcome.INTERRUPTED
    return _job_outcome(row) if isinstance(row, JobRow) else _turn_outcome(row)


def _job_outcome(job: JobRow) -> Outcome | None:
    if job.stopped:
        return Outcome.STOPPED
    if job.status == status.DONE:
        return Outcome.DONE_WITH_ERROR if job.error else Outcome.DONE
    return {status.FAILED: Outcome.FAILED, status.CANCELLED: Outcome.CANCELLED}.get(job.status)


def _turn_outcome(row: SessionRow) -> Outcome | None:
    if row.status == status.FAILED and row.phase is Phase.FAILED:
        return Outcome.FAILED
    if row.stopped:
        return Outcome.STOPPED
    if row.cut_short:
        return Outcome.CUT_SHORT
    if row.erred:
        return Outcome.ERRED
    if row.phase is Phase.FAILED or row.error:
        return Outcome.FAILED  # It ended on a step that raised.
    if not _is_quiet(row):
        return None
    if row.answered is not None:
        return Outcome.ANSWERED
    return Outcome.ENDED if row.contact is Contact.HANDLED else None


def _is_quiet(row: Row) -> bool:
    """Tell whether *row* is a chat whose last turn simply ended."""
    return (
        isinstance(row, SessionRow)
        and row.phase is Phase.ENDED
        and row.status == status.IDLE
        and not row.stopped
    )


def is_waiting(row: Row) -> bool:
    return row.phase in _WAITS


def is_stalled(row: Row) -> bool:
    return row.phase is Phase.RUNNING and row.status == status.STALLED


def is_overheard(row: SessionRow) -> bool:
    return row.contact in _OVERHEARD


def is_shared_by_another(row: Row) -> bool:
    """Tell whether the reader sees *row* only because it is shared, and so without its account."""
    return isinstance(row, JobRow) and row.shared and row.account is None and row.handle is None


def moment(row: Row) -> float:
    """Return when unfinished work came into its present state, or when other work ended."""
    if isinstance(row, JobRow) and row.phase is Phase.QUEUED:
        return max(time for time in (row.started, row.since, row.due) if time is not None)
    if row.since is not None:
        return row.since
    return row.started if isinstance(row, JobRow) and is_live(row.phase) else row.last


def due_in(row: Row, now: float) -> float | None:
    if isinstance(row, JobRow) and row.status == status.SCHEDULED and row.due is not None:
        return row.due - now
    return None


def may_have_left_its_queue(row: Row, now: float) -> bool:
    """A purge, or a worker without ARTA, takes a job out of the host's queue unseen."""
    is_out_of_sight = isinstance(row, JobRow) and row.phase is Phase.QUEUED and not row.held
    return is_out_of_sight and now - moment(row) >= _SURELY_QUEUED_FOR


def time_left(row: Row, now: float) -> float | None:
    """Return the seconds that a job still needs, while that is more than a guess."""
    if not isinstance(row, JobRow) or row.status != status.RUNNING or row.finishes is None:
        return None
    return row.finishes - now if now < (row.finishes_known_until or now) else None


def step_of(row: Row) -> str | None:
    """Return the open step, the reason for a wait, or where work failed. Others are stale."""
    is_stale = row.phase is Phase.QUEUED or (row.phase is Phase.ENDED and not row.error)
    return None if is_stale else row.step
