"""A chat platform in memory, for tests of what only an adapter can do."""

import asyncio
from typing import NamedTuple

from arta_core import Origin, Stopped
from arta_core.adapter import Adapter, Platform
from tests.support import ANA, Pause


class Event(NamedTuple):
    origin: Origin
    label: str = "text message"
    addressed: bool = True
    deliberate: bool = True


class Chat(Platform):
    name = "telegram"

    def __init__(self, arta, place="here", via=ANA.via, **options):
        self.place = place
        self.notices, self.refusals = asyncio.Queue(), []
        self.adapter = Adapter(arta, self, **options)
        with self.adapter.attaching() as self.attachment:
            self.adapter.send_notices(via)

    def origin(self, event):
        return event.origin

    def label(self, event):
        return event.label

    def is_addressed(self, event):
        return event.addressed

    def is_deliberate(self, event):
        return event.deliberate

    def max_buttons(self):
        return 5

    def notice_place(self, asker):
        return self.place

    async def send_notice(self, asker, text):
        if self.refusals:
            raise self.refusals.pop(0)
        self.notices.put_nowait((asker.channel, text))

    def turn(self, origin, *args, **kwargs):
        return self.adapter.turn(Event(origin, *args, **kwargs))

    def overhear(self, origin, **kwargs):
        with self.turn(origin, "sticker", addressed=False, **kwargs).running():
            pass

    async def ask(self, origin, args=""):
        with self.adapter.outside_turns():
            return await self.adapter.answer(args, origin, private=origin.private)

    async def press(self, origin, button):
        return await self.ask(origin, self.adapter.command_in(button.data))

    async def notice(self):
        return await asyncio.wait_for(self.notices.get(), 15)


class Running:
    """A block, entered in a task of its own, that stays open until it is stopped or let go."""

    def __init__(self, block):
        self.block, self._pause = block, Pause()

    def __await__(self):
        return self._start().__await__()

    async def _start(self):
        self.task = asyncio.create_task(self._run())
        reached = asyncio.create_task(self._pause.reached())
        await asyncio.wait([self.task, reached], return_when=asyncio.FIRST_COMPLETED)
        if reached.cancel():
            self.task.result()
        return self

    async def _run(self):
        entered = False
        try:
            async with self.block:
                entered = True
                await self._pause()
        except Stopped:
            if not entered:
                raise
            return "stopped"
        return "done"

    async def finish(self):
        self._pause.release()
        return await self.result()

    async def result(self):
        return await asyncio.wait_for(self.task, 15)


async def job_statuses(arta, origin=ANA):
    return [job.status for job in (await arta.elsewhere(origin)).jobs]
