"""Telegram with edits, topics, ephemeral and rich messages, and chats that block the bot."""

import time
from typing import Any

from arta_bot._stand_ins import Refusal, Reply, _telegram
from arta_bot._stand_ins import _telegram_payloads as payloads
from arta_bot._stand_ins._server import Json
from tests.stand_ins.server import StandIn

_EPHEMERAL_REPLY_WITHIN = 15


def rich(*blocks: str | Json) -> Json:
    """Return a `rich_message`. A string is a paragraph, with its mentions and commands marked."""
    return {"blocks": [_paragraph(block) if isinstance(block, str) else block for block in blocks]}


def _paragraph(text: str) -> Json:
    pieces = [_marked(piece) for piece in payloads.ENTITY.split(text) if piece]
    return {"type": "paragraph", "text": text if pieces == [text] else pieces}


def _marked(piece: str) -> str | Json:
    if not payloads.ENTITY.fullmatch(piece):
        return piece
    if piece.startswith("@"):
        return {"type": "mention", "text": piece, "username": piece[1:]}
    return {"type": "bot_command", "text": piece, "bot_command": piece[1:]}


class TelegramStandIn(_telegram.TelegramStandIn, StandIn):
    rich = staticmethod(rich)

    def __init__(self, *token: str) -> None:
        super().__init__(*token)
        self.blocked: set[int] = set()  # The chats that have blocked or removed the bot.
        self.messages: dict[int, Json] = {}  # The bot's own, as they now read.
        self.ephemeral: dict[int, Json] = {}  # Anyone's, by ephemeral_message_id.

    def whisper(self, user: Json, text: str, chat: Json, **fields: Any) -> Json:
        """Send an ephemeral command, which only *user* and the bot see, and return it."""
        message = self._as_ephemeral(self.message(user, text, chat, **fields), self.me)
        self.push(message=message)
        return message

    @property
    def has_delivered_all(self) -> bool:
        """Whether the bot has confirmed each update, by polling past it."""
        return not self._updates

    def revoke(self) -> None:
        self.token = ""
        self._announce()

    def _do(self, method: str, params: Json) -> object:
        if params.get("chat_id") in self.blocked:
            raise Refusal(403, "Forbidden: bot was blocked by the user")
        if method == "editMessageText":
            return self._edit(self.messages.get(params["message_id"]), params)
        if method == "editEphemeralMessageText":
            self._edit(self.ephemeral.get(params["ephemeral_message_id"]), params)
            return True
        return super()._do(method, params)

    def _reply_for(self, params: Json) -> Reply:
        if (topic := params.get("message_thread_id")) == 1:
            raise Refusal(400, "Bad Request: message thread not found")
        receiver = params.get("ephemeral_message_parameters", {}).get("receiver_user_id")
        self._check_replied_to(params.get("reply_parameters", {}), ephemeral=bool(receiver))
        reply = super()._reply_for(params)
        if topic:
            reply.message.update(message_thread_id=topic, is_topic_message=True)
        if receiver:
            hidden = self._as_ephemeral(reply.message, self.user(receiver, "Receiver"))
            return reply._replace(ephemeral=True, message=hidden)
        self.messages[reply.message["message_id"]] = reply.message
        return reply

    def _check_replied_to(self, target: Json, *, ephemeral: bool) -> None:
        if "ephemeral_message_id" in target:
            asked = self.ephemeral.get(target["ephemeral_message_id"])
            if not (ephemeral and asked and time.time() - asked["date"] < _EPHEMERAL_REPLY_WITHIN):
                raise Refusal(400, "Bad Request: message to be replied not found")
        elif target.get("message_id") == 0 and not target.get("allow_sending_without_reply"):
            raise Refusal(400, "Bad Request: message to be replied not found")

    def _as_ephemeral(self, message: Json, receiver: Json) -> Json:
        number = message["message_id"]
        hidden = {"message_id": 0, "ephemeral_message_id": number, "receiver_user": receiver}
        self.ephemeral[number] = message | hidden
        return self.ephemeral[number]

    def _edit(self, message: Json | None, params: Json) -> Json:
        if message is None or message["chat"]["id"] != params["chat_id"]:
            raise Refusal(400, "Bad Request: message to edit not found")
        text, buttons = payloads.checked_text(params), payloads.checked_buttons(params)
        if (text, params.get("reply_markup")) == (message["text"], message.get("reply_markup")):
            raise Refusal(400, "Bad Request: message is not modified")
        message.pop("reply_markup", None)  # An edit without a keyboard removes it.
        message |= {
            "text": text,
            "entities": payloads.entities(text),
            "edit_date": int(time.time()),
        }
        if "reply_markup" in params:
            message["reply_markup"] = params["reply_markup"]
        ephemeral = "ephemeral_message_id" in message
        self.edits.append(Reply(params["chat_id"], text, params, ephemeral, message, buttons))
        return message
