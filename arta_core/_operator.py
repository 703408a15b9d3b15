"""All that the `arta` command needs of the core beyond its public names.

An operator may see and stop anyone's work, so nothing here asks who wants to know.
"""

from collections.abc import AsyncIterator
from typing import NamedTuple

from arta_core._arta import Arta, flush
from arta_core._asking import stopping
from arta_core._asking.stopping import Result
from arta_core._model.checks import MAX_ID
from arta_core._model.errors import is_stop
from arta_core._model.hooks import MissingExtra, needs_extra
from arta_core._model.origin import Origin
from arta_core._model.rows import JobRow, Page, Row, Scope, SessionRow, merged
from arta_core._model.status import STALLED, URGENCY, Phase, is_unfinished
from arta_core._store.backend import Store
from arta_core._store.driver import RowKey, key_of
from arta_core._words.language import tags as language_tags
from arta_core._words.names import safe_label
from arta_core._words.report import is_stalled
from arta_core._words.table import Cells, cells_of
from arta_core._words.text import head, one_line, units
from arta_core._words.view import View

__all__ = [
    "MAX_ID",
    "SHORT_ID",
    "Cells",
    "Filter",
    "Found",
    "MissingExtra",
    "Result",
    "Store",
    "as_cells",
    "as_view",
    "find",
    "flush",
    "head",
    "is_stop",
    "is_stopping",
    "language_tags",
    "named",
    "needs_extra",
    "one_line",
    "say",
    "stop",
    "units",
]

SHORT_ID = 8  # So much of a job's id names it. A terminal has room for no more.
_LOOK_EVERY = 0.05
_LARGEST_PAGE = 1000  # A larger one would hold up the store's other users.
_OVERLAP = 50  # Rows move up between two pages, as work above them ends.


class Filter(NamedTuple):
    """Which rows are wanted. What is empty or None admits any."""

    statuses: frozenset[str] = frozenset()
    channel: str | None = None
    account: str | None = None


class Found(NamedTuple):
    rows: list[Row]  # Stalled work, what needs a person, running work, then failures.
    more: int
    counted: bool = True  # If not, the search ended early, and there may be more than `more`.


async def find(arta: Arta, wanted: Filter, limit: int) -> Found:
    """Return the first *limit* matches, or raise StoreUnavailable.

    The store has an index for a channel and for an account, but none for a status.
    """
    matches: dict[RowKey, Row] = {}
    size, unread = _LARGEST_PAGE if wanted.statuses else min(limit, _LARGEST_PAGE), 0
    async for page in _pages(arta, wanted, size):
        for row in page.rows:
            if not wanted.statuses or row.status.casefold() in wanted.statuses:
                matches[key_of(row)] = row
        unread = page.more
        has_enough = len(matches) >= limit + bool(wanted.statuses)  # One more shows there are more.
        if has_enough and not _may_stall_later(page, wanted):
            break
    rows = sorted(merged(matches.values()), key=is_stalled, reverse=True)
    if wanted.statuses:
        return Found(rows[:limit], len(rows[limit:]), counted=not unread)
    return Found(rows[:limit], len(rows[limit:]) + unread)


def _may_stall_later(page: Found, wanted: Filter) -> bool:
    """A store lists stalled work last of all that runs, as it has been silent the longest."""
    if wanted.statuses and STALLED not in wanted.statuses:
        return False
    return all(URGENCY[row.phase] >= URGENCY[Phase.RUNNING] for row in page.rows)


async def _pages(arta: Arta, wanted: Filter, size: int = _LARGEST_PAGE) -> AsyncIterator[Found]:
    """Yield the rows of the filter's channel and account, in order. A row may come twice.

    *size* is that of the first page.
    """
    scope = Scope(frozenset({wanted.account}) if wanted.account else None, wanted.channel)
    offset = 0
    while True:
        page = await arta._backend.read(scope, None, offset, size)
        yield Found(merged(page.rows), page.more)
        if wanted.account or not page.more:  # An account's rows come all at once.
            return
        offset += size - min(_OVERLAP, size // 2)
        size = _LARGEST_PAGE


def as_cells(arta: Arta, found: Found) -> list[Cells]:
    return cells_of(found.rows, arta._registry.now())


def as_view(arta: Arta, found: Found) -> View:
    return arta._questions.unfiltered(
        Page(found.rows, found.more, []), arta._questions.reader(None)
    )


class Work(NamedTuple):
    """A job or a turn that can be named."""

    id: str  # A job's id, or a turn's handle.
    description: str
    row: Row

    @property
    def is_queued(self) -> bool:
        return self.row.phase is Phase.QUEUED


async def named(arta: Arta, name: str) -> list[Work]:
    """Return the job or turn with this id or handle, or else the jobs whose id starts so."""
    row = await _find(arta, name)
    if isinstance(row, SessionRow):
        chat = cells_of([row], arta._registry.now())[0].chat
        return [Work(name, f'"{safe_label(row.task)}" in {chat}', row)]
    jobs = {row.id: row} if row else {}
    if not jobs and len(name) >= SHORT_ID:
        async for page in _pages(arta, Filter()):
            jobs |= {r.id: r for r in page.rows if isinstance(r, JobRow) and r.id.startswith(name)}
            if any(r.phase is Phase.ENDED for r in page.rows):  # No unfinished work comes later.
                break
    return [Work(job.id, f'"{safe_label(job.label)}"', job) for job in jobs.values()]


async def stop(arta: Arta, work: Work, patience: float) -> tuple[Result, str | None]:
    """Stop *work*, and watch for *patience* seconds. Return what came of it.

    With that comes its status, if it has ended and the store says how.
    """
    pauses = [_LOOK_EVERY] * round(patience / _LOOK_EVERY)
    (result,) = await stopping.stop(arta._backend, [work.row], pauses)
    row = await _find(arta, work.id)
    return result, None if row is None or is_unfinished(row.phase) else row.status


async def _find(arta: Arta, name: str) -> Row | None:
    return await arta._backend.find(job_id=name) or await arta._backend.find(handle=name)


def say(arta: Arta, key: str, origin: Origin | None) -> str:
    """Return one of ARTA's sentences, in *origin*'s language."""
    reader = arta._questions.reader(origin)
    return reader.say(key, command=reader.spell())


def is_stopping(arta: Arta) -> bool:
    """Tell whether the turn that the calling code runs in has been asked to stop."""
    turn = arta._context.turn()
    return turn is not None and turn.stop_asked
