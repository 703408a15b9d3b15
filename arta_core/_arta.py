"""The one object that a host works with."""

import asyncio
import hashlib
import os
import uuid
from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import cached_property
from typing import Any, Literal, Self

from arta_core._asking import stopping
from arta_core._asking.command import Arrival, Command
from arta_core._asking.notifier import Notifier
from arta_core._asking.questions import Bot, Questions
from arta_core._asking.subscribers import Subscribers
from arta_core._asking.tools import Tools, tools_of
from arta_core._job import Job, report_progress
from arta_core._live.context import (
    Context,
    NobodysBlock,
    StepBlock,
    StoppableTurnBlock,
    TurnBlock,
    blocks,
    outside_all_work,
)
from arta_core._live.registry import Registry
from arta_core._live.schedulers import shield_schedulers
from arta_core._live.work import OpenStep, Work, arrivals
from arta_core._model import checks
from arta_core._model.checks import MAX_INSTANCE_ID, MAX_LABEL
from arta_core._model.errors import Faults
from arta_core._model.hooks import Attachment
from arta_core._model.orders import Leave
from arta_core._model.origin import UNKNOWN, Origin, check_origin
from arta_core._model.platform import Reply
from arta_core._model.rows import JobRow
from arta_core._model.snapshots import JobState, Session, session_of
from arta_core._model.tickets import JobSpec, spec_in
from arta_core._people.access import Access, Allow, allow_list
from arta_core._people.codes import LinkCodes
from arta_core._people.links import People
from arta_core._runtime import EXIT_WAIT, Clock
from arta_core._store.backend import PATIENCE, MemoryBackend, Store, within
from arta_core._words.language import Language, all_languages, english, language_of
from arta_core._words.view import View


class Arta:
    """What one agent is doing in all its chats. Safe to use from any thread or event loop.

    Args:
        agent: The agent's name. Without one, ARTA_AGENT_NAME, or else "arta".
        allow: Who is served: a list of accounts, or a plain function of an Origin. None: anyone.
        people: Accounts that are one person: `{"ana": ["telegram:10", "discord:900"]}`.
        operators: Accounts that may see everything, in private.
        visibility: "all" shows everything to those named in `allow`, `people` or `operators`.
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
        allow: Allow | None = None,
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
        operators = checks.accounts("operators", operators)
        fixed_language = checks.optional(_language, "language", language)
        registry = self._registry = Registry(
            checks.identifier("agent", agent),
            Clock(clock),
            None if idle_ttl is None else checks.seconds("idle_ttl", idle_ttl),
            checks.seconds("stall_after", stall_after),
            checks.whole("max_sessions", max_sessions, 1),
        )
        self._faults = Faults("arta_core", registry.count_fault)
        serves = allow_list(allow, operators, self._faults)
        self._context = Context(registry)
        self._backend = MemoryBackend(registry) if store is None else store._open(registry)
        self._people = People(people, self._backend)
        self._access = Access(
            operators, operators | self._people.named, serves, visibility == "all"
        )
        self._questions = Questions(self._backend, self._people, self._access, fixed_language)
        self._codes = LinkCodes(self._people, self._backend)
        self._notifier = Notifier(self._questions)
        self._subscribers = Subscribers(registry)
        shield_schedulers(outside_all_work)

    async def __aenter__(self) -> Self:
        self._backend.start()
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        """Send the notices that are due, and flush the store. This takes 2 s at most."""
        async with within(EXIT_WAIT):
            await asyncio.wrap_future(self._notifier.flush(0.75 * EXIT_WAIT))
            await self._backend.close()

    def flush(self, timeout: float = 2) -> bool:
        """Block until the store has every change so far, and tell whether it has."""
        return self._backend.flush_sync(checks.amount("timeout", timeout))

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
        return self._registry.stats() | {"store": self._backend.health()}

    # Turns and jobs

    def turn(
        self, origin: Origin, task: str | None = None, *, stoppable: bool = False
    ) -> TurnBlock | NobodysBlock:
        """Return a context manager, plain or async, for the handling of one event.

        It opens or refreshes the session, sets its task if given, and makes *origin* current.
        A stoppable turn needs `async with`, and a stop leaves its block as Stopped.
        """
        task = None if task is None else checks.text("task", task, MAX_LABEL)
        origin, stoppable = check_origin(origin), checks.flag("stoppable", stoppable)
        if self._access.allow is not None and not self._access.allow(origin):
            return NobodysBlock()
        block = StoppableTurnBlock if stoppable else TurnBlock
        return block(self._context, Work(origin, task, stoppable))

    def origin(self) -> Origin | None:
        """Return whom the running turn or job is for. It is None once that has ended."""
        return self._context.origin()

    def set_task(self, task: str) -> None:
        """Label the running turn, which is also a sign of life. No effect outside a turn."""
        task = checks.label("task", task)
        if turn := self._context.turn():
            self._registry.relabel(turn, task)

    def fail(self) -> None:
        """Make the running turn and its innermost job end as failed, after a caught error."""
        if self._context.turn_block() is not None:
            for work in filter(None, [self._context.turn(), self._context.work()]):
                work.fail()
        elif self._context.work() is not None:
            self._faults.warn_once(
                "arta.fail() does nothing outside a turn: in a job, call job.fail()"
            )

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
            turn.left_waiting = OpenStep(reason, waits=True)
            turn.engaged = turn.handled = True

    def progress(
        self, done: float | None = None, total: float | None = None, step: str | None = None
    ) -> None:
        """Do as `Job.progress` for the innermost job. No effect outside a job."""
        last = self._context.last_block()  # A thread can go on after its job's block was stopped.
        work = last.work if last and last.work.stop_asked else self._context.work()
        if work is not None and work.job is not None:
            report_progress(self._context, work, done, total, step)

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
        if owner is None and self._context.last_block() and not self._context.work():
            self._faults.warn_once(
                "a job was made after its turn had ended, so it belongs to nobody: call "
                "arta.job() in the handler and hand the job to the task, or pass origin="
            )
        return Job(self._context, self._questions, self._faults, spec, ticketed=False)

    def job_from(self, ticket: str) -> Job:
        """Return the job that `Job.set_queued` gave *ticket* for.

        Entering it raises AlreadyRunning while it runs elsewhere, and Stopped if it was stopped.
        """
        spec = spec_in(ticket)
        if spec.namespace not in (None, self._backend.namespace):
            self._faults.warn_once(
                "a ticket comes from another namespace, where nobody can see or stop its job: "
                "give the worker the bot's store, and the same agent name or namespace="
            )
        return Job(self._context, self._questions, self._faults, spec, ticketed=True)

    async def stop(self, job_id: str) -> bool:
        """Stop anyone's job, if it is stoppable or queued. False: there is nothing to stop."""
        job_id = checks.identifier("job_id", job_id)
        async with within(PATIENCE):
            row = await self._backend.find(job_id=job_id)
        return isinstance(row, JobRow) and await stopping.ask(self._backend, row)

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
        return await self._ask(origin, private)

    async def in_channel(
        self, channel: str, origin: Origin | None = None, *, private: bool | None = None
    ) -> View:
        """What is going on in *channel*, as far as the asker may see?"""
        channel = checks.identifier("channel", channel)
        return await self._ask(origin, private, channel=channel)

    async def talking_to(
        self, account: str, origin: Origin | None = None, *, private: bool | None = None
    ) -> View:
        """Where is the person with *account* talking, as far as the asker may see?"""
        account = checks.account("account", account)
        return await self._ask(origin, private, account=account)

    async def everything(self, *, limit: int = 100, offset: int = 0) -> View:
        """Return a page of all sessions and jobs, unfiltered: for the host, not for replies."""
        limit, offset = checks.whole("limit", limit, 0), checks.whole("offset", offset, 0)
        reader = self._questions.reader(self.origin())
        return await self._questions.everything(offset, limit, reader)

    async def answer(
        self,
        args: str = "",
        origin: Origin | None = None,
        *,
        private: bool | None = None,
        limit: int = 2000,
    ) -> str:
        """Carry out `/elsewhere ARGS`, and return its reply."""
        origin, private = self._asker(origin, private)
        limit, args = checks.whole("limit", limit, 1), checks.text("args", args)
        return (await self._answer(args, origin, private, limit, self._asking())).text

    # Tools for a model

    @cached_property
    def _tools(self) -> Tools:
        return tools_of(self._context, self.elsewhere, self._command_for_model)

    @property
    def elsewhere_tool(self) -> Callable[[], Awaitable[str]]:
        """Looks up the current person's other chats and jobs."""
        return self._tools.elsewhere_tool

    @property
    def stop_tool(self) -> Callable[[str], Awaitable[str]]:
        """Stops the current person's own work, by its handle."""
        return self._tools.stop_tool

    @property
    def notify_tool(self) -> Callable[[str], Awaitable[str]]:
        """Asks for a notice about the current person's own work, by its handle."""
        return self._tools.notify_tool

    @property
    def task_tool(self) -> Callable[[str], Awaitable[str]]:
        """Labels the current turn."""
        return self._tools.task_tool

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

    def _asker(self, origin: Origin | None, private: bool | None) -> tuple[Origin | None, bool]:
        origin = self.origin() if origin is None else check_origin(origin)
        if private is None:
            private = origin is not None and origin.private
        return origin, checks.flag("private", private)

    def _asking(self) -> str | None:
        """Return the handle of the turn in which the calling code asks."""
        turn = self._context.turn()
        return None if turn is None else self._registry.handle_of(turn)

    async def _ask(self, origin: Origin | None, private: bool | None, **about: str) -> View:
        (origin, private), access = self._asker(origin, private), self._access
        if not access.serves(origin):  # Code with no origin may be working for a stranger.
            origin, access = None, access._replace(open_to_all=False)
        reader = self._questions.reader(origin)
        return await self._questions.ask(access, origin, private, reader, self._asking(), **about)

    async def _answer(
        self,
        args: str,
        origin: Origin | None,
        private: bool,
        limit: int,
        asking: str | None,
        *,
        bot: Bot | None = None,
        allowed: bool = False,
        arrival: Arrival | None = None,
    ) -> Reply:
        reader = self._questions.reader(origin, bot)
        if not self._access.serves(origin):
            return Reply(reader.say("command.refused"))
        access = self._access.for_command(origin, self._faults, allowed=allowed)
        buttons = 0 if bot is None else bot.platform.max_buttons()
        command = Command(
            self._questions, self._codes, self._notifier, access, origin, private, reader, limit,
            buttons, asking, arrival or self._arrival(),
        )  # fmt: skip
        return await command.answer(args)

    def _arrival(self) -> Arrival:
        around = (block.work.handle for block in blocks() if block.work.holds)
        return Arrival(next(arrivals), self._registry.now(), frozenset(around))

    def _command_for_model(self) -> Command:
        origin, private = self._asker(None, None)
        reader = self._questions.reader(origin)._replace(language=english(), origin=None)
        return Command(
            self._questions, self._codes, self._notifier, self._access, origin, private, reader,
            limit=1500, asking=self._asking(), arrival=self._arrival(),
        )  # fmt: skip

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
    await arta._backend.flush()
