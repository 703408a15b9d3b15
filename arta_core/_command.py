"""The /elsewhere command: from its arguments to its reply, for every platform."""

import asyncio
import re
from typing import NamedTuple

from arta_core import _wording
from arta_core._errors import StoreUnavailable
from arta_core._link_codes import LIFETIME, LinkCodes
from arta_core._origin import Origin
from arta_core._people import MAX_ACCOUNTS, People
from arta_core._questions import Questions
from arta_core._registry import Registry
from arta_core._rows import Removal
from arta_core._store import PATIENCE, Backend, within
from arta_core._text import clip
from arta_core._visibility import Policy

MAX_ARGUMENTS = 200  # Characters read. No valid use comes near it.
REFUSAL = "You cannot use this command here."
_PAGE = re.compile(r"[1-9][0-9]{0,8}")
_MINUTES = LIFETIME // 60
_NO_ACCOUNT = "I cannot tell which account is yours here. Ask me in a private chat."
_FIXED = "The bot's settings say whose this account is, so its link stays."


class Asking(NamedTuple):
    origin: Origin | None
    private: bool
    limit: int
    name: str = "elsewhere"


class Command:
    def __init__(
        self,
        registry: Registry,
        backend: Backend,
        people: People,
        policy: Policy,
        questions: Questions,
    ) -> None:
        self._registry, self._backend, self._people = registry, backend, people
        self._policy, self._questions = policy, questions
        self._codes = LinkCodes(people, backend)
        self.platforms: list[str] = []  # One for each attachment.

    async def answer(self, args: str, asking: Asking) -> str:
        words = args[:MAX_ARGUMENTS].lower().split()
        if words == ["forget"]:
            reply = await self._reply(words, asking)
        else:  # Side by side, so that a slow store is waited for once.
            _, reply = await asyncio.gather(self._open_session(asking), self._reply(words, asking))
        return clip(reply, asking.limit)

    async def _open_session(self, asking: Asking) -> None:
        origin, registry = asking.origin, self._registry
        if origin is not None and not await self._questions.has_session(origin):
            with registry.lock:
                now = registry.tick()
                if registry.sessions.get(origin.instance_id, now) is None:
                    registry.sessions.open(origin, f"/{asking.name}", now)

    async def _reply(self, words: list[str], asking: Asking) -> str:
        origin = asking.origin
        match words:
            case []:
                view = await self._questions.ask(origin, asking.private)
                return _wording.text_of(view._report, asking.limit, self._link_hint(asking))
            case ["all"] if self._policy.sees_everything(origin, asking.private):
                return await self._page(1, asking)
            case ["all", page] if self._policy.sees_everything(origin, asking.private):
                if _PAGE.fullmatch(page):
                    return await self._page(int(page), asking)
        try:
            async with within(PATIENCE):
                return await self._change(words, asking)
        except StoreUnavailable:
            if words == ["forget"]:
                return (
                    "I have forgotten what this process knew, but it was not done everywhere: "
                    "the shared store did not answer. Please ask again later."
                )
            return "I could not make sure of that. Please try again in a few minutes."

    async def _change(self, words: list[str], asking: Asking) -> str:
        origin = asking.origin
        if not asking.private:
            await self._codes.void_typed(" ".join(words))
            if words[:1] == ["link"]:
                void = " A code typed here no longer works." if words[1:] else ""
                return f"Accounts are linked in a private chat with me.{void}"
        if words[:1] != ["link"] and words not in (["unlink"], ["forget"]):
            return self._usage(asking)
        if origin is None or origin.account is None:
            return _NO_ACCOUNT
        match words:
            case ["forget"]:
                return await self._forget(origin.account)
            case ["unlink"]:
                await self._unlink(origin.account)
                fixed = self._people.is_fixed(origin.account)
                return _FIXED if fixed else "This account is not linked to any other now."
            case ["link"]:
                code = await self._codes.issue(origin.account, origin.human)
                return (
                    f"From your other account, send me this in private within {_MINUTES} minutes:\n"
                    f"{self._how_to_enter(code, asking.name)}"
                )
        return await self._enter(origin.account, origin.human, "".join(words[1:]), asking.name)

    async def _page(self, page: int, asking: Asking) -> str:
        size = _wording.page_size(asking.limit)
        view = await self._questions.everything((page - 1) * size, size)
        return _wording.page_of(view._report, page, asking.limit, f"/{asking.name} all {page + 1}")

    async def _unlink(self, account: str) -> None:
        await self._codes.withdraw(account)
        await self._people.unlink(account)

    async def _forget(self, account: str) -> str:
        removal = Removal(self._registry.now(), account=account, forget=True)
        self._registry.remove(removal)
        self._backend.announce(removal)
        await self._unlink(account)
        await self._backend.settle()
        if self._people.is_fixed(account):
            return f"I have forgotten this account's quiet chats and finished jobs. {_FIXED}"
        return "I have forgotten this account's quiet chats, finished jobs and link."

    async def _enter(self, account: str, human: str, typed: str, name: str) -> str:
        step = await self._codes.enter(account, human, typed)
        other = _wording.who(step.other_human, step.other)
        match step.result:
            case "halfway":
                return (
                    f"That code came from {other}. If that is you, send me this from there:\n"
                    f"{self._how_to_enter(step.code, name)}\n"
                    "If it is not, do nothing, and give this code to nobody."
                )
            case "linked":
                lasts = "" if self._backend.shared else " A restart of the bot ends the link."
                return f"Linked with {other}. /{name} now shows the chats of both.{lasts}"
            case "own":
                return "That code is for your other account. Send it to me from there."
            case "wrong":
                return f"That code is wrong, used or expired. /{name} link gives a new one."
            case "blocked":
                return f"Too many wrong codes. Please try again in {_MINUTES} minutes."
            case "impossible":
                return (
                    f"I cannot link these accounts: a person has at most {MAX_ACCOUNTS}, "
                    "and the bot's settings may keep two people apart."
                )

    def _how_to_enter(self, code: str, name: str) -> str:
        line = f"/{name} link {code}"
        if self._backend.shared or "discord" in self.platforms:
            return f'{line}\nOn Discord, pick /{name} and fill in its "code" option.'
        return line

    def _link_hint(self, asking: Asking) -> str:
        if asking.origin is None:
            return ""
        platform = asking.origin.channel.partition(":")[0]
        if self._backend.shared or set(self.platforms) - {platform}:
            return f"To add another account of yours, send /{asking.name} link."
        return ""

    def _usage(self, asking: Asking) -> str:
        uses = {
            "": "what I am doing for you in other chats",
            " link": "join this account with another of yours",
            " unlink": "take this account out of its link",
            " forget": "drop this account's quiet chats, finished jobs and link",
        }
        if self._policy.sees_everything(asking.origin, asking.private):
            uses[" all [PAGE]"] = "every chat and job"
        lines = [f"/{asking.name}{use}: {meaning}" for use, meaning in uses.items()]
        if asking.private and asking.origin is not None and asking.origin.account is not None:
            lines.append(f"Your account is {_wording.safe_label(asking.origin.account)}")
        return "\n".join(lines)
