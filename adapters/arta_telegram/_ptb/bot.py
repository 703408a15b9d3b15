"""python-telegram-bot's Bot and its errors, and the private parts that ARTA relies on."""

from contextlib import suppress
from datetime import timedelta
from typing import Any, TypeAlias

import telegram
from telegram.error import ChatMigrated, RetryAfter
from telegram.ext import Application, ConversationHandler, filters

from arta_core.adapter import Adapter, Undeliverable
from arta_telegram._bot import Bot, Refusal, status_in
from arta_telegram._fields import Json
from arta_telegram._updates import Incoming, contents_of

AnyApplication: TypeAlias = Application[Any, Any, Any, Any, Any, Any]


def require(application: AnyApplication) -> None:
    library, versions = f"python-telegram-bot {telegram.__version__}", "20.8 to 22.8"
    for owner, *paths in (
        (
            application,
            "_initialized",
            "_job_queue",
            "bot._do_post",
            "update_queue._unfinished_tasks",
        ),
        (ConversationHandler, "_conversations", "_get_key", "timeout_jobs"),
        (filters, "_MergedFilter.or_filter", "_InvertedFilter.inv_filter", "_XORFilter.xor_filter"),
        (telegram, "LinkPreviewOptions", "request.BaseRequest._request_wrapper"),
    ):
        Adapter.require(library, versions, owner, *paths)


def read(event: telegram.TelegramObject) -> Incoming:
    bot = Bot()
    with suppress(RuntimeError, AttributeError):  # It has no bot, or that is not initialised.
        own = event.get_bot()
        bot = getattr(own, "_arta_bot", bot)
        bot.identify(own.id, own.username)
    return Incoming(event, bot, *contents_of(event))


class PtbBot(Bot):
    def __init__(self, application: AnyApplication) -> None:
        super().__init__()
        self._application, self._bot = application, application.bot

    async def send_message(self, chat_id: int, text: str, fields: Json) -> None:
        if not self._application._initialized:
            raise Undeliverable(retry_after=0)
        await self._bot.send_message(
            chat_id,
            text,
            parse_mode=None,  # Else the host's Defaults would parse a name as markup.
            link_preview_options=telegram.LinkPreviewOptions(is_disabled=True),
            api_kwargs=fields,  # So buttons stay out of the cache of `arbitrary_callback_data`.
        )

    async def answer_callback_query(self, query_id: str, text: str | None) -> None:
        await self._bot.answer_callback_query(query_id, text)

    async def allowed_updates(self) -> list[str] | None:
        return list((await self._bot.get_webhook_info()).allowed_updates)

    def refusal_in(self, error: Exception) -> Refusal | None:
        if isinstance(error, RetryAfter):
            # From 22.2 on, the public property warns that its type is going to change.
            pause = error._retry_after if hasattr(error, "_retry_after") else error.retry_after
            seconds = pause.total_seconds() if isinstance(pause, timedelta) else pause
            return Refusal(429, retry_after=seconds)
        if isinstance(error, ChatMigrated):
            return Refusal(400, migrate_to_chat_id=error.new_chat_id)
        status = status_in(error, "_request_wrapper", "code")
        return None if status is None else Refusal(status, str(error))
