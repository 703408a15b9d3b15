"""What both stand-ins share: a port, a record of calls, and faults on demand."""

import asyncio
import json
from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any, NamedTuple, Self, TypeAlias, TypeVar

from aiohttp import web

Json: TypeAlias = dict[str, Any]
T = TypeVar("T")

DROP = 0  # As a fault's status: close the connection without an answer.


class Call(NamedTuple):
    name: str
    params: Any


class Reply(NamedTuple):
    """A message that the service accepted from the bot."""

    chat: int
    text: str
    params: Json
    ephemeral: bool = False


class Refusal(Exception):
    def __init__(self, status: int, description: str, code: int = 0) -> None:
        self.status, self.description, self.code = status, description, code


class StandIn:
    def __init__(self, token: str) -> None:
        self.token = token
        self.url = ""
        self.calls: list[Call] = []
        self.replies: deque[Reply] = deque()  # Those that `reply` has not returned yet.
        self._faults: defaultdict[str, deque[int]] = defaultdict(deque)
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

    def fail(self, name: str, *statuses: int) -> None:
        """Answer the next calls of *name* with these HTTP statuses."""
        self._faults[name].extend(statuses)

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

    def _record(self, request: web.Request, name: str, params: Any) -> None:
        self.calls.append(Call(name, params))
        self._announce()
        if self._faults[name]:
            status = self._faults[name].popleft()
            if status == DROP and request.transport is not None:
                request.transport.abort()
            raise Refusal(status or 500, "Injected fault")


def json_response(body: object, status: int = 200, **headers: str) -> web.Response:
    # discord.py accepts no charset after the content type.
    headers["Content-Type"] = "application/json"
    return web.Response(body=json.dumps(body).encode(), status=status, headers=headers)
