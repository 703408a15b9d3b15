"""The demo's responder: a pretend assistant with slow work, a job and a fault."""

import asyncio
from collections.abc import Awaitable, Callable

from arta_core import AlreadyRunning, Arta

HINT = 'Try "think", "export", "backup" or "prompt".'


class Assistant:
    """*take_time* stands for the slow part of any work."""

    def __init__(self, take_time: Callable[[], Awaitable[object]]) -> None:
        self._take_time = take_time
        self.busy = asyncio.Event()

    async def __call__(self, text: str, arta: Arta) -> str:
        words = text.lower()
        if "think" in words:
            await self._work()
            return "I have thought it over: yes."
        if "export" in words:
            return await self._export(arta)
        if "backup" in words:
            return await self._back_up(arta)
        if "prompt" in words:
            return await arta.elsewhere_tool()
        return "Hello! How can I help?"

    async def _work(self) -> None:
        self.busy.set()
        try:
            await self._take_time()
        finally:
            self.busy.clear()

    async def _export(self, arta: Arta) -> str:
        try:
            async with arta.job("Export invoices", key="export:acme", total=10) as job:
                job.progress(3, step="uploading")
                await self._work()
                job.progress(10)
        except AlreadyRunning as refusal:
            return str(refusal)
        return "Exported 10 invoices."

    async def _back_up(self, arta: Arta) -> str:
        try:
            with arta.job("Nightly backup"):
                raise TimeoutError
        except TimeoutError:
            return "The backup server did not answer."
