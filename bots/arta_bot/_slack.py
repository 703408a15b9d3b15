"""The bot's Slack side: signing in, holding Socket Mode through any outage, and answering."""

import asyncio
import logging
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

from slack_bolt.adapter.socket_mode.async_internals import run_async_bolt_app, send_async_response
from slack_bolt.async_app import AsyncApp, AsyncBoltContext
from slack_bolt.authorization import AuthorizeResult
from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse
from slack_sdk.webhook.async_client import AsyncWebhookClient

import arta_slack
from arta_bot._environment import proxy_for
from arta_bot._errors import BadSetting, Failure, Outage, Unreachable
from arta_bot._outages import Backoff, Health, retrying
from arta_bot._replies import Replies, split
from arta_bot._settings import Settings, revealed
from arta_core import Arta
from arta_core._operator import one_line
from arta_core.adapter import Adapter
from arta_slack._bodies import Body, app_of
from arta_slack._messages import AS_IT_IS, cause_of, message_of, undeliverable

NAME = "Slack"
# What the bot cannot do without each of its scopes.
SCOPES = {
    "app_mentions:read": "hear mentions",
    "channels:history": "hear replies in its threads in public channels",
    "channels:read": "name public channels, or see people leave them",
    "chat:write": "send anything",
    "commands": "offer /elsewhere",
    "groups:history": "hear replies in its threads in private channels",
    "groups:read": "name private channels, or see people leave them",
    "im:history": "hear direct messages",
    "mpim:history": "hear group chats",
    "users:read": "answer people who post through an app",
}

_BOT_TOKEN, _APP_TOKEN = "SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"
_WHERE_FROM = {
    _BOT_TOKEN: "the one that starts with xoxb-, in the app's settings under OAuth & Permissions",
    _APP_TOKEN: "one with the scope connections:write, which starts with xapp-, in the app's "
    "settings under Basic Information, App-Level Tokens",
}
_REFUSED_TOKEN = {
    "account_inactive",
    "invalid_auth",
    "not_allowed_token_type",
    "not_authed",
    "token_expired",
    "token_revoked",
}

_ANSWER_WITHIN = 20  # Seconds, for a call.
_GREETING_WITHIN = 10.0
_PING_EVERY = 10.0  # The library drops a connection whose answer takes half as long.
_LOOK_EVERY = 0.25  # The library tells nobody of a broken connection until its next ping.
_RECONNECT_WITHIN = 15.0
_OVERLAP = 10.0  # Slack goes on using a connection for so long after it has asked for a new one.
_STEADY_CONNECTION = 60.0  # The end of one that lasted so long is routine.
_LONGEST_PAUSE = 30.0

_MESSAGE_LIMIT = 3000
_REMEMBERED = 10_000  # Messages that have been answered, and channels that have been looked up.
_MARKUP = re.compile(r"<([@#!]?)([^<>|]*)(?:\|([^<>]*))?>")

log = logging.getLogger("arta_bot")
# Bolt warns of each event that has no listener, and of tokens in the environment.
_bolt_log = logging.getLogger("slack_bolt.arta")
_bolt_log.setLevel(logging.ERROR)
# The library logs each failed try with the connection's secret address. Health logs an outage once.
_socket_log = logging.getLogger("slack_sdk.arta")
_socket_log.setLevel(logging.CRITICAL)


class SlackBot:
    name = NAME

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    async def check(self) -> list[str]:
        api = Api(self._settings)
        me = await api.sign_in()
        await api.socket_url()
        name, team = one_line(me["user"]), one_line(me["team"])
        account = one_line(f"slack:{me.get('enterprise_id') or me['team_id']}/MEMBER_ID")
        lines = [
            f"Slack: the tokens are those of @{name} in {team}.",
            f"Slack: an account there is written {account}.",
        ]
        granted = me.headers.get("X-OAuth-Scopes", ",".join(SCOPES)).replace(" ", "").split(",")
        if "chat:write" not in granted:
            raise BadSetting("Slack: the app lacks the scope chat:write; add it, and install again")
        if "users:read" in granted:
            await api.check_same_app(me["bot_id"])
        return lines + [
            f"Slack: without the scope {scope}, the bot cannot {use}."
            for scope, use in SCOPES.items()
            if scope not in granted
        ]

    async def serve(self, arta: Arta, replies: Replies, health: Health) -> None:
        settings, api = self._settings, Api(self._settings)
        socket_mode = SocketMode(api, health)
        answered = Adapter.BoundedMap[tuple[str, str], bool](_REMEMBERED)

        async def on_message(body: Body, event: Body) -> None:
            text = text_of(event.get("text") or "", api.bot_user)
            if not (text and arta.origin() and arta_slack.is_addressed(body)):
                return
            # A mention arrives as two events, and Slack repeats one whose acknowledgement is lost.
            if (message := (event["channel"], event["ts"])) not in answered:
                answered.put(message, True)
                if event.get("channel_type") != "im":
                    await api.look_up(event["channel"])
                if "bot_id" not in event or await api.is_person(event["user"]):
                    await replies.respond(text, SlackChat(api, event, socket_mode.sign_in_again))

        async def on_revoked() -> None:
            socket_mode.sign_in_again()  # The token that is meant may be another than the bot's.

        api.app.event(re.compile("^(message|app_mention)$"))(on_message)
        api.app.event(re.compile("^(tokens_revoked|app_uninstalled)$"))(on_revoked)
        track = arta_slack.is_addressed if settings.arta_track == "addressed" else None
        attachment = arta_slack.attach(
            api.app, arta, track=track, stoppable=settings.arta_stoppable
        )
        try:
            await socket_mode.run()
        except Exception:
            # Not at a shutdown: the Arta's own end then sends what is due, which needs no socket.
            attachment.detach()
            raise
        finally:
            await asyncio.gather(socket_mode.close(), replies.cut_off())


def text_of(written: str, bot_user: str | None) -> str:
    """Return a message as it was typed: without Slack's markup, and without a leading mention."""

    def plain(found: re.Match[str]) -> str:
        sign, target, label = found.groups()
        if sign:
            return ("#" if sign == "#" else "@") + (label or target).removeprefix("@")
        if label and target.endswith(label):  # Slack has made a link of a bare address.
            return label
        return f"{label} ({target})" if label else target

    text = written.removeprefix(f"<@{bot_user}>").strip() or written.strip()
    return _MARKUP.sub(plain, text).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


class Api:
    """Slack's Web API, and the Bolt app that uses it.

    Each of the library's clients takes a proxy from the environment, whatever NO_PROXY says. So
    each gets the right one once it is made.
    """

    def __init__(self, settings: Settings) -> None:
        self._tokens = {
            _BOT_TOKEN: revealed(settings.slack_bot_token),
            _APP_TOKEN: revealed(settings.slack_app_token),
        }
        self.app_token = self._tokens[_APP_TOKEN]
        url = f"{settings.arta_slack_api_url}/" if settings.arta_slack_api_url else None
        self.client = AsyncWebClient(
            self._tokens[_BOT_TOKEN],
            url or AsyncWebClient.BASE_URL,
            timeout=_ANSWER_WITHIN,
            retry_handlers=[],  # Its own would send a message twice after a hang-up.
        )
        self.client.proxy = proxy_for(self.client.base_url)
        self.bot_user: str | None = None
        self.was_connected = False
        self._looked_up = Adapter.BoundedMap[str, bool](_REMEMBERED)
        self._authorized = AuthorizeResult(enterprise_id=None, team_id=None)

        async def authorize(context: AsyncBoltContext) -> AuthorizeResult:
            context.client.proxy = self.client.proxy
            if url := context.response_url:
                webhook = AsyncWebhookClient(url, timeout=_ANSWER_WITHIN, retry_handlers=[])
                webhook.proxy = proxy_for(url)
                context["respond"] = webhook.send
            return self._authorized

        self.app = AsyncApp(
            client=self.client,
            authorize=authorize,  # Else Bolt signs in again, or turns to SLACK_CLIENT_ID.
            signing_secret=self.app_token,  # Socket Mode signs nothing, but Bolt wants one.
            logger=_bolt_log,
            name=_bolt_log.name,
        )

    async def sign_in(self) -> AsyncSlackResponse:
        """Try once. Raise Failure or Outage."""
        me = await self._with_token(_BOT_TOKEN, self.client.auth_test)
        if not me.get("bot_id"):
            raise self._refused(_BOT_TOKEN, "it is a person's")
        self.bot_user = me["user_id"]
        self._authorized = AuthorizeResult(
            enterprise_id=me.get("enterprise_id"),
            team_id=me["team_id"],
            bot_id=me["bot_id"],
            bot_user_id=self.bot_user,
            bot_token=self.client.token,
        )
        return me

    async def socket_url(self) -> str:
        call = partial(self.client.apps_connections_open, app_token=self.app_token)
        return str((await self._with_token(_APP_TOKEN, call))["url"])

    async def check_same_app(self, bot: str) -> None:
        found = await self._with_token(_BOT_TOKEN, partial(self.client.bots_info, bot=bot))
        if app_of(self.app_token) not in (None, found["bot"]["app_id"]):
            raise BadSetting(f"Slack: {_BOT_TOKEN} and {_APP_TOKEN} are those of two apps")

    async def look_up(self, channel: str) -> None:
        """A message does not name its channel. The adapter takes the name from this call."""
        if channel not in self._looked_up:
            self._looked_up.put(channel, True)
            with suppress(Exception):  # The answer does not depend on it.
                await asyncio.wait_for(self.client.conversations_info(channel=channel), 2)

    async def is_person(self, user: str) -> bool:
        """A bot's message can look just like one that a person posts through an app.

        In doubt it is a bot's, as two bots that answer each other never end.
        """
        try:
            return not (await self.client.users_info(user=user))["user"]["is_bot"]
        except Exception as error:
            log.warning("Slack: a message from an app was not answered (%s)", cause_of(error))
            return False

    async def _with_token(
        self, name: str, call: Callable[[], Awaitable[AsyncSlackResponse]]
    ) -> AsyncSlackResponse:
        if not re.fullmatch(r"[!-~]+", self._tokens[name]):
            raise self._refused(name, "a token is one word of ASCII")
        try:
            return await call()
        except Exception as error:
            cause, pause = cause_of(error), undeliverable(error).retry_after or 0
            if cause in _REFUSED_TOKEN or cause == "missing_scope":
                raise self._refused(name, cause) from None
            cure = "check the network and ARTA_SLACK_API_URL"
            raise Unreachable(NAME, f"no usable answer ({cause})", cure, pause=pause) from None

    def _refused(self, name: str, why: str) -> Failure:
        kind, what = (Failure, "revoked") if self.was_connected else (BadSetting, "refused")
        return kind(f"Slack: {name} was {what} ({why}); set it to {_WHERE_FROM[name]}")


class Connection(SocketModeClient):
    """One connection. The library would make the next by itself, even with a revoked token."""

    def __init__(self, api: Api, url: str) -> None:
        super().__init__(api.app_token, _socket_log, api.client, ping_interval=_PING_EVERY)
        self.wss_uri, self.proxy = url, proxy_for(url)
        self.greeted, self.over = asyncio.Event(), asyncio.Event()
        self.reason: str | None = None  # Why Slack has asked for a new one.
        self._app = api.app
        self.socket_mode_request_listeners.append(self._dispatch)

    async def connect_to_new_endpoint(self, force: bool = False) -> None:
        self.over.set()

    async def run_message_listeners(self, message: dict[str, Any], raw_message: str) -> None:
        if message.get("type") == "hello":
            self.greeted.set()
        elif message.get("type") == "disconnect":
            self.reason = message.get("reason")
        await super().run_message_listeners(message, raw_message)

    async def _dispatch(self, client: object, request: SocketModeRequest) -> None:
        began = time.time()
        response = await run_async_bolt_app(self._app, request)
        await send_async_response(self, request, response, began)


class SocketMode:
    def __init__(self, api: Api, health: Health) -> None:
        self._api, self._health = api, health
        self._connection: Connection | None = None
        self._retiring: dict[Connection, asyncio.Task[None]] = {}

    async def run(self) -> None:
        """Stay connected until cancelled, or raise Failure."""
        backoff = Backoff(_LONGEST_PAUSE)
        while True:
            await self._health.outlast(self._connect)
            began = time.monotonic()
            reason = await self._hold()
            if time.monotonic() - began > _STEADY_CONNECTION:
                backoff.reset()
            else:
                await backoff.wait()
            if outage := _outage_for(reason):
                self._health.lost(outage)

    def sign_in_again(self) -> None:
        """Find out whether the tokens still hold. An open connection outlives them."""
        if self._connection is not None:
            self._connection.over.set()

    async def close(self) -> None:
        connections = [*self._retiring, *filter(None, [self._connection])]
        for task in self._retiring.values():
            task.cancel()
        await asyncio.gather(*map(_close, connections))

    async def _connect(self) -> None:
        api = self._api
        me = await api.sign_in()
        self._connection = connection = Connection(api, await api.socket_url())
        try:
            async with asyncio.timeout(_GREETING_WITHIN):
                await connection.connect()  # type: ignore[no-untyped-call]
                await connection.greeted.wait()
        except TimeoutError:
            await _close(connection)
            cure = "check that the network and any proxy let WebSockets through"
            raise Unreachable(NAME, "Socket Mode gives no greeting", cure) from None
        if not api.was_connected:
            api.was_connected = True
            log.info("Slack: connected as @%s in %s", one_line(me["user"]), one_line(me["team"]))

    async def _hold(self) -> str | None:
        """Return once a new connection is needed, with Slack's reason if it has given one."""
        connection = self._connection
        assert connection is not None
        while not connection.over.is_set() and await connection.is_connected():
            self._health.heard(_ANSWER_WITHIN)
            with suppress(TimeoutError):
                await asyncio.wait_for(connection.over.wait(), _LOOK_EVERY)
        self._health.interrupted("the connection was lost", _RECONNECT_WITHIN)
        self._connection = None
        self._retiring[connection] = asyncio.create_task(self._retire(connection))
        return connection.reason

    async def _retire(self, connection: Connection) -> None:
        if await connection.is_connected():
            await asyncio.sleep(_OVERLAP)
        await _close(connection)
        del self._retiring[connection]


async def _close(connection: Connection) -> None:
    """The library first waits for Slack's farewell, which a dead connection never brings."""
    with suppress(TimeoutError):
        await asyncio.wait_for(connection.disconnect(), 0.5)  # type: ignore[no-untyped-call]
    await connection.close()  # type: ignore[no-untyped-call]


def _outage_for(reason: str | None) -> Outage | None:
    if reason == "link_disabled":
        return Outage(NAME, "Socket Mode is off", "turn it on in the app's settings")
    if reason == "too_many_websockets":
        cure = f"end the other programs that use {_APP_TOKEN}"
        return Outage(NAME, "the app has too many connections", cure, recurs_within=_OVERLAP * 6)
    return None


class SlackChat:
    def __init__(self, api: Api, event: Body, on_refused_token: Callable[[], None]) -> None:
        # In a direct chat, a thread would only hide the answer.
        own_thread = None if event.get("channel_type") == "im" else event["ts"]
        self._post = partial(
            api.client.chat_postMessage,
            channel=event["channel"],
            thread_ts=event.get("thread_ts") or own_thread,
            **AS_IT_IS,
        )
        self._on_refused_token = on_refused_token

    def split(self, text: str) -> list[str]:
        return split(text, _MESSAGE_LIMIT)

    async def send(self, text: str) -> None:
        await retrying(partial(self._post, **message_of(text)), self._pause_for)

    async def show_typing(self) -> None:
        """Slack has that only for an app that is declared as an agent."""

    def is_closed_by(self, error: Exception) -> bool:
        return undeliverable(error).closed or cause_of(error) in _REFUSED_TOKEN

    def _pause_for(self, error: Exception, usual: float) -> float | None:
        """Slack takes no nonce, so only what surely did not arrive is sent again."""
        if cause_of(error) in _REFUSED_TOKEN:
            self._on_refused_token()
            return None
        asked = undeliverable(error).retry_after
        return None if asked is None else max(asked, usual)
