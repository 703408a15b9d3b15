"""Calls of the Bot API: what the host's say about its work, and how ARTA sends a notice."""

import json
import re
from collections.abc import Awaitable, Callable, Collection, Iterator
from typing import Any

from arta_core import Origin
from arta_core.adapter import Adapter, Undeliverable
from arta_telegram._bot import Bot, Refusal
from arta_telegram._fields import Json, Parsed, channel_of, field

_SENDS_OR_EDITS = ("send", "editmessage", "editephemeralmessage", "copymessage", "forwardmessage")
_TYPING = "sendchataction"  # No sign of life: it goes on while a model hangs.
_GENERAL_TOPIC = 1  # Telegram refuses this id.
# An origin does not say which kind of topic it has. But Telegram sets these ids aside for the
# direct messages of channels: https://core.telegram.org/api/bots/ids
_CHANNEL_DIRECT_MESSAGES = range(-4_000_000_000_000, -2_002_147_483_648)
# What a gateway answers while no server is behind it. After a 500 or a 504, one had the message.
_AWAY = (502, 503)
# What httpx, aiohttp and urllib3 raise before they have a connection. A host has only one of them.
_NO_CONNECTION = {
    *("ConnectError", "ConnectTimeout", "PoolTimeout", "ProxyError"),
    *("ClientConnectorError", "ConnectionTimeoutError", "ClientHttpProxyError"),
    *("ConnectTimeoutError", "NewConnectionError"),
}


class Calls:
    """Learns from the host's calls that a turn is alive, and which updates the bot asks for."""

    def __init__(self, adapter: Adapter[Any]) -> None:
        self._adapter = adapter

    async def watch(self, bot: Bot, method: str, params: Json, call: Awaitable[Any]) -> Any:
        if not self._begin(bot, method, params):
            return await call
        try:
            result = await call
        except Exception as error:
            self._refused(error, params)
            raise
        self._sent(method, params, result)
        return result

    def watch_sync(self, bot: Bot, method: str, params: Json, call: Callable[[], Any]) -> Any:
        if not self._begin(bot, method, params):
            return call()
        try:
            result = call()
        except Exception as error:
            self._refused(error, params)
            raise
        self._sent(method, params, result)
        return result

    def _begin(self, bot: Bot, method: str, params: Json) -> bool:
        """Return whether the call sends or edits a message."""
        method = method.lower()  # Telegram ignores its letter case.
        # Read before the call, as a poll can take long. Without it, Telegram keeps its list.
        if method in ("getupdates", "setwebhook") and params.get("allowed_updates") is not None:
            with self._adapter.contained("read allowed_updates"):
                bot.gets_presses = includes_presses(params["allowed_updates"])
        return method.startswith(_SENDS_OR_EDITS) and method != _TYPING and self._adapter.attached

    def _sent(self, method: str, params: Json, result: Parsed) -> None:
        chat_id, person = params.get("chat_id"), None
        if chat_id is None or method.lower().endswith("draft"):
            self._adapter.sent(answers=False)
            return
        if (replied := field(result, "reply_to_message")) is not None:
            with self._adapter.contained("read a reply"):
                person = _sender_of(replied)
        channel = channel_of(chat_id, params.get("business_connection_id"))
        self._adapter.wrote(channel, reply_to=person)

    def _refused(self, error: Exception, params: Json) -> None:
        with self._adapter.contained("read a refusal"):
            if "message is not modified" not in str(error).lower():
                chat_id, business = params.get("chat_id"), params.get("business_connection_id")
                self._adapter.refused(error, channel_of(chat_id, business) if chat_id else None)


def includes_presses(allowed_updates: Collection[str] | None) -> bool:
    kinds = json.loads(allowed_updates) if isinstance(allowed_updates, str) else allowed_updates
    return not kinds or "callback_query" in kinds


def _sender_of(replied: Parsed) -> str | None:
    if field(replied, "forum_topic_created"):  # Every message in a topic replies to its first.
        return None
    sender = field(replied, "from") or field(replied, "from_user")
    return None if sender is None or field(sender, "is_bot") else f"telegram:{field(sender, 'id')}"


# ARTA's own messages


async def send(bot: Bot, chat_id: int, text: str, topic: int | None, **fields: Any) -> None:
    fields["message_thread_id"] = None if topic == _GENERAL_TOPIC else topic
    given = {name: value for name, value in fields.items() if value is not None}
    await bot.send_message(chat_id, text, given)


def notice_chat(asker: Origin) -> int | None:
    """Return the chat for a notice. A business chat gets none: it would be in the owner's name."""
    found = re.fullmatch(r"telegram:(-?[0-9]+)", asker.channel)
    return int(found[1]) if found else None


async def send_notice(bot: Bot, asker: Origin, text: str, moved_to: int | None = None) -> None:
    if (chat_id := moved_to or notice_chat(asker)) is None:
        raise Undeliverable(closed=True)
    topic = int(asker.thread) if asker.thread else None
    try:
        if chat_id in _CHANNEL_DIRECT_MESSAGES:
            await send(bot, chat_id, text, None, direct_messages_topic_id=topic)
        else:
            await send(bot, chat_id, text, topic)
    except Undeliverable:
        raise
    except Exception as error:
        refusal = bot.refusal_in(error)
        if refusal is None or refusal.migrate_to_chat_id is None or moved_to is not None:
            raise _meaning_of(error, refusal) from None
        new_id = refusal.migrate_to_chat_id
    else:
        return
    await send_notice(bot, asker, text, new_id)


def _meaning_of(error: Exception, refusal: Refusal | None) -> Undeliverable:
    if refusal is None:
        never_left = not _NO_CONNECTION.isdisjoint(_classes_behind(error))
        return Undeliverable(retry_after=0 if never_left else None)
    if refusal.status == 403 or "chat not found" in refusal.description.lower():
        return Undeliverable(closed=True)
    # Any other 4xx may pass too: a closed topic is opened, or a right is given back.
    not_sent = 400 <= refusal.status < 500 or refusal.status in _AWAY
    return Undeliverable(retry_after=(refusal.retry_after or 0) if not_sent else None)


def _classes_behind(error: BaseException | None) -> Iterator[str]:
    while error is not None:
        yield from (kind.__name__ for kind in type(error).__mro__)
        error = error.__cause__ or error.__context__
