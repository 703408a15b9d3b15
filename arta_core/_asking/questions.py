"""The way of one question: from an origin, through visibility and the store, to a view."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from arta_core._model.errors import StoreUnavailable
from arta_core._model.origin import Origin
from arta_core._model.rows import NOTHING, Page, Row, Scope, SessionRow, merged
from arta_core._people.links import People
from arta_core._people.visibility import Policy, as_shared
from arta_core._store.backend import PATIENCE, Backend, within
from arta_core._words.language import Reader
from arta_core._words.report import Report
from arta_core._words.view import View, view_of

MAX_ROWS = 100


class _Found(NamedTuple):
    page: Page
    scope: Scope
    person: frozenset[str]  # The asker's accounts, as far as the reader may know them.
    complete: bool


class OwnRows(NamedTuple):
    rows: list[Row]
    complete: bool
    leases: Mapping[str, float]  # As in a Page.


class Questions:
    def __init__(
        self, backend: Backend, people: People, policy: Policy, asking: Callable[[], str | None]
    ) -> None:
        self._asking = asking
        self._registry, self._backend = backend.registry, backend
        self._people, self._policy = people, policy

    async def ask(
        self,
        origin: Origin | None,
        private: bool,
        reader: Reader,
        *,
        channel: str | None = None,
        account: str | None = None,
    ) -> View:
        """Answer about *channel*, or *account*'s person, or else the asker's other chats."""
        policy = self._policy

        def scope(person: frozenset[str], target: frozenset[str] | None) -> Scope:
            asked = Scope(target, channel) if account or channel else None
            return policy.scope(origin, private, person, asked)

        found = await self._read(origin, private, scope, account)
        caveats = [] if found.complete else ["caveat.incomplete"]
        if origin is None and not policy.open_to_all:
            caveats = ["caveat.no_asker"]
        complete = not caveats
        if origin is not None and policy.is_group_answer(origin, private):
            caveats.append("caveat.ask_in_private")

        if account or channel:
            when_empty = "empty.no_match"
        else:
            when_empty = "empty.for_anyone" if policy.open_to_all else "empty.for_you"
        rows = self._visible(found, origin, reader)
        report = Report(
            rows=rows[:MAX_ROWS],
            here=self._here(origin, found.page.here),
            more=found.page.more + len(rows[MAX_ROWS:]),
            now=self._registry.now(),
            agent=self._registry.agent,
            own=found.person,
            caveats=tuple(caveats),
            when_empty=when_empty,
            asking=self._asking(),
            reader=reader,
        )
        return view_of(report, self._registry.clock.offset(), complete=complete)

    async def everything(self, offset: int, limit: int, reader: Reader) -> View:
        limit, complete = min(limit, MAX_ROWS), True
        try:
            async with within(PATIENCE):
                page = await self._backend.read(Scope(), None, offset, limit)
        except StoreUnavailable:
            page, complete = self._registry.select(Scope(), None, offset, limit), False
        report = Report(
            rows=merged(page.rows),
            here=None,
            more=page.more,
            now=self._registry.now(),
            agent=self._registry.agent,
            own=frozenset(),
            caveats=() if complete else ("caveat.incomplete",),
            when_empty="empty.no_match",
            reader=reader,
        )
        return view_of(report, self._registry.clock.offset(), complete=complete)

    async def own_rows(self, origin: Origin | None, private: bool) -> OwnRows:
        """Return the asker's own rows that a reply may show, their asking session's included."""
        found = await self._read(
            origin, private, lambda person, _: self._policy.own_scope(origin, private, person)
        )
        return OwnRows(merged(found.page.rows), found.complete, found.page.leases)

    async def has_session(self, origin: Origin) -> bool:
        """Tell whether any process is known to have the session of *origin*."""
        if self._registry.select(NOTHING, origin.instance_id, 0, 0).here:
            return True
        try:
            async with within(PATIENCE):
                return bool((await self._backend.read(NOTHING, origin.instance_id, 0, 0)).here)
        except StoreUnavailable:
            return False

    async def _read(
        self,
        origin: Origin | None,
        private: bool,
        scope_for: Callable[[frozenset[str], frozenset[str] | None], Scope],
        account: str | None = None,
    ) -> _Found:
        """Read the scope for the asker's person and *account*'s; without the store, from here."""
        asker, here = (origin.account, origin.instance_id) if origin else (None, None)
        person = frozenset[str]()
        if asker:
            person = self._people.fixed(asker) if private else frozenset({asker})
        target = self._people.fixed(account) if account else None
        try:
            async with within(PATIENCE):
                if asker and private:
                    person = await self._people.person(asker)
                if account:
                    target = await self._people.person(account)
                scope = scope_for(person, target)
                page = await self._backend.read(scope, here, 0, MAX_ROWS + 1)
            return _Found(page, scope, person, complete=True)
        except StoreUnavailable:
            scope = scope_for(person, target)
            page = self._registry.select(scope, here, 0, MAX_ROWS + 1)
            return _Found(page, scope, person, complete=False)

    def _visible(self, found: _Found, origin: Origin | None, reader: Reader) -> list[Row]:
        """Return the rows to show, in order: the asker's own, then others' shared jobs."""
        rows = [row for row in merged(found.page.rows) if not self._is_here(row, origin)]
        any_thread = reader.platform is not None and not reader.platform.command_in_threads
        shared = [
            as_shared(row)
            for row in rows
            if not found.scope.owns(row) and origin and (any_thread or row.thread == origin.thread)
        ]
        return [*filter(found.scope.owns, rows), *filter(None, shared)]

    def _is_here(self, row: Row, origin: Origin | None) -> bool:
        here = (self._registry.agent, origin and origin.instance_id)
        return isinstance(row, SessionRow) and (row.agent, row.id) == here

    def _here(self, origin: Origin | None, rows: list[Row]) -> SessionRow | None:
        for row in merged(rows):
            if origin and isinstance(row, SessionRow) and self._policy.may_see_here(origin, row):
                return row
        return None
