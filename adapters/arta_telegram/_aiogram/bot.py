"""aiogram's Bot and its errors."""

from typing import Any
from weakref import WeakValueDictionary

import aiogram
from aiogram import exceptions
from aiogram.methods import SendMessage

from arta_telegram._bot import Bot, Refusal, status_in
from arta_telegram._fields import Json
from arta_telegram._updates import Incoming, contents_of

# By id, as a host may make a new Bot for each request. Their dispatchers' hooks keep them.
met = WeakValueDictionary[int, "AiogramBot"]()


def read(event: Any) -> Incoming:
    own = getattr(event, "bot", None)
    bot = met.get(own.id) or AiogramBot(own) if isinstance(own, aiogram.Bot) else Bot()
    return Incoming(event, bot, *contents_of(event))


class AiogramBot(Bot):
    def __init__(self, own: aiogram.Bot) -> None:
        me = getattr(own, "_me", None)  # Polling has asked for it.
        super().__init__(own.id, me and me.username)
        self.own = own

    async def learn_username(self) -> None:
        self.username = (await self.own.me()).username

    async def send_message(self, chat_id: int, text: str, fields: Json) -> None:
        # Not validated, since an older release would refuse a newer field.
        method = SendMessage.model_construct(
            chat_id=chat_id,
            text=text,
            parse_mode=None,  # Else the host's default would parse a name as markup.
            link_preview_options=aiogram.types.LinkPreviewOptions(is_disabled=True),
            disable_web_page_preview=None,
            **fields,
        )
        await self.own(method)

    async def answer_callback_query(self, query_id: str, text: str | None) -> None:
        await self.own.answer_callback_query(query_id, text)

    async def allowed_updates(self) -> list[str] | None:
        return (await self.own.get_webhook_info()).allowed_updates

    def refusal_in(self, error: Exception) -> Refusal | None:
        if isinstance(error, exceptions.TelegramRetryAfter):
            return Refusal(429, retry_after=error.retry_after)
        if isinstance(error, exceptions.TelegramMigrateToChat):
            return Refusal(400, migrate_to_chat_id=error.migrate_to_chat_id)
        status = status_in(error, "check_response", "status_code")
        return None if status is None else Refusal(status, str(error))
