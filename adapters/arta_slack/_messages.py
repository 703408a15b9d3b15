"""Makes a Slack message in which nothing but ARTA's own links is markup, and reads a refusal."""

import html
import re
from collections.abc import Iterable
from typing import Any

from slack_sdk.errors import SlackApiError

from arta_core.adapter import Undeliverable

ACTION_PREFIX = "arta_"
# For `chat.postMessage`, which would else look for markup and links in a message's `text`.
AS_IT_IS: dict[str, Any] = {
    "mrkdwn": False,
    "parse": "none",
    "unfurl_links": False,
    "unfurl_media": False,
}

# The core takes invisible characters out of every name and label, so none can spell a link.
_OURS = "\N{WORD JOINER}"
_CHANNEL = "[CG][A-Z0-9]+"
_LINK = re.compile(f"<#({_CHANNEL})>{_OURS}")
_MAX_TEXT = 3900  # Slack cuts or splits a `text` of more than 4,000 characters.

_CLOSED = {
    "cannot_dm_bot",
    "channel_not_found",
    "is_archived",
    "messages_tab_disabled",
    "not_in_channel",
    "user_disabled",
}
_PERHAPS_DONE = {"fatal_error", "internal_error"}  # Slack says so of these two.
# What urllib and aiohttp raise before a request has left. By name, as an App needs no aiohttp.
_NOT_CONNECTED = {"URLError", "ClientConnectorError", "ClientHttpProxyError"}


def link_to(chat: str) -> str | None:
    return f"<#{chat}>{_OURS}" if re.fullmatch(_CHANNEL, chat) else None


def message_of(text: str, buttons: Iterable[tuple[str, str]] = ()) -> dict[str, Any]:
    """Return `text` and `blocks`. Slack shows the blocks, and the text in a notification."""
    pieces = list(enumerate(_LINK.split(text)))  # Every second one is a channel's id.
    # Slack's markdown has no escape for *, _ or ~. Rich text takes them as they are.
    elements = [
        {"type": "channel", "channel_id": piece} if place % 2 else {"type": "text", "text": piece}
        for place, piece in pieces
        if piece
    ]
    section = {"type": "rich_text_section", "elements": elements}
    blocks: list[dict[str, Any]] = [{"type": "rich_text", "elements": [section]}]
    if row := [_button(place, *button) for place, button in enumerate(buttons)]:
        blocks.append({"type": "actions", "elements": row})
    escaped = "".join(
        f"<#{piece}>" if place % 2 else html.escape(piece, quote=False) for place, piece in pieces
    )
    return {"text": re.sub(r"&\w*$|<#?\w*$", "", escaped[:_MAX_TEXT]), "blocks": blocks}


def _button(place: int, label: str, data: str) -> dict[str, Any]:
    return {
        "type": "button",
        "text": {"type": "plain_text", "text": label, "emoji": False},
        "action_id": f"{ACTION_PREFIX}{place}",
        "value": data,
    }


def cause_of(error: BaseException) -> str:
    """Name why a call failed, for a log: Slack's code, or else the status, or else the class."""
    if not isinstance(error, SlackApiError):
        return type(error).__name__
    data = getattr(error.response, "data", None)
    code = data.get("error") if isinstance(data, dict) else None
    return code if isinstance(code, str) and code.isidentifier() else f"HTTP {_status(error)}"


def undeliverable(error: Exception) -> Undeliverable:
    """Tell what became of a message whose call raised *error*."""
    if not isinstance(error, SlackApiError):
        never_left = any(kind.__name__ in _NOT_CONNECTED for kind in type(error).__mro__)
        return Undeliverable(retry_after=0 if never_left else None)
    cause, status = cause_of(error), _status(error)
    if cause in _CLOSED:
        return Undeliverable(closed=True)
    if cause in _PERHAPS_DONE or cause == "HTTP 200" or (status >= 500 and status != 503):
        return Undeliverable()
    # A refused token is among these: the app may get a new one, or be installed again.
    headers = {name.lower(): value for name, value in _part(error, "headers", {}).items()}
    asked = str(headers.get("retry-after"))
    return Undeliverable(retry_after=int(asked) if asked.isdecimal() else 0)


def _status(error: SlackApiError) -> int:
    return int(_part(error, "status_code", 0) or _part(error, "status", 0))


def _part(error: SlackApiError, name: str, default: Any) -> Any:
    """For a body that is no JSON, the error's response is a dict, or aiohttp's own."""
    response = error.response
    return (
        response.get(name, default) if type(response) is dict else getattr(response, name, default)
    )
