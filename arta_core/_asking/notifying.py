"""The verb "notify"."""

from arta_core._asking.asking import Asking, Parts
from arta_core._asking.notices.requests import MAX_PER_ACCOUNT
from arta_core._asking.pieces import names_of, pieces_in, said_once
from arta_core._words import lists as wording


async def notify(parts: Parts, asking: Asking, _: str) -> str:
    asker = asking.origin
    if asker is None or asker.account is None:
        return asking.say("command.no_account")
    if (courier := parts.desk.courier_for(asker)) is None:
        return asking.say("notify.cannot")
    # A reply can be private where its notice would not be, and the other way round.
    found = await parts.questions.own_rows(asker, asking.private and courier.is_private(asker))
    if not found.complete:
        return asking.say("command.unsure")
    if not (pieces := said_once(pieces_in(found.rows))):
        return asking.say("notify.nothing")
    taken = await parts.desk.ask(asker, pieces)
    tail = asking.say("notify.too_many", most=MAX_PER_ACCOUNT) if len(taken) < len(pieces) else ""
    if not taken:
        return tail
    place = "here" if asker.private else courier.bot.platform.notice_place(asker)
    lines = names_of(taken, asking.reader)
    return wording.listing(asking.say(f"notify.{place}"), lines, tail, asking.limit, asking.reader)
