"""The bot's Discord side: signing in, holding the gateway through any outage, and answering."""

import asyncio
import copy
import logging
import re
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, TypeGuard

import aiohttp
import discord
import yarl
from discord.gateway import DiscordWebSocket
from discord.http import HTTPClient, Route

import arta_discord
from arta_bot._environment import proxy_for
from arta_bot._errors import BadSetting, Failure, Outage, Unreachable
from arta_bot._outages import Backoff, Health, pause, retrying
from arta_bot._replies import Replies, split_markdown
from arta_bot._settings import Settings, revealed
from arta_core import Arta
from arta_core._operator import one_line

_PERMISSIONS = discord.Permissions(
    view_channel=True, send_messages=True, read_message_history=True, send_messages_in_threads=True
)

NAME = "Discord"
_NEW_TOKEN = "set DISCORD_BOT_TOKEN to a new one from the developer portal, under Bot, Reset Token"
_NETWORK_ERRORS = (OSError, aiohttp.ClientError, discord.DiscordServerError)
_ANSWER_WITHIN = 20.0  # The library waits five minutes, by when a nonce is forgotten.
_SHORTEST_BAN = 600.0  # Seconds. Discord counts refused requests over ten minutes.

_BAD_TOKEN, _REFUSED_INTENT = 4004, 4014
_CURES = {
    4011: "the bot is in too many servers for one shard; attach ARTA to an AutoShardedClient",
    4014: "an intent was refused, though none is privileged; check ARTA_DISCORD_GATEWAY_URL",
}
_HEARTBEAT_WITHIN = 60.0  # Discord asks for one about every 41 s.
_RESUME_WITHIN = 15.0  # Discord often ends a connection, and the library resumes it at once.
_GIVE_UP_RESUMING = 120.0  # The library's own pauses would grow to a quarter of an hour.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 5.0, 120.0  # Discord takes one login in 5 s.
_STEADY_SESSION = 600.0  # The end of a session that lasted so long is routine.
# Discord resets the token at 1,000 logins in a day. Past the free ones each login waits longer,
# which holds any loop of restarts to about 350. The last few are never used.
_FREE_LOGINS, _PAUSE_PER_LOGIN, _LONGEST_LOGIN_PAUSE, _RESERVED_LOGINS = 100, 3.0, 600.0, 20

_MESSAGE_LIMIT = 2000
_CANNOT_READ_HISTORY = 160002  # A reply needs that permission. A plain message does not.
_MOST_WAITING = 1000  # Replies that wait out a ban. Messages keep coming all the while.

log = logging.getLogger("arta_bot")


class DiscordBot:
    name = NAME

    def __init__(self, settings: Settings) -> None:
        self._settings, self._token = settings, revealed(settings.discord_bot_token)

    async def check(self) -> list[str]:
        async with new_client(self._settings) as client:
            await _sign_in(client, self._token)
            invite = discord.utils.oauth_url(str(client.application_id), permissions=_PERMISSIONS)
            return [
                f"Discord: the token is that of {one_line(str(client.user))}.",
                f"Discord: invite the bot with {invite}",
            ]

    async def serve(self, arta: Arta, replies: Replies, health: Health) -> None:
        settings = self._settings

        track = arta_discord.is_addressed if settings.arta_track == "addressed" else None
        async with new_client(settings) as client:
            gateway, ban = Gateway(client, health), Ban()

            @client.event
            async def on_connect() -> None:
                gateway.connected()
                log.info("Discord: connected as %s", one_line(str(client.user)))

            @client.event
            async def on_message(message: discord.Message) -> None:
                # Without the privileged intent, a reply that does not ping the bot has no text.
                if message.content.strip() and arta_discord.is_addressed(message):
                    await replies.respond(_text(client, message), DiscordChat(message, ban))

            attachment = arta_discord.attach(
                client, arta, track=track, stoppable=settings.arta_stoppable
            )
            try:
                await health.outlast(partial(_sign_in, client, self._token))
                await gateway.run()
            finally:
                try:
                    await replies.cut_off()
                    ban.close()
                    await client.close()  # This sends the notices that are due.
                finally:
                    attachment.detach()  # The library's addresses are about to be put back.


def _text(client: discord.Client, message: discord.Message) -> str:
    mention = client.user.mention if client.user else ""
    return message.content.removeprefix(mention).strip() or message.clean_content


@asynccontextmanager
async def new_client(settings: Settings) -> AsyncIterator[discord.Client]:
    # The library has these addresses as class attributes only.
    before = Route.BASE, DiscordWebSocket.DEFAULT_GATEWAY
    Route.BASE = settings.arta_discord_api_url or before[0]
    DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL(settings.arta_discord_gateway_url or before[1])
    for name in ("discord.client", "discord.gateway"):
        logging.getLogger(name).addFilter(_is_news)
    intents = discord.Intents(guilds=True, guild_messages=True, dm_messages=True)
    nobody = discord.AllowedMentions.none()
    try:
        # Refuse a wrong one now, not as an outage.
        proxy_for(str(DiscordWebSocket.DEFAULT_GATEWAY))
        async with discord.Client(
            intents=intents,
            allowed_mentions=nobody,
            max_messages=None,
            proxy=proxy_for(Route.BASE),
            enable_debug_events=True,  # The only events that report a heartbeat's answer.
        ) as client:
            timeout = aiohttp.ClientTimeout(total=_ANSWER_WITHIN)
            client.http.request = partial(client.http.request, timeout=timeout)  # type: ignore[method-assign]
            client.http.ws_connect = partial(_open_gateway, client.http)  # type: ignore[method-assign]
            yield client
    finally:
        Route.BASE, DiscordWebSocket.DEFAULT_GATEWAY = before


async def _open_gateway(
    http: HTTPClient, url: str, **options: Any
) -> aiohttp.ClientWebSocketResponse:
    """The library has one proxy for both of its addresses, and NO_PROXY may name either."""
    http = copy.copy(http)
    http.proxy = proxy_for(url)
    return await HTTPClient.ws_connect(http, url, **options)


async def _sign_in(client: discord.Client, token: str) -> None:
    """Try once, over REST alone, which counts as no login. Raise BadSetting or Outage."""
    if not re.fullmatch(r"[!-~]+", token):
        raise BadSetting(f"Discord: a token is one word of ASCII; {_NEW_TOKEN}")
    await client.http.close()  # Each try opens a session, and leaves the last one open.
    client.http.connector = discord.utils.MISSING
    try:
        await client.login(token)
    except discord.LoginFailure:
        raise BadSetting(f"Discord: the token was refused; {_NEW_TOKEN}") from None
    except Exception as error:
        raise _outage_of(error) from None
    if client.application and client.application.interactions_endpoint_url:
        raise BadSetting(
            "Discord: the application has an Interactions Endpoint URL, which would get every "
            "/elsewhere; clear it in the developer portal, under General Information"
        )


def _outage_of(error: Exception) -> Outage:
    if _is_ban(error):
        cure = "look for another program here that floods Discord"
        return Outage(NAME, "this address is banned for now", cure, pause=_ban_length(error))
    cure = "check the network and ARTA_DISCORD_API_URL"
    return Unreachable(NAME, f"no usable answer ({type(error).__name__})", cure)


def _is_ban(error: Exception) -> TypeGuard[discord.HTTPException]:
    """The library waits out an ordinary 429, and raises only that of a ban."""
    return isinstance(error, discord.HTTPException) and error.status == 429


def _ban_length(error: discord.HTTPException) -> float:
    asked = error.response.headers.get("Retry-After", "")
    return max(float(asked) if asked.isdecimal() else 0, _SHORTEST_BAN)


def _is_news(record: logging.LogRecord) -> bool:
    """The bot has no voice, and itself reports an endpoint URL, and an outage only once."""
    known = "voice will NOT|interaction endpoint URL|Attempting a reconnect|stopped responding"
    return not re.search(known, record.getMessage())


class Gateway:
    """The library resumes a session by itself. Each new login is decided here."""

    def __init__(self, client: discord.Client, health: Health) -> None:
        self._client, self._health = client, health
        self._connected = self._was_accepted = False
        self._last_connected = 0.0
        for listener in (self.on_resumed, self.on_disconnect, self.on_socket_raw_receive):
            setattr(client, listener.__name__, listener)

    async def on_resumed(self) -> None:
        self.connected()

    async def on_disconnect(self) -> None:
        if self._connected:
            self._connected, self._last_connected = False, time.monotonic()
        self._health.interrupted("the gateway connection was lost", _RESUME_WITHIN)

    async def on_socket_raw_receive(self, frame: str) -> None:
        if self._connected:  # An event, or the answer to a heartbeat.
            self._health.heard(_HEARTBEAT_WITHIN)

    def connected(self) -> None:
        self._connected = self._was_accepted = True
        self._health.heard(_HEARTBEAT_WITHIN)

    async def run(self) -> None:
        """Stay connected until cancelled, or raise Failure."""
        backoff = Backoff(_LONGEST_PAUSE)
        while True:
            await self._health.outlast(self._wait_for_a_login)
            began = time.monotonic()
            await self._hold_session()
            if time.monotonic() - began > _STEADY_SESSION:
                backoff.reset()
            else:
                cure = "check the network and ARTA_DISCORD_GATEWAY_URL"
                self._health.lost(Unreachable(NAME, "the gateway keeps no session open", cure))
            await backoff.wait(_SHORTEST_PAUSE)

    async def _wait_for_a_login(self) -> None:
        """Discord's own count covers earlier runs too, and so any supervisor that restarts us."""
        try:
            answer = await self._client.http.request(Route("GET", "/gateway/bot"))
            limit = answer["session_start_limit"]
            used, left = limit["total"] - limit["remaining"], limit["remaining"]
        except (discord.NotFound, discord.Forbidden):
            return  # A proxy may not pass this call on.
        except Exception as error:
            if isinstance(error, discord.HTTPException) and error.status == 401:
                raise self._fatal(_BAD_TOKEN) from None
            raise _outage_of(error) from None
        problem = f"{used} of the day's {limit['total']} logins are used, so the next one waits"
        cure = "find out what keeps restarting the bot"
        if left <= _RESERVED_LOGINS:
            raise Outage(NAME, problem, cure, pause=limit["reset_after"] / 1000)
        if used > _FREE_LOGINS:
            self._health.lost(Outage(NAME, problem, cure))
            await pause(min((used - _FREE_LOGINS) * _PAUSE_PER_LOGIN, _LONGEST_LOGIN_PAUSE))

    async def _hold_session(self) -> None:
        """Log in once, and return when there is no session left to resume."""
        client = self._client
        over = asyncio.ensure_future(client.wait_for("disconnect", check=self._needs_a_login))
        connection = asyncio.create_task(client.connect())
        try:
            await asyncio.wait([over, connection], return_when=asyncio.FIRST_COMPLETED)
            if connection.done() or client.is_closed():
                await connection
                raise Failure("Discord: the gateway closed the connection for good; start again")
        except (discord.ConnectionClosed, discord.PrivilegedIntentsRequired) as error:
            raise self._fatal(getattr(error, "code", _REFUSED_INTENT)) from None
        except Failure:
            raise
        except Exception as error:
            # The library gives up on an event that it cannot read, and on a first connection that
            # is closed before its greeting. A resume would only bring that event again.
            self._connected = False
            problem = f"the gateway connection broke ({type(error).__name__})"
            self._health.lost(Unreachable(NAME, problem, "if it recurs, upgrade discord.py"))
            if client.ws is not None:
                await client.ws.close()
        finally:
            over.cancel()
            connection.cancel()

    def _needs_a_login(self) -> bool:
        if self._client.ws is None or self._client.ws.session_id is None:
            return True
        return not self._connected and time.monotonic() - self._last_connected > _GIVE_UP_RESUMING

    def _fatal(self, code: int) -> Failure:
        if code != _BAD_TOKEN:
            cure = _CURES.get(code, "upgrade discord.py, and check ARTA_DISCORD_GATEWAY_URL")
            kind = Failure if self._was_accepted else BadSetting
            return kind(f"Discord: the gateway closed with code {code}: {cure}")
        if self._was_accepted:
            return Failure(f"Discord: the token was revoked; {_NEW_TOKEN}")
        return BadSetting(f"Discord: the token was refused; {_NEW_TOKEN}")


class TooManyWaiting(Exception):
    """A reply was dropped during a ban."""


class Ban:
    """Discord bans an address, not a chat, and requests prolong it. So all replies wait as one."""

    def __init__(self) -> None:
        self._timer: asyncio.Task[None] | None = None
        self._waiting = 0

    @property
    def in_force(self) -> bool:
        return self._timer is not None and not self._timer.done()

    def begin(self, seconds: float) -> None:
        if not self.in_force:
            log.warning("Discord: this address is banned for now; replies wait %g s", seconds)
            self._timer = asyncio.create_task(pause(seconds))

    async def wait(self) -> None:
        if self._timer is None or self._timer.done():
            return
        if self._waiting >= _MOST_WAITING:
            raise TooManyWaiting
        self._waiting += 1
        try:
            await asyncio.shield(self._timer)
        finally:
            self._waiting -= 1

    def close(self) -> None:
        if self._timer is not None:
            self._timer.cancel()


class DiscordChat:
    def __init__(self, message: discord.Message, ban: Ban) -> None:
        self._channel, self._ban = message.channel, ban
        self._reference = message.to_reference(fail_if_not_exists=False) if message.guild else None

    def split(self, text: str) -> list[str]:
        return split_markdown(text, _MESSAGE_LIMIT)

    async def send(self, text: str) -> None:
        # Discord posts only one message for a nonce, so a retry is safe even after a hang-up.
        await retrying(partial(self._try, text, secrets.randbits(64)), self._pause_for)

    async def show_typing(self) -> None:
        # A request that is cancelled while it waits out a global 429 blocks all later ones.
        if not self._ban.in_force:
            await asyncio.shield(self._type())

    def is_closed_by(self, error: Exception) -> bool:
        return isinstance(error, discord.Forbidden | discord.NotFound | TooManyWaiting)

    async def _type(self) -> None:
        try:
            await self._channel.typing()
        except Exception as error:  # The answer does not depend on it.
            self._note_ban(error)

    async def _try(self, text: str, nonce: int) -> None:
        await self._ban.wait()
        if self._reference is not None:
            try:
                await self._channel.send(text, nonce=nonce, reference=self._reference)
                return
            except discord.HTTPException as error:
                if error.code != _CANNOT_READ_HISTORY:
                    raise
                self._reference = None
        await self._channel.send(text, nonce=nonce)

    def _pause_for(self, error: Exception, usual: float) -> float | None:
        """The library retries an ordinary 429 and some 5xx, but not 503 or a lost connection."""
        self._note_ban(error)
        return usual if _is_ban(error) or isinstance(error, _NETWORK_ERRORS) else None

    def _note_ban(self, error: Exception) -> None:
        if _is_ban(error):
            self._ban.begin(_ban_length(error))
