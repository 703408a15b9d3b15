"""The bodies of Slack's requests, in the shapes that its documentation gives, and its limits."""

import html
from collections.abc import Mapping
from itertools import count
from typing import Any

from arta_bot._stand_ins._server import Button, Json, Refusal

TEAM, DOMAIN, APP, BOT_USER, BOT = "T1", "acme", "A1", "UBOT", "B1"

_numbers = count(1)


def timestamp() -> str:
    """Return a new message's id."""
    return f"1800000000.{next(_numbers):06}"


def event(
    kind: str,
    *,
    team: str = TEAM,
    enterprise: str | None = None,
    org_wide: bool = False,
    **fields: Any,
) -> Json:
    authorization = {
        "enterprise_id": enterprise,
        "team_id": None if org_wide else team,
        "user_id": BOT_USER,
        "is_bot": True,
        "is_enterprise_install": org_wide,
    }
    return {
        "type": "event_callback",
        "team_id": team,
        "api_app_id": APP,
        "event_id": f"Ev{next(_numbers)}",
        "authorizations": [authorization],
        "event": {"type": kind, **fields},
    }


def message(user: str, text: str, channel: str, **fields: Any) -> list[Json]:
    """Return the events that a message arrives as. A mention in a channel is two."""
    said: Json = {"user": user, "text": text, "channel": channel, "ts": timestamp(), **fields}
    is_direct = channel.startswith("D")
    kind: Json = {"channel_type": "im" if is_direct else "channel"}
    events = [event("message", **kind | said)]
    if f"<@{BOT_USER}>" in text and not is_direct:
        events.append(event("app_mention", **said))
    return events


def command(user: Json, line: str, channel: Json, **fields: Any) -> Json:
    name, _, text = line.partition(" ")
    return {
        "command": name,
        "text": text,
        "team_id": TEAM,
        "team_domain": DOMAIN,
        "channel_id": channel["id"],
        "channel_name": channel["name"],
        "user_id": user["id"],
        "user_name": user["username"],
        "api_app_id": APP,
        "is_enterprise_install": "false",
        "trigger_id": f"trigger{next(_numbers)}",
        **fields,
    }


def interaction(kind: str, user: Json, channel: Json | None, **fields: Any) -> Json:
    return {
        "type": kind,
        "api_app_id": APP,
        "team": {"id": TEAM, "domain": DOMAIN},
        "user": user | {"team_id": TEAM},
        "trigger_id": f"trigger{next(_numbers)}",
        **({"channel": channel} if channel else {}),
        **fields,
    }


def press(user: Json, button: Json, channel: Json | None, **fields: Any) -> Json:
    action = {"type": "button", "block_id": "b", **button}
    return interaction("block_actions", user, channel, actions=[action], **fields)


def elements(sent: Json, kind: str) -> list[Json]:
    """Return what the blocks of one kind hold."""
    blocks = [block for block in sent.get("blocks") or [] if block["type"] == kind]
    return [element for block in blocks for element in block["elements"]]


def shown_text(sent: Json, channel_names: Mapping[str, str]) -> str:
    """Return a message as a person reads it. Where it has blocks, `text` is not shown."""
    parts = [part for section in elements(sent, "rich_text") for part in section["elements"]]
    return "".join(
        part["text"] if part["type"] == "text" else f"#{channel_names[part['channel_id']]}"
        for part in parts
    ) or html.unescape(sent.get("text") or "")


def checked_buttons(sent: Json) -> tuple[Button, ...]:
    """Return the buttons of a message, or raise Refusal if it breaks one of Slack's limits."""
    if len(sent.get("text") or "") > 4000:
        raise Refusal(200, "msg_too_long")
    row = elements(sent, "actions")
    buttons = tuple(Button(each["text"]["text"], each.get("value", "")) for each in row)
    ids_differ = len({each["action_id"] for each in row}) == len(row)
    if len(row) > 25 or not ids_differ or not all(0 < len(each.label) <= 75 for each in buttons):
        raise Refusal(200, "invalid_blocks")
    return buttons
