"""Sees that the host has sent or edited a message, and where. It reads nothing that was said."""

import asyncio
from functools import partial
from typing import Any

from arta_core.adapter import Adapter
from arta_discord._command import MESSAGE
from arta_discord._hooks import Function, wrap, wrap_class
from arta_discord._libraries import WEBHOOKS, Client, Event, Interaction, Library, global_limit_of

_MAX_INTERACTIONS = 10_000
_GLOBAL_LIMIT_LASTS = 1.0  # Seconds. If it is longer, the next request is told so.
_UPDATE, _MODAL = 7, 9  # Kinds of response.
_TO_A_CHANNEL = {
    ("POST", "/channels/{channel_id}/messages"),
    ("PATCH", "/channels/{channel_id}/messages/{message_id}"),
}
_RESPOND = "create_interaction_response"
_WITH_A_TOKEN = (
    _RESPOND,
    "execute_webhook",
    "edit_webhook_message",
    "edit_original_interaction_response",
)


class Sends:
    def __init__(self, library: Library, client: Client, adapter: Adapter[Event]) -> None:
        self._library, self._client, self._adapter = library, client, adapter
        self._channels: Any = Adapter.BoundedMap(_MAX_INTERACTIONS)

    def install(self) -> None:
        wrap(self._adapter, self._client.http, "request", self._around_request)
        webhooks = self._library.find(WEBHOOKS)
        for name in _WITH_A_TOKEN:
            wrap_class(self._adapter, webhooks, name, partial(_around_webhook, name), self)

    def expect(self, interaction: Interaction) -> None:
        self._channels.put(hash(interaction.token), interaction.channel_id)

    async def _around_request(
        self, inner: Function, /, route: Any, *args: Any, **named: Any
    ) -> Any:
        try:
            result = await inner(route, *args, **named)
        except asyncio.CancelledError:
            self._end_global_limit()
            raise
        if self._adapter.attached and (route.method, route.path) in _TO_A_CHANNEL:
            with self._adapter.contained("follow a request"):
                self._sent(route.channel_id)
        return result

    def _end_global_limit(self) -> None:
        """The request that meets this limit holds up all others: for ever, if it is cancelled."""
        with self._adapter.contained("end a rate limit"):
            if (over := global_limit_of(self._client)) and not over.is_set():
                asyncio.get_running_loop().call_later(_GLOBAL_LIMIT_LASTS, over.set)

    def used_token(self, name: str, token: str, named: Any, result: Any) -> None:
        with self._adapter.contained("follow a request"):
            if name != _RESPOND:
                self._sent(result.get("channel_id") if isinstance(result, dict) else None)
                return
            kind = named.get("type") or (named["params"].payload or {}).get("type", MESSAGE)
            if kind in (MESSAGE, _UPDATE):
                self._sent(self._channels.get(hash(token)))
            elif kind == _MODAL:
                self._sent(None)

    def _sent(self, channel_id: object) -> None:
        origin = self._adapter.current_turn().origin
        self._adapter.sent(answers=origin is not None and origin.channel == f"discord:{channel_id}")


async def _around_webhook(
    name: str, bots: list[Sends], inner: Function, /, *args: Any, **named: Any
) -> Any:
    result = await inner(*args, **named)
    for sends in bots:
        sends.used_token(name, args[2], named, result)
    return result
