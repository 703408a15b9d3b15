"""The way of one question: from an origin, through access and the store, to a view."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from arta_core._model.errors import StoreUnavailable
from arta_core._model.origin import Origin
from arta_core._model.platform import Platform
from arta_core._model.rows import Page, Row, Scope, SessionKey, SessionRow, key_of, merged
from arta_core._people.access import Access, as_shared
from arta_core._people.links import People
from arta_core._store.backend import PATIENCE, Backend, within
from arta_core._words.language import Language, Reader, english, language_of
from arta_core._words.report import Report
from arta_core._words.view import View, view_of

MAX_ROWS = 100


class Bot(NamedTuple):
    """One that ARTA is attached to."""

    platform: Platform[Any]
    command: str


class _Found(NamedTuple):
    page: Page
    scope: Scope
    person: frozenset[str]  # The asker's accounts, as far as the reader may know them.


class Questions:
    def __init__(
        self, backend: Backend, people: People, access: Access, language: Language | None
    ) -> None:
        self.backend, self.people, self.access = backend, people, access
        self._registry, self._fixed_language = backend.registry, language
        self.bots: list[Bot] = []

    # Whom an answer is for

    def reader(self, origin: Origin | None, through: Bot | None = None) -> Reader:
        """Return *origin* as a reader, of the bot *through* or else of any on its platform."""
        tag = origin and self._registry.language_of(origin)
        language = self._fixed_language or (language_of(tag) if tag else None) or english()
        through = through or (origin and self.bot_on(origin.channel))
        return Reader(language, *through, origin) if through else Reader(language)

    def with_language(self, origin: Origin) -> Origin:
        """Return *origin* with the language last seen in its session, if it gives none."""
        language = self._registry.language_of(origin)
        return origin if language == origin.language else replace(origin, language=language)

    def bot_on(self, name: str) -> Bot | None:
        """Return an attached bot on the platform of a channel or an account."""
        platform = name.partition(":")[0]
        return next((bot for bot in list(self.bots) if bot.platform.name == platform), None)

    # Views

    async def ask(
        self,
        access: Access,
        origin: Origin | None,
        private: bool,
        reader: Reader,
        asking: str | None,
        *,
        channel: str | None = None,
        account: str | None = None,
    ) -> View:
        """Answer about *channel*, or *account*'s person, or else the asker's other chats.

        *asking* is the handle of the turn that asks.
        """

        def scope(person: frozenset[str], target: frozenset[str] | None) -> Scope:
            asked = Scope(target, channel) if account or channel else None
            return access.scope(origin, private, person, asked)

        found = await self._read(origin, private, scope, account)
        caveats = [] if found.page.complete else ["caveat.incomplete"]
        if origin is None and not access.open_to_all:
            caveats = ["caveat.no_asker"]
        complete = not caveats
        if origin is not None and access.is_group_answer(origin, private):
            caveats.append("caveat.ask_in_private")

        if account or channel:
            when_empty = "empty.no_match"
        else:
            when_empty = "empty.for_anyone" if access.open_to_all else "empty.for_you"
        rows = self._visible(found, origin, reader)
        if access.open_to_all:  # Anyone can write to a bot, and so put their name in a session.
            rows = [row for row in rows if row.account in found.person or not _is_unhandled(row)]
        here = (row for row in merged(found.page.here) if isinstance(row, SessionRow))
        report = Report(
            rows=rows[:MAX_ROWS],
            here=next((row for row in here if origin and access.may_see_here(origin, row)), None),
            more=found.page.more + len(rows[MAX_ROWS:]),
            now=self._registry.now(),
            agent=self._registry.agent,
            own=found.person,
            caveats=tuple(caveats),
            when_empty=when_empty,
            reader=reader,
            asking=asking,
        )
        return view_of(report, self._registry.clock.offset(), complete=complete)

    async def everything(self, offset: int, limit: int, reader: Reader) -> View:
        limit = min(limit, MAX_ROWS)
        try:
            async with within(PATIENCE):
                page = await self.backend.read(Scope(), None, offset, limit)
        except StoreUnavailable:
            page = self._registry.select(Scope(), None, offset, limit)._replace(complete=False)
        return self.unfiltered(page._replace(rows=merged(page.rows)), reader)

    def unfiltered(self, page: Page, reader: Reader) -> View:
        report = Report(
            rows=page.rows,
            here=None,
            more=page.more,
            now=self._registry.now(),
            agent=self._registry.agent,
            own=frozenset(),
            caveats=() if page.complete else ("caveat.incomplete",),
            when_empty="empty.no_match",
            reader=reader,
        )
        return view_of(report, self._registry.clock.offset(), complete=page.complete)

    # For the verbs that act

    async def own_rows(self, origin: Origin | None, private: bool) -> tuple[list[Row], bool]:
        """Return the asker's own rows that a reply may show, and whether those are all."""
        found = await self._read(
            origin, private, lambda person, _: self.access.own_scope(origin, private, person)
        )
        return merged(found.page.rows), found.page.complete

    async def own_scope(self, origin: Origin, private: bool) -> Scope:
        """Return which work is the asker's own to be told of, or raise StoreUnavailable."""
        person = await self.people.person(origin.account or "") if private else frozenset[str]()
        return self.access.own_scope(origin, private, person)

    async def has_session(self, origin: Origin) -> bool:
        """Tell whether any process is known to have the session of *origin*."""
        keys = [SessionKey(self._registry.agent, origin.instance_id)]
        try:
            async with within(PATIENCE, origin.account):
                return bool(self._registry.rows(keys) or (await self.backend.rows(keys)).rows)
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
            person = self.people.fixed(asker) if private else frozenset({asker})
        target = self.people.fixed(account) if account else None
        try:
            async with within(PATIENCE, asker):
                if asker and private:
                    person = await self.people.person(asker)
                if account:
                    target = await self.people.person(account)
                scope = scope_for(person, target)
                page = await self.backend.read(scope, here, 0, MAX_ROWS + 1)
            return _Found(page, scope, person)
        except StoreUnavailable:
            scope = scope_for(person, target)
            page = self._registry.select(scope, here, 0, MAX_ROWS + 1)
            return _Found(page._replace(complete=False), scope, person)

    def _visible(self, found: _Found, origin: Origin | None, reader: Reader) -> list[Row]:
        """Return the rows to show, in order: the asker's own, then others' shared jobs."""
        here = origin and SessionKey(self._registry.agent, origin.instance_id)
        any_thread = reader.platform is not None and not reader.platform.command_in_threads
        own, shared = [], []
        for row in merged(found.page.rows):
            if not found.scope.owns(row):
                if origin and (any_thread or row.thread == origin.thread):
                    shared.append(as_shared(row))
            elif key_of(row) != here:
                own.append(row)
        return [*own, *filter(None, shared)]


def _is_unhandled(row: Row) -> bool:
    return isinstance(row, SessionRow) and row.unhandled
