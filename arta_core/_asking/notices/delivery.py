"""Delivers one message of notices: at most once, and without flooding its chat."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from arta_core._asking.notices.requests import Requests, digest, request_in
from arta_core._asking.notices.verdicts import Verdict
from arta_core._asking.readers import Attached, Readers
from arta_core._model.errors import Faults, Undeliverable
from arta_core._model.origin import UNKNOWN, Origin
from arta_core._model.rows import JobRow
from arta_core._store.backend import Backend, Value
from arta_core._words import lists, notices
from arta_core._words.names import safe_name
from arta_core._words.text import clip

CHAT_GAP = 3.0  # Seconds between two messages to one chat. Telegram allows 20 a minute in a group.
BOT_GAP = 0.04  # Between any two of one bot. Telegram allows about 30 a second.
SEND_TIMEOUT = 30
MAX_BACK_OFF = 300  # While a platform keeps asking for another try.


class Due(NamedTuple):
    name: str
    text: str  # The request, as the store had it.
    verdict: Verdict


class Result(NamedTuple):
    again_in: float | None = None  # Seconds until those that remain need another look.
    pauses_all: bool = False
    chat_is_closed: bool = False


class Courier:
    def __init__(self, bot: Attached, backend: Backend, readers: Readers, faults: Faults) -> None:
        self.bot = bot
        self._backend, self._readers, self._faults = backend, readers, faults
        self._requests = Requests(backend)
        self._refusals = 0  # In a row.

    def is_private(self, asker: Origin) -> bool:
        """Tell whether only *asker* reads their notices."""
        return asker.private or self.bot.platform.notice_place(asker) == "direct"

    def chat_of(self, asker: Origin) -> str:
        is_direct = self.bot.platform.notice_place(asker) == "direct"
        return f"direct {asker.account}" if is_direct else asker.channel

    def same_message(self, one: Origin, other: Origin) -> bool:
        """Tell whether two requests of one account can be met by one message."""
        is_direct = self.bot.platform.notice_place(one) == "direct"
        return self.chat_of(one) == self.chat_of(other) and (
            is_direct or one.thread == other.thread
        )

    async def deliver(self, asker: Origin, due: Sequence[Due]) -> Result:
        """Claim the requests in the store, then send: a crash between loses, never repeats."""
        gap = f"notified/{digest(asker.via, self.chat_of(asker))}"
        seen = await self._backend.get([gap])
        if (wait := CHAT_GAP - self._seconds_since(seen[gap])) > 0:
            return Result(wait)
        text = self._text(asker, [one.verdict for one in due])
        claimed = await self._requests.replace(
            seen | {one.name: one.text for one in due},
            {one.name: one.verdict.remains for one in due},
            {gap: Value(repr(self._backend.now()), 10 * CHAT_GAP)},
        )
        if not claimed:  # Another process of this bot has been at them.
            return Result(0)
        refusal = await self._send(asker, text)
        if refusal is None or refusal.retry_after is None:
            self._refusals = 0
            return Result(chat_is_closed=refusal is not None and refusal.closed)
        await self._requests.replace(
            {one.name: one.verdict.remains and one.verdict.remains.text() for one in due},
            {one.name: request_in(one.text) for one in due},
        )
        back_off = min(2**self._refusals - 1, MAX_BACK_OFF)
        self._refusals += back_off < MAX_BACK_OFF
        return Result(max(refusal.retry_after, back_off), pauses_all=True)

    async def _send(self, asker: Origin, text: str) -> Undeliverable | None:
        if self.bot.platform.notice_place(asker) is None:
            return Undeliverable()
        with self._faults.contained("send a notice"):
            try:
                async with asyncio.timeout(SEND_TIMEOUT):
                    await self.bot.platform.send_notice(asker, text)
            except Undeliverable as refusal:
                return refusal
        await asyncio.sleep(BOT_GAP)
        return None

    def _seconds_since(self, time: str | None) -> float:
        try:
            return max(self._backend.now() - float(time or ""), 0)
        except ValueError:
            return CHAT_GAP

    def _text(self, asker: Origin, verdicts: Sequence[Verdict]) -> str:
        reader, limit = self._readers.of(asker, self.bot), self.bot.platform.reply_limit
        rows = {verdict.row: verdict.outcome_known for verdict in verdicts if verdict.row}
        lines = [
            reader.say("notify.ended", work=lists.work_name(row, reader))
            for row, is_known in rows.items()
            if not (is_known or isinstance(row, JobRow))
        ]
        if known := [row for row, is_known in rows.items() if is_known]:
            lines.insert(0, notices.notice_text(known, reader, self._backend.registry.now(), limit))
        if not self.is_private(asker) and asker.human != UNKNOWN:
            lines.insert(0, f"{safe_name(asker.human)}:")  # Others must see whose it is.
        return clip("\n".join(lines), limit)
