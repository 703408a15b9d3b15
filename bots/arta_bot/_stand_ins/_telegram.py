"""A stand-in for Telegram's Bot API."""

import json
import time
from collections import deque
from contextlib import suppress
from itertools import count, islice
from typing import Any

from aiohttp import web

from arta_bot._stand_ins import _telegram_payloads as payloads
from arta_bot._stand_ins._server import Json, Refusal, Reply, StandIn, json_response

_STRINGS = ("text", "callback_query_id", "business_connection_id")
_ONLY_IF_LISTED = ("chat_member", "message_reaction", "message_reaction_count")
_LONGEST_TOAST = 200
_RECENT = 200  # Messages that a reply can quote.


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
        self.allowed_updates: list[str] = []  # As last given. Empty means the usual kinds.
        self.accepted = {"sendChatAction", "setMyCommands"}  # Methods that only return True.
        self.presses: set[str] = set()  # The ids of those whose button still spins.
        self._chats: dict[int, Json] = {}
        self._recent: deque[Json] = deque(maxlen=_RECENT)
        self._updates: deque[Json] = deque()
        self._update_ids, self._message_ids = count(1), count(1)
        self._polls = 0
        self._app.router.add_route("*", "/bot{token}/{method}", self._handle)

    @staticmethod
    def user(user_id: int, name: str, language: str | None = None) -> Json:
        user = {"id": user_id, "is_bot": False, "first_name": name}
        return user if language is None else user | {"language_code": language}

    @staticmethod
    def group(chat_id: int, title: str) -> Json:
        return {"id": chat_id, "type": "supergroup", "title": title}

    def message(
        self, user: Json, text: str | None = None, chat: Json | None = None, **fields: Any
    ) -> Json:
        """Return a message from *user*, by default in their chat with the bot."""
        chat = chat or {"id": user["id"], "type": "private", "first_name": user["first_name"]}
        self._chats[chat["id"]] = chat
        message = {
            "message_id": next(self._message_ids),
            "date": int(time.time()),
            "chat": chat,
            "from": user,
        }
        if text is not None:
            message["text"] = text
            if entities := payloads.entities(text):
                message["entities"] = entities
        self._recent.append(message | fields)
        return message | fields

    def update(self, **kind: Any) -> Json:
        return {"update_id": next(self._update_ids), **kind}

    def push(self, **kind: Any) -> None:
        """Queue an update for the bot's next poll, unless the bot has not asked for its kind."""
        (name,) = kind
        if name in self.allowed_updates if self.allowed_updates else name not in _ONLY_IF_LISTED:
            self._updates.append(self.update(**kind))
            self._announce()

    def say(
        self, user: Json, text: str | None = None, chat: Json | None = None, **fields: Any
    ) -> None:
        self.push(message=self.message(user, text, chat, **fields))

    def callback_query(self, user: Json, message: Json, data: str) -> Json:
        query_id = str(next(self._message_ids))
        self.presses.add(query_id)
        return {
            "id": query_id,
            "from": user,
            "chat_instance": str(message["chat"]["id"]),
            "message": message,
            "data": payloads.checked_data(data),
        }

    def press(self, user: Json, reply: Reply, label: str = "", *, data: str | None = None) -> str:
        """Press a button of *reply*, or send any *data*, as a client can. Return the query's id."""
        query = self.callback_query(user, reply.message, data or reply.button(label).data)
        self.push(callback_query=query)
        return str(query["id"])

    async def _handle(self, request: web.Request) -> web.Response:
        method = request.match_info["method"]
        # Telegram takes parameters from the address and from the body, even that of a GET.
        given = {**request.query, **await request.clone(method="POST").post()}
        params = {name: _value(name, str(value)) for name, value in given.items()}
        try:
            self._authorise(request)
            async with self._call(request, method, params):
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
            if refusal.details or refusal.status == 429:
                body["parameters"] = refusal.details or {"retry_after": 1}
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
                return self._webhook_info()
            case "setWebhook" | "deleteWebhook":
                self.webhook = params.get("url", "")
                self.allowed_updates = params.get("allowed_updates", self.allowed_updates)
            case "sendMessage":
                self.replies.append(reply := self._reply_for(params))
                return reply.message
            case "answerCallbackQuery":
                self._answer_press(params)
            case _ if method not in self.accepted:
                raise Refusal(404, "Not Found")
        return True

    def _webhook_info(self) -> Json:
        info = {
            "url": self.webhook,
            "has_custom_certificate": False,
            "pending_update_count": len(self._updates),
        }
        return info | {"allowed_updates": self.allowed_updates} if self.allowed_updates else info

    def _reply_for(self, params: Json) -> Reply:
        text, buttons = payloads.checked_text(params), payloads.checked_buttons(params)
        chat_id = params["chat_id"]
        unseen = {"id": chat_id, "type": "private" if chat_id > 0 else "supergroup"}
        message = self.message(self.me, text, self._chats.get(chat_id, unseen))
        quoted = params.get("reply_parameters", {}).get("message_id")
        for earlier in self._recent if quoted else ():
            if earlier["message_id"] == quoted:
                message["reply_to_message"] = earlier
        if "inline_keyboard" in params.get("reply_markup", {}):
            message["reply_markup"] = params["reply_markup"]
        return Reply(chat_id, text, params, False, message, buttons)

    def _answer_press(self, params: Json) -> None:
        if len(params.get("text", "")) > _LONGEST_TOAST:
            raise Refusal(400, "Bad Request: MESSAGE_TOO_LONG")
        if params["callback_query_id"] not in self.presses:
            raise Refusal(400, "Bad Request: query is too old or query ID is invalid")
        self.presses.remove(params["callback_query_id"])

    async def _poll(self, request: web.Request, params: Json) -> list[Json]:
        while self._updates and self._updates[0]["update_id"] < params.get("offset", 0):
            self._updates.popleft()
        self.allowed_updates = params.get("allowed_updates", self.allowed_updates)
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


def _value(name: str, raw: str) -> Any:
    """A library sends a form in which every value but a string is JSON."""
    try:
        return raw if name in _STRINGS else json.loads(raw)
    except ValueError:
        return raw
