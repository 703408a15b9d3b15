"""The bot's Telegram side: signing in, polling through any outage, and answering."""

import asyncio
import json
import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar
from datetime import timedelta
from functools import partial
from typing import Any, TypeAlias

import httpx
from telegram import Message, MessageEntity, Update
from telegram.constants import ChatAction, MessageLimit
from telegram.error import (
    BadRequest,
    Conflict,
    EndPointNotFound,
    Forbidden,
    InvalidToken,
    RetryAfter,
    TelegramError,
)
from telegram.ext import Application, MessageHandler, filters
from telegram.request import HTTPXRequest

import arta_telegram
from arta_bot._errors import BadSetting, Failure, Outage, Unreachable
from arta_bot._outages import Backoff, Health, retrying
from arta_bot._replies import Replies, split
from arta_bot._settings import Settings, revealed
from arta_core import Arta
from arta_core._operator import one_line, units

App: TypeAlias = Application[Any, Any, Any, Any, Any, Any]

NAME = "Telegram"
_NEW_TOKEN = "set TELEGRAM_BOT_TOKEN to the one that @BotFather shows under /mybots"
_WEBHOOK = "this bot has a webhook, so another program serves it"
_WEBHOOK_CURE = "use another token, or remove the webhook yourself with deleteWebhook"
_READ_TIMEOUT = 15.0  # The library's 5 s would let a reply's next part overtake a slow one.
_CONNECTIONS = 256  # As the library has them, unless it is given a request of our own.
_TURNED_AWAY = (429, 502, 503)
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)

# Without a list, Telegram keeps whichever one this token was last polled with.
_UPDATE_KINDS = ["message", "edited_message", "callback_query", "my_chat_member", "chat_member"]
_LONG_POLL, _LEEWAY = 25, 5  # Seconds that Telegram may hold a poll, and that its answer may take.
_LONGEST_PAUSE = 30.0
# Two pollers evict each other in turn, so a poll that completes proves little. The first after a
# conflict gives the rival time to show, and the rival is gone only once its longest pause is over.
_POLL_AFTER_CONFLICT, _RIVAL_RETURNS_WITHIN = 5, 90.0

_MENTION = re.compile(r"(?<!\w)@\w{3,32}")
_MAX_ENTITIES = 100  # Telegram reads no more.
# The fields of a rich message's blocks that hold words, or more blocks, in reading order.
_BLOCK_FIELDS = ("summary", "text", "expression", "blocks", "caption", "credit")

log = logging.getLogger("arta_bot")
# Only answers are retried here. Signing in has its own pauses, and so have ARTA's notices.
_in_an_update = ContextVar("in_an_update", default=False)


class TelegramBot:
    name = NAME

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    async def check(self) -> list[str]:
        application = _new_application(self._settings)
        try:
            await _sign_in(application)
            me = application.bot.bot
        finally:
            await _sign_out(application)
        name = f"@{one_line(me.username)}"
        lines = [f"Telegram: the token is that of {name}."]
        if not me.can_read_all_group_messages:
            lines.append(
                f"Telegram: privacy mode is on, so in groups people must type /elsewhere{name}. "
                "To see all messages, make the bot an admin, or use /setprivacy and add it again."
            )
        return lines

    async def serve(self, arta: Arta, replies: Replies, health: Health) -> None:
        settings = self._settings

        async def respond(update: Update, context: object) -> None:
            message = update.message
            if message and arta_telegram.is_addressed(update) and (text := _text_of(message)):
                await replies.respond(text, TelegramChat(message))

        application = _new_application(settings)
        application.add_handler(MessageHandler(filters.UpdateType.MESSAGE, respond, block=False))
        track = arta_telegram.is_addressed if settings.arta_track == "addressed" else None
        attachment = arta_telegram.attach(
            application, arta, track=track, stoppable=settings.arta_stoppable
        )
        poller = Poller(application, health)
        try:
            await health.outlast(partial(_sign_in, application))
            _in_an_update.set(True)  # For the tasks that handle updates, which descend from this.
            await application.start()
            log.info("Telegram: connected as @%s", one_line(application.bot.username))
            await poller.run()
        finally:
            if application.running:
                await asyncio.gather(replies.cut_off(), poller.confirm())
                await application.stop()  # This sends the notices that are due.
            attachment.detach()
            await _sign_out(application)


def _new_application(settings: Settings) -> App:
    token = revealed(settings.telegram_bot_token)
    if not re.fullmatch(r"[0-9]+:[!-~]+", token):
        raise BadSetting(f"Telegram: a token looks like 123456:ABC-def; {_NEW_TOKEN}")
    builder = (
        Application.builder().token(token).updater(None).job_queue(None).concurrent_updates(True)
    )
    if url := settings.arta_telegram_api_url:
        builder.base_url(f"{url}/bot").base_file_url(f"{url}/file/bot")
    return builder.request(_RetryingRequest(_CONNECTIONS, read_timeout=_READ_TIMEOUT)).build()


async def _sign_in(application: App) -> None:
    """Try once. Raise BadSetting or Outage."""
    try:
        await application.initialize()
        webhook = await application.bot.get_webhook_info()
    except InvalidToken as error:  # Its text holds the token.
        if not _refuses_the_token(error):
            address = application.bot.base_url.removesuffix(f"/bot{application.bot.token}")
            raise BadSetting(
                f"Telegram: {address} answered 404, so it is no Bot API server or the token was "
                f"refused; check ARTA_TELEGRAM_API_URL, or {_NEW_TOKEN}"
            ) from None
        raise BadSetting(f"Telegram: the token was refused; {_NEW_TOKEN}") from None
    except Exception as error:
        await _sign_out(application)  # Else some versions of the library skip getMe the next time.
        raise _outage_of(error) from None
    if webhook.url:
        raise BadSetting(f"Telegram: {_WEBHOOK}; {_WEBHOOK_CURE}")


async def _sign_out(application: App) -> None:
    await application.shutdown()
    await application.bot.shutdown()  # The application skips it after a failed sign-in.


def _outage_of(error: Exception) -> Outage:
    return Unreachable(
        NAME,
        f"no usable answer ({type(error).__name__})",
        "check the network and ARTA_TELEGRAM_API_URL",
        pause=_asked_pause(error) if isinstance(error, RetryAfter) else 0,
    )


class _TryLater(Exception):
    """The server has turned a call away, and done nothing of it."""

    def __init__(self, status: int, body: bytes) -> None:
        self.answer = status, body


class _RetryingRequest(HTTPXRequest):
    """Repeats a call that surely did not arrive. Only here is an answer's status still known.

    Telegram cannot tell a retry from a new message, so a call that may have arrived is left. That
    includes a 500, which a server gives to the calls in flight as it restarts, and a 504.
    """

    async def do_request(self, url: str, *args: Any, **kwargs: Any) -> tuple[int, bytes]:
        once = partial(super().do_request, url, *args, **kwargs)
        if not _in_an_update.get() or url.endswith("/sendChatAction"):
            return await once()

        async def attempt() -> tuple[int, bytes]:
            status, body = await once()
            if status in _TURNED_AWAY:
                raise _TryLater(status, body)
            return status, body

        try:
            return await retrying(attempt, _pause_for)
        except _TryLater as refusal:
            return refusal.answer


def _pause_for(error: Exception, usual: float) -> float | None:
    if not isinstance(error, _TryLater):
        return usual if isinstance(error.__cause__, _NEVER_SENT) else None
    try:
        return float(json.loads(error.answer[1])["parameters"]["retry_after"])
    except (ValueError, LookupError, TypeError):
        return usual


def _asked_pause(error: RetryAfter) -> float:
    with warnings.catch_warnings(action="ignore"):  # That it is changing from int to timedelta.
        pause = error.retry_after
    return pause.total_seconds() if isinstance(pause, timedelta) else pause


class Poller:
    """Stands in for the library's Updater.

    That one deletes the token's webhook, hides a revoked token, and never gets past an update that
    it cannot parse.
    """

    def __init__(self, application: App, health: Health) -> None:
        self._application, self._health = application, health
        self._offset = 0
        warnings.filterwarnings("ignore", "Please use 'Bot.getUpdates'")

    async def run(self) -> None:
        """Poll until cancelled, or raise Failure if the token is revoked."""
        backoff = Backoff(_LONGEST_PAUSE)
        wait = 0  # The first poll returns at once, so that health is known even if nobody writes.
        while True:
            try:
                for data in await self._fetch(wait):
                    self._enqueue(data)
            except Exception as error:
                if _refuses_the_token(error):
                    raise Failure(f"Telegram: the token was revoked; {_NEW_TOKEN}") from None
                outage = _conflict(error) if isinstance(error, Conflict) else _outage_of(error)
                self._health.lost(outage)
                wait = _POLL_AFTER_CONFLICT if outage.recurs_within else 0
                await backoff.wait(outage.pause)
            else:
                self._health.heard(_LONG_POLL + 2 * _LEEWAY)
                wait = _LONG_POLL
                if not self._health.in_outage:
                    backoff.reset()

    async def confirm(self) -> None:
        """Tell Telegram what was received, or the next start gets the last updates again."""
        if self._offset:
            with suppress(TelegramError, TimeoutError):
                async with asyncio.timeout(1):
                    await self._fetch(0)

    async def _fetch(self, wait: int) -> Any:
        request = {"offset": self._offset, "timeout": wait, "allowed_updates": _UPDATE_KINDS}
        return await self._application.bot.do_api_request(
            "getUpdates", request, read_timeout=wait + _LEEWAY
        )

    def _enqueue(self, data: dict[str, Any]) -> None:
        self._offset = data["update_id"] + 1
        try:
            update = Update.de_json(data, self._application.bot)
        except Exception as error:
            log.warning(
                "Telegram: skipped an update that cannot be read (%s)", type(error).__name__
            )
        else:
            self._application.update_queue.put_nowait(update)


def _refuses_the_token(error: Exception) -> bool:
    """The library raises the same for a 401 and for a 404, which a proxy gives in an outage."""
    is_either = isinstance(error, InvalidToken | EndPointNotFound)
    return is_either and "not found" not in str(error.__cause__).lower()


def _conflict(error: Conflict) -> Outage:
    if "webhook" in error.message.lower():
        return Outage(NAME, _WEBHOOK, _WEBHOOK_CURE)
    return Outage(
        NAME,
        "another program is polling with this token",
        "stop it or use another token",
        recurs_within=_RIVAL_RETURNS_WITHIN,
    )


def _text_of(message: Message) -> str:
    """Return what the message says, or "" if it has no words."""
    if text := message.text or message.caption:
        return text
    return "\n".join(_lines(message.to_dict().get("rich_message", {}))).strip()


class TelegramChat:
    def __init__(self, message: Message) -> None:
        self._message = message
        # Only its sender and the bot see an ephemeral command, and so it must be with the answer.
        self._ephemeral_id = None if message.id else message.to_dict().get("ephemeral_message_id")

    def split(self, text: str) -> list[str]:
        return split(text, MessageLimit.MAX_TEXT_LENGTH)

    async def send(self, text: str) -> None:
        reply = partial(self._message.reply_text, text, entities=_muted_mentions(text))
        if self._ephemeral_id is None:
            await reply(allow_sending_without_reply=True)
            return
        asker = self._message.from_user
        receiver = {"ephemeral_message_parameters": {"receiver_user_id": asker and asker.id}}
        quote = {"reply_parameters": {"ephemeral_message_id": self._ephemeral_id}}
        try:
            await reply(do_quote=False, api_kwargs=receiver | quote)
        except BadRequest:  # The command can be replied to for only 15 s.
            await reply(do_quote=False, api_kwargs=receiver)

    async def show_typing(self) -> None:
        if self._ephemeral_id is None:  # The whole group would see it.
            await self._message.reply_chat_action(ChatAction.TYPING)

    def is_closed_by(self, error: Exception) -> bool:
        return isinstance(error, Forbidden)


def _muted_mentions(text: str) -> list[MessageEntity] | None:
    """Telegram notifies an @name even in plain text, but not inside code."""
    as_code = [
        MessageEntity(MessageEntity.CODE, units(text[: found.start()]), units(found[0]))
        for found in _MENTION.finditer(text)
    ]
    return as_code[:_MAX_ENTITIES] or None


def _lines(block: dict[str, Any]) -> Iterator[str]:
    """Yield the lines of a rich message, or of one of its blocks."""
    if block.get("type") == "pre":
        yield f"```{block.get('language', '')}\n{_words(block.get('text'))}\n```"
        return
    for item in block.get("items", ()):
        yield f"{item.get('label', '-')} " + "\n".join(_lines(item))
    for row in block.get("cells", ()):
        yield " | ".join(map(_words, row))
    for field in filter(block.get, _BLOCK_FIELDS):
        if field == "blocks":
            for inner in block[field]:
                yield from _lines(inner)
        else:
            yield _words(block[field])


def _words(text: Any) -> str:
    """Rich text is a string, a list of rich texts, or a rich text with a style or a meaning."""
    match text:
        case str():
            return text
        case list():
            return "".join(map(_words, text))
        case {"type": "url", "text": inner, "url": url} if _words(inner) != url:
            return f"{_words(inner)} ({url})"
        case {"text": inner} | {"alternative_text": inner} | {"expression": inner}:
            return _words(inner)
    return ""
