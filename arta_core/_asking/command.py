"""The /elsewhere command: from its arguments to its reply, for every platform."""

import asyncio
from contextlib import suppress

from arta_core._asking import verbs
from arta_core._asking.asking import Asking, Parts
from arta_core._model.errors import StoreUnavailable
from arta_core._model.platform import Reply
from arta_core._store.backend import PATIENCE, within
from arta_core._words.text import clip


async def answer(parts: Parts, asking: Asking, args: str) -> Reply:
    typed = verbs.parse(args)
    if not asking.private:
        parts.codes.void_typed(typed.text)
    # Side by side, so that a slow store is waited for once.
    reply, *_ = await asyncio.gather(
        _reply(parts, asking, typed), _open_session(parts, asking, typed), _void_codes(parts)
    )
    text, buttons = Reply(reply) if isinstance(reply, str) else reply
    return Reply(clip(text, asking.limit), buttons[: asking.max_buttons])


async def _reply(parts: Parts, asking: Asking, typed: verbs.Typed) -> Reply | str:
    try:
        return await typed.verb.run(parts, asking, typed.argument)
    except StoreUnavailable:
        return asking.say("command.unsure")


async def _open_session(parts: Parts, asking: Asking, typed: verbs.Typed) -> None:
    origin, registry = asking.origin, parts.backend.registry
    if origin is not None and typed.verb.opens_session:
        registry.note_language(origin)
        if not await parts.questions.has_session(origin):
            registry.open_session(origin, f"/{asking.reader.command}")


async def _void_codes(parts: Parts) -> None:
    with suppress(StoreUnavailable):  # Then it is done before the next code is entered.
        async with within(PATIENCE):
            await parts.codes.void_pending()
