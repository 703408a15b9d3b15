"""Puts ARTA between a Client's gateway and its listeners."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import ExitStack
from functools import partial
from typing import Any

import discord
from discord import Interaction, Message

from arta_core import Arta, Attachment
from arta_core._adapter_api import Gates, note_platform, override
from arta_discord import _internals
from arta_discord._command import Command, boundary
from arta_discord._events import raw_interaction_origin
from arta_discord._internals import Function, Parser, Payload
from arta_discord._publish import Publisher
from arta_discord._removals import REMOVALS
from arta_discord._turns import Turns


def attach(
    client: discord.Client,
    arta: Arta,
    *,
    command: str | None = "elsewhere",
    allow: Callable[[Any], object | Awaitable[object]] | None = None,
    track: Callable[[Message | Interaction], object] | None = None,
    publish: bool = True,
) -> Attachment:
    """Give each message and interaction a turn in *arta*, and answer the slash command.

    The client may be running already.

    Args:
        command: The command's name, or None for none. A host's command of that name wins.
        allow: Who may use the command, given its Interaction; plain or async.
        track: Which events get a turn; plain only. None: all.
        publish: Register the command with Discord, and keep it through `tree.sync()`.
    """
    if not isinstance(client, discord.Client):
        raise TypeError("client: expected a discord.Client or a commands.Bot")
    if not isinstance(arta, Arta):
        raise TypeError("arta: expected an Arta")
    if command is not None and not (
        re.fullmatch(r"[-\w]{1,32}", command) and command == command.lower()
    ):
        raise ValueError("command: expected 1 to 32 lower-case letters, digits, - and _")
    _internals.require(client)
    if hasattr(client, "_arta_hook"):
        raise RuntimeError("ARTA is attached to this client already")

    hook = _Hook(client, arta, command, Gates(boundary.log, allow, track), publish)
    with ExitStack() as undo:
        note_platform(undo, arta, "discord")
        override(undo, client, "_arta_hook", hook)
        hook.install(undo)
        return Attachment(undo.pop_all())


class _Hook:
    """Each wrapper passes straight through after a detach, in case another has wrapped it."""

    def __init__(
        self,
        client: discord.Client,
        arta: Arta,
        name: str | None,
        gates: Gates[Message | Interaction],
        publish: bool,
    ) -> None:
        self._client, self._arta = client, arta
        self._turns = Turns(client, arta, gates)
        self._command = None if name is None else Command(arta, name, gates)
        self._publisher = None if name is None else Publisher(client, name)
        self._publishes = publish and name is not None
        self._active = True
        self._tasks: set[asyncio.Task[None]] = set()

    def install(self, undo: ExitStack) -> None:
        client = self._client
        _internals.wrap_gateway_dispatch(undo, client, self._around_gateway_dispatch)
        _internals.wrap_scheduling(undo, client, lambda inner: partial(self._turns.schedule, inner))
        _internals.wrap_parser(undo, client, "INTERACTION_CREATE", self._around_interaction)
        for event in REMOVALS:
            _internals.wrap_parser(undo, client, event, partial(self._around_removal, event))
        override(undo, client, "dispatch", self._around_client_dispatch(client.dispatch))
        if self._publishes and self._publisher:
            undo.callback(self._publisher.stop)
            sync = self._around_sync(client.http.bulk_upsert_global_commands)
            override(undo, client.http, "bulk_upsert_global_commands", sync)
            if client.user is not None and not client.is_closed():  # It has logged in already.
                client.loop.call_soon_threadsafe(self._publish)
        undo.callback(setattr, self, "_active", False)

    def _around_gateway_dispatch(self, inner: Function) -> Function:
        def dispatch(event: str, /, *args: Any, **kwargs: Any) -> None:
            if self._active:
                if event == "message":
                    self._turns.dispatch_message(inner, *args)
                    return
                if event == "interaction":
                    self._turns.saw_interaction(*args)
                elif event == "connect":
                    self._publish()
            inner(event, *args, **kwargs)

        return dispatch

    def _around_client_dispatch(self, inner: Function) -> Function:
        def dispatch(event: str, /, *args: Any, **kwargs: Any) -> None:
            if self._active and args and event in ("command", "command_error"):
                self._turns.saw_command(*args[:2])
            inner(event, *args, **kwargs)

        return dispatch

    def _around_interaction(self, inner: Parser) -> Parser:
        def parse(data: Payload) -> None:
            origin = None
            if self._active and data.get("type") != discord.InteractionType.autocomplete.value:
                with boundary.contained("read an interaction"):
                    twin = _internals.interaction_from(self._client, data)
                    origin = raw_interaction_origin(twin, data.get("context"))
                    if origin and self._command and self._is_ours(self._command, data):
                        # The library never sees it, or the host's tree would log CommandNotFound.
                        self._start(self._command.handle(twin, origin, data))
                        return
            if origin is None:
                inner(data)
            else:
                self._turns.parse_interaction(inner, data, twin, origin)

        return parse

    def _around_removal(self, event: str, inner: Parser) -> Parser:
        def parse(data: Payload) -> None:
            if self._active:
                with boundary.contained("end sessions"):
                    REMOVALS[event](self._client, self._arta, data)
            inner(data)

        return parse

    def _around_sync(self, inner: Function) -> Function:
        async def sync(application_id: int, payload: list[Payload]) -> Any:
            if self._active and self._publisher:
                return await self._publisher.sync(inner, application_id, payload)
            return await inner(application_id, payload=payload)

        return sync

    def _is_ours(self, command: Command, data: Payload) -> bool:
        return command.is_named_in(data) and not (
            self._publisher and self._publisher.is_the_hosts()
        )

    def _publish(self) -> None:
        if self._active and self._publishes and self._publisher:
            with boundary.contained("start to publish"):
                self._start(self._publisher.publish())

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work, name="arta")
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
