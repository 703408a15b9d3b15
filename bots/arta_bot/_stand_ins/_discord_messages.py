"""What the bot sends to the Discord stand-in: messages, edits, and responses to interactions."""

import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from arta_bot._stand_ins import _discord_payloads as payloads
from arta_bot._stand_ins._server import Button, Json, Refusal, Reply, StandIn
from arta_core._operator import units

_EPHEMERAL = 64
_MESSAGE, _DEFERRED_MESSAGE, _UPDATE, _MODAL = 4, 5, 7, 9  # Kinds of response to an interaction.
_ROW, _BUTTON = 1, 2
_ACK_WITHIN = 3.0
_SHOWN = ("content", "components", "embeds")


@dataclass
class Pending:
    """An interaction that the bot may still respond to."""

    channel: Json
    original: Json | None  # The message that was pressed, or the one that responded.
    summary: Json  # What a response says of the interaction.
    sent: float = field(default_factory=time.monotonic)
    acknowledged: bool = False
    deferred: bool = False
    ephemeral: bool = False


class Messages:
    def __init__(self, server: StandIn, me: Json, ids: Iterator[int]) -> None:
        self.interactions: dict[str, Pending] = {}
        self.sent: dict[str, Json] = {}  # The bot's messages by id, as they now read.
        self.heard: deque[Json] = deque(maxlen=100)  # People's, which the bot may reply to.
        self.modals: deque[Json] = deque()
        self._server, self._me, self._ids = server, me, ids

    def send(self, body: Json, channel: Json) -> Json:
        nonce = body.get("nonce")
        _require(len(str(nonce)) <= 25)
        if nonce is not None and body.get("enforce_nonce"):
            for earlier in self.sent.values():
                if earlier.get("nonce") == nonce:
                    return earlier
        message = self._post(body, channel, ephemeral=False)
        replied = str((body.get("message_reference") or {}).get("message_id"))
        for earlier in self.heard:
            if earlier["id"] == replied:
                reference = {"message_id": replied, "channel_id": channel["id"]}
                message |= {"message_reference": reference, "referenced_message": earlier}
        return message

    def edit(self, body: Json, channel: str, number: str) -> Json:
        message = self.sent.get(number)
        if message is None or message["channel_id"] != channel or message["flags"] & _EPHEMERAL:
            raise Refusal(404, "Unknown Message", 10008)
        return self._change(message, body)

    def callback(self, body: Json, number: str, token: str) -> Json:
        pending, data = self.interactions.get(token), body.get("data") or {}
        if pending is not None and pending.acknowledged:
            raise Refusal(400, "Interaction has already been acknowledged.", 40060)
        if pending is None or time.monotonic() - pending.sent > _ACK_WITHIN:
            raise Refusal(404, "Unknown interaction", 10062)
        pending.ephemeral = bool((data.get("flags") or 0) & _EPHEMERAL)
        result: Json = {"interaction": {"id": number, "type": 2}}
        if body["type"] == _MESSAGE:
            pending.original = self._post(data, pending.channel, ephemeral=pending.ephemeral)
            pending.original["interaction"] = pending.summary
            result["interaction"]["response_message_id"] = pending.original["id"]
            result["resource"] = {"type": _MESSAGE, "message": pending.original}
        elif body["type"] == _UPDATE:
            self._change(_known(pending.original), data)
        elif body["type"] == _MODAL:
            _require(1 <= len(data["custom_id"]) <= 100 and len(data["title"]) <= 45)
            self.modals.append(data | {"channel": pending.channel})
        pending.acknowledged, pending.deferred = True, body["type"] == _DEFERRED_MESSAGE
        return result

    def original(self, body: None, app: str, token: str) -> Json:
        return _known(self._acknowledged(token).original)

    def edit_original(self, body: Json, app: str, token: str) -> Json:
        pending = self._acknowledged(token)
        if not pending.deferred:
            return self._change(_known(pending.original), body)
        pending.original = self._post(body, pending.channel, ephemeral=pending.ephemeral)
        pending.deferred = False
        return pending.original

    def delete(self, body: None, app: str, token: str) -> None:
        pending = self._acknowledged(token)
        pending.original, pending.deferred = None, False

    def followup(self, body: Json, app: str, token: str) -> Json:
        pending = self._acknowledged(token)
        if pending.deferred:  # The first message fills the deferral, and has its audience.
            return self.edit_original(body, app, token)
        ephemeral = bool((body.get("flags") or 0) & _EPHEMERAL)
        return self._post(body, pending.channel, ephemeral=ephemeral)

    def edit_followup(self, body: Json, app: str, token: str, number: str) -> Json:
        self._acknowledged(token)
        return self._change(_known(self.sent.get(number)), body)

    def _acknowledged(self, token: str) -> Pending:
        pending = self.interactions.get(token)
        if pending is None or not pending.acknowledged:
            raise Refusal(404, "Unknown Webhook", 10015)
        return pending

    def _post(self, body: Json, channel: Json, *, ephemeral: bool) -> Json:
        message = payloads.message(next(self._ids), self._me, "", {"id": channel["id"]})
        message["flags"] = _EPHEMERAL if ephemeral else 0
        if body.get("nonce") is not None:
            message["nonce"] = body["nonce"]
        self._server.replies.append(_apply(body, message))
        self.sent[message["id"]] = message
        return message

    def _change(self, message: Json, body: Json) -> Json:
        self._server.edits.append(_apply(body, message))
        return message


def leaves(components: list[Json]) -> Iterator[Json]:
    """Yield the components inside any rows, containers and labels."""
    for item in components:
        inner = [item[key] for key in ("component", "accessory") if key in item]
        inner += item.get("components", [])
        yield from leaves(inner) if inner else [item]


def _apply(body: Json, message: Json) -> Reply:
    """Write *body* into *message*, unless the result breaks one of Discord's limits."""
    changed = message | {key: body[key] or message[key][:0] for key in _SHOWN if key in body}
    text = changed["content"]
    if not (text.strip() or changed["components"] or changed["embeds"]):
        raise Refusal(400, "Cannot send an empty message", 50006)
    _require(units(text) <= 2000)
    buttons = _checked_buttons(changed["components"])
    message |= changed
    ephemeral = bool(message["flags"] & _EPHEMERAL)
    return Reply(int(message["channel_id"]), text, body, ephemeral, message, buttons)


def _checked_buttons(components: list[Json]) -> tuple[Button, ...]:
    rows = [item["components"] for item in components if item["type"] == _ROW]
    _require(len(rows) <= 5 and all(1 <= len(row) <= 5 for row in rows))
    items = [item for item in leaves(components) if "custom_id" in item]
    ids = [item["custom_id"] for item in items]
    _require(len(set(ids)) == len(ids) and all(1 <= len(name) <= 100 for name in ids))
    buttons = [Button(i.get("label") or "", i["custom_id"]) for i in items if i["type"] == _BUTTON]
    _require(all(units(button.label) <= 80 for button in buttons))
    return tuple(buttons)


def _known(message: Json | None) -> Json:
    if message is None:
        raise Refusal(404, "Unknown Message", 10008)
    return message


def _require(valid: bool) -> None:
    if not valid:
        raise Refusal(400, "Invalid Form Body", 50035)
