"""Reaching Discord: signing in, retries, and what its fatal errors mean."""

import logging
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp
import discord
import yarl
from discord.gateway import DiscordWebSocket
from discord.http import Route

from arta_bot._errors import BadSetting, Failure
from arta_bot._retry import retrying
from arta_bot._settings import Settings

_NEW_TOKEN = "set DISCORD_BOT_TOKEN to a new one from the developer portal, under Bot, Reset Token"
_BAD_TOKEN = 4004
_CURES = {
    4011: "the bot is in too many servers for one shard; attach ARTA to an AutoShardedClient",
    4014: "an intent was refused, though none is privileged; check ARTA_DISCORD_GATEWAY_URL",
}
_NETWORK_ERRORS = (OSError, aiohttp.ClientError, discord.DiscordServerError)


@asynccontextmanager
async def new_client(settings: Settings) -> AsyncIterator[discord.Client]:
    # The library has these addresses as class attributes only.
    before = Route.BASE, DiscordWebSocket.DEFAULT_GATEWAY
    Route.BASE = settings.arta_discord_api_url or before[0]
    DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL(settings.arta_discord_gateway_url or before[1])
    logging.getLogger("discord.client").addFilter(_is_news)
    intents = discord.Intents(guilds=True, guild_messages=True, dm_messages=True)
    nobody = discord.AllowedMentions.none()
    try:
        async with discord.Client(
            intents=intents, allowed_mentions=nobody, max_messages=None
        ) as client:
            yield client
    finally:
        Route.BASE, DiscordWebSocket.DEFAULT_GATEWAY = before


async def sign_in(client: discord.Client, token: str, *, retries: bool) -> None:
    """Sign in over REST alone: 1,000 gateway logins in a day would reset the token."""
    if not re.fullmatch(r"[!-~]+", token):
        raise BadSetting(f"Discord: a token is one word of ASCII; {_NEW_TOKEN}")

    async def attempt() -> None:
        await client.http.close()  # Each login opens a session, and leaves the last one open.
        client.http.connector = discord.utils.MISSING
        await client.login(token)

    try:
        await (retrying(attempt, pause_for) if retries else attempt())
    except discord.LoginFailure:
        raise BadSetting(f"Discord: the token was refused; {_NEW_TOKEN}") from None
    except (*_NETWORK_ERRORS, discord.HTTPException, TypeError, KeyError) as error:
        raise Failure(
            f"Discord: no usable answer ({type(error).__name__}); "
            "check the network and ARTA_DISCORD_API_URL"
        ) from None
    if client.application and client.application.interactions_endpoint_url:
        raise BadSetting(
            "Discord: the application has an Interactions Endpoint URL, which would get every "
            "/elsewhere; clear it in the developer portal, under General Information"
        )


async def stay_connected(client: discord.Client) -> None:
    """Hold the gateway connection until cancelled, or raise Failure."""

    def never_connected(error: Exception) -> bool:
        # The library tries to resume even when its first connection failed, and trips.
        return isinstance(error, AttributeError) and client.ws is None

    try:
        await retrying(
            client.connect, lambda error, usual: usual if never_connected(error) else None
        )
    except (discord.ConnectionClosed, discord.PrivilegedIntentsRequired) as error:
        raise _fatal(client, getattr(error, "code", 4014)) from None
    except AttributeError as error:
        if not never_connected(error):
            raise
        raise Failure(
            "Discord: the gateway did not answer; check the network and ARTA_DISCORD_GATEWAY_URL"
        ) from None
    raise Failure("Discord: the gateway closed the connection for good; start again")


def pause_for(error: Exception, usual: float) -> float | None:
    """The library retries 429 and some 5xx itself, but not 503 or a dropped connection."""
    limited = isinstance(error, discord.HTTPException) and error.status == 429
    return usual if limited or isinstance(error, _NETWORK_ERRORS) else None


def _fatal(client: discord.Client, code: int) -> Failure:
    if code != _BAD_TOKEN:
        cure = _CURES.get(code, "upgrade discord.py, and check ARTA_DISCORD_GATEWAY_URL")
        return Failure(f"Discord: the gateway closed with code {code}: {cure}")
    if client.ws is not None and client.ws.session_id is not None:
        return Failure(f"Discord: the token was revoked; {_NEW_TOKEN}")
    return BadSetting(f"Discord: the token was refused; {_NEW_TOKEN}")


def _is_news(record: logging.LogRecord) -> bool:
    """The bot has no voice, and `sign_in` reports an endpoint URL itself."""
    return not re.search("voice will NOT|interaction endpoint URL", record.getMessage())
