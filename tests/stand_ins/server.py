"""What the tests add to every stand-in: faults on demand, and a record of edits."""

import asyncio
from collections import defaultdict, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from aiohttp import web

from arta_bot._stand_ins import Refusal, Reply, _server

# Faults that `StandIn.fail` takes besides an HTTP status.
DROP = 0  # Close the connection without doing what was asked.
HANG_UP = -1  # Do what was asked, then close the connection without an answer.
SILENCE = -2  # Do what was asked, and never answer.


class StandIn(_server.StandIn):
    def __init__(self, token: str) -> None:
        super().__init__(token)
        self.edits: deque[Reply] = deque()  # Those that `edit` has not returned yet.
        self.outage: int | None = None  # While it is set, every call gets this HTTP status.
        self._faults: defaultdict[str, deque[int | Refusal]] = defaultdict(deque)

    def fail(self, name: str, *faults: int | Refusal) -> None:
        """Meet the next calls of *name* with these faults, one each."""
        self._faults[name].extend(faults)

    async def edit(self, patience: float | None = 10) -> Reply:
        """Wait for the bot's next edit of a message."""
        return await self.until(lambda: self.edits.popleft() if self.edits else None, patience)

    @asynccontextmanager
    async def _call(self, request: web.Request, name: str, params: Any) -> AsyncIterator[None]:
        fault = self._faults[name].popleft() if self._faults[name] else self.outage
        if fault in (None, HANG_UP, SILENCE):
            async with super()._call(request, name, params):
                yield
        else:
            self._note(name, params)
        if isinstance(fault, Refusal):
            raise fault
        if fault == SILENCE:
            await asyncio.Event().wait()
        if fault in (DROP, HANG_UP) and request.transport is not None:
            request.transport.abort()
        if fault is not None:
            raise Refusal(fault if fault > 0 else 500, "Injected fault")
