"""What the bot sends to the Discord stand-in: messages, and responses to interactions."""

import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from arta_bot._stand_ins import _discord_payloads as payloads
from arta_bot._stand_ins._server import Button, Json, Refusal, Reply, StandIn
from arta_core._operator import units

EPHEMERAL = 64
_MESSAGE, _DEFERRED_MESSAGE = 4, 5  # Kinds of response to an interaction.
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
        self._server, self._me, self._ids = server, me, ids

    def send(self, body: Json, channel: Json) -> Json:
        nonce = body.get("nonce")
        require(len(str(nonce)) <= 25)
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

    def callback(self, body: Json, number: str, token: str) -> Json:
        pending, data = self._unacknowledged(token), body.get("data") or {}
        pending.ephemeral = bool((data.get("flags") or 0) & EPHEMERAL)
        result: Json = {"interaction": {"id": number, "type": 2}}
        if body["type"] == _MESSAGE:
            pending.original = self._post(data, pending.channel, ephemeral=pending.ephemeral)
            pending.original["interaction"] = pending.summary
            result["interaction"]["response_message_id"] = pending.original["id"]
            result["resource"] = {"type": _MESSAGE, "message": pending.original}
        pending.acknowledged, pending.deferred = True, body["type"] == _DEFERRED_MESSAGE
        return result

    def edit_original(self, body: Json, app: str, token: str) -> Json:
        """Fill a deferral."""
        pending = self._acknowledged(token)
        pending.original = self._post(body, pending.channel, ephemeral=pending.ephemeral)
        pending.deferred = False
        return pending.original

    def followup(self, body: Json, app: str, token: str) -> Json:
        pending = self._acknowledged(token)
        if pending.deferred:  # The first message fills the deferral, and has its audience.
            return self.edit_original(body, app, token)
        ephemeral = bool((body.get("flags") or 0) & EPHEMERAL)
        return self._post(body, pending.channel, ephemeral=ephemeral)

    def _unacknowledged(self, token: str) -> Pending:
        pending = self.interactions.get(token)
        if pending is not None and pending.acknowledged:
            raise Refusal(400, "Interaction has already been acknowledged.", 40060)
        if pending is None or time.monotonic() - pending.sent > _ACK_WITHIN:
            raise Refusal(404, "Unknown interaction", 10062)
        return pending

    def _acknowledged(self, token: str) -> Pending:
        pending = self.interactions.get(token)
        if pending is None or not pending.acknowledged:
            raise Refusal(404, "Unknown Webhook", 10015)
        return pending

    def _post(self, body: Json, channel: Json, *, ephemeral: bool) -> Json:
        message = payloads.message(next(self._ids), self._me, "", {"id": channel["id"]})
        message["flags"] = EPHEMERAL if ephemeral else 0
        if body.get("nonce") is not None:
            message["nonce"] = body["nonce"]
        self._server.replies.append(apply(body, message))
        self.sent[message["id"]] = message
        return message


def leaves(components: list[Json]) -> Iterator[Json]:
    """Yield the components inside any rows, containers and labels."""
    for item in components:
        inner = [item[key] for key in ("component", "accessory") if key in item]
        inner += item.get("components", [])
        yield from leaves(inner) if inner else [item]


def apply(body: Json, message: Json) -> Reply:
    """Write *body* into *message*, unless the result breaks one of Discord's limits."""
    changed = message | {key: body[key] or message[key][:0] for key in _SHOWN if key in body}
    text = changed["content"]
    if not (text.strip() or changed["components"] or changed["embeds"]):
        raise Refusal(400, "Cannot send an empty message", 50006)
    require(units(text) <= 2000)
    buttons = _checked_buttons(changed["components"])
    message |= changed
    ephemeral = bool(message["flags"] & EPHEMERAL)
    return Reply(int(message["channel_id"]), text, body, ephemeral, message, buttons)


def _checked_buttons(components: list[Json]) -> tuple[Button, ...]:
    rows = [item["components"] for item in components if item["type"] == _ROW]
    require(len(rows) <= 5 and all(1 <= len(row) <= 5 for row in rows))
    items = [item for item in leaves(components) if "custom_id" in item]
    ids = [item["custom_id"] for item in items]
    require(len(set(ids)) == len(ids) and all(1 <= len(name) <= 100 for name in ids))
    buttons = [Button(i.get("label") or "", i["custom_id"]) for i in items if i["type"] == _BUTTON]
    require(all(units(button.label) <= 80 for button in buttons))
    return tuple(buttons)


def require(valid: bool) -> None:
    if not valid:
        raise Refusal(400, "Invalid Form Body", 50035)
