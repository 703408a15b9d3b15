"""Sends a notice to its asker's direct chat. An interaction's token would expire too soon."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext, suppress
from typing import Any

import aiohttp

from arta_core import Origin
from arta_core.adapter import Adapter, Undeliverable
from arta_discord._command import plain_message
from arta_discord._libraries import Client, Event, Library, Payload, global_limit_of

# Seconds until the next try.
AFTER_A_BAN = 3600.0
AFTER_TOO_MANY_CHATS = 60.0
AFTER_A_BAD_TOKEN = 60.0
OPEN_WITHIN = 5.0  # The library would sit out a rate limit or an outage, however long.

_CHATS_OPENED_TOO_FAST = 40003
_TAKES_NO_MESSAGES = (50007, 50278)  # The person has closed them, or shares no server.
_NOT_REACHED = (502, 503)  # Nothing behind Discord's proxy took the request.
_NETWORK = (OSError, aiohttp.ClientError)
_SESSION = "_HTTPClient__session"  # Of `client.http`, in each library.


class _TooManyRequests(Exception):
    def __init__(self, seconds: float, *, everywhere: bool) -> None:
        self.seconds, self.everywhere = seconds, everywhere


class Notices:
    def __init__(self, library: Library, client: Client) -> None:
        self._library, self._client = library, client
        # The core pauses only the chat that was refused, but some refusals hold for the whole bot.
        # Discord bans an address that goes on asking.
        self._paused_until, self._paused_by = 0.0, ""
        self._is_reopened = False

    def start(self, adapter: Adapter[Event], via: str) -> None:
        """Send from the running loop, and once more as that ends.

        `asyncio.run` cancels the handlers only after the client has closed, if that closes at all.
        """
        # The close ends the connector. One of another kind may be a proxy, not to be gone round.
        connector = getattr(getattr(self._client.http, _SESSION, None), "connector", None)
        can_reopen = type(connector) is aiohttp.TCPConnector

        async def finish() -> None:
            async with (
                self._reopened() if can_reopen and self._client.is_closed() else nullcontext()
            ):
                adapter.send_notices(via)
                await adapter.finish_notices()

        adapter.send_notices(via)
        adapter.at_loop_end(finish)

    @asynccontextmanager
    async def _reopened(self) -> AsyncIterator[None]:
        http = self._client.http
        closed = getattr(http, _SESSION)
        async with aiohttp.ClientSession() as session:
            setattr(http, _SESSION, session)
            self._is_reopened = True
            try:
                yield
            finally:
                self._is_reopened = False
                setattr(http, _SESSION, closed)

    async def send(self, asker: Origin, text: str) -> None:
        """Raise `Undeliverable` unless it has arrived."""
        chat, limit = asker.account or "", global_limit_of(self._client)
        if (self._client.is_closed() and not self._is_reopened) or (limit and not limit.is_set()):
            raise Undeliverable(retry_after=0)
        if chat != self._paused_by and (pause := self._paused_until - time.monotonic()) > 0:
            raise Undeliverable(retry_after=min(pause, AFTER_A_BAD_TOKEN))
        # Discord takes one message for each nonce, for a few minutes, so a prompt retry is safe.
        message = plain_message(text) | {"nonce": secrets.token_hex(12), "enforce_nonce": True}
        channel_id, may_have_arrived = None, False
        for is_last in (False, True):
            try:
                channel_id = channel_id or await self._direct_chat(asker)
                await self._post(channel_id, message)
            except Exception as error:
                may_have_arrived |= channel_id is not None and _is_in_doubt(error)
                if is_last or channel_id is None or not isinstance(error, _NETWORK):
                    refusal = self._meaning_of(error, chat)
                    in_doubt = may_have_arrived and not refusal.closed
                    raise Undeliverable() if in_doubt else refusal from None
            else:
                self._paused_until = 0.0
                return

    async def _direct_chat(self, asker: Origin) -> int:
        if asker.private:
            return _number_in(asker.channel)
        person = self._library.module.Object(_number_in(asker.account or ""))
        async with asyncio.timeout(OPEN_WITHIN):
            return int((await self._client.create_dm(person)).id)

    async def _post(self, channel_id: int, message: Payload) -> None:
        await self._library.request(
            self._client,
            "POST",
            "/channels/{channel_id}/messages",
            ids={"channel_id": channel_id},
            json=message,
            raise_for_status=_raise_in_place_of_waiting,
        )

    def _meaning_of(self, error: Any, chat: str) -> Undeliverable:
        """Return what to do about a notice that *error* has surely kept from being sent."""
        status = code = None
        if isinstance(error, self._library.module.HTTPException):
            status, code = error.status, error.code
        if isinstance(error, _TooManyRequests):
            return self._pause(error.seconds, chat if error.everywhere else None)
        if status == 429:  # The library waits out an ordinary one.
            return self._pause(AFTER_A_BAN, chat)
        if status == 401:
            return self._pause(AFTER_A_BAD_TOKEN, chat)
        if status in (403, 404) or code in _TAKES_NO_MESSAGES:
            return Undeliverable(closed=True)
        if code == _CHATS_OPENED_TOO_FAST:
            return Undeliverable(retry_after=AFTER_TOO_MANY_CHATS)
        return Undeliverable(retry_after=getattr(error, "retry_after", 0))

    def _pause(self, seconds: float, by: str | None) -> Undeliverable:
        if by is not None:
            self._paused_until, self._paused_by = time.monotonic() + seconds, by
        return Undeliverable(retry_after=seconds)


async def _raise_in_place_of_waiting(response: aiohttp.ClientResponse) -> None:
    """aiohttp calls this before the library sees a response that it would sleep over."""
    if response.status >= 500:
        response.raise_for_status()
    if response.status == 429:
        await response.read()
        with suppress(aiohttp.ContentTypeError, ValueError, KeyError):
            if "Via" in response.headers:  # Else it is a ban, from the proxy.
                limit = await response.json()
                raise _TooManyRequests(limit["retry_after"], everywhere=limit.get("global", False))


def _is_in_doubt(error: Exception) -> bool:
    if isinstance(error, aiohttp.ClientResponseError):
        return error.status not in _NOT_REACHED
    return isinstance(error, _NETWORK) and not isinstance(error, aiohttp.ClientConnectorError)


def _number_in(name: str) -> int:
    return int(name.removeprefix("discord:"))
