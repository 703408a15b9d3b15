"""The values that pass between the registry, the store and the views.

Their times are readings of this process's clock; the store translates at its edge.
"""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Any, NamedTuple, TypeAlias

from arta_core._model import status as statuses
from arta_core._model.status import Phase

UNLABELLED = "activity"  # The task of a session whose turns have given none.


class Contact(StrEnum):
    """What has happened in a session, in the process that wrote its row."""

    HANDLED = "handled"  # The last event was for the bot, or the host acted on it.
    OVERHEARD = "overheard"  # The last one was only overheard, but an earlier one was handled.
    ONLY_OVERHEARD = "only overheard"
    ONLY_ASKED = "only asked"  # Nothing but ARTA's own command.


class TurnRow(NamedTuple):
    """One turn of a session. The fields after *job* mean what they do in the session's row."""

    handle: str
    task: str
    stoppable: bool
    job: str | None  # The id of the job that it runs, or ran last.
    last: float | None = None  # None in format 1, which has none of the fields from here on.
    status: str = statuses.ACTIVE
    phase: Phase = Phase.RUNNING
    since: float | None = None
    stalls: float | None = None
    step: str | None = None
    error: str | None = None
    inferred: bool = False
    stopped: bool = False
    cut_short: bool = False
    erred: bool = False
    answered: float | None = None


class SessionRow(NamedTuple):
    agent: str
    id: str
    channel: str
    account: str | None
    human: str
    title: str | None
    thread: str | None
    via: str | None
    direct: bool
    task: str
    status: str
    phase: Phase
    started: float
    last: float
    since: float | None  # When its unfinished turn was queued, began, or began to wait.
    stalls: float | None  # When its running turn counts as stalled.
    expires: float | None
    held: bool  # It does not expire while its process lives.
    step: str | None = None  # The open step, the reason for waiting, or the step that raised.
    error: str | None = None
    inferred: bool = False  # ARTA saw the wait by itself, and so cannot tell who is awaited.
    stopped: bool = False  # Its last turn was stopped.
    answered: float | None = None  # When its last handled turn last wrote to this chat.
    contact: Contact = Contact.HANDLED
    job: str | None = None  # The id of the job that its turn runs, or ran last.
    turns: tuple[TurnRow, ...] = ()  # The newest few that are unfinished, from the newest.
    ended: tuple[TurnRow, ...] = ()  # How its last few turns that had a handle have ended.
    cut_short: bool = False  # Its last turn was cancelled, and not by a stop.
    erred: bool = False  # Its last turn logged an error, or its last send was refused.
    unhandled: bool = False  # None of the host's handlers has taken an event of it.

    # As one piece of work, like a job: these go by its newest unfinished turn.

    @property
    def label(self) -> str:
        return self.task

    @property
    def handle(self) -> str | None:
        return self.turns[0].handle if self.turns else None

    @property
    def stoppable(self) -> bool:
        return bool(self.turns) and self.turns[0].stoppable

    def showing(self, turn: TurnRow) -> "SessionRow":
        """Return the row that it would have if *turn* were its only one."""
        names = ("task", "job") if turn.last is None else _OF_BOTH
        fields = {name: getattr(turn, name) for name in names}
        return self._replace(turns=(turn,), ended=(), contact=Contact.HANDLED, **fields)

    def turn(self, handle: str | None) -> "SessionRow | None":
        """Return it as showing the turn with this handle, unfinished or ended, if it has that."""
        turns = (turn for turn in (*self.turns, *self.ended) if turn.handle == handle)
        return next(map(self.showing, turns), None)

    def interrupted(self) -> "SessionRow":
        lost = (turn._replace(**_INTERRUPTED, last=turn.last or self.last) for turn in self.turns)
        return self._replace(**_INTERRUPTED, turns=(), ended=(*lost, *self.ended))


_OF_BOTH = [name for name in TurnRow._fields if name in SessionRow._fields]
_INTERRUPTED: dict[str, Any] = {
    "status": statuses.INTERRUPTED,
    "phase": Phase.FAILED,
    "since": None,
    "stalls": None,
}


class JobRow(NamedTuple):
    agent: str
    id: str
    channel: str | None
    account: str | None
    human: str
    title: str | None
    thread: str | None
    direct: bool
    label: str
    status: str
    phase: Phase
    done: float | None
    total: float | None
    step: str | None
    error: str | None
    started: float  # While it is queued, when it was queued.
    last: float  # Its last sign of life, or its end.
    stalls: float | None
    expires: float | None
    held: bool
    since: float | None = None  # When it began to wait, or was sent back to its queue.
    inferred: bool = False
    stopped: bool = False  # It was cancelled by a stop.
    note: str | None = None
    due: float | None = None
    shared: bool = False
    stoppable: bool = False
    ticketed: bool = False  # It has been queued, so its ticket could start it again.
    handle: str | None = None  # Each retry has a new one.
    finishes: float | None = None  # When it will be done, if its pace is steady.
    finishes_known_until: float | None = None  # Without new progress, that is a guess after this.

    def interrupted(self) -> "JobRow":
        return self._replace(**_INTERRUPTED, finishes=None)


Row: TypeAlias = SessionRow | JobRow


class SessionKey(NamedTuple):
    agent: str
    id: str


class JobKey(NamedTuple):
    id: str


RowKey: TypeAlias = SessionKey | JobKey


def key_of(row: Row) -> RowKey:
    return JobKey(row.id) if isinstance(row, JobRow) else SessionKey(row.agent, row.id)


def work_in(rows: Iterable[Row]) -> list[Row]:
    """Return a row for each unfinished turn and job that has a handle."""
    work: list[Row] = []
    for row in rows:
        if isinstance(row, SessionRow):
            work += map(row.showing, row.turns)
        elif row.handle and statuses.is_unfinished(row.phase):
            work.append(row)
    return work


def said_once(work: Sequence[Row]) -> list[Row]:
    """Leave out each turn that runs a job which is among *work* itself."""
    job_ids = {row.id for row in work if isinstance(row, JobRow)}
    return [row for row in work if isinstance(row, JobRow) or row.job not in job_ids]


def needs_its_process(row: Row) -> bool:
    """Tell whether *row* is interrupted if its process dies. Most queued jobs are not."""
    if isinstance(row, JobRow):
        return statuses.is_live(row.phase) or (row.held and row.phase is Phase.QUEUED)
    return statuses.is_unfinished(row.phase)


def as_of(row: Row, now: float, *, writer_alive: bool) -> Row | None:
    """Return what a stored row means now, or None if it has expired."""
    if row.expires is not None and now >= row.expires and not (row.held and writer_alive):
        return None
    if not statuses.is_unfinished(row.phase):
        return row
    if needs_its_process(row) and not writer_alive:
        return row.interrupted()
    due = row.due if isinstance(row, JobRow) and row.phase is Phase.QUEUED else None
    if isinstance(row, SessionRow):
        turns = (t._replace(status=statuses.as_of(t.status, now, t.stalls)) for t in row.turns)
        row = row._replace(turns=tuple(turns))
    return row._replace(status=statuses.as_of(row.status, now, row.stalls, due))


def merged(rows: Iterable[Row]) -> list[Row]:
    """Return *rows* by rank, with one row for a session or job that several processes have."""
    best: dict[tuple[str | None, str], Row] = {}
    for row in sorted(rows, key=_precedence, reverse=True):
        key = row.agent if isinstance(row, SessionRow) else None, row.id
        shown = best.setdefault(key, row)
        if shown is not row and isinstance(shown, SessionRow) and isinstance(row, SessionRow):
            best[key] = _combined(shown, row)
    return sorted(best.values(), key=statuses.rank, reverse=True)


def _precedence(row: Row) -> tuple[float, ...]:
    is_live, is_queued = statuses.is_live(row.phase), row.phase is Phase.QUEUED
    if isinstance(row, SessionRow):
        return is_live, is_queued, row.last
    # A job's first queueing is its earliest news. After that the latest try stands for it, so that
    # a dead worker's row hides no later one.
    if is_queued:
        return row.since is not None, row.since or row.last, False
    is_unended = is_live or row.status == statuses.INTERRUPTED
    return True, row.started if is_unended else row.last, is_live


def _combined(newer: SessionRow, older: SessionRow) -> SessionRow:
    if newer.phase is Phase.ENDED and newer.contact is not Contact.HANDLED:
        keeps_its_place = older.phase in (Phase.FAILED, Phase.LEFT_WAITING)
        if keeps_its_place or newer.contact is Contact.ONLY_ASKED:
            return older
    task = older.task if newer.task == UNLABELLED else newer.task  # No task keeps the label.
    return newer._replace(
        task=task,
        turns=newer.turns + older.turns,
        ended=newer.ended + older.ended,
        unhandled=newer.unhandled and older.unhandled,
    )


class Scope(NamedTuple):
    """Which rows a question covers. None leaves a field open."""

    accounts: frozenset[str] | None = None
    channel: str | None = None
    threads: frozenset[str | None] | None = None
    shared_in: str | None = None  # Beside *accounts*: a channel whose shared jobs count too.

    def admits(self, row: Row) -> bool:
        return self.owns(row) or (
            isinstance(row, JobRow) and row.shared and row.channel == (self.shared_in or "")
        )

    def owns(self, row: Row) -> bool:
        """Tell whether *row* is covered even if it is not shared."""
        return (
            (self.accounts is None or row.account in self.accounts)
            and (self.channel is None or row.channel == self.channel)
            and (self.threads is None or row.thread in self.threads)
        )


NOTHING = Scope(accounts=frozenset())


class Page(NamedTuple):
    """The rows found for a scope, and how many more come after them."""

    rows: list[Row]
    more: int
    here: list[Row]  # The asking session, from each process that has it.
    complete: bool = True  # False while the store may lack rows that it has lost.
