"""Telegram's objects, and the limits on what a bot sends."""

import re

from arta_bot._stand_ins._server import Button, Json, Refusal
from arta_core._operator import units

ENTITY = re.compile(r"(?<!\S)(/\w+(?:@\w+)?|@\w+)")
_LONGEST_TEXT, _LONGEST_DATA = 4096, 64  # In UTF-16 units, and in bytes.


def entities(text: str) -> list[Json]:
    return [
        {
            "type": "bot_command" if found[0].startswith("/") else "mention",
            "offset": units(text[: found.start()]),
            "length": units(found[0]),
        }
        for found in ENTITY.finditer(text)
    ]


def checked_text(params: Json) -> str:
    text: str = params.get("text", "")
    if not text.strip():
        raise Refusal(400, "Bad Request: message text is empty")
    if units(text) > _LONGEST_TEXT:
        raise Refusal(400, "Bad Request: message is too long")
    return text


def checked_buttons(params: Json) -> tuple[Button, ...]:
    """Return the buttons that send the bot a callback query."""
    rows = params.get("reply_markup", {}).get("inline_keyboard", [])
    return tuple(
        Button(key["text"], checked_data(key["callback_data"]))
        for row in rows
        for key in row
        if "callback_data" in key
    )


def checked_data(data: str) -> str:
    if not 1 <= len(data.encode()) <= _LONGEST_DATA:
        raise Refusal(400, "Bad Request: BUTTON_DATA_INVALID")
    return data
