"""The responder: loading it, running it for a message, and delivering its answer."""

import asyncio
import importlib
import inspect
import logging
import os
import re
import sys
import traceback
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Protocol, TypeAlias

from arta_bot._errors import BadSetting
from arta_core import Arta, Origin
from arta_core._operator import head, is_stop, is_stopping, say, units

Responder: TypeAlias = Callable[[str, Arta], Awaitable[str | None]]

_ASKS_WHAT_IT_DOES = re.compile(r"/(start|help)(@\w+)?(\s|$)", re.IGNORECASE)
# Seconds at a shutdown: for an answer that is on its way, and then to tell those who get none.
_TO_DELIVER, _TO_TELL = 0.5, 1.0
_TYPING_EVERY = 4.0  # Telegram shows it for 5 s, Discord for 10.

_FENCE = "```"
# As Discord reads it: a fence may stand anywhere in a line, and one that is never closed is text.
_CODE_BLOCK = re.compile(r"```(?:(?P<language>[\w+#.-]{0,32})\n)?(?P<code>.+?)```", re.DOTALL)

log = logging.getLogger("arta_bot")


async def say_where_else(text: str, arta: Arta) -> str:
    """The responder that answers when none is set."""
    if _ASKS_WHAT_IT_DOES.match(text):
        return say(arta, "bot.greeting", arta.origin())
    view = await arta.elsewhere()
    return replace(view, here=None).as_text()  # All that runs here is this answer.


def load_responder(path: str | None) -> Responder:
    if path is None:
        return say_where_else
    module_name, _, name = path.partition(":")
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        raise BadSetting(
            f"ARTA_RESPONDER: there is no module {error.name} here or installed"
        ) from None
    except Exception as error:
        where = traceback.extract_tb(error.__traceback__)[-1]
        file, line = (error.filename, error.lineno) if isinstance(error, SyntaxError) else where[:2]
        raise BadSetting(
            f"ARTA_RESPONDER: its import raised {type(error).__name__} at {file}:{line}"
        ) from None
    responder: Responder | None = getattr(module, name, None)
    if responder is None or not _fits(responder):
        raise BadSetting(
            f"ARTA_RESPONDER: expected {module_name} to have async def {name}(text, arta)"
        )
    return responder


def _fits(responder: Responder) -> bool:
    try:
        inspect.signature(responder).bind("text", "arta")
    except (TypeError, ValueError):
        return False
    return inspect.iscoroutinefunction(responder) or inspect.iscoroutinefunction(
        type(responder).__call__
    )


class Chat(Protocol):
    """Where the answer to one message goes."""

    def split(self, text: str) -> list[str]: ...

    async def send(self, text: str) -> None:
        """Send one message at most once, with whatever retries that allows."""

    async def show_typing(self) -> None: ...

    def is_closed_by(self, error: Exception) -> bool:
        """Tell whether *error* from `send` means that no further message can arrive."""


class Replies:
    """Runs the responder for one platform's messages, each in its handler's own task."""

    def __init__(self, arta: Arta, responder: Responder) -> None:
        self._arta, self._responder = arta, responder
        self._running: dict[asyncio.Task[object], tuple[Chat, Origin]] = {}
        self._delivering: set[asyncio.Task[object]] = set()
        self._stopped = False

    async def respond(self, text: str, chat: Chat) -> None:
        """Answer the message whose turn this is. One from a stranger has no turn."""
        origin, task = self._arta.origin(), asyncio.current_task()
        if origin is None or task is None:
            return
        if self._stopped:  # The platform has handed it over, and will not do so again.
            await self._tell_of_cut(chat, origin)
            raise asyncio.CancelledError
        self._running[task] = chat, origin
        try:
            answer = await self._answer(text, chat)
            self._delivering.add(task)
            await self._deliver(answer, chat)
        finally:
            del self._running[task]
            self._delivering.discard(task)

    async def cut_off(self) -> None:
        """Cancel the answers in progress, and tell each person to ask again."""
        if self._delivering:
            await asyncio.wait(self._delivering, timeout=_TO_DELIVER)
        self._stopped = True
        if not (cut := dict(self._running)):
            return
        for task in cut:
            task.cancel()
        # Once for a person in a conversation, however many of their messages it had.
        chats = {origin.instance_id: (chat, origin) for chat, origin in cut.values()}
        telling = (self._tell_of_cut(chat, origin) for chat, origin in chats.values())
        await asyncio.gather(asyncio.wait(cut, timeout=_TO_TELL), *telling)

    async def _tell_of_cut(self, chat: Chat, origin: Origin) -> None:
        try:
            async with asyncio.timeout(_TO_TELL):
                await chat.send(say(self._arta, "bot.cut_off", origin))
        except Exception as error:
            log.warning(
                "someone was not told that their answer is cut off (%s)", type(error).__name__
            )

    async def _answer(self, text: str, chat: Chat) -> str:
        typing = asyncio.create_task(_keep_typing(chat))
        try:
            answer = await self._responder(text, self._arta)
            if isinstance(answer, str | None):
                return answer or ""
            log.error("the responder returned %s; expected a string or None", type(answer).__name__)
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if self._is_stopping(error):
                if isinstance(error, asyncio.CancelledError):
                    raise  # The turn knows its own stop by this very error.
                raise asyncio.CancelledError from None
            if is_stop(error):  # Whoever stopped its job has had their reply.
                return ""
            # Neither its message nor the source lines: either could quote what was said.
            frames = traceback.extract_tb(error.__traceback__)
            where = "".join(f"\n  {f.filename}:{f.lineno} in {f.name}" for f in frames)
            log.error("the responder raised %s%s", type(error).__name__, where)
        finally:
            typing.cancel()
        self._arta.fail()
        return say(self._arta, "bot.apology", self._arta.origin())

    def _is_stopping(self, error: BaseException) -> bool:
        """Tell whether *error* comes of a stop of the turn or of the whole bot."""
        task = asyncio.current_task()
        if task is None or not task.cancelling():
            return False
        # That count is no proof. Before Python 3.13, a task group that has failed leaves it raised.
        was_asked = self._stopped or is_stopping(self._arta)
        return was_asked or isinstance(error, asyncio.CancelledError)

    async def _deliver(self, answer: str, chat: Chat) -> None:
        errors = []
        for part in chat.split(answer):
            try:
                await chat.send(part)
            except Exception as error:
                errors.append(type(error).__name__)
                if chat.is_closed_by(error):
                    break
        if errors:
            self._arta.fail()
            log.warning("a reply, or part of it, may not have been delivered (%s)", errors[0])


async def _keep_typing(chat: Chat) -> None:
    while True:
        with suppress(Exception):
            await chat.show_typing()
        await asyncio.sleep(_TYPING_EVERY)


def split(text: str, limit: int) -> list[str]:
    """Cut plain text, at a line or word if it can."""
    return [part for part in _cut(text, limit) if part.strip()]  # A blank message is refused.


def split_markdown(text: str, limit: int) -> list[str]:
    """Cut like `split`, but keep a code block whole, or else give each of its parts its fences."""
    parts = [""]
    for piece in _pieces(text, limit):
        if units(parts[-1]) + units(piece) <= limit:
            parts[-1] += piece
        else:
            parts.append(piece)
    return [part for part in parts if part.strip()]


def _pieces(text: str, limit: int) -> Iterator[str]:
    """Yield pieces that each fit in a message and read right there."""
    start = 0
    for block in _CODE_BLOCK.finditer(text):
        yield from _cut(text[start : block.start()], limit)
        start = block.end()
        if units(block[0]) <= limit:
            yield block[0]
            continue
        opening, closing = f"{_FENCE}{block['language'] or ''}\n", f"\n{_FENCE}"
        for code in split(block["code"], limit - units(opening + closing)):
            yield opening + code.removesuffix("\n") + closing
    yield from _cut(text[start:], limit)


def _cut(text: str, limit: int) -> Iterator[str]:
    start = 0
    while start < len(text):
        part = head(text[start : start + limit], limit)
        if start + len(part) < len(text):
            half = len(part) // 2
            part = part[: part.rfind("\n", half) + 1 or part.rfind(" ", half) + 1 or None]
        start += len(part)
        yield part
