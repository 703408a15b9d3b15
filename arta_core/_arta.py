"""The one object that a host works with."""

import hashlib
import os
import uuid
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, Self

from arta_core._asking import command, stopping
from arta_core._asking.asking import Asking, Parts
from arta_core._asking.notices.desk import Desk
from arta_core._asking.questions import Questions
from arta_core._asking.readers import Readers
from arta_core._asking.subscribers import Subscribers
from arta_core._job import Job
from arta_core._live.blocks import Context, StoppableTurnBlock, TurnBlock
from arta_core._live.counters import Counters
from arta_core._live.news import News
from arta_core._live.registry import Registry
from arta_core._live.steps import StepBlock
from arta_core._live.work import OpenStep, Turn
from arta_core._model import checks
from arta_core._model.checks import MAX_INSTANCE_ID, MAX_LABEL
from arta_core._model.clock import Clock
from arta_core._model.errors import Faults
from arta_core._model.hooks import Attachment
from arta_core._model.orders import Leave
from arta_core._model.origin import UNKNOWN, Origin, check_origin
from arta_core._model.snapshots import JobState, Session, session_of
from arta_core._model.tickets import JobSpec, spec_in
from arta_core._people.codes import LinkCodes
from arta_core._people.links import People
from arta_core._people.visibility import Policy
from arta_core._store.backend import PATIENCE, Store, within
from arta_core._store.lifetime import FLUSH_WAIT
from arta_core._store.memory import MemoryBackend
from arta_core._words.language import Language, Reader, all_languages, language_of
from arta_core._words.view import View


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
        store: A `SqliteStore` or `RedisStore`, to span processes. None: this process's memory.
        clock: Seconds since the epoch, for tests.
        language: The language of every reply, like "de". None: each asker's own.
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
        language: str | None = None,
    ) -> None:
        if agent is None:
            agent = os.environ.get("ARTA_AGENT_NAME", "").strip() or "arta"
        if visibility not in ("own", "all"):
            raise ValueError('visibility: expected "own" or "all"')
        if store is not None and not isinstance(store, Store):
            raise TypeError("store: expected a SqliteStore, a RedisStore or None")
        policy = Policy(checks.accounts("operators", operators), visibility == "all")
        registry = self._registry = Registry(
            checks.identifier("agent", agent),
            Clock(clock),
            None if idle_ttl is None else checks.seconds("idle_ttl", idle_ttl),
            checks.seconds("stall_after", stall_after),
            checks.whole("max_sessions", max_sessions, 1),
        )
        readers = self._readers = Readers(
            registry, checks.optional(_language, "language", language)
        )
        self._context = Context(registry)
        self._counters = Counters(registry)
        self._backend = MemoryBackend(registry) if store is None else store._open(registry)
        self._people = People(people, self._backend)
        self._questions = Questions(self._backend, self._people, policy, self._asking_handle)
        news, faults = News(registry), Faults("arta_core", self._counters.count_fault)
        self._subscribers = Subscribers(registry, news)
        desk = Desk(self._backend, news, self._questions, readers, faults)
        codes = LinkCodes(self._people, self._backend)
        self._parts = Parts(
            self._backend, self._people, codes, policy, self._questions, readers, desk
        )
        self._warn_once = faults.warn_once

    async def __aenter__(self) -> Self:
        self._backend.start()
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        """Flush the store. This waits at most 2 s and never raises."""
        async with within(FLUSH_WAIT):
            await self._parts.desk.flush()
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
        instance_id = checks.identifier("instance_id", instance_id, MAX_INSTANCE_ID)
        origin, task = Origin(channel, account, human=human), checks.text("task", task, MAX_LABEL)
        row = self._registry.register(instance_id, origin, task)
        return session_of(row, self._registry.clock.offset())

    def update(self, instance_id: str, task: str | None = None, status: str = "active") -> bool:
        """Set a session's status, and its task if given. Return False for an unknown id."""
        instance_id = checks.identifier("instance_id", instance_id, MAX_INSTANCE_ID)
        task = None if task is None else checks.text("task", task, MAX_LABEL)
        return self._registry.update(instance_id, task, checks.text("status", status, MAX_LABEL))

    def leave(self, instance_id: str) -> bool:
        """End a session, once any running turn is over. Return False if it is unknown here."""
        instance_id = checks.identifier("instance_id", instance_id, MAX_INSTANCE_ID)
        return self._backend.order(Leave(self._registry.now(), self._registry.agent, instance_id))

    def query(self) -> list[Session]:
        """Return every session, in order of first registration."""
        return self._query(None)

    def query_other_than(self, instance_id: str) -> list[Session]:
        checks.text("instance_id", instance_id)
        return [session for session in self.query() if session.instance_id != instance_id]

    def query_by_channel(self, channel: str) -> list[Session]:
        return self._query(checks.text("channel", channel))

    def query_by_human(self, human: str) -> list[Session]:
        """Return the sessions with this name. Anyone can take any name: it proves nothing."""
        human = checks.text("human", human, checks.MAX_NAME)
        return [session for session in self.query() if session.human == human]

    def graph(self) -> dict[str, Any]:
        """Return the sessions by agent, for JSON."""
        instances = [
            {"instanceId": row.id, "channel": row.channel, "task": row.task, "status": row.status}
            for row in self._registry.session_rows()
        ]
        return {"agents": {self._registry.agent: {"instances": instances}}}

    def stats(self) -> dict[str, Any]:
        """Return counts of this process's work, for metrics. Quiet sessions cost it no time."""
        return self._counters.read() | {"store": self._backend.health()}

    # Turns and jobs

    def turn(
        self, origin: Origin, task: str | None = None, *, stoppable: bool = False
    ) -> TurnBlock:
        """Return a context manager, plain or async, for the handling of one event.

        It opens or refreshes the session, sets its task if given, and makes *origin* current.
        A stoppable turn needs `async with`, and a stop leaves its block as Stopped.
        """
        task = None if task is None else checks.text("task", task, MAX_LABEL)
        block = StoppableTurnBlock if checks.flag("stoppable", stoppable) else TurnBlock
        return block(self._context, Turn(check_origin(origin), task, stoppable))

    def origin(self) -> Origin | None:
        """Return whom the running turn or job is for. It is None once that has ended."""
        return self._context.origin()

    def set_task(self, task: str) -> None:
        """Label the running turn, which is also a sign of life. No effect outside a turn."""
        task = checks.label("task", task)
        if turn := self._context.turn():
            self._registry.lives.relabel(turn, task)

    def fail(self) -> None:
        """Make the running turn and its innermost job end as failed, after a caught error."""
        if self._context.turn_block() is not None:
            for work in filter(None, [self._context.turn(), self._context.work()]):
                work.fail()
        elif self._context.work() is not None:
            self._warn_once("arta.fail() does nothing outside a turn: in a job, call job.fail()")

    def step(self, label: str) -> StepBlock:
        """Name a stretch of the innermost job or turn, as a block or as a decorator."""
        return StepBlock(self._context, checks.label("label", label))

    def waiting(self, reason: str | None = None) -> StepBlock:
        """Return a block, plain or async, in which the innermost job or turn needs its person."""
        return StepBlock(self._context, checks.optional(checks.label, "reason", reason), waits=True)

    def set_waiting(self, reason: str | None = None) -> None:
        """Have the session read "waiting" from the end of this turn until its next one."""
        reason = checks.optional(checks.label, "reason", reason)
        if turn := self._context.turn():
            turn.left_waiting, turn.engaged = OpenStep(reason, waits=True), True

    def job(
        self,
        label: str,
        *,
        key: str | None = None,
        total: float | None = None,
        origin: Origin | None = None,
        stall_after: float | None = None,
        stoppable: bool = False,
        shared: bool = False,
        notify: bool = False,
    ) -> Job:
        """Return a job, which belongs to *origin* or else to the origin that is current now.

        Entering it raises AlreadyRunning while another job holds *key*, and StoreUnavailable
        if the store cannot say.
        """
        owner = self.origin() if origin is None else check_origin(origin)
        key_hash = checks.optional(_hashed, "key", key)
        spec = JobSpec(
            uuid.uuid4().hex, label, owner, key_hash, total, stall_after, stoppable, shared, notify
        ).checked()
        if owner is None and self._context.block.get() and not self._context.work():
            self._warn_once(
                "a job was made after its turn had ended, so it belongs to nobody: call "
                "arta.job() in the handler and hand the job to the task, or pass origin="
            )
        return Job(self._context, self._parts, spec, ticketed=False)

    def job_from(self, ticket: str) -> Job:
        """Return the job that `Job.set_queued` gave *ticket* for, to start with `async with`.

        Entering it raises AlreadyRunning while it runs elsewhere, and Stopped if it was stopped.
        """
        spec = spec_in(ticket)
        if spec.namespace not in (None, self._backend.namespace):
            self._warn_once(
                "a ticket comes from another namespace, where nobody can see or stop its job: "
                "give the worker the bot's store, and the same agent name or namespace="
            )
        return Job(self._context, self._parts, spec, ticketed=True)

    async def stop(self, job_id: str) -> bool:
        """Stop anyone's job, if it is stoppable or queued. False: there is nothing to stop."""
        return await stopping.stop_job(self._parts, checks.identifier("job_id", job_id))

    def subscribe(self, callback: Callable[[JobState | Session], object]) -> Attachment:
        """Have *callback*, plain or async, called with news of this process's work.

        That is when a job stalls, waits or ends, and when a turn stalls or fails. More kinds may
        come, so check the snapshot's `status`.
        """
        self._context.notes_loops = True
        return self._subscribers.add(callback)

    # Questions. *origin* defaults to the current one, and *private*, which says whether only the
    # asker reads the answer, to `origin.private`.

    async def elsewhere(self, origin: Origin | None = None, *, private: bool | None = None) -> View:
        """What am I doing for this person in other chats?"""
        return await self._questions.ask(*self._asker(origin, private))

    async def in_channel(
        self, channel: str, origin: Origin | None = None, *, private: bool | None = None
    ) -> View:
        """What is going on in *channel*, as far as the asker may see?"""
        channel = checks.identifier("channel", channel)
        return await self._questions.ask(*self._asker(origin, private), channel=channel)

    async def talking_to(
        self, account: str, origin: Origin | None = None, *, private: bool | None = None
    ) -> View:
        """Where is the person with *account* talking, as far as the asker may see?"""
        account = checks.account("account", account)
        return await self._questions.ask(*self._asker(origin, private), account=account)

    async def everything(self, *, limit: int = 100, offset: int = 0) -> View:
        """Return a page of all sessions and jobs, unfiltered: for the host, not for replies."""
        limit, offset = checks.whole("limit", limit, 0), checks.whole("offset", offset, 0)
        return await self._questions.everything(offset, limit, self._readers.of(self.origin()))

    async def answer(
        self,
        args: str = "",
        origin: Origin | None = None,
        *,
        private: bool | None = None,
        limit: int = 2000,
    ) -> str:
        """Carry out `/elsewhere ARGS`, and return its reply."""
        origin, private, reader = self._asker(origin, private)
        asking = Asking(origin, private, checks.whole("limit", limit, 1), reader)
        return (await command.answer(self._parts, asking, checks.text("args", args))).text

    async def elsewhere_tool(self) -> str:
        """Look up what you are doing for this person in other chats: sessions and jobs."""
        view = await self.elsewhere()
        return view.as_prompt() or view._report().without_rows()

    # People

    async def link(self, account: str, other: str) -> None:
        """Make two accounts one person. The host vouches that they are."""
        account, other = checks.account("account", account), checks.account("other", other)
        async with within(PATIENCE):
            await self._people.link(account, other)

    async def unlink(self, account: str) -> None:
        """Take *account* out of its link. The rest stay linked, and so does `people=`."""
        account = checks.account("account", account)
        async with within(PATIENCE):
            await self._people.unlink(account)

    def _asking_handle(self) -> str | None:
        turn = self._context.turn()
        return turn.handle if turn else None

    def _asker(
        self, origin: Origin | None, private: bool | None
    ) -> tuple[Origin | None, bool, Reader]:
        origin = self.origin() if origin is None else check_origin(origin)
        if private is None:
            private = origin is not None and origin.private
        return origin, checks.flag("private", private), self._readers.of(origin)

    def _query(self, channel: str | None) -> list[Session]:
        offset = self._registry.clock.offset()
        return [session_of(row, offset) for row in self._registry.session_rows(channel)]


def _hashed(name: str, key: object) -> str:
    return hashlib.sha256(checks.text(name, key).encode(errors="surrogatepass")).hexdigest()


def _language(name: str, tag: object) -> Language:
    if (language := language_of(checks.text(name, tag))) is None:
        raise ValueError(f"{name}: expected one of {', '.join(all_languages())}")
    return language


async def flush(arta: Arta) -> None:
    """Wait until the store has every change so far, or raise StoreUnavailable."""
    await arta._parts.desk.flush()
    await arta._backend.flush()
