"""Finding rows in the shared store for its operator, who may see them all."""

from collections.abc import AsyncIterator
from typing import NamedTuple

from arta_core import Arta
from arta_core._model.rows import Row, Scope, merged
from arta_core._model.status import STALLED, URGENCY, Phase
from arta_core._store.driver import RowKey, key_of
from arta_core._words.report import is_stalled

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
    async for page in pages(arta, wanted, size):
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


async def pages(arta: Arta, wanted: Filter, size: int = _LARGEST_PAGE) -> AsyncIterator[Found]:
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
