"""Sees that the host has sent or edited a message, and where, and which responses it still owes.

It reads nothing that was said.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from arta_core.adapter import Adapter, Turn
from arta_discord._command import ALREADY_ACKNOWLEDGED, MESSAGE, THINKING
from arta_discord._hooks import Function, wrap, wrap_class
from arta_discord._libraries import WEBHOOKS, Client, Event, Interaction, Library, global_limit_of

TOKEN_LASTS = 15 * 60  # Seconds in which an interaction can be answered.

_MAX_INTERACTIONS = 10_000  # Ten a second, for nearly as long as a token lasts.
_GLOBAL_LIMIT_LASTS = 1.0  # Seconds. If it is longer, the next request is told so.
_UPDATE, _MODAL = 7, 9  # Kinds of response.
_TO_A_CHANNEL = {
    ("POST", "/channels/{channel_id}/messages"),
    ("PATCH", "/channels/{channel_id}/messages/{message_id}"),
}
# The methods that write with an interaction's token, or a webhook's. That is their second argument.
_RESPOND, _DELETE = "create_interaction_response", "delete_original_interaction_response"
_WITH_A_TOKEN = (
    _RESPOND,
    _DELETE,
    "edit_original_interaction_response",
    "edit_webhook_message",
    "execute_webhook",
)


@dataclass(slots=True)
class _Asked:
    """An interaction, for code that has only its token. That may run in any task."""

    channel: str
    account: str
    turn: Turn | None  # Until it has had its answer.
    stop_owing: Callable[[], None] | None = None  # While Discord shows "thinking".

    def settle(self, *, answered: bool) -> None:
        turn, stop_owing, self.turn, self.stop_owing = self.turn, self.stop_owing, None, None
        if turn is not None and answered:
            turn.wrote()
        if stop_owing is not None:
            stop_owing()


class Sends:
    def __init__(self, library: Library, client: Client, adapter: Adapter[Event]) -> None:
        self._client, self._adapter = client, adapter
        self._http_error = library.module.HTTPException
        self._asked: Any = Adapter.BoundedMap(_MAX_INTERACTIONS)  # By the hash of the token.
        wrap(adapter, client.http, "request", self._around_request)
        for name in _WITH_A_TOKEN:
            wrap_class(adapter, library.find(WEBHOOKS), name, partial(_around_webhook, name), self)
        adapter.on_forget(self._forget)
        adapter.on_detach(self._settle_all)

    def expect_response(self, interaction: Interaction, turn: Turn) -> None:
        with self._adapter.contained("expect a response"):
            channel, account = f"discord:{interaction.channel_id}", f"discord:{interaction.user.id}"
            self._asked.put(hash(interaction.token), _Asked(channel, account, turn))

    def expects(self, token: str) -> bool:
        return hash(token) in self._asked

    def _forget(self, account: str) -> None:
        def goes(_: int, asked: _Asked) -> bool:
            return asked.account == account and not (asked.turn and asked.turn.unfinished)

        self._asked.discard_where(goes)

    def cut_short(self) -> None:
        """The bot is closing, so whatever shows "thinking" will get no response from it."""
        for _, asked in self._asked.items():
            if asked.turn is not None and asked.stop_owing is not None:
                asked.turn.fail(asyncio.CancelledError())
        self._settle_all()

    def _settle_all(self) -> None:
        for _, asked in self._asked.items():
            asked.settle(answered=False)

    async def _around_request(
        self, inner: Function, /, route: Any, *args: Any, **named: Any
    ) -> Any:
        is_send = self._adapter.attached and (route.method, route.path) in _TO_A_CHANNEL
        try:
            result = await inner(route, *args, **named)
        except asyncio.CancelledError:
            self._end_global_limit()
            raise
        except Exception as error:
            if is_send:
                self.note_refusal(error, f"discord:{route.channel_id}")
            raise
        if is_send:
            with self._adapter.contained("follow a request"):
                self._adapter.wrote(f"discord:{route.channel_id}", reply_to=_replied_to(result))
        return result

    def _end_global_limit(self) -> None:
        """The request that meets this limit holds up all others: for ever, if it is cancelled."""
        with self._adapter.contained("end a rate limit"):
            if (over := global_limit_of(self._client)) and not over.is_set():
                asyncio.get_running_loop().call_later(_GLOBAL_LIMIT_LASTS, over.set)

    def note_refusal(self, error: Any, channel: str | None = None) -> None:
        code = error.code if isinstance(error, self._http_error) else None
        if code != ALREADY_ACKNOWLEDGED:
            self._adapter.refused(error, channel)

    def note_use(self, token: str, method: str, named: dict[str, Any], result: Any) -> None:
        """Follow a call of one of `_WITH_A_TOKEN` that has succeeded."""
        with self._adapter.contained("follow a request"):
            kind = _kind_of_response(named) if method == _RESPOND else MESSAGE
            is_message = method != _DELETE and kind in (MESSAGE, _UPDATE)
            asked: _Asked | None = self._asked.get(hash(token))
            if is_message and asked is not None:
                self._adapter.wrote(asked.channel, reply_to=asked.account)
            elif is_message and isinstance(result, dict) and "channel_id" in result:
                self._adapter.wrote(f"discord:{result['channel_id']}")
            elif is_message or kind == _MODAL:
                self._adapter.sent(answers=False)
            if asked is not None and asked.turn is not None:
                if kind == THINKING:
                    asked.stop_owing = asked.turn.owe_reply(TOKEN_LASTS)
                else:
                    asked.settle(answered=is_message)


async def _around_webhook(
    method: str, bots: list[Sends], inner: Function, /, *args: Any, **named: Any
) -> Any:
    token = args[2] if len(args) > 2 else named.get("token", "")  # After `self` and an id.
    bots = [sends for sends in bots if sends.expects(token)] or bots
    try:
        result = await inner(*args, **named)
    except Exception as error:
        for sends in bots if method != _DELETE else ():
            sends.note_refusal(error)
        raise
    for sends in bots:
        sends.note_use(token, method, named, result)
    return result


def _kind_of_response(named: dict[str, Any]) -> int:
    # discord.py has built the payload by now. With files it is a form, and then a message.
    return int(named.get("type") or (named["params"].payload or {}).get("type", MESSAGE))


def _replied_to(message: Any) -> str | None:
    """Return the person whom a message of the bot's replies to."""
    author = (message.get("referenced_message") or {}).get("author")
    return None if author is None or author.get("bot") else f"discord:{author['id']}"
