"""Sees that a handler waits for a person: in `wait_for`, or on a view or a modal."""

import asyncio
from collections.abc import Awaitable
from typing import Any

from arta_core.adapter import Adapter
from arta_discord._hooks import Function, MethodHook, wrap
from arta_discord._libraries import Client, Event

_FROM_A_PERSON = frozenset(
    {
        "message",
        "interaction",
        "reaction_add",
        "reaction_remove",
        "raw_reaction_add",
        "raw_reaction_remove",
        # disnake's, for each kind of interaction.
        "message_interaction",
        "button_click",
        "dropdown",
        "modal_submit",
    }
)


class Waits:
    def __init__(self, client: Client, adapter: Adapter[Event]) -> None:
        self._client, self._adapter = client, adapter

    def install(self) -> None:
        wrap(self._adapter, self._client, "wait_for", self._around_wait_for)
        self._view_wait = MethodHook(self._adapter, "wait", self._around_view_wait)

    def follow_wait(self, view: object) -> None:
        self._view_wait.put_on(view)

    def _around_wait_for(self, inner: Function, /, event: Any, *args: Any, **named: Any) -> Any:
        arrival = inner(event, *args, **named)  # At once, as the call already starts to listen.
        name = getattr(event, "value", event).lower()  # disnake also takes an enum.
        return self._wait(arrival) if self._adapter.attached and name in _FROM_A_PERSON else arrival

    async def _around_view_wait(self, inner: Function, /, *args: Any, **named: Any) -> Any:
        if not self._adapter.attached:
            return await inner(*args, **named)
        # Cancelling this wait kills the view: its buttons go dead, it never times out, and it stays
        # stored. A stop must not do that, and the host's own cancellation must do what it did.
        ending = asyncio.ensure_future(inner(*args, **named))
        try:
            return await self._wait(asyncio.shield(ending))
        except asyncio.CancelledError:
            if not self._adapter.stopping:
                ending.cancel()
            raise

    async def _wait(self, awaited: Awaitable[Any]) -> Any:
        with self._adapter.waiting():
            return await awaited
