"""What the stand-ins share: a port, and a record of calls and replies."""

import asyncio
import json
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any, NamedTuple, Self, TypeAlias, TypeVar

from aiohttp import web

Json: TypeAlias = dict[str, Any]
T = TypeVar("T")


class Call(NamedTuple):
    name: str
    params: Any


class Button(NamedTuple):
    label: str
    data: str


class Reply(NamedTuple):
    """A message, or an edit of one, that the service accepted from the bot."""

    chat: int | str
    text: str
    params: Json
    ephemeral: bool
    message: Json  # As the service would show it to the bot.
    buttons: tuple[Button, ...]

    def button(self, label: str) -> Button:
        """Return the first button whose label starts with *label*."""
        for button in self.buttons:
            if button.label.startswith(label):
                return button
        raise LookupError(f"no button {label!r} among {self.buttons}")


class Refusal(Exception):
    def __init__(self, status: int, description: str, code: int = 0, **details: Any) -> None:
        self.status, self.description, self.code = status, description, code
        self.details = details  # Further fields of the answer, like retry_after.


class StandIn:
    def __init__(self, token: str) -> None:
        self.token = token
        self.url = ""
        self.calls: list[Call] = []
        self.replies: deque[Reply] = deque()  # Those that `reply` has not returned yet.
        self._news = asyncio.Event()
        self._app = web.Application()
        self._runner = web.AppRunner(
            self._app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1
        )

    async def __aenter__(self) -> Self:
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._runner.cleanup()

    def called(self, name: str) -> list[Any]:
        """Return the parameters of each call of *name* so far."""
        return [call.params for call in self.calls if call.name == name]

    async def until(self, condition: Callable[[], T | None], patience: float | None = 10) -> T:
        """Wait for *condition* to return something true. It is tried after every call."""
        async with asyncio.timeout(patience):
            while not (result := condition()):
                await self._news.wait()
            return result

    async def reply(self, patience: float | None = 10) -> Reply:
        """Wait for the bot's next message."""
        return await self.until(lambda: self.replies.popleft() if self.replies else None, patience)

    def _announce(self) -> None:
        self._news.set()
        self._news = asyncio.Event()

    def _note(self, name: str, params: Any) -> None:
        self.calls.append(Call(name, params))
        self._announce()

    @asynccontextmanager
    async def _call(self, request: web.Request, name: str, params: Any) -> AsyncIterator[None]:
        """Record the call that the block carries out."""
        self._note(name, params)
        yield
        self._announce()


def json_response(body: object, status: int = 200, **headers: str) -> web.Response:
    # discord.py accepts no charset after the content type.
    headers["Content-Type"] = "application/json"
    return web.Response(body=json.dumps(body).encode(), status=status, headers=headers)
