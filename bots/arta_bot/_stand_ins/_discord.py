"""A stand-in for Discord: its REST API, and the events that people cause."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

from aiohttp import web

from arta_bot._stand_ins import _discord_payloads as payloads
from arta_bot._stand_ins._discord_gateway import MESSAGE_CONTENT, Gateway, Session
from arta_bot._stand_ins._server import Call, Json, Refusal, Reply, StandIn, json_response
from arta_core._adapter_api import units

_EPHEMERAL = 64
_MESSAGE, _DEFERRED_MESSAGE = 4, 5  # Kinds of response to an interaction.
_ACK_WITHIN = 3.0


@dataclass
class _Pending:
    channel: Json
    sent: float
    acknowledged: bool = False
    deferred: bool = False
    ephemeral: bool = False


class DiscordStandIn(StandIn):
    user = staticmethod(payloads.user)

    def __init__(self, token: str = "stand-in.discord.token") -> None:
        super().__init__(token)
        self.me = payloads.user(888, "ARTA", bot=True)
        self.general = payloads.text_channel(5001, "general")
        self.billing = payloads.text_channel(5002, "billing")
        self.commands: list[Json] = []
        self.interactions_endpoint: str | None = None
        self.gateway = Gateway(lambda: self.token, self._greet, self._note)
        self.interactions: dict[str, _Pending] = {}
        self._ids = count(1_000_000)
        self._app.router.add_get("/", self.gateway.handle)
        commands, webhook = "/applications/{app}/commands", "/webhooks/{app}/{token}"
        routes: list[tuple[str, str, str, Callable[..., object]]] = [
            ("me", "GET", "/users/@me", lambda body: self.me),
            ("application", "GET", "/oauth2/applications/@me", self._application),
            ("gateway", "GET", "/gateway/bot", self._gateway),
            ("get_commands", "GET", commands, lambda body, app: self.commands),
            ("create_command", "POST", commands, self._create_command),
            ("replace_commands", "PUT", commands, self._replace_commands),
            ("message", "POST", "/channels/{channel}/messages", self._message),
            ("typing", "POST", "/channels/{channel}/typing", lambda body, channel: None),
            ("callback", "POST", "/interactions/{number}/{token}/callback", self._callback),
            ("edit_original", "PATCH", f"{webhook}/messages/@original", self._edit_original),
            ("followup", "POST", webhook, self._followup),
        ]
        for name, method, path, action in routes:
            self._app.router.add_route(method, f"/api/v10{path}", self._handler(name, action))

    @property
    def api_url(self) -> str:
        return f"{self.url}/api/v10"

    @property
    def gateway_url(self) -> str:
        return self.url.replace("http", "ws", 1)

    def dispatch(self, event: str, data: Json) -> None:
        for session in self.gateway.sessions.values():
            if session.serves(int(data.get("guild_id", 0))):
                session.dispatch(
                    event, self._as_seen(session, data) if event == "MESSAGE_CREATE" else data
                )

    def message(self, user: Json, text: str, channel: Json | None = None, **fields: Any) -> Json:
        """Return a message from *user*, by default in their chat with the bot."""
        if f"<@{self.me['id']}>" in text:
            fields.setdefault("mentions", [self.me])
        return payloads.message(
            next(self._ids), user, text, channel or payloads.direct_channel(user), **fields
        )

    def say(self, user: Json, text: str, channel: Json | None = None, **fields: Any) -> None:
        self.dispatch("MESSAGE_CREATE", self.message(user, text, channel, **fields))

    def interact(self, user: Json, data: Json, channel: Json | None = None, **fields: Any) -> Json:
        channel = channel or payloads.direct_channel(user)
        event = payloads.interaction(next(self._ids), self.me, user, channel, data=data, **fields)
        self.interactions[event["token"]] = _Pending(channel, time.monotonic())
        self.dispatch("INTERACTION_CREATE", event)
        return event

    def slash(
        self, user: Json, name: str, channel: Json | None = None, **options: str | int
    ) -> None:
        given = [
            {"name": option, "type": 4 if isinstance(value, int) else 3, "value": value}
            for option, value in options.items()
        ]
        self.interact(user, {"id": "1", "name": name, "type": 1, "options": given}, channel)

    def _as_seen(self, session: Session, message: Json) -> Json:
        """Without the privileged intent, a bot gets no text that was not meant for it."""
        if (
            session.intents & MESSAGE_CONTENT
            or "guild_id" not in message
            or self.me in message.get("mentions", ())
        ):
            return message
        return {**message, "content": "", "attachments": []}

    def _greet(self, session: Session, name: str) -> None:
        has_guild = session.serves(payloads.GUILD_ID)
        ready = {
            "user": self.me,
            "guilds": [{"id": str(payloads.GUILD_ID), "unavailable": True}] if has_guild else [],
            "session_id": name,
            "resume_gateway_url": self.gateway_url,
            "application": {"id": self.me["id"], "flags": 0},
            "shard": session.shard,
        }
        session.dispatch("READY", ready)
        if has_guild:
            session.dispatch("GUILD_CREATE", payloads.guild(self.me, [self.general, self.billing]))

    def _note(self, name: str, params: Json) -> None:
        self.calls.append(Call(name, params))
        self._announce()

    def _handler(self, name: str, action: Callable[..., object]) -> Any:
        async def handle(request: web.Request) -> web.Response:
            body = await request.json() if request.can_read_body else None
            try:
                # An interaction's own token stands in for the bot's.
                if (
                    "token" not in request.match_info
                    and request.headers.get("Authorization") != f"Bot {self.token}"
                ):
                    raise Refusal(401, "401: Unauthorized")
                self._record(request, name, body)
                result = action(body, **request.match_info)
            except Refusal as refusal:
                error = {"message": refusal.description, "code": refusal.code, "retry_after": 0.05}
                return json_response(error, refusal.status, Via="1.1 google")
            self._announce()
            return web.Response(status=204) if result is None else json_response(result)

        return handle

    def _application(self, body: None) -> Json:
        return payloads.application(self.me, self.interactions_endpoint)

    def _gateway(self, body: None) -> Json:
        limit = {"total": 1000, "remaining": 1000, "reset_after": 0, "max_concurrency": 1}
        return {"url": self.gateway_url, "shards": 1, "session_start_limit": limit}

    def _create_command(self, body: Json, app: str) -> Json:
        command = {
            "id": str(next(self._ids)),
            "application_id": app,
            "version": "1",
            "type": 1,
            "description": "",
            **body,
        }
        others = [
            c for c in self.commands if (c["name"], c["type"]) != (command["name"], command["type"])
        ]
        if sum(other["type"] == 1 for other in others) >= 100:
            raise Refusal(400, "Maximum number of application commands reached (100)", 30032)
        self.commands = [*others, command]
        return command

    def _replace_commands(self, body: list[Json], app: str) -> list[Json]:
        self.commands = []
        return list(map(partial(self._create_command, app=app), body))

    def _message(self, body: Json, channel: str) -> Json:
        return self._post(body, {"id": channel}, ephemeral=False)

    def _post(self, body: Json, channel: Json, *, ephemeral: bool) -> Json:
        text = body.get("content") or ""
        if not text.strip():
            raise Refusal(400, "Cannot send an empty message", 50006)
        if units(text) > 2000:
            raise Refusal(400, "Invalid Form Body", 50035)
        self.replies.append(Reply(int(channel["id"]), text, body, ephemeral))
        return payloads.message(next(self._ids), self.me, text, {"id": channel["id"]})

    def _callback(self, body: Json, number: str, token: str) -> Json:
        pending, data = self.interactions.get(token), body.get("data") or {}
        if pending is not None and pending.acknowledged:
            raise Refusal(400, "Interaction has already been acknowledged.", 40060)
        if pending is None or time.monotonic() - pending.sent > _ACK_WITHIN:
            raise Refusal(404, "Unknown interaction", 10062)
        pending.ephemeral = bool(data.get("flags", 0) & _EPHEMERAL)
        result: Json = {"interaction": {"id": number, "type": 2}}
        if body["type"] == _MESSAGE:
            message = self._post(data, pending.channel, ephemeral=pending.ephemeral)
            result["interaction"]["response_message_id"] = message["id"]
        pending.acknowledged, pending.deferred = True, body["type"] == _DEFERRED_MESSAGE
        return result

    def _edit_original(self, body: Json, app: str, token: str) -> Json:
        pending = self._acknowledged(token)
        pending.deferred = False
        return self._post(body, pending.channel, ephemeral=pending.ephemeral)

    def _followup(self, body: Json, app: str, token: str) -> Json:
        pending = self._acknowledged(token)
        if pending.deferred:  # The first message fills the deferral, and has its audience.
            return self._edit_original(body, app, token)
        return self._post(body, pending.channel, ephemeral=bool(body.get("flags", 0) & _EPHEMERAL))

    def _acknowledged(self, token: str) -> _Pending:
        pending = self.interactions.get(token)
        if pending is None or not pending.acknowledged:
            raise Refusal(404, "Unknown Webhook", 10015)
        return pending
