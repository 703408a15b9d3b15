"""The one object that a host works with."""

import logging
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, Self

from arta_core import _checks
from arta_core._checks import MAX_INSTANCE_ID, MAX_LABEL
from arta_core._clock import Clock
from arta_core._command import Asking, Command
from arta_core._jobs import Job
from arta_core._origin import UNKNOWN, Origin, check_origin
from arta_core._people import People
from arta_core._questions import Questions
from arta_core._registry import Registry
from arta_core._rows import Removal
from arta_core._snapshots import Session, session_of
from arta_core._store import PATIENCE, MemoryBackend, Store, within
from arta_core._turns import Turn, current_turn
from arta_core._view import View
from arta_core._visibility import Policy

log = logging.getLogger("arta_core")


class Arta:
    """What one agent is doing in all its chats. Safe to use from any thread or event loop.

    Args:
        agent: The agent's name. Without one, ARTA_AGENT_NAME, or else "arta".
        people: Accounts that are one person: `{"ana": ["telegram:10", "discord:900"]}`.
        operators: Accounts that may see everything, in private.
        visibility: "all" shows everything to everyone who can reach the bot.
        idle_ttl: Seconds from a session's last sign of life until it is dropped. None: never.
        stall_after: Seconds without a sign of life until running work is "stalled".
        max_sessions: Past this many, the longest-quiet session is dropped.
        store: A `RedisStore`, to span processes. None: this process's memory.
        clock: Seconds since the epoch, for tests.
    """

    def __init__(
        self,
        agent: str | None = None,
        *,
        people: Mapping[str, Iterable[str]] | None = None,
        operators: Iterable[str] = (),
        visibility: Literal["own", "all"] = "own",
        idle_ttl: float | None = 3600,
        stall_after: float = 300,
        max_sessions: int = 100_000,
        store: Store | None = None,
        clock: Callable[[], float] | None = None,
    ) -> None:
        if agent is None:
            agent = os.environ.get("ARTA_AGENT_NAME", "").strip() or "arta"
        if visibility not in ("own", "all"):
            raise ValueError('visibility: expected "own" or "all"')
        if store is not None and not isinstance(store, Store):
            raise TypeError("store: expected a RedisStore or None")
        policy = Policy(_checks.accounts("operators", operators), visibility == "all")
        registry = self._registry = Registry(
            _checks.identifier("agent", agent),
            Clock(clock),
            None if idle_ttl is None else _checks.seconds("idle_ttl", idle_ttl),
            _checks.seconds("stall_after", stall_after),
            _checks.whole("max_sessions", max_sessions, 1),
        )
        self._backend = MemoryBackend(registry) if store is None else store._open(registry)
        self._people = People(people, self._backend)
        self._questions = Questions(registry, self._backend, self._people, policy)
        self._command = Command(registry, self._backend, self._people, policy, self._questions)
        self._warned_of_late_job = False

    async def __aenter__(self) -> Self:
        self._backend.start()
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        """Flush the store. This waits at most 2 s and never raises."""
        await self._backend.close()

    # The protocol: unfiltered, this process only, for the host's own code.

    def register(
        self,
        instance_id: str,
        channel: str,
        human: str = UNKNOWN,
        task: str = "idle",
        *,
        account: str | None = None,
    ) -> Session:
        """Start a session, or start it afresh. It is "active" until `update` says otherwise."""
        instance_id = _checks.identifier("instance_id", instance_id, MAX_INSTANCE_ID)
        origin, task = Origin(channel, account, human=human), _checks.text("task", task, MAX_LABEL)
        registry = self._registry
        with registry.lock:
            now = registry.tick()
            entry = registry.sessions.register(instance_id, origin, task, now)
            return session_of(registry.sessions.row(entry, now), registry.clock.offset())

    def update(self, instance_id: str, task: str | None = None, status: str = "active") -> bool:
        """Set a session's status, and its task if given. Return False for an unknown id."""
        instance_id = _checks.identifier("instance_id", instance_id, MAX_INSTANCE_ID)
        task = None if task is None else _checks.text("task", task, MAX_LABEL)
        status = _checks.text("status", status, MAX_LABEL)
        registry = self._registry
        with registry.lock:
            now = registry.tick()
            if entry := registry.sessions.get(instance_id, now):
                registry.sessions.update(entry, task, status, now)
            return entry is not None

    def leave(self, instance_id: str) -> bool:
        """End a session, once any running turn is over. Return False if it is unknown here."""
        instance_id = _checks.identifier("instance_id", instance_id, MAX_INSTANCE_ID)
        return self._remove(Removal(self._registry.now(), self._registry.agent, instance_id))

    def query(self) -> list[Session]:
        """Return every session, in order of first registration."""
        return self._query(None)

    def query_other_than(self, instance_id: str) -> list[Session]:
        _checks.text("instance_id", instance_id)
        return [session for session in self.query() if session.instance_id != instance_id]

    def query_by_channel(self, channel: str) -> list[Session]:
        return self._query(_checks.text("channel", channel))

    def query_by_human(self, human: str) -> list[Session]:
        """Return the sessions with this name. Anyone can take any name: it proves nothing."""
        human = _checks.text("human", human, _checks.MAX_NAME)
        return [session for session in self.query() if session.human == human]

    def graph(self) -> dict[str, Any]:
        """Return the sessions by agent, for JSON."""
        instances = [
            {"instanceId": row.id, "channel": row.channel, "task": row.task, "status": row.status}
            for row in self._registry.session_rows()
        ]
        return {"agents": {self._registry.agent: {"instances": instances}}}

    # Turns and jobs

    def turn(self, origin: Origin, task: str | None = None) -> Turn:
        """Return a context manager, plain or async, for the handling of one event.

        It opens or refreshes the session, sets its task if given, and makes *origin* current.
        """
        if type(origin) is not Origin:
            check_origin(origin)
        if task is not None and (type(task) is not str or len(task) > MAX_LABEL):
            task = _checks.text("task", task, MAX_LABEL)
        return Turn(self._registry, origin, task)

    def origin(self) -> Origin | None:
        """Return whom the running turn or job is for. It is None once that has ended."""
        frame = self._registry.current.get()
        return None if frame is None else frame.live_origin()

    def set_task(self, task: str) -> None:
        """Label the running turn, which is also a sign of life. No effect outside a turn."""
        task = _checks.text("task", task, MAX_LABEL)
        if turn := current_turn(self._registry):
            turn.stir(task)

    def fail(self) -> None:
        """Make the running turn end as failed, where the host has caught the error itself."""
        if turn := current_turn(self._registry):
            turn.failed = True

    def job(
        self,
        label: str,
        *,
        key: str | None = None,
        total: float | None = None,
        origin: Origin | None = None,
    ) -> Job:
        """Return a job, which belongs to *origin* or else to the origin that is current now.

        Entering it raises AlreadyRunning while another job holds *key*, and StoreUnavailable
        if the store cannot say.
        """
        owner = self.origin() if origin is None else check_origin(origin)
        job = Job(self._registry, self._backend, label, key, total, owner)
        frame = self._registry.current.get()
        if owner is None and frame and frame.is_over() and not self._warned_of_late_job:
            self._warned_of_late_job = True
            log.warning(
                "a job was made after its turn had ended, so it belongs to nobody: call "
                "arta.job() in the handler and hand the job to the task, or pass origin="
            )
        return job

    # Questions. *origin* defaults to the current one, and *private*, which says whether only the
    # asker reads the answer, to `origin.private`.

    async def elsewhere(self, origin: Origin | None = None, *, private: bool | None = None) -> View:
        """What am I doing for this person in other chats?"""
        return await self._questions.ask(*self._reader(origin, private))

    async def in_channel(
        self, channel: str, origin: Origin | None = None, *, private: bool | None = None
    ) -> View:
        """What is going on in *channel*, as far as the asker may see?"""
        channel = _checks.identifier("channel", channel)
        return await self._questions.ask(*self._reader(origin, private), channel=channel)

    async def talking_to(
        self, account: str, origin: Origin | None = None, *, private: bool | None = None
    ) -> View:
        """Where is the person with *account* talking, as far as the asker may see?"""
        account = _checks.account("account", account)
        return await self._questions.ask(*self._reader(origin, private), account=account)

    async def everything(self, *, limit: int = 100, offset: int = 0) -> View:
        """Return a page of all sessions and jobs, unfiltered: for the host, not for replies."""
        limit, offset = _checks.whole("limit", limit, 0), _checks.whole("offset", offset, 0)
        return await self._questions.everything(offset, limit)

    async def answer(
        self,
        args: str = "",
        origin: Origin | None = None,
        *,
        private: bool | None = None,
        limit: int = 2000,
    ) -> str:
        """Carry out `/elsewhere ARGS`, and return its reply."""
        asking = Asking(*self._reader(origin, private), _checks.whole("limit", limit, 1))
        return await self._command.answer(_checks.text("args", args), asking)

    async def elsewhere_tool(self) -> str:
        """Look up what you are doing for this person in other chats: sessions and jobs."""
        view = await self.elsewhere()
        return view.as_prompt() or view._report.without_rows()

    # People

    async def link(self, account: str, other: str) -> None:
        """Make two accounts one person. The host vouches that they are."""
        account, other = _checks.account("account", account), _checks.account("other", other)
        async with within(PATIENCE):
            await self._people.link(account, other)

    async def unlink(self, account: str) -> None:
        """Take *account* out of its link. The rest stay linked, and so does `people=`."""
        account = _checks.account("account", account)
        async with within(PATIENCE):
            await self._people.unlink(account)

    def _reader(self, origin: Origin | None, private: bool | None) -> tuple[Origin | None, bool]:
        origin = self.origin() if origin is None else check_origin(origin)
        if private is None:
            return origin, origin is not None and origin.private
        return origin, _checks.flag("private", private)

    def _query(self, channel: str | None) -> list[Session]:
        offset = self._registry.clock.offset()
        return [session_of(row, offset) for row in self._registry.session_rows(channel)]

    def _remove(self, removal: Removal) -> bool:
        met = self._registry.remove(removal)
        self._backend.announce(removal)
        return met
