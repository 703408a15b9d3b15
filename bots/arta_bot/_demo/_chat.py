"""`arta demo --chat`: you type as several people."""

import asyncio
import re
import sys
import threading
from contextlib import suppress

from arta_bot._demo._agent import HINT, Assistant
from arta_bot._demo._stage import PEOPLE, Seat, Stage, running_bot

_TIMES_AS_FAST = 6  # Long work then takes about a minute: enough to change seats and ask.
_PROMPT_AGAIN_AFTER = 1.0  # Long work answers much later.
_COMMAND_ANSWERS_WITHIN = 10.0
_HELP = f"""\
Write to the bot.
{HINT}
Ask it /elsewhere, /elsewhere link or /elsewhere help.
Press a button in your chat with :1 for the first, :2 for the second, and so on.
Change seats with :telegram :discord :slack, :group :direct, and
:ana :bo :olga (an operator) :carmen (whose Telegram and Discord are in Spanish).
Leave with :quit."""


async def chat_freely() -> None:
    async with running_bot(
        Assistant(lambda seconds: asyncio.sleep(seconds / _TIMES_AS_FAST))
    ) as stage:
        stage.console.print(_HELP)
        replied = asyncio.Event()
        printers = [asyncio.create_task(_print_replies(stage, p, replied)) for p in stage.platforms]
        try:
            await _converse(stage, replied)
        finally:
            for printer in printers:
                printer.cancel()


async def _converse(stage: Stage, replied: asyncio.Event) -> None:
    seat, lines = Seat("Ana", "Telegram"), _typed_lines()
    while True:
        if sys.stdin.isatty():
            stage.console.print(f"{seat}> ", style="cyan", end="")
        line = await lines.get()
        if line is None or line == ":quit":
            return
        if not sys.stdin.isatty():
            stage.show_typed(seat, line)
        replied.clear()
        if re.fullmatch(r":[1-9][0-9]?", line):
            if not _press(stage, seat, int(line[1:])):
                continue
        elif line.startswith(":") or not line:
            seat = _moved(stage, seat, line)
            continue
        else:
            stage.write(seat, line)
        is_command = line.startswith(("/elsewhere", ":"))
        with suppress(TimeoutError):
            async with asyncio.timeout(
                _COMMAND_ANSWERS_WITHIN if is_command else _PROMPT_AGAIN_AFTER
            ):
                await replied.wait()


def _press(stage: Stage, seat: Seat, number: int) -> bool:
    reply = stage.last_with_buttons(seat)
    if reply is None or number > len(reply.buttons):
        stage.console.print(f"There is no button {number} in this chat.")
        return False
    stage.press(seat, reply, reply.buttons[number - 1])
    return True


def _moved(stage: Stage, seat: Seat, line: str) -> Seat:
    for word in line.replace(":", " ").title().split():
        if word in PEOPLE:
            seat = seat._replace(person=word)
        elif word in stage.platforms:
            seat = seat._replace(platform=word)
        elif word in ("Group", "Direct"):
            seat = seat._replace(in_group=word == "Group")
        else:
            stage.console.print(_HELP)
    return seat


async def _print_replies(stage: Stage, platform: str, replied: asyncio.Event) -> None:
    while True:
        await stage.show_reply(platform, patience=None)
        replied.set()


def _typed_lines() -> "asyncio.Queue[str | None]":
    """Return the lines of standard input, then None. A daemon thread does not delay exit."""
    loop, lines = asyncio.get_running_loop(), asyncio.Queue[str | None]()

    def read() -> None:
        # Not sys.stdin itself, whose lock the interpreter needs at exit.
        with suppress(RuntimeError), open(0, errors="replace", closefd=False) as typed:
            for line in typed:
                loop.call_soon_threadsafe(lines.put_nowait, line.strip())
            loop.call_soon_threadsafe(lines.put_nowait, None)

    threading.Thread(target=read, daemon=True).start()
    return lines
