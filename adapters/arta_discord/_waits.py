"""Sees that a handler waits for a person: in `wait_for`, or on a view or a modal."""

import asyncio
from collections.abc import Awaitable
from typing import Any

from arta_core import Origin
from arta_core.adapter import Adapter, Turn
from arta_discord._hooks import Function, MethodHook, wrap
from arta_discord._libraries import Client, Event, Library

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
    def __init__(self, library: Library, client: Client, adapter: Adapter[Event]) -> None:
        self._adapter = adapter
        self._forms: dict[str, Turn] = {}  # The turns that wait for a form, by their session.
        # py-cord 2.7 has two kinds.
        self._form_class = getattr(library.module.ui, "BaseModal", library.module.ui.Modal)
        self._view_wait = MethodHook(adapter, "wait", self._around_view_wait)
        wrap(adapter, client, "wait_for", self._around_wait_for)

    def follow_wait(self, view: object) -> None:
        self._view_wait.put_on(view)

    def form_closed(self, origin: Origin | None, *, dismissed: bool) -> None:
        """A form covers its chat, so whoever acts there again has sent or dismissed it.

        Discord does not report a dismissal, and the handler may wait for ever.
        """
        turn = None if origin is None else self._forms.pop(origin.instance_id, None)
        if turn is not None and dismissed:
            turn.abandon()

    def _around_wait_for(self, inner: Function, /, event: Any, *args: Any, **named: Any) -> Any:
        arrival = inner(event, *args, **named)  # At once, as the call already starts to listen.
        name = getattr(event, "value", event).lower()  # disnake also takes an enum.
        if self._adapter.attached and name in _FROM_A_PERSON:
            return self._wait(arrival, is_form=name == "modal_submit")
        return arrival

    async def _around_view_wait(self, inner: Function, /, *args: Any, **named: Any) -> Any:
        if not self._adapter.attached:
            return await inner(*args, **named)
        is_form = isinstance(getattr(inner, "__self__", None), self._form_class)
        # Cancelling this wait kills the view: its buttons go dead, it never times out, and it stays
        # stored. A stop must not do that, and the host's own cancellation must do what it did.
        ending = asyncio.ensure_future(inner(*args, **named))
        try:
            return await self._wait(asyncio.shield(ending), is_form=is_form)
        except asyncio.CancelledError:
            if not self._adapter.stopping:
                ending.cancel()
            raise

    async def _wait(self, awaited: Awaitable[Any], *, is_form: bool) -> Any:
        turn = self._adapter.current_turn()
        session = turn.origin.instance_id if is_form and turn.origin else ""
        if session:
            self._forms[session] = turn
        try:
            with self._adapter.waiting():
                return await awaited
        finally:
            if self._forms.get(session) is turn:
                del self._forms[session]
