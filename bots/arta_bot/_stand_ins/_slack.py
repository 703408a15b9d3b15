"""A stand-in for Slack: its Web API, its response URLs and Socket Mode."""

import asyncio
import json
from collections import deque
from contextlib import suppress
from itertools import count
from typing import Any

from aiohttp import web

from arta_bot._stand_ins import _slack_payloads as payloads
from arta_bot._stand_ins._server import Json, Refusal, Reply, StandIn, json_response


class SlackStandIn(StandIn):
    """A call's name is its method, or "respond". Its parameters include its `token`.

    A Refusal's description is the error's code, which Slack mostly sends with the status 200.
    """

    def __init__(self, token: str = "xoxb-stand-in-slack-token") -> None:
        super().__init__(token)
        self.app_token = f"xapp-1-{payloads.APP}-1-stand-in"
        self.tokens = {self.token, self.app_token}  # All that are valid.
        self.acknowledged: dict[int, Json | None] = {}  # By envelope: what the app sent back.
        self.sockets: list[web.WebSocketResponse] = []  # The open ones. The newest gets events.
        self.channel_names: dict[str, str] = {}
        self.me = self.user(payloads.BOT_USER, "arta")
        self.general = self.channel("CGENERAL", "general")
        self._unsent: deque[Json] = deque()
        self._asked_in: dict[int, str] = {}  # By envelope: the chat of a command.
        self._envelope_ids = count(1)
        self._app.router.add_route("*", "/api/{method}", self._api)
        self._app.router.add_post("/respond/{chat}", self._respond)
        self._app.router.add_get("/socket", self._socket_mode)

    @property
    def api_url(self) -> str:
        return f"{self.url}/api"

    @staticmethod
    def user(user_id: str, name: str) -> Json:
        return {"id": user_id, "username": name}

    def channel(self, channel_id: str, name: str) -> Json:
        self.channel_names[channel_id] = name
        return {"id": channel_id, "name": name}

    def response_url(self, chat: str) -> str:
        return f"{self.url}/respond/{chat}"

    # What people do. Without a channel, it is in their chat with the bot.

    def say(self, user: Json, text: str, channel: Json | None = None, **fields: Any) -> str:
        """Send a message, and return its timestamp."""
        events = payloads.message(user["id"], text, (channel or _direct(user))["id"], **fields)
        for event in events:
            self.push("events_api", event)
        return str(events[0]["event"]["ts"])

    def slash(self, user: Json, text: str, channel: Json | None = None) -> None:
        """Send a command, like "/elsewhere stop"."""
        chat = channel or _direct(user)
        body = payloads.command(user, text, chat, response_url=self.response_url(chat["id"]))
        self._asked_in[self.push("slash_commands", body)] = chat["id"]

    def press(self, user: Json, reply: Reply, label: str = "", *, data: str | None = None) -> None:
        """Press the button of *reply* that has this label, or this data."""
        value, chat = data or reply.button(label).data, reply.message["channel"]
        row = payloads.elements(reply.params, "actions")
        button = next(each for each in row if each["value"] == value)
        place = {"id": chat, "name": self.channel_names.get(chat, "directmessage")}
        url = self.response_url(chat)
        self.push("interactive", payloads.press(user, button, place, response_url=url))

    def push(self, kind: str, body: Json, **fields: Any) -> int:
        """Send a request over Socket Mode once the app is connected. Return its envelope's id."""
        number = next(self._envelope_ids)
        self._unsent.append({"type": kind, "envelope_id": str(number), "payload": body} | fields)
        self._announce()
        return number

    # The Web API

    async def _api(self, request: web.Request) -> web.Response:
        method = request.match_info["method"]
        params: Json
        if request.content_type == "application/json":
            params = json.loads(await request.text() or "{}")
        else:
            params = {**request.query, **await request.post()}
        params["token"] = request.headers.get("Authorization", "").removeprefix("Bearer ")
        try:
            async with self._call(request, method, params):
                self._authorise(method, params["token"])
                result = self._do(method, params)
        except Refusal as refusal:
            if refusal.status >= 500:  # These come from a proxy in front of the API.
                return web.Response(status=refusal.status, text="<html>", content_type="text/html")
            headers = {"Retry-After": str(refusal.details.get("retry_after", 1))}
            body = {"ok": False, "error": refusal.description}
            return json_response(body, refusal.status, **headers if refusal.status == 429 else {})
        return json_response({"ok": True} | result)

    def _authorise(self, method: str, token: str) -> None:
        if token not in self.tokens:
            raise Refusal(200, "invalid_auth")
        if token.startswith("xapp-") != (method == "apps.connections.open"):
            raise Refusal(200, "not_allowed_token_type")

    def _do(self, method: str, params: Json) -> Json:
        match method:
            case "auth.test":
                team = {"team_id": payloads.TEAM, "team": payloads.DOMAIN, "url": ""}
                return team | {"user_id": payloads.BOT_USER, "bot_id": payloads.BOT, "user": "arta"}
            case "apps.connections.open":
                return {"url": f"{self.url.replace('http', 'ws')}/socket"}
            case "conversations.info" if params["channel"] in self.channel_names:
                chat = params["channel"]
                return {"channel": {"id": chat, "name": self.channel_names[chat]}}
            case "conversations.replies":  # Bolt's `say` asks in a direct chat's thread.
                return {"messages": []}
            case "chat.postMessage":
                self.replies.append(
                    reply := self._reply(self._chat_in(params), params, ephemeral=False)
                )
                return {"channel": reply.chat, "ts": reply.message["ts"], "message": reply.message}
        raise Refusal(200, "unknown_method")

    def _chat_in(self, params: Json) -> str:
        chat: str = params["channel"]
        return _direct({"id": chat})["id"] if chat.startswith("U") else chat

    async def _respond(self, request: web.Request) -> web.Response:
        params = await request.json()
        try:
            async with self._call(request, "respond", params):
                self._answer_request(request.match_info["chat"], params)
        except Refusal as refusal:
            return web.Response(text=refusal.description, status=max(refusal.status, 400))
        return web.Response(text="ok")

    def _answer_request(self, chat: str, params: Json) -> None:
        ephemeral = params.get("response_type") != "in_channel"
        self.replies.append(self._reply(chat, params, ephemeral=ephemeral))

    def _reply(self, chat: Any, params: Json, *, ephemeral: bool) -> Reply:
        buttons = payloads.checked_buttons(params)
        message = {"channel": chat, "ts": params.get("ts") or payloads.timestamp()}
        message |= {"app_id": payloads.APP, "thread_ts": params.get("thread_ts")}
        text = payloads.shown_text(params, self.channel_names)
        return Reply(chat, text, params, ephemeral, message, buttons)

    # Socket Mode

    async def _socket_mode(self, request: web.Request) -> web.StreamResponse:
        socket = web.WebSocketResponse()
        try:
            async with self._call(request, "socket", {}):
                await socket.prepare(request)
        except Refusal as refusal:
            return web.Response(status=refusal.status)
        await socket.send_json({"type": "hello", "connection_info": {"app_id": payloads.APP}})
        self.sockets.append(socket)
        self._announce()
        sending = asyncio.create_task(self._send_envelopes(socket))
        try:
            async for frame in socket:
                if frame.type is web.WSMsgType.TEXT:
                    self._note_acknowledgement(frame.json())
        finally:
            sending.cancel()
            self.sockets.remove(socket)
            self._announce()
        return socket

    async def _send_envelopes(self, socket: web.WebSocketResponse) -> None:
        with suppress(ConnectionError):
            while await self.until(lambda: self._unsent and self.sockets[-1] is socket, None):
                await socket.send_json(self._unsent.popleft())

    def _note_acknowledgement(self, frame: Json) -> None:
        number, payload = int(frame["envelope_id"]), frame.get("payload")
        self.acknowledged[number] = payload
        if (chat := self._asked_in.pop(number, None)) and payload:
            self._answer_request(chat, payload)
        self._announce()


def _direct(user: Json) -> Json:
    return {"id": f"D{user['id'][1:]}", "name": "directmessage"}
