"""Linking by two codes.

A asks and gets a code; B enters it and gets a second; A alone can enter that. Whoever types a
code that a stranger sent has so given nothing away.
"""

import hashlib
import json
import re
from collections import deque
from contextlib import suppress
from typing import Literal, NamedTuple

from arta_core._model.letters import LETTERS, in_plain_letters, random_letters
from arta_core._people.links import People, Seen
from arta_core._store.backend import Backend, Value

LIFETIME = 300  # Seconds that a code works, and that a wrong guess counts.
MAX_GUESSES = 5
# Every spelling that `_name` accepts, wherever in a text. Matches may overlap.
_ANY_CODE = re.compile(rf"(?<![0-9A-Z])(?=((?:[{LETTERS}][^0-9A-Z]*){{8}}))")
_MAX_UNVOIDED = 1000


class _Issued(NamedTuple):
    """What a code stands for."""

    issuer: str
    human: str
    only_for: str | None  # Set on a second code.
    expires: float


class Step(NamedTuple):
    """What came of entering a code."""

    result: Literal["halfway", "linked", "own", "wrong", "blocked", "impossible"]
    other: str = ""
    other_human: str = ""
    code: str = ""


class LinkCodes:
    def __init__(self, people: People, backend: Backend) -> None:
        self._people, self._backend = people, backend
        self._unvoided: deque[str] = deque(maxlen=_MAX_UNVOIDED)

    async def issue(self, account: str, human: str) -> str:
        """Return a first code. Any earlier code of this account stops working."""
        while True:
            seen: Seen = {}
            code, values = await self._issuing(account, human, None, seen)
            if await self._backend.swap(seen, values):
                return code

    async def enter(self, account: str, human: str, typed: str) -> Step:
        await self.void_pending()
        # The guess is counted in the same swap that uses the code, so racing gains no guesses.
        while True:
            seen = await self._backend.get([_name(typed), f"guesses:{account}"])
            step, values = await self._entering(account, human, typed, seen)
            if await self._backend.swap(seen, values):
                if step.result == "linked":
                    self._people.note_link(account, step.other)
                return step

    def void_typed(self, text: str) -> None:
        """Mark every code in *text*, which others have read, to be voided before any use."""
        self._unvoided.extend(map(_name, _ANY_CODE.findall(in_plain_letters(text))))

    async def void_pending(self) -> None:
        if names := dict.fromkeys(list(self._unvoided)):
            await self._backend.swap({}, names)
            for name in names:
                with suppress(ValueError):
                    self._unvoided.remove(name)

    async def withdraw(self, account: str) -> None:
        """Void the code that *account* was last given."""
        await self._backend.swap({}, await self._withdrawing(account, {}))

    async def _entering(
        self, account: str, human: str, typed: str, seen: Seen
    ) -> tuple[Step, dict[str, Value | None]]:
        now = self._backend.now()
        guesses = _recent(seen[f"guesses:{account}"], now)
        if len(guesses) >= MAX_GUESSES:
            return Step("blocked"), {}
        issued = _issued(seen[_name(typed)], now)
        if issued is not None and issued.issuer == account:
            return Step("own"), {}
        if issued is None or issued.only_for not in (None, account):
            counted = Value(json.dumps([*guesses, now]), LIFETIME)
            return Step("wrong"), {f"guesses:{account}": counted}
        used: dict[str, Value | None] = {_name(typed): None}
        if issued.only_for is None:
            code, values = await self._issuing(account, human, issued.issuer, seen)
            return Step("halfway", issued.issuer, issued.human, code), used | values
        try:
            values = await self._people.joining(account, issued.issuer, seen)
        except ValueError:
            return Step("impossible"), used
        return Step("linked", issued.issuer, issued.human), used | values

    async def _issuing(
        self, account: str, human: str, only_for: str | None, seen: Seen
    ) -> tuple[str, dict[str, Value | None]]:
        values = await self._withdrawing(account, seen)
        letters = random_letters(8)
        issued = _Issued(account, human, only_for, self._backend.now() + LIFETIME)
        values[_name(letters)] = Value(json.dumps(issued), LIFETIME)
        values[f"issued:{account}"] = Value(_name(letters), LIFETIME)
        return f"{letters[:4]}-{letters[4:]}", values

    async def _withdrawing(self, account: str, seen: Seen) -> dict[str, Value | None]:
        pointer = f"issued:{account}"
        seen |= await self._backend.get([pointer])
        return dict.fromkeys(filter(None, [pointer, seen[pointer]]))


def _name(typed: str) -> str:
    letters = re.sub(r"[^0-9A-Z]", "", in_plain_letters(typed))
    return f"code:{hashlib.sha256(letters.encode()).hexdigest()}"


def _issued(value: str | None, now: float) -> _Issued | None:
    try:
        issued = _Issued(*json.loads(value or "[]"))
        return issued if now < issued.expires else None
    except (ValueError, TypeError, RecursionError):  # There is none, or it is corrupt.
        return None


def _recent(value: str | None, now: float) -> list[float]:
    try:
        return [time for time in json.loads(value or "[]") if now - time < LIFETIME]
    except (ValueError, TypeError, RecursionError):
        return []
