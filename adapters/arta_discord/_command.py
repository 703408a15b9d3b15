"""The slash command: its options, the host's checks, the 3 s deadline and the ephemeral reply."""

import asyncio

import aiohttp

from arta_core import Origin
from arta_core.adapter import Adapter, Reply
from arta_discord._libraries import (
    BUTTON,
    COMMAND,
    COMPONENT,
    SLASH,
    Event,
    Interaction,
    Library,
    Payload,
)

DEFER_AFTER = 1.0  # Seconds. Discord allows 3, and the way there and back takes its share.
BUTTONS_IN_A_ROW, MAX_ROWS = 5, 5
STRING, INTEGER = 3, 4  # Kinds of option.
MESSAGE, THINKING = 4, 5  # Kinds of response.
ALREADY_ACKNOWLEDGED = 40060

_VERB_IMPLIED_BY = {"code": "link", "page": "all"}
_SUPPRESS_EMBEDS, _EPHEMERAL = 1 << 2, 1 << 6
_ROW, _GREY = 1, 2
_WEBHOOK = "/webhooks/{webhook_id}/{webhook_token}"
_RESPOND = ("POST", "/interactions/{webhook_id}/{webhook_token}/callback")
_FOLLOW_UP = ("POST", _WEBHOOK)
_EDIT_RESPONSE = ("PATCH", f"{_WEBHOOK}/messages/@original")


# Options: from a verb and its argument to Discord's form, and back.


def spell(command: str, verb: str, argument: tuple[str, str] | None) -> str:
    """Return what Discord's message box turns into the command, typed or pasted."""
    options = [] if argument is None else [":".join(argument)]
    if verb and not (argument and argument[0] == "page"):
        options.insert(0, f"action:{verb}")
    return " ".join([f"/{command}", *options])


def as_own_command(data: Payload, adapter: Adapter[Event]) -> Payload | None:
    """Return the interaction *data* if it is ARTA's command; for a press, the command it means."""
    kind, inner = data.get("type"), data.get("data") or {}
    if kind == COMMAND:
        # Not a menu or a guild's command of the same name.
        is_global_slash = inner.get("type", SLASH) == SLASH and not inner.get("guild_id")
        return data if is_global_slash and inner.get("name") == adapter.command else None
    if kind != COMPONENT or inner.get("component_type") != BUTTON:
        return None
    if (args := adapter.command_in(inner.get("custom_id"))) is None:
        return None
    command = {"id": "0", "name": adapter.command, "type": SLASH}
    return {name: value for name, value in data.items() if name != "message"} | {
        "type": COMMAND,
        "data": command | {"options": _options_for(args, adapter.verbs)},
    }


def _options_for(args: str, verbs: dict[str, str | None]) -> list[Payload]:
    verb, _, detail = args.partition(" ")
    options: list[Payload] = [{"name": "action", "type": STRING, "value": verb}]
    if detail and verbs[verb] == "page":
        options.append({"name": "page", "type": INTEGER, "value": int(detail)})
    elif detail:
        options.append({"name": verbs[verb], "type": STRING, "value": detail})
    return options


def _arguments_in(data: Payload, verbs: dict[str, str | None]) -> str:
    given = {option["name"]: option.get("value") for option in data.get("options", ())}
    implied = (verb for option, verb in _VERB_IMPLIED_BY.items() if option in given)
    action = given.get("action") or next(implied, "")
    detail = given.get(verbs.get(action))
    return action if detail is None else f"{action} {detail}"


# Answering


class Question:
    """One use of the command."""

    def __init__(
        self, library: Library, adapter: Adapter[Event], interaction: Interaction, origin: Origin
    ) -> None:
        self._library, self._adapter = library, adapter
        self._interaction, self._origin = interaction, origin
        self._args = _arguments_in(interaction.data, adapter.verbs)
        self._arrival = adapter.arrival()  # The host's checks may take a while.

    async def answer(self) -> None:
        with self._adapter.contained("answer the command"):
            loop, response = asyncio.get_running_loop(), self._interaction.response
            defer_at = loop.time() + DEFER_AFTER
            if not await self._passes_checks():
                if not response.is_done():  # A check often gives its own refusal.
                    await self._send(self._refusal())
                return
            reply = asyncio.create_task(self._reply())
            try:
                await asyncio.wait([reply], timeout=max(defer_at - loop.time(), 0))
                if reply.done() or response.is_done():
                    await self._send(await reply)
                else:
                    await self._call(_RESPOND, {"type": THINKING, "data": {"flags": _EPHEMERAL}})
                    await self._call(_EDIT_RESPONSE, _message_of(await reply))
            finally:
                reply.cancel()

    async def _passes_checks(self) -> bool:
        try:
            return await self._library.passes_checks(self._interaction)
        except Exception as error:  # Raising is a usual way for a check to refuse.
            if self._library.raised_by_handler(error) is not None:
                self._adapter.log.warning(
                    "a check of the bot's raised %s, so the command is refused; ARTA's command is "
                    "none of the bot's own, and on discord.py its interaction.command is None",
                    type(error).__name__,
                )
            return False

    async def _reply(self) -> Reply:
        if not await self._adapter.allows(self._interaction):
            return self._refusal()
        # Wherever it was asked, only the asker reads an ephemeral reply.
        answer = self._adapter.answer
        return await answer(self._args, self._origin, private=True, arrival=self._arrival)

    def _refusal(self) -> Reply:
        return Reply(self._adapter.say("command.refused", self._origin))

    async def _send(self, reply: Reply) -> None:
        message = _message_of(reply, _EPHEMERAL)
        if not self._interaction.response.is_done():
            await self._call(_RESPOND, {"type": MESSAGE, "data": message})
            return
        # The host's check has responded. If it deferred, the next message takes that deferral's
        # audience, which may be the whole channel, so a harmless one has to go first.
        harmless = Reply(self._adapter.say("command.answered_in_private", self._origin))
        await self._call(_FOLLOW_UP, _message_of(harmless, _EPHEMERAL))
        await self._call(_FOLLOW_UP, message)

    async def _call(self, route: tuple[str, str], body: Payload) -> None:
        """The library tries again after a 429 or 5xx, but not after a dropped connection."""
        interaction = self._interaction
        number = interaction.id if route == _RESPOND else interaction.application_id
        try:
            await self._library.respond(interaction, *route, number, body)
        except aiohttp.ClientConnectionError:
            try:
                await self._library.respond(interaction, *route, number, body)
            except self._library.module.HTTPException as error:
                if error.code != ALREADY_ACKNOWLEDGED:  # Else the first try had got through.
                    raise


def plain_message(text: str, flags: int = 0) -> Payload:
    """Return a message that pings nobody and unfolds no link."""
    return {"content": text, "allowed_mentions": {"parse": []}, "flags": _SUPPRESS_EMBEDS | flags}


def _message_of(reply: Reply, flags: int = 0) -> Payload:
    # No view is made, so the library keeps nothing. A press says all that is needed to answer it.
    buttons = [
        {"type": BUTTON, "style": _GREY, "label": button.label, "custom_id": button.data}
        for button in reply.buttons
    ]
    rows = [
        {"type": _ROW, "components": buttons[first : first + BUTTONS_IN_A_ROW]}
        for first in range(0, len(buttons), BUTTONS_IN_A_ROW)
    ]
    return plain_message(reply.text, flags) | {"components": rows}
