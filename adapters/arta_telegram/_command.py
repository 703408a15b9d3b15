"""A use of the command, typed or pressed: spotting it, the askers' lines, and the reply."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from dataclasses import field as attribute
from functools import partial
from typing import Any

from arta_core import Origin
from arta_core.adapter import Adapter, Reply
from arta_telegram import _calls
from arta_telegram._bot import Bot
from arta_telegram._fields import Json, Parsed, direct_topic_of, field, forum_topic_of, json_of
from arta_telegram._updates import Incoming

MAX_ASKERS = 128  # Who are answered side by side. The library waits for any further one's reply.
MAX_UNANSWERED = 400  # Questions of one asker. Further ones are ignored: that is a flood.
LAST_REPLIES_WITHIN = 3  # Seconds from the start of a shutdown.

# The fields that say where a message is, and who can see it.
_PLACE = (
    "message_id",
    "chat",
    "is_topic_message",
    "message_thread_id",
    "direct_messages_topic",
    "ephemeral_message_id",
)


@dataclass(slots=True, eq=False)
class Question:
    typed: Incoming  # What `allow` and the guards get. For a press, the command as if typed.
    origin: Origin
    args: str
    press: str | None  # The id of the callback query.
    arrival: Any  # A stop acts only on what came before it.
    overtakes: bool
    admitted: bool | None = None  # By `allow`, or else by the host's filters.
    passed: bool | None = None  # The host's guards.
    is_in_line: bool = False
    library_data: Any = None  # What the library would have given the guards beside the update.
    # It is screened once, by its asker's line or by the library's queue, whichever comes first.
    screening: asyncio.Lock = attribute(default_factory=asyncio.Lock)

    @property
    def is_the_hosts(self) -> bool:
        """A refused command goes on to the host's handlers. A press of ARTA's button never does."""
        return not self.admitted and self.press is None


def as_typed(query: Parsed, presser: Origin, command: str, args: str) -> Json | None:
    """Return the message that a press stands for, if the presser could have typed it there.

    A client can send any data from any button, as on a channel's post or in a business chat.
    """
    place = query.message.chat.type
    is_own_chat = presser.private and presser.account == presser.channel
    if place == "channel" or (place == "private" and not is_own_chat):
        return None
    pressed = json_of(query)
    shown = pressed["message"]
    return {name: shown[name] for name in _PLACE if name in shown} | {
        "date": int(time.time()),
        "from": pressed["from"],
        "text": f"/{command} {args}",
        "entities": [{"type": "bot_command", "offset": 0, "length": len(command) + 1}],
    }


class Lines:
    """Answers each asker's questions one at a time, so that a flood delays only its sender.

    Any thread may use it.
    """

    def __init__(
        self,
        answer: Callable[[Question], Awaitable[None]],
        start: Callable[[Coroutine[Any, Any, None]], object],
    ) -> None:
        self._answer, self._start = answer, start
        self._lines: dict[str, deque[Question]] = {}
        self._lock = threading.Lock()
        self._closes_at: float | None = None

    def join(self, question: Question) -> bool:
        """Have *question* answered in the background. Return False if too many are asking."""
        asker = question.origin.account or question.origin.channel
        with self._lock:
            if (line := self._lines.get(asker)) is None:
                if len(self._lines) >= MAX_ASKERS:
                    return False
                line = deque()
                self._start(self._serve(asker, line))
                self._lines[asker] = line
            if len(line) < MAX_UNANSWERED:
                line.append(question)
            question.is_in_line = True
        return True

    def open(self) -> None:
        self._closes_at = None

    def close_soon(self) -> None:
        """Keep a long line from holding up a shutdown."""
        self._closes_at = self._closes_at or time.monotonic() + LAST_REPLIES_WITHIN

    async def _serve(self, asker: str, line: deque[Question]) -> None:
        try:
            await asyncio.sleep(0)  # Lets the updates that came just before it start first.
            while question := self._next(asker, line):
                await self._answer(question)
        finally:
            with self._lock:
                if self._lines.get(asker) is line:
                    del self._lines[asker]

    def _next(self, asker: str, line: deque[Question]) -> Question | None:
        with self._lock:
            if line and (self._closes_at is None or time.monotonic() < self._closes_at):
                return line.popleft()
            del self._lines[asker]
            return None


async def respond(adapter: Adapter[Incoming], question: Question) -> None:
    """A refused question gets no message. But a press is always acknowledged, or it spins."""
    steps = [_reply(adapter, question)] if question.passed else []
    if question.press is not None:
        steps.append(_acknowledge(adapter, question, question.press))
    with adapter.outside_turns():  # What ARTA sends is no sign of life of any turn.
        await asyncio.gather(*steps)


async def _acknowledge(adapter: Adapter[Incoming], question: Question, press: str) -> None:
    with adapter.contained("acknowledge a press"):
        text = None if question.passed else adapter.say("command.refused", question.origin)
        with suppress(Exception):  # Telegram takes no answer to a press from before a restart.
            await question.typed.bot.answer_callback_query(press, text)


async def _reply(adapter: Adapter[Incoming], question: Question) -> None:
    with adapter.contained("answer the command"):
        origin = question.origin
        # Only its sender sees an ephemeral command, and only they will see the reply.
        ephemeral_id = field(question.typed.message, "ephemeral_message_id")
        private = origin.private or bool(ephemeral_id and origin.account)
        reply = await adapter.answer(
            question.args, origin, private=private, arrival=question.arrival
        )
        await _send(question, reply, ephemeral_id)


async def _send(question: Question, reply: Reply, ephemeral_id: int | None) -> None:
    bot, message = question.typed.bot, question.typed.message
    send = partial(
        _calls.send,
        bot,
        message.chat.id,
        reply.text,
        forum_topic_of(message),
        direct_messages_topic_id=direct_topic_of(message),
        reply_markup=await _keyboard(bot, reply),
    )
    if not ephemeral_id:
        quote = {"message_id": message.message_id, "allow_sending_without_reply": True}
        await send(reply_parameters=quote)
        return
    receiver: Json = {"receiver_user_id": message.from_user and message.from_user.id}
    if question.press is not None:
        await send(ephemeral_message_parameters=receiver | {"callback_query_id": question.press})
        return
    try:
        quote = {"ephemeral_message_id": ephemeral_id}
        await send(ephemeral_message_parameters=receiver, reply_parameters=quote)
    except Exception as error:
        if (refusal := bot.refusal_in(error)) is None or refusal.status != 400:
            raise
        await send(ephemeral_message_parameters=receiver)  # It can be replied to for only 15 s.


async def _keyboard(bot: Bot, reply: Reply) -> Json | None:
    if reply.buttons and bot.gets_presses is None:
        # Telegram keeps the last list that it was given, perhaps by another program.
        with suppress(Exception):
            bot.gets_presses = _calls.includes_presses(await bot.allowed_updates())
    if not reply.buttons or bot.gets_presses is False:
        return None
    rows = [[{"text": label, "callback_data": data}] for label, data in reply.buttons]
    return {"inline_keyboard": rows}
