"""The scripted conversation, on a clock that skips ahead to show minutes of work at once."""

import asyncio
import time

from arta_bot._demo._agent import Assistant
from arta_bot._demo._stage import Seat, Stage, running_bot
from arta_bot._stand_ins import Reply

ANA = Seat("Ana", "Telegram")
ANA_IN_OPS = Seat("Ana", "Telegram", in_group=True)
ANA_ON_DISCORD = Seat("Ana", "Discord")
ANA_IN_BILLING = Seat("Ana", "Discord", in_group=True)
ANA_ON_SLACK = Seat("Ana", "Slack")
BO_ON_SLACK = Seat("Bo", "Slack")


class SkippingClock:
    def __init__(self) -> None:
        self._skipped = 0
        self._tick = asyncio.Event()

    def __call__(self) -> float:
        return time.time() + self._skipped

    async def sleep(self, seconds: float) -> None:
        """Wait until that many seconds have been skipped."""
        until = self._skipped + seconds
        while self._skipped < until:
            await self._tick.wait()

    async def skip(self, seconds: int) -> None:
        for _ in range(seconds):
            self._skipped += 1
            self._tick.set()
            self._tick.clear()
            await asyncio.sleep(0)  # Each sleeper sees each second.


async def play_script() -> None:
    clock = SkippingClock()
    assistant = Assistant(clock.sleep)
    async with running_bot(assistant, clock, linked="Ana") as stage:
        await _Script(stage, assistant, clock).play()


class _Script:
    def __init__(self, stage: Stage, assistant: Assistant, clock: SkippingClock) -> None:
        self._stage, self._assistant, self._clock = stage, assistant, clock

    async def play(self) -> None:
        self._stage.console.print(
            "One bot on Telegram, Discord and Slack, all played by servers on this machine.\n"
            "ARTA adds the command /elsewhere to it, with its buttons and notices."
        )

        self._scene("Ana gives the bot work in three chats")
        await self._ask(ANA_ON_DISCORD, "run the backup")
        await self._ask(ANA_IN_OPS, "deploy the api")
        await self._start(ANA_IN_BILLING, "export the invoices")

        self._scene("Two minutes later, she sees all of it from a fourth")
        await self._clock.skip(125)
        answer = await self._ask(ANA, "/elsewhere")

        self._scene("She asks to be told when the export ends, and is told")
        await self._press(ANA, answer, "Tell me")
        await self._clock.skip(240)
        await self._stage.show_reply("Discord")
        await self._stage.show_reply("Telegram")

        self._scene("She approves the deploy, and starts a search on Slack")
        await self._start(ANA_IN_OPS, "yes")
        await self._start(ANA_ON_SLACK, "find me flights to Lisbon")
        await self._clock.skip(20)

        self._scene("Bo sees none of it. Ana stops the search from Discord")
        await self._ask(BO_ON_SLACK, "/elsewhere")
        answer = await self._ask(ANA_ON_DISCORD, "/elsewhere")
        await self._press(ANA_ON_DISCORD, answer, "Stop Compare")

        self._stage.console.print("\nType as these people yourself with: arta demo --chat")

    def _scene(self, title: str) -> None:
        self._stage.console.print(f"\n{title}", style="bold")

    def _write(self, seat: Seat, text: str) -> None:
        self._stage.show_typed(seat, text)
        self._stage.write(seat, text)

    async def _ask(self, seat: Seat, text: str) -> Reply:
        self._write(seat, text)
        return await self._stage.show_reply(seat.platform)

    async def _press(self, seat: Seat, reply: Reply, label: str) -> None:
        button = reply.button(label)
        self._stage.show_typed(seat, f"presses [{button.label}]")
        self._stage.press(seat, reply, button)
        await self._stage.show_reply(seat.platform)

    async def _start(self, seat: Seat, text: str) -> None:
        self._assistant.began.clear()
        self._write(seat, text)
        await asyncio.wait_for(self._assistant.began.wait(), 10)
