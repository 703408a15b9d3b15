"""Puts ARTA between a client's gateway and its listeners, from its connection to its close."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from copy import deepcopy
from functools import lru_cache, partial
from inspect import iscoroutinefunction
from typing import Any, Literal

from arta_core import Arta, Attachment, Origin
from arta_core.adapter import Adapter, Platform
from arta_discord import _command, _events
from arta_discord._hooks import Function, wrap, wrap_class, wrap_parser
from arta_discord._libraries import AUTOCOMPLETE, FORM, Client, Event, Library, Payload, library_of
from arta_discord._notices import Notices
from arta_discord._publishing import Publisher
from arta_discord._sends import Sends
from arta_discord._turns import Turns
from arta_discord._waits import Waits

_RECENT_ORIGINS = 256
_ID = re.compile(r"discord:([0-9]{1,20})")
# Methods that start what goes on to serve everyone. A task keeps the context that it began in, so
# it would run as the person whose command happened to call one of them.
_SHARED_MACHINERY = (
    ("ext.tasks.Loop", "start"),
    ("abc.Connectable", "connect"),  # To a voice channel.
    ("Client", "connect"),
    ("AutoShardedClient", "connect"),
    ("shard.Shard", "launch"),
)


def attach(
    client: Client,
    arta: Arta,
    *,
    command: str | None = "elsewhere",
    allow: Callable[[Any], object | Awaitable[object]] | None = None,
    track: Callable[[Any], object] | None = None,
    publish: bool = True,
    stoppable: bool = False,
) -> Attachment:
    """Give each message and interaction a turn in *arta*, and answer the slash command.

    *client* is a Client or a Bot of discord.py, py-cord, nextcord or disnake. It may be running.

    Args:
        command: The command's name, or None for none. A host's command of that name wins.
        allow: Who may use the command, given its Interaction; plain or async.
        track: Which messages and interactions get a turn; plain only. None: all.
        publish: Register the command with Discord, and keep it through the library's syncs.
        stoppable: Let people stop their own turns, which interrupts the handlers at an await.
    """
    library = library_of(client)
    if library is None or not isinstance(client, library.module.Client):
        raise TypeError(
            "client: expected a Client or a Bot of discord.py, py-cord, nextcord or disnake, not "
            + type(client).__name__
        )
    if command is not None and not (
        re.fullmatch(r"[-\w]{1,32}", command) and command == command.lower()
    ):
        raise ValueError("command: expected 1 to 32 lower-case letters, digits, - and _")
    library.require(client)
    if hasattr(client, "_arta_hook"):
        raise RuntimeError("ARTA is attached to this client already")

    platform = Discord(library, client)
    adapter = Adapter(
        arta, platform, command=command, allow=allow, track=track, stoppable=stoppable
    )
    with adapter.attaching() as attachment:
        publishes, is_private = publish and command is not None, allow is not None
        hook = _Hook(
            library, client, adapter, platform.notices, publishes=publishes, is_private=is_private
        )
        adapter.override(client, "_arta_hook", hook)
        adapter.on_forget(lambda account: platform.recent_origin.cache_clear())
    return attachment


class Discord(Platform[Event]):
    name = "discord"
    reply_limit = 2000

    def __init__(self, library: Library, client: Client) -> None:
        self._library, self.notices = library, Notices(library, client)
        self.loggers = (library.package,)
        # People write several times in a row, and an origin takes longer to make than to find.
        self.recent_origin = lru_cache(_RECENT_ORIGINS)(_events.new_origin)

    def origin(self, event: Event) -> Origin | None:
        return _events.read_origin(self._library, event, self.recent_origin)

    def label(self, event: Event) -> str:
        return _events.read_label(self._library, event)

    def is_addressed(self, event: Event) -> bool:
        return _events.read_addressed(self._library, event)

    def max_buttons(self) -> int:
        return _command.MAX_ROWS * _command.BUTTONS_IN_A_ROW

    def spell(self, command: str, verb: str, argument: tuple[str, str] | None) -> str:
        return _command.spell(command, verb, argument)

    def chat_link(self, channel: str, reader: Origin) -> str | None:
        found = _ID.fullmatch(channel)
        return None if found is None else f"<#{found[1]}>"

    def notice_place(self, asker: Origin) -> Literal["direct"] | None:
        return "direct" if _ID.fullmatch(asker.account or "") else None

    async def send_notice(self, asker: Origin, text: str) -> None:
        await self.notices.send(asker, text)


class _Hook:
    """Takes the gateway's events, and hands each to the part that it concerns."""

    def __init__(
        self,
        library: Library,
        client: Client,
        adapter: Adapter[Event],
        notices: Notices,
        *,
        publishes: bool,
        is_private: bool,
    ) -> None:
        self._library, self._client, self._adapter = library, client, adapter
        self._notices = notices
        self._sends, self._waits = Sends(library, client, adapter), Waits(library, client, adapter)
        self._turns = Turns(library, client, adapter, self._waits, is_private=is_private)
        self._publisher, self._publishes = Publisher(library, client, adapter), publishes
        self._tasks: set[asyncio.Task[None]] = set()
        if publishes:
            self._publisher.follow_syncs()
        # The connection has its own reference to the client's `dispatch`.
        wrap(adapter, client._connection, "dispatch", self._around_gateway_dispatch)
        wrap_parser(adapter, client, "INTERACTION_CREATE", self._around_interaction)
        for event in _events.DEPARTURES:
            wrap_parser(adapter, client, event, partial(self._around_departure, event))
        for name in library.view_stores:
            wrap(adapter, client._connection, name, self._around_storing)
        for view in getattr(client, library.stored_views):
            self._follow_view(view)
        for path, name in _SHARED_MACHINERY:
            owner = library.find(path)
            is_async = iscoroutinefunction(getattr(owner, name))
            wrap_class(adapter, owner, name, _as_nobody_async if is_async else _as_nobody, adapter)
        # On the library's class, it comes after the host's own `close` and the unloading of cogs.
        for path in ("Client", "AutoShardedClient"):
            wrap_class(adapter, library.find(path), "close", _around_close, self)
        if client.user and not client.is_closed():  # It has logged in already.
            client.loop.call_soon_threadsafe(self._can_send)

    def _around_gateway_dispatch(
        self, inner: Function, event: str, /, *args: Any, **named: Any
    ) -> None:
        if event == "message":
            self._turns.dispatch_message(inner, *args)
            return
        if event == "connect":
            self._can_send()
        self._turns.around_dispatch(inner, event, *args, **named)  # nextcord's commands come here.

    def _around_interaction(self, inner: Function, data: Payload) -> None:
        copy = None
        if self._adapter.attached and data.get("type") != AUTOCOMPLETE:
            with self._adapter.contained("read an interaction"):
                # The library never sees it, or it would log an unknown command, or sync again.
                if self._takes_as_command(data):
                    return
                # Some versions take fields out of what they parse.
                copy = _events.interaction_from(self._library, self._client, deepcopy(data))
        if copy is None:
            inner(data)
            return
        # The parser starts handlers before it dispatches its Interaction, so `track` gets the copy.
        turn = self._adapter.turn(copy)
        self._waits.form_closed(turn.origin, dismissed=data["type"] != FORM)
        self._sends.expect_response(copy, turn)
        self._turns.parse_interaction(turn, inner, data, copy)

    def _takes_as_command(self, data: Payload) -> bool:
        typed = _command.as_own_command(data, self._adapter)
        if typed is None or self._publisher.is_the_hosts():
            return False
        interaction = _events.interaction_from(self._library, self._client, typed)
        if (origin := _events.read_origin(self._library, interaction)) is None:
            return False
        self._waits.form_closed(origin, dismissed=True)
        self._start(_command.Question(self._library, self._adapter, interaction, origin).answer)
        return True

    def _around_departure(self, event: str, inner: Function, data: Payload) -> None:
        if self._adapter.attached:
            with self._adapter.contained("follow a departure"):
                channels, account = _events.read_departure(self._client, event, data)
                via = _events.via_of(self._client)
                self._adapter.end_sessions(channels, via=via, account=account)
        inner(data)

    def _around_storing(self, inner: Function, /, *args: Any, **named: Any) -> Any:
        if not self._adapter.attached:
            return inner(*args, **named)
        for each in (*args, *named.values()):  # A view and an id, in either order.
            self._follow_view(each)
        with self._adapter.outside_turns():  # Its timer starts here, and anyone may use a view.
            return inner(*args, **named)

    def _follow_view(self, view: object) -> None:
        with self._adapter.contained("follow a view"):
            self._turns.follow_errors(view)
            self._waits.follow_wait(view)

    def _can_send(self) -> None:
        if not self._adapter.attached:
            return
        with self._adapter.contained("start to send notices"), self._adapter.outside_turns():
            if (via := _events.via_of(self._client)) is not None:
                self._notices.start(self._adapter, via)
        if self._publishes:
            with self._adapter.contained("start to publish"):
                self._start(self._publisher.publish)

    async def closing(self, client: Client) -> None:
        if client is self._client:
            self._sends.cut_short()
            await self._adapter.finish_notices(last=False)

    def _start(self, work: Function) -> None:
        with self._adapter.outside_turns():  # What ARTA sends is no sign of anybody's life.
            task = asyncio.create_task(work(), name="arta")
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


async def _around_close(hooks: list[_Hook], close: Function, /, client: Client) -> None:
    try:
        for hook in hooks:
            await hook.closing(client)
    finally:
        await close(client)


def _as_nobody(adapters: list[Adapter[Event]], inner: Function, /, *args: Any, **named: Any) -> Any:
    with adapters[0].outside_turns() if adapters else nullcontext():
        return inner(*args, **named)


async def _as_nobody_async(
    adapters: list[Adapter[Event]], inner: Function, /, *args: Any, **named: Any
) -> Any:
    with adapters[0].outside_turns() if adapters else nullcontext():
        del adapters  # A connection lasts, and must not keep other bots from being freed.
        return await inner(*args, **named)
