"""The scripted conversation."""

import asyncio

from arta_bot._demo._agent import Assistant
from arta_bot._demo._stage import Seat, Stage, running_bot

ANA = Seat("Ana", "Telegram")
ANA_IN_OPS = Seat("Ana", "Telegram", in_group=True)
ANA_ON_DISCORD = Seat("Ana", "Discord")
ANA_IN_BILLING = Seat("Ana", "Discord", in_group=True)
BO = Seat("Bo", "Telegram")
OLGA = Seat("Olga", "Telegram")


async def play_script() -> None:
    finish = asyncio.Semaphore(0)
    assistant = Assistant(finish.acquire)
    async with running_bot(assistant) as stage:
        await _Script(stage, assistant, finish).play()


class _Script:
    def __init__(self, stage: Stage, assistant: Assistant, finish: asyncio.Semaphore) -> None:
        self._stage, self._assistant, self._finish = stage, assistant, finish

    async def play(self) -> None:
        self._stage.console.print(
            "One bot on Telegram and Discord, both played by servers on this machine."
        )

        self._scene("Ana links her two accounts")
        first = await self._ask(ANA, "/elsewhere link")
        second = await self._ask(ANA_ON_DISCORD, _command_in(first))
        await self._ask(ANA, _command_in(second))

        self._scene("The bot is busy on Telegram, and Ana sees that from Discord")
        await self._start(ANA_IN_OPS, "think about the launch date")
        await self._ask(ANA_ON_DISCORD, "/elsewhere")
        await self._let_finish(ANA_IN_OPS)

        self._scene("A job fails")
        await self._ask(ANA_ON_DISCORD, "run the backup")

        self._scene("Ana starts a job on Discord, and watches it from Telegram")
        await self._start(ANA_IN_BILLING, "export the invoices")
        await self._ask(ANA, "/elsewhere")

        self._scene("Bo cannot start the same job, and sees nothing of Ana's")
        await self._ask(BO, "export the invoices")
        await self._ask(BO, "/elsewhere")

        self._scene("In a group, Ana's other chats stay hidden")
        await self._ask(ANA_IN_OPS, "/elsewhere")

        self._scene("The block that a model would get with Ana's message")
        await self._ask(ANA, "show me the prompt")

        self._scene("Olga is an operator")
        await self._ask(OLGA, "/elsewhere all")

        self._scene("The job ends")
        await self._let_finish(ANA_IN_BILLING)
        self._stage.console.print("\nType as these people yourself with: arta demo --chat")

    def _scene(self, title: str) -> None:
        self._stage.console.print(f"\n{title}", style="bold")

    def _write(self, seat: Seat, text: str) -> None:
        self._stage.show_typed(seat, text)
        self._stage.write(seat, text)

    async def _ask(self, seat: Seat, text: str) -> str:
        self._write(seat, text)
        return await self._stage.show_reply(seat.platform)

    async def _start(self, seat: Seat, text: str) -> None:
        self._write(seat, text)
        await asyncio.wait_for(self._assistant.busy.wait(), 10)

    async def _let_finish(self, seat: Seat) -> None:
        self._stage.console.print(f"({seat}, later)", style="cyan")
        self._finish.release()
        await self._stage.show_reply(seat.platform)


def _command_in(reply: str) -> str:
    return next(line for line in reply.splitlines() if line.startswith("/elsewhere link "))
