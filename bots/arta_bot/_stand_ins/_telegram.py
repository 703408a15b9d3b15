"""A stand-in for Telegram's Bot API."""

import json
import re
import time
from collections import deque
from contextlib import suppress
from itertools import count, islice
from typing import Any

from aiohttp import web

from arta_bot._stand_ins._server import Json, Refusal, Reply, StandIn, json_response
from arta_core._adapter_api import units

_ENTITY = re.compile(r"(?<!\S)(/\w+(@\w+)?|@\w+)")
_ACCEPTED = ("sendChatAction", "answerCallbackQuery", "setMyCommands")


class TelegramStandIn(StandIn):
    def __init__(self, token: str = "777:stand-in-telegram-token") -> None:
        super().__init__(token)
        self.me: Json = {
            "id": int(token.partition(":")[0]),
            "is_bot": True,
            "first_name": "ARTA",
            "username": "arta_bot",
            "can_read_all_group_messages": False,
        }
        self.webhook = ""
        self._updates: deque[Json] = deque()
        self._update_ids, self._message_ids = count(1), count(1)
        self._polls = 0
        self._app.router.add_post("/bot{token}/{method}", self._handle)

    @staticmethod
    def user(user_id: int, name: str) -> Json:
        return {"id": user_id, "is_bot": False, "first_name": name}

    @staticmethod
    def group(chat_id: int, title: str) -> Json:
        return {"id": chat_id, "type": "supergroup", "title": title}

    def message(
        self, user: Json, text: str | None = None, chat: Json | None = None, **fields: Any
    ) -> Json:
        """Return a message from *user*, by default in their chat with the bot."""
        chat = chat or {"id": user["id"], "type": "private", "first_name": user["first_name"]}
        message = {
            "message_id": next(self._message_ids),
            "date": int(time.time()),
            "chat": chat,
            "from": user,
        }
        if text is not None:
            message["text"] = text
            if entities := _entities(text):
                message["entities"] = entities
        return message | fields

    def update(self, **kind: Any) -> Json:
        return {"update_id": next(self._update_ids), **kind}

    def push(self, **kind: Any) -> None:
        """Queue an update for the bot's next poll."""
        self._updates.append(self.update(**kind))
        self._announce()

    def say(
        self, user: Json, text: str | None = None, chat: Json | None = None, **fields: Any
    ) -> None:
        self.push(message=self.message(user, text, chat, **fields))

    def revoke(self) -> None:
        self.token = ""
        self._announce()

    async def _handle(self, request: web.Request) -> web.Response:
        method = request.match_info["method"]
        params = {name: _value(name, str(value)) for name, value in (await request.post()).items()}
        try:
            self._authorise(request)
            self._record(request, method, params)
            result = (
                await self._poll(request, params)
                if method == "getUpdates"
                else self._do(method, params)
            )
        except Refusal as refusal:
            body: Json = {
                "ok": False,
                "error_code": refusal.status,
                "description": refusal.description,
            }
            if refusal.status == 429:
                body["parameters"] = {"retry_after": 1}
            return json_response(body, refusal.status)
        return json_response({"ok": True, "result": result})

    def _authorise(self, request: web.Request) -> None:
        if request.match_info["token"] != self.token:
            raise Refusal(401, "Unauthorized")

    def _do(self, method: str, params: Json) -> object:
        match method:
            case "getMe":
                return self.me
            case "getWebhookInfo":
                pending = len(self._updates)
                return {
                    "url": self.webhook,
                    "has_custom_certificate": False,
                    "pending_update_count": pending,
                }
            case "setWebhook" | "deleteWebhook":
                self.webhook = params.get("url", "")
            case "sendMessage":
                return self._send(params)
            case _ if method not in _ACCEPTED:
                raise Refusal(404, "Not Found")
        return True

    def _send(self, params: Json) -> Json:
        text = params.get("text", "")
        if not text.strip():
            raise Refusal(400, "Bad Request: message text is empty")
        if units(text) > 4096:
            raise Refusal(400, "Bad Request: message is too long")
        if params.get("message_thread_id") == 1:
            raise Refusal(400, "Bad Request: message thread not found")
        self.replies.append(Reply(params["chat_id"], text, params))
        self._announce()
        kind = "private" if params["chat_id"] > 0 else "supergroup"
        return self.message(self.me, text, {"id": params["chat_id"], "type": kind})

    async def _poll(self, request: web.Request, params: Json) -> list[Json]:
        while self._updates and self._updates[0]["update_id"] < params.get("offset", 0):
            self._updates.popleft()
        self._polls = mine = self._polls + 1
        self._announce()
        with suppress(TimeoutError):
            await self.until(
                lambda: self._updates or self._polls != mine or self.webhook or not self.token,
                params.get("timeout", 0),
            )
        self._authorise(request)
        if self.webhook:
            raise Refusal(409, "Conflict: can't use getUpdates method while webhook is active")
        if self._polls != mine:
            raise Refusal(409, "Conflict: terminated by other getUpdates request")
        return list(islice(self._updates, 100))


def _entities(text: str) -> list[Json]:
    return [
        {
            "type": "bot_command" if found[0].startswith("/") else "mention",
            "offset": units(text[: found.start()]),
            "length": units(found[0]),
        }
        for found in _ENTITY.finditer(text)
    ]


def _value(name: str, raw: str) -> Any:
    """The library sends a form in which every value but a string is JSON."""
    try:
        return raw if name == "text" else json.loads(raw)
    except ValueError:
        return raw
