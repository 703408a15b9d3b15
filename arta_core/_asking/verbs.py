"""The command's verbs. The usage, the platforms' menus and overtaking all follow `VERBS`."""

import asyncio
import re
import unicodedata
from collections.abc import Awaitable, Callable
from functools import wraps
from typing import NamedTuple, TypeAlias

from arta_core._asking import buttons, linking, notifying, stopping
from arta_core._asking.asking import Asking, Parts
from arta_core._asking.pieces import pieces_in, stoppable
from arta_core._model.errors import StoreUnavailable
from arta_core._model.orders import Forget
from arta_core._model.platform import Reply
from arta_core._store.backend import PATIENCE, within
from arta_core._words import answer
from arta_core._words.names import safe_label

MAX_ARGUMENTS = 200  # Characters read. No valid use comes near it.
_PAGE = re.compile(r"[1-9][0-9]{0,8}")

Run: TypeAlias = Callable[[Parts, Asking, str], Awaitable[Reply | str]]


class Verb(NamedTuple):
    name: str  # Its line in the usage is the sentence "usage.NAME".
    run: Run
    argument: str | None = None  # The name of what may follow it.
    overtakes: bool = True  # It may be answered ahead of the asker's earlier messages.
    opens_session: bool = True
    for_operators: bool = False


class Typed(NamedTuple):
    verb: Verb
    argument: str
    text: str


def parse(args: str) -> Typed:
    """Return what was asked for. Anything that fits no verb asks for the usage."""
    text = unicodedata.normalize("NFKC", args[:MAX_ARGUMENTS]).lower()
    # Right-to-left keyboards and clients add invisible direction marks.
    text = "".join(char for char in text if unicodedata.category(char) != "Cf")
    name, *rest = text.split() or [""]
    verb = next((v for v in VERBS if v.name == name and (v.argument or not rest)), _HELP)
    return Typed(verb, " ".join(rest), text)


def _for_own_account(run: Callable[[Parts, Asking, str, str], Awaitable[str]]) -> Run:
    """Give a verb the asker's account, and all its calls to the store one deadline."""

    @wraps(run)
    async def checked(parts: Parts, asking: Asking, argument: str) -> str:
        if asking.origin is None or asking.origin.account is None:
            return asking.say("command.no_account")
        async with within(PATIENCE):
            return await run(parts, asking, asking.origin.account, argument)

    return checked


async def _elsewhere(parts: Parts, asking: Asking, _: str) -> Reply:
    report = (await parts.questions.ask(asking.origin, asking.private, asking.reader))._report()
    rows = [*report.rows, *filter(None, [report.here])]
    own = pieces_in(row for row in rows if row.account in report.own)
    offered = []
    if own and (courier := parts.desk.courier_for(asking.origin)) and asking.origin:
        here = (piece for piece in own if piece.row.channel == asking.origin.channel)
        if courier.is_private(asking.origin) or any(here):
            offered.append(buttons.button(asking, "button.notify", "notify"))
    offered[:0] = buttons.stop_buttons(asking, stoppable(own), asking.max_buttons - len(offered))
    return Reply(answer.text_of(report, asking.limit, linking.hint(parts, asking)), tuple(offered))


async def _all(parts: Parts, asking: Asking, argument: str) -> Reply | str:
    may_ask = parts.policy.sees_everything(asking.origin, asking.private)
    if not (may_ask and _PAGE.fullmatch(argument or "1")):
        return await _help(parts, asking, "")
    page, size = int(argument or 1), answer.page_size(asking.limit)
    view = await parts.questions.everything((page - 1) * size, size, asking.reader)
    is_operator = parts.policy.is_operator(asking.origin, asking.private)
    report = view._report()._replace(shows_handles=is_operator)
    text = answer.page_of(report, page, asking.limit, asking.spell("all", page=page + 1))
    onward = [buttons.button(asking, "button.next", f"all {page + 1}")] if view.more else []
    return Reply(text, tuple(onward))


async def _link(parts: Parts, asking: Asking, code: str) -> Reply | str:
    if not asking.private:
        return asking.say("link.code_void" if code else "link.in_private")
    return await _for_own_account(linking.link)(parts, asking, code)


async def _forget(parts: Parts, asking: Asking, _: str) -> Reply | str:
    @_for_own_account
    async def forget(parts: Parts, asking: Asking, account: str, _: str) -> str:
        parts.backend.order(Forget(parts.backend.registry.now(), account))
        await asyncio.gather(linking.unlink(parts, asking, account, ""), parts.desk.forget(account))
        await parts.backend.settle()
        fixed = parts.people.is_fixed(account)
        return asking.say("forget.done_but_fixed" if fixed else "forget.done")

    try:
        return await forget(parts, asking, "")
    except StoreUnavailable:
        return asking.say("forget.only_here")


async def _help(parts: Parts, asking: Asking, _: str) -> str:
    is_operator = parts.policy.sees_everything(asking.origin, asking.private)
    lines = [
        asking.say(f"usage.{verb.name or 'elsewhere'}", command=asking.spell(verb.name))
        for verb in VERBS
        if verb is not _HELP and (is_operator or not verb.for_operators)
    ]
    if asking.private and asking.origin is not None and asking.origin.account is not None:
        account = safe_label(asking.origin.account)
        lines.append(asking.say("command.your_account", account=account))
    return "\n".join(lines)


_HELP = Verb("help", _help)
VERBS = (
    Verb("", _elsewhere),
    Verb("stop", stopping.stop, argument="code"),
    Verb("notify", notifying.notify),
    Verb("link", _link, argument="code"),
    Verb("unlink", _for_own_account(linking.unlink)),
    Verb("forget", _forget, overtakes=False, opens_session=False),
    Verb("all", _all, argument="page", for_operators=True),
    _HELP,
)
