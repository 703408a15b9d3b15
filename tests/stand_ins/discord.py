"""Discord with edits, forms, syncs, bans, closed chats and a gateway that can fail."""

from collections import deque
from functools import partial
from typing import Any

from aiohttp import web

from arta_bot._stand_ins import Refusal, _discord, _discord_gateway, _discord_messages
from arta_bot._stand_ins import _discord_payloads as payloads
from arta_bot._stand_ins._discord import COMMANDS, WEBHOOK, Route
from arta_bot._stand_ins._discord_gateway import INVALID_SESSION, frame_of
from arta_bot._stand_ins._discord_messages import EPHEMERAL, apply, leaves, require
from arta_bot._stand_ins._server import Json
from tests.stand_ins.server import StandIn

_UPDATE, _MODAL = 7, 9  # Kinds of response to an interaction.
_SUBMIT, _TEXT_INPUT = 5, 4  # A kind of interaction, and one of component.


class Gateway(_discord_gateway.Gateway):
    deaf = False  # Leave heartbeats unanswered, as a dead connection does.
    down = False  # Refuse new connections.

    async def close(self, code: int) -> None:
        """Close every connection. The client resumes after 4000, and gives up after 4004."""
        for session in list(self.sessions.values()):
            if session.socket is not None:
                await session.socket.close(code=code)

    async def invalidate(self) -> None:
        """End every session, so that the client must log in again."""
        sessions, self.sessions = self.sessions, {}
        for session in sessions.values():
            if session.socket is not None:
                await session.socket.send_json(frame_of(INVALID_SESSION, False))

    async def handle(self, request: web.Request) -> web.WebSocketResponse:
        if self.down:
            self._note("REFUSED", {})
            raise web.HTTPBadGateway
        return await super().handle(request)

    async def _answer_heartbeat(self, socket: web.WebSocketResponse) -> None:
        if not self.deaf:
            await super()._answer_heartbeat(socket)


class Messages(_discord_messages.Messages):
    _server: "DiscordStandIn"

    def callback(self, body: Json, number: str, token: str) -> Json:
        pending, data = self._unacknowledged(token), body.get("data") or {}
        if body["type"] == _UPDATE:
            self._change(_known(pending.original), data)
        elif body["type"] == _MODAL:
            require(1 <= len(data["custom_id"]) <= 100 and len(data["title"]) <= 45)
            self._server.modals.append(data | {"channel": pending.channel})
        return super().callback(body, number, token)

    def edit_original(self, body: Json, app: str, token: str) -> Json:
        if (pending := self._acknowledged(token)).deferred:
            return super().edit_original(body, app, token)
        return self._change(_known(pending.original), body)

    def edit(self, body: Json, channel: str, number: str) -> Json:
        message = self.sent.get(number)
        if message is None or message["channel_id"] != channel or message["flags"] & EPHEMERAL:
            raise Refusal(404, "Unknown Message", 10008)
        return self._change(message, body)

    def original(self, body: None, app: str, token: str) -> Json:
        return _known(self._acknowledged(token).original)

    def delete(self, body: None, app: str, token: str) -> None:
        pending = self._acknowledged(token)
        pending.original, pending.deferred = None, False

    def edit_followup(self, body: Json, app: str, token: str, number: str) -> Json:
        self._acknowledged(token)
        return self._change(_known(self.sent.get(number)), body)

    def _change(self, message: Json, body: Json) -> Json:
        self._server.edits.append(apply(body, message))
        return message


def _known(message: Json | None) -> Json:
    if message is None:
        raise Refusal(404, "Unknown Message", 10008)
    return message


class DiscordStandIn(_discord.DiscordStandIn, StandIn):
    # As a fault: the 429 with which Discord's proxy bans an address. The library raises it.
    BAN = Refusal(429, "You are being blocked from accessing our API temporarily")

    _gateway_class, _messages_class = Gateway, Messages
    gateway: Gateway
    _messages: Messages

    def __init__(self, *token: str) -> None:
        super().__init__(*token)
        self.modals: deque[Json] = deque()  # Those that `modal` has not returned yet.
        self._closed: set[str] = set()
        self._without_history: set[str] = set()

    def add_server(self, name: str) -> Json:
        """Put the bot in one more server, and return its #general."""
        guild_id = payloads.GUILD_ID + 10 * len(self.guilds)
        channel = payloads.text_channel(next(self._ids), "general", guild_id)
        self._channels[channel["id"]] = channel
        self.guilds.append(payloads.guild(guild_id, name, self.me, [channel]))
        self.dispatch("GUILD_CREATE", self.guilds[-1])
        return channel

    def close_direct_chat(self, user: Json) -> None:
        self._closed.add(payloads.direct_channel(user)["id"])

    def deny_history(self, channel: Json) -> None:
        """Take the permission Read Message History from the bot in *channel*."""
        self._without_history.add(channel["id"])

    async def modal(self) -> Json:
        """Wait for the bot to open its next modal."""
        return await self.until(lambda: self.modals.popleft() if self.modals else None)

    def submit(self, user: Json, modal: Json, *values: str, **fields: Any) -> Json:
        """Fill in the text inputs of *modal*, in order, and send it. Return the interaction."""
        inputs = [item for item in leaves(modal["components"]) if item["type"] == _TEXT_INPUT]
        rows = [
            {
                "type": 1,
                "components": [
                    {"type": _TEXT_INPUT, "custom_id": item["custom_id"], "value": value}
                ],
            }
            for item, value in zip(inputs, values, strict=True)
        ]
        filled = {"custom_id": modal["custom_id"], "components": rows}
        return self.interact(user, filled, modal["channel"], type=_SUBMIT, **fields)

    def _routes(self) -> list[Route]:
        messages, guild_commands = self._messages, "/applications/{app}/guilds/{guild}/commands"
        return [
            *super()._routes(),
            ("gateway", "GET", "/gateway", self._gateway),
            ("sounds", "GET", "/soundboard-default-sounds", lambda body: []),
            ("replace_commands", "PUT", COMMANDS, self._replace_commands),
            ("get_guild_commands", "GET", guild_commands, lambda body, app, guild: []),
            ("edit_command", "PATCH", f"{COMMANDS}/{{number}}", self._edit_command),
            ("delete_command", "DELETE", f"{COMMANDS}/{{number}}", self._delete_command),
            ("edit", "PATCH", "/channels/{channel}/messages/{number}", messages.edit),
            ("get_original", "GET", f"{WEBHOOK}/messages/@original", messages.original),
            ("delete_original", "DELETE", f"{WEBHOOK}/messages/@original", messages.delete),
            ("edit_followup", "PATCH", f"{WEBHOOK}/messages/{{number}}", messages.edit_followup),
        ]

    def _response_for(self, refusal: Refusal) -> web.Response:
        response = super()._response_for(refusal)
        if refusal is self.BAN:
            del response.headers["Via"]
        if refusal.details.get("global"):
            response.headers["X-RateLimit-Global"] = "true"
        return response

    def _message(self, body: Json, channel: str) -> Json:
        if channel in self._closed:
            raise Refusal(403, "Cannot send messages to this user", 50007)
        if channel in self._without_history and "message_reference" in body:
            raise Refusal(400, "Cannot reply without permission to read message history", 160002)
        return super()._message(body, channel)

    def _edit_command(self, body: Json, app: str, number: str) -> Json:
        command = self._registered(number)
        command |= body
        return command

    def _delete_command(self, body: None, app: str, number: str) -> None:
        self.commands.remove(self._registered(number))

    def _registered(self, number: str) -> Json:
        for command in self.commands:
            if command["id"] == number:
                return command
        raise Refusal(404, "Unknown application command", 10063)

    def _replace_commands(self, body: list[Json], app: str) -> list[Json]:
        self.commands = []
        return list(map(partial(self._create_command, app=app), body))
