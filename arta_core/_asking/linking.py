"""The replies that lead a person through linking two accounts."""

from arta_core._asking.asking import Asking, Parts
from arta_core._asking.readers import Attached
from arta_core._model.origin import UNKNOWN
from arta_core._people.codes import LIFETIME
from arta_core._people.links import MAX_ACCOUNTS
from arta_core._words.language import Reader
from arta_core._words.names import who

_MINUTES = LIFETIME // 60


async def link(parts: Parts, asking: Asking, account: str, typed: str) -> str:
    human = asking.origin.human if asking.origin else UNKNOWN
    if not typed:
        command = _how_to_enter(parts, asking, await parts.codes.issue(account, human))
        return asking.say("link.first_code", minutes=_MINUTES, command=command)
    step = await parts.codes.enter(account, human, typed)
    commands = {
        "halfway": _how_to_enter(parts, asking, step.code, step.other),
        "wrong": asking.spell("link"),
    }
    reply = asking.say(
        f"link.{step.result}",
        other=who(step.other_human, step.other),
        command=commands.get(step.result, asking.spell()),
        minutes=_MINUTES,
        most=MAX_ACCOUNTS,
    )
    if step.result == "linked" and not parts.backend.shared:
        reply += "\n" + asking.say("link.until_restart")
    return reply


async def unlink(parts: Parts, asking: Asking, account: str, _: str) -> str:
    await parts.codes.withdraw(account)
    await parts.people.unlink(account)
    return asking.say("unlink.fixed" if parts.people.is_fixed(account) else "unlink.done")


def hint(parts: Parts, asking: Asking) -> str:
    """Return a suggestion to link, if the asker could have an account on another platform."""
    if asking.origin is None:
        return ""
    own = asking.origin.channel.partition(":")[0]
    if parts.backend.shared or any(one.platform.name != own for one in parts.readers.attached):
        return asking.say("empty.link_hint", command=asking.spell("link"))
    return ""


def _how_to_enter(parts: Parts, asking: Asking, code: str, account: str | None = None) -> str:
    """Return the command for *account*'s platform, or for each that the code could be used on."""

    def on(attached: Attached | None) -> str:
        language = asking.reader.language
        reader = Reader(language, *attached) if attached else asking.reader._replace(platform=None)
        return reader.spell("link", code=code)

    if account is not None:
        return on(parts.readers.on(account))
    plain = on(None)
    spellings = {one.platform.name: on(one) for one in list(parts.readers.attached)}
    others = {name: line for name, line in spellings.items() if line != plain}
    if len(spellings) == len(others) == 1 and not parts.backend.shared:
        return others.popitem()[1]
    lines = [
        asking.say("link.on_platform", platform=name.capitalize(), command=line)
        for name, line in others.items()
    ]
    return "\n".join([plain, *lines])
