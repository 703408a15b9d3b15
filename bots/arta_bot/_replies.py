"""Running the responder for a message, and delivering its answer, on any platform."""

import asyncio
import logging
import traceback
from contextlib import suppress
from typing import Protocol

from arta_bot._responder import Responder
from arta_core import Arta
from arta_core._model.errors import is_stop

_TYPING_EVERY = 4.0  # Telegram shows it for 5 s, Discord for 10.

log = logging.getLogger("arta_bot")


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
        self._running: set[asyncio.Task[object] | None] = set()
        self._stopped = False

    async def respond(self, text: str, chat: Chat) -> None:
        if self._stopped:
            return
        self._running.add(asyncio.current_task())
        try:
            await self._deliver(await self._answer(text, chat), chat)
        finally:
            self._running.discard(asyncio.current_task())

    def stop(self) -> None:
        """Cancel the answers in progress, since the libraries would wait for them."""
        self._stopped = True
        for task in filter(None, self._running):
            task.cancel()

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
        return self._arta._readers.of(self._arta.origin()).say("bot.apology")

    def _is_stopping(self, error: BaseException) -> bool:
        """Tell whether *error* comes of a stop of the turn or of the whole bot."""
        task, turn = asyncio.current_task(), self._arta._context.turn()
        if task is None or not task.cancelling():
            return False
        # That count is no proof. Before Python 3.13, a task group that has failed leaves it raised.
        was_asked = self._stopped or (turn is not None and turn.stop_asked)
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
