"""Reaching the Bot API: signing in, retries and polling."""

import asyncio
import logging
import re
import time
import warnings
from collections import deque
from collections.abc import Callable, Coroutine
from contextlib import suppress
from datetime import timedelta
from typing import Any, TypeAlias

from telegram import Update
from telegram.error import (
    BadRequest,
    Conflict,
    EndPointNotFound,
    InvalidToken,
    NetworkError,
    RetryAfter,
    TelegramError,
    TimedOut,
)
from telegram.ext import Application, BaseRateLimiter

from arta_bot._errors import BadSetting, Failure
from arta_bot._retry import retrying
from arta_bot._settings import Settings

App: TypeAlias = Application[Any, Any, Any, Any, Any, Any]

_NEW_TOKEN = "set TELEGRAM_BOT_TOKEN to the one that @BotFather shows under /mybots"
_WEBHOOK = (
    "Telegram: this bot has a webhook, so another program serves it; "
    "use another token, or remove the webhook yourself with deleteWebhook"
)
# Without a list, Telegram keeps whichever one this token was last polled with.
_UPDATE_KINDS = ["message", "edited_message", "callback_query", "my_chat_member", "chat_member"]
_LONG_POLL = 25
_LONGEST_PAUSE = 30.0
# Two pollers evict each other in turn. One or two conflicts are the overlap of a restart; past
# that the newcomer gives up, before the one that has been serving would.
_CONFLICT_WINDOW, _NEWCOMERS_CONFLICTS, _MOST_CONFLICTS = 120.0, 3, 5

log = logging.getLogger("arta_bot")


def new_application(settings: Settings, token: str, *, retries: bool) -> App:
    if not re.fullmatch(r"[0-9]+:[!-~]+", token):
        raise BadSetting(f"Telegram: a token looks like 123456:ABC-def; {_NEW_TOKEN}")
    builder = (
        Application.builder().token(token).updater(None).job_queue(None).concurrent_updates(True)
    )
    if url := settings.arta_telegram_api_url:
        builder.base_url(f"{url}/bot").base_file_url(f"{url}/file/bot")
    return builder.rate_limiter(_Retries()).build() if retries else builder.build()


async def sign_in(application: App) -> None:
    try:
        await application.initialize()
        webhook = await application.bot.get_webhook_info()
    except InvalidToken:  # Its text holds the token.
        raise BadSetting(f"Telegram: the token was refused; {_NEW_TOKEN}") from None
    except TelegramError as error:
        raise Failure(
            f"Telegram: no usable answer ({type(error).__name__}); "
            "check the network and ARTA_TELEGRAM_API_URL"
        ) from None
    if webhook.url:
        raise BadSetting(_WEBHOOK)


async def sign_out(application: App) -> None:
    await application.shutdown()
    await application.bot.shutdown()  # The application skips it after a failed sign-in.


class Poller:
    """Stands in for the library's Updater.

    That one deletes the token's webhook, hides a revoked token, and never gets past an update that
    it cannot parse.
    """

    def __init__(self, application: App) -> None:
        self._application = application
        self._offset = 0
        self._conflicts: deque[float] = deque(maxlen=_MOST_CONFLICTS)
        self._started = time.monotonic()
        warnings.filterwarnings("ignore", "Please use 'Bot.getUpdates'")

    async def run(self) -> None:
        pause = 0.0
        while True:
            try:
                updates = await self._fetch(_LONG_POLL)
            except (InvalidToken, EndPointNotFound):  # The library reports a 401 as either.
                raise Failure(f"Telegram: the token was revoked; {_NEW_TOKEN}") from None
            except TelegramError as error:
                if isinstance(error, Conflict):
                    self._note_conflict(error)
                if not pause:
                    log.warning("Telegram: polling failed (%s); trying again", type(error).__name__)
                pause = min(pause * 2 or 0.5, _LONGEST_PAUSE)
                await asyncio.sleep(_asked_pause(error) if isinstance(error, RetryAfter) else pause)
                continue
            pause = 0.0
            for data in updates:
                self._enqueue(data)

    async def confirm(self) -> None:
        """Tell Telegram what was received, or the next start gets the last updates again."""
        if self._offset:
            with suppress(TelegramError, TimeoutError):
                async with asyncio.timeout(1):
                    await self._fetch(0)

    async def _fetch(self, wait: int) -> Any:
        request = {"offset": self._offset, "timeout": wait, "allowed_updates": _UPDATE_KINDS}
        return await self._application.bot.do_api_request(
            "getUpdates", request, read_timeout=wait + 5
        )

    def _enqueue(self, data: dict[str, Any]) -> None:
        try:
            self._offset = data["update_id"] + 1
            update = Update.de_json(data, self._application.bot)
        except Exception as error:
            log.warning(
                "Telegram: skipped an update that cannot be read (%s)", type(error).__name__
            )
        else:
            self._application.update_queue.put_nowait(update)

    def _note_conflict(self, error: Conflict) -> None:
        if "webhook" in error.message.lower():
            raise Failure(_WEBHOOK) from None
        self._conflicts.append(now := time.monotonic())
        recent = [then for then in self._conflicts if now - then < _CONFLICT_WINDOW]
        is_newcomer = recent[0] - self._started < _LONG_POLL
        if len(recent) >= (_NEWCOMERS_CONFLICTS if is_newcomer else _MOST_CONFLICTS):
            raise Failure(
                "Telegram: another program is polling with this token; stop it or use another token"
            ) from None


class _Retries(BaseRateLimiter[None]):
    """The library sends nothing twice by itself. This covers the command's replies too."""

    async def initialize(self) -> None:
        """It keeps no state."""

    async def shutdown(self) -> None:
        """It keeps no state."""

    async def process_request(
        self,
        callback: Callable[..., Coroutine[Any, Any, Any]],
        args: Any,
        kwargs: dict[str, Any],
        endpoint: str,
        data: dict[str, Any],
        rate_limit_args: None,
    ) -> Any:
        if endpoint == "sendChatAction":
            return await callback(*args, **kwargs)
        return await retrying(lambda: callback(*args, **kwargs), _pause_for)


def _pause_for(error: Exception, usual: float) -> float | None:
    if isinstance(error, RetryAfter):
        return _asked_pause(error)
    # After a timeout the message may well have been sent.
    passing = isinstance(error, NetworkError) and not isinstance(error, BadRequest | TimedOut)
    return usual if passing else None


def _asked_pause(error: RetryAfter) -> float:
    with warnings.catch_warnings(action="ignore"):  # That it is changing from int to timedelta.
        pause = error.retry_after
    return pause.total_seconds() if isinstance(pause, timedelta) else pause
