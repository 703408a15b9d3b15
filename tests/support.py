"""Sample people, and small helpers that several test packages use."""

import asyncio
import inspect
from contextlib import suppress
from pathlib import Path

from arta_core import Origin
from arta_core._arta import flush
from arta_core.adapter import Adapter, Platform

ROOT = Path(__file__).parent.parent
MARKER = "zebra7marker"
ASK_IN_PRIVATE = "\nAsk me in a private chat to see your other chats."
UNSTOPPABLE = "As far as I know, none of your present work can be stopped."

ANA = Origin("telegram:10", "telegram:10", human="Ana", private=True, via="telegram:777")
ANA_IN_OPS = Origin("telegram:-1001", "telegram:10", human="Ana", title="Ops", via="telegram:777")
ANA_ON_DISCORD = Origin("discord:5001", "discord:900", human="Ana", title="#general")
ANA_IN_DISCORD_DM = Origin("discord:7900", "discord:900", human="Ana", private=True)
BO = Origin("telegram:11", "telegram:11", human="Bo", private=True, via="telegram:777")
BO_IN_OPS = Origin("telegram:-1001", "telegram:11", human="Bo", title="Ops", via="telegram:777")
OLGA = Origin("telegram:12", "telegram:12", human="Olga", private=True, via="telegram:777")
PEOPLE = {"ana": ["telegram:10", "discord:900"]}

HOSTILE = "**b** _i_ `c` ||s|| [x](http://a.com) <@1> @here #tag $USD /go a.com\n# h\u202e\x1b😀"


class Clock:
    def __init__(self):
        self.now = 1_800_000_000.0

    def __call__(self):
        return self.now


class Pause:
    """Holds a handler until the test lets it go."""

    def __init__(self):
        self._entered, self._released = asyncio.Event(), asyncio.Event()

    async def __call__(self, *args):
        self._entered.set()
        await self._released.wait()

    async def reached(self):
        await asyncio.wait_for(self._entered.wait(), 10)

    def release(self):
        self._released.set()


def speak(arta, *origins, task="text message"):
    for origin in origins:
        with arta.turn(origin, task=task):
            pass


def statuses(arta):
    return [session.status for session in arta.query()]


def tasks(arta):
    return [session.task for session in arta.query()]


def channels(view):
    return [session.channel for session in view.sessions]


def units(text):
    return len(text.encode("utf-16-le")) // 2


def code_in(reply):
    (line,) = (line for line in reply.splitlines() if line.startswith("/elsewhere link "))
    return line.split()[-1]


async def run_ready_callbacks():
    for _ in range(10):
        await asyncio.sleep(0)


async def survive_a_failed_task_group():
    """Before Python 3.13, this leaves the task's count of cancellations one too high."""

    async def fail():
        await asyncio.sleep(0)
        raise KeyError

    with suppress(ExceptionGroup):
        async with asyncio.TaskGroup() as group:
            group.create_task(fail())


async def eventually(condition, patience=15):
    """Wait for state in another thread or process, which sends this loop no event."""
    async with asyncio.timeout(patience):
        while True:
            result = condition()
            if result := await result if inspect.isawaitable(result) else result:
                return result
            await asyncio.sleep(0.01)


async def senders_rest(arta):
    """Wait until each bot has acted on all news so far, to see what it has not sent."""
    await flush(arta)
    await asyncio.wrap_future(arta._notifier.flush(30, hurry=False))


class Irc(Platform):
    """A platform whose events are origins, for tests of what only an adapter can do."""

    name = "irc"

    def origin(self, event):
        return event


def adapter_for(arta, platform=None, **options):
    adapter = Adapter(arta, platform or Irc(), **options)
    with adapter.attaching():
        return adapter
