"""A stand-in for Discord: its REST API, and the events that people cause."""

import json
from collections.abc import Callable
from itertools import count
from typing import Any, TypeAlias

from aiohttp import web

from arta_bot._stand_ins import _discord_payloads as payloads
from arta_bot._stand_ins._discord_gateway import MESSAGE_CONTENT, Gateway, Session
from arta_bot._stand_ins._discord_messages import Messages, Pending
from arta_bot._stand_ins._server import Json, Refusal, Reply, StandIn, json_response

Route: TypeAlias = tuple[str, str, str, Callable[..., object]]  # A call's name comes first.

COMMANDS, WEBHOOK = "/applications/{app}/commands", "/webhooks/{app}/{token}"
_PRESS, _BUTTON = 3, 2  # A kind of interaction, and one of component.
_YES = ("true", "True", "1")


class DiscordStandIn(StandIn):
    user = staticmethod(payloads.user)
    _gateway_class, _messages_class = Gateway, Messages

    def __init__(self, token: str = "stand-in.discord.token") -> None:
        super().__init__(token)
        self.me = payloads.user(888, "ARTA", bot=True)
        self.general = payloads.text_channel(5001, "general")
        self.billing = payloads.text_channel(5002, "billing")
        self.commands: list[Json] = []
        self.interactions_endpoint: str | None = None
        self.gateway = self._gateway_class(lambda: self.token, self._greet, self._note)
        self.integration_types = [0]  # Where the application installs: 0 a server, 1 a user.
        self.role = payloads.managed_role(self.me, payloads.GUILD_ID)
        self.guilds = [
            payloads.guild(payloads.GUILD_ID, "Acme", self.me, [self.general, self.billing])
        ]
        self._ids = count(1_000_000)
        self._messages = messages = self._messages_class(self, self.me, self._ids)
        self.interactions, self.messages = messages.interactions, messages.sent
        self._channels: dict[str, Json] = {c["id"]: c for c in (self.general, self.billing)}
        self._people: dict[str, Json] = {}
        self._app.router.add_get("/", self.gateway.handle)
        for name, method, path, action in self._routes():
            self._app.router.add_route(method, f"/api/v10{path}", self._handler(name, action))

    def _routes(self) -> list[Route]:
        messages = self._messages
        return [
            ("me", "GET", "/users/@me", lambda body: self.me),
            ("application", "GET", "/oauth2/applications/@me", self._application),
            ("gateway", "GET", "/gateway/bot", self._gateway),
            ("get_commands", "GET", COMMANDS, lambda body, app: self.commands),
            ("create_command", "POST", COMMANDS, self._create_command),
            ("message", "POST", "/channels/{channel}/messages", self._message),
            ("open_direct_chat", "POST", "/users/@me/channels", self._open_direct_chat),
            ("typing", "POST", "/channels/{channel}/typing", lambda body, channel: None),
            ("callback", "POST", "/interactions/{number}/{token}/callback", messages.callback),
            ("edit_original", "PATCH", f"{WEBHOOK}/messages/@original", messages.edit_original),
            ("followup", "POST", WEBHOOK, messages.followup),
        ]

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
        if f"<@&{self.role['id']}>" in text:
            fields.setdefault("mention_roles", [self.role["id"]])
        made = payloads.message(next(self._ids), user, text, self._place(user, channel), **fields)
        self._messages.heard.append(made)
        return made

    def say(self, user: Json, text: str, channel: Json | None = None, **fields: Any) -> None:
        self.dispatch("MESSAGE_CREATE", self.message(user, text, channel, **fields))

    def interact(self, user: Json, data: Json, channel: Json | None = None, **fields: Any) -> Json:
        channel = self._place(user, channel)
        event = payloads.interaction(next(self._ids), self.me, user, channel, data=data, **fields)
        summary = {"id": event["id"], "type": event["type"], "name": data.get("name"), "user": user}
        self.interactions[event["token"]] = Pending(channel, fields.get("message"), summary)
        self.dispatch("INTERACTION_CREATE", event)
        return event

    def slash(
        self,
        user: Json,
        name: str,
        channel: Json | None = None,
        *,
        locale: str = "en-US",
        **options: str | int,
    ) -> None:
        given = [
            {"name": option, "type": 4 if isinstance(value, int) else 3, "value": value}
            for option, value in options.items()
        ]
        self.interact(user, self.command(name) | {"options": given}, channel, locale=locale)

    def command(self, name: str, kind: int = 1) -> Json:
        """Return what an interaction says of a command, whether or not it is registered."""
        ids = (c["id"] for c in self.commands if (c["name"], c["type"]) == (name, kind))
        return {"id": next(ids, "1"), "name": name, "type": kind}

    def press(
        self, user: Json, reply: Reply, label: str = "", *, data: str | None = None, **fields: Any
    ) -> Json:
        """Press a button of *reply*, or one with the custom_id *data*. Return the interaction."""
        pressed = {"custom_id": data or reply.button(label).data, "component_type": _BUTTON}
        channel = self._channels.get(str(reply.chat))
        return self.interact(user, pressed, channel, type=_PRESS, message=reply.message, **fields)

    def _place(self, user: Json, channel: Json | None) -> Json:
        """Return the chat in which *user* acts, and remember both."""
        channel = channel or payloads.direct_channel(user)
        self._people[user["id"]], self._channels[channel["id"]] = user, channel
        return channel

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
        guilds = [guild for guild in self.guilds if session.serves(int(guild["id"]))]
        ready = {
            "user": self.me,
            "guilds": [{"id": guild["id"], "unavailable": True} for guild in guilds],
            "session_id": name,
            "resume_gateway_url": self.gateway_url,
            "application": {"id": self.me["id"], "flags": 0},
            "shard": session.shard,
        }
        session.dispatch("READY", ready)
        for guild in guilds:
            session.dispatch("GUILD_CREATE", guild)

    def _handler(self, name: str, action: Callable[..., object]) -> Any:
        async def handle(request: web.Request) -> web.Response:
            body = await _body_of(request)
            try:
                # An interaction's own token stands in for the bot's.
                if (
                    "token" not in request.match_info
                    and request.headers.get("Authorization") != f"Bot {self.token}"
                ):
                    raise Refusal(401, "401: Unauthorized")
                async with self._call(request, name, body):
                    result = action(body, **request.match_info)
                if name == "get_commands" and request.query.get("with_localizations") not in _YES:
                    result = payloads.without_localizations(result)
            except Refusal as refusal:
                return self._response_for(refusal)
            return web.Response(status=204) if result is None else json_response(result)

        return handle

    def _response_for(self, refusal: Refusal) -> web.Response:
        error = {"message": refusal.description, "code": refusal.code, "retry_after": 0.05}
        return json_response(error | refusal.details, refusal.status, Via="1.1 google")

    def _application(self, body: None) -> Json:
        return payloads.application(self.me, self.interactions_endpoint, self.integration_types)

    def _gateway(self, body: None) -> Json:
        left = 1000 - self.gateway.logins
        limit = {"total": 1000, "remaining": left, "reset_after": 3_600_000, "max_concurrency": 1}
        return {"url": self.gateway_url, "shards": 1, "session_start_limit": limit}

    def _create_command(self, body: Json, app: str) -> Json:
        if not set(body.get("integration_types") or ()) <= set(self.integration_types):
            raise Refusal(400, "Invalid Form Body", 50035)
        if not all(map(payloads.is_well_described, [body, *body.get("options", ())])):
            raise Refusal(400, "Invalid Form Body", 50035)
        command = payloads.command(app, body) | {"id": str(next(self._ids))}
        others = [
            c for c in self.commands if (c["name"], c["type"]) != (command["name"], command["type"])
        ]
        if sum(other["type"] == 1 for other in others) >= 100:
            raise Refusal(400, "Maximum number of application commands reached (100)", 30032)
        self.commands = [*others, command]
        return command

    def _open_direct_chat(self, body: Json) -> Json:
        """It succeeds even if the person's direct messages are closed."""
        person = self.user(int(body["recipient_id"]), "Recipient")
        return payloads.direct_channel(self._people.get(person["id"], person))

    def _message(self, body: Json, channel: str) -> Json:
        return self._messages.send(body, self._channels.get(channel, {"id": channel}))


async def _body_of(request: web.Request) -> Any:
    # A message with files is a form. So is nearly every message of py-cord's.
    if request.content_type in ("multipart/form-data", "application/x-www-form-urlencoded"):
        return json.loads(str((await request.post())["payload_json"]))
    return await request.json() if request.can_read_body else None
