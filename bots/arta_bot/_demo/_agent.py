"""The demo's responder: a pretend assistant with long work, a tool, a question and a fault."""

import asyncio
from collections.abc import Awaitable, Callable

from arta_core import AlreadyRunning, Arta

HINT = 'Try "export", "flights", "deploy" and then "yes", "backup" or "prompt".'
_INVOICES, _SECONDS_AN_INVOICE, _SECONDS_TO_DEPLOY, _SECONDS_TO_SEARCH = 10, 36, 280, 280


class Assistant:
    """*sleep* stands for the slow part of any work."""

    def __init__(self, sleep: Callable[[float], Awaitable[object]]) -> None:
        self._sleep = sleep
        self.began = asyncio.Event()  # Long work has begun.

    async def __call__(self, text: str, arta: Arta) -> str:
        words = text.lower()
        if "export" in words:
            return await self._export(arta)
        if "flight" in words:
            return await self._find_flights(arta)
        if "deploy" in words:
            arta.set_task("Deploy api")
            arta.set_waiting("your approval")
            return "Shall I deploy to production?"
        if "yes" in words:
            return await self._deploy(arta)
        if "backup" in words:
            return self._back_up(arta)
        if "prompt" in words:
            return await arta.elsewhere_tool()
        return "Hello! How can I help?"

    async def _export(self, arta: Arta) -> str:
        origin = arta.origin()
        key = f"export:{origin and origin.account}"
        try:
            async with arta.job("Export invoices", key=key, total=_INVOICES, stoppable=True) as job:
                self.began.set()
                for done in range(_INVOICES):
                    job.progress(done)
                    await self._sleep(_SECONDS_AN_INVOICE)
        except AlreadyRunning as refusal:
            return str(refusal)
        return f"Exported {_INVOICES} invoices."

    async def _find_flights(self, arta: Arta) -> str:
        arta.set_task("Compare flights")
        async with arta.step("searching the web"):
            self.began.set()
            await self._sleep(_SECONDS_TO_SEARCH)
        return "The cheapest leaves at 7:05."

    async def _deploy(self, arta: Arta) -> str:
        async with arta.job("Deploy api", stoppable=True), arta.step("running the tests"):
            self.began.set()
            await self._sleep(_SECONDS_TO_DEPLOY)
        return "Deployed."

    def _back_up(self, arta: Arta) -> str:
        try:
            with arta.job("Nightly backup"):
                raise TimeoutError
        except TimeoutError:
            return "The backup server did not answer."
