"""Whether a message in a group is meant for the bot, and the command that it begins with."""

from collections.abc import Iterator
from typing import NamedTuple

from arta_telegram._bot import Bot
from arta_telegram._fields import Parsed, field, json_of


class Typed(NamedTuple):
    """A /command for this bot at the start of a message."""

    name: str
    args: str


def typed_command(message: Parsed, bot: Bot) -> Typed | None:
    if not (message.entities and message.text):
        return None
    first = message.entities[0]
    if first.type != "bot_command" or first.offset:
        return None
    name = _own_command(message.text[1 : first.length], bot)
    return None if name is None else Typed(name, message.text[first.length :])


def addresses(message: Parsed, bot: Bot) -> bool:
    if _replies_to(message, bot):
        return True
    if message.entities or message.caption_entities:
        return typed_command(message, bot) is not None or _mentions(message, bot)
    rich = field(message, "rich_message")
    return rich is not None and _rich_message_addresses(rich, bot)


def may_name_a_bot(message: Parsed) -> bool:
    """Tell whether it takes the bot's username to understand *message*."""
    if message.chat.type == "private":
        return bool(message.text) and message.text[0] == "/" and "@" in message.text.split()[0]
    return "@" in (message.text or message.caption or "") or bool(field(message, "rich_message"))


def _own_command(word: str, bot: Bot) -> str | None:
    """Return the name in *word*, like "start@some_bot", unless it is for another bot."""
    name, _, addressee = word.lower().partition("@")
    return name if not addressee or _is_name_of(bot, addressee) else None


def _is_name_of(bot: Bot, name: str) -> bool:
    return bot.username is not None and name.lower().removeprefix("@") == bot.username.lower()


def _replies_to(message: Parsed, bot: Bot) -> bool:
    replied = message.reply_to_message
    # Every message in a topic replies to the topic's first message, which the bot may have sent.
    if replied is None or replied.forum_topic_created or replied.from_user is None:
        return False
    return bool(replied.from_user.id == bot.id)


def _mentions(message: Parsed, bot: Bot) -> bool:
    # Entities count in UTF-16 units.
    units = (message.text or message.caption or "").encode("utf-16-le", "surrogatepass")
    for entity in message.entities or message.caption_entities:
        if entity.type == "text_mention" and entity.user.id == bot.id:
            return True
        if entity.type == "mention":
            name = units[2 * entity.offset : 2 * (entity.offset + entity.length)]
            if _is_name_of(bot, name.decode("utf-16-le", "replace")):
                return True
    return False


def _rich_message_addresses(rich: Parsed, bot: Bot) -> bool:
    """A rich message has no entities: its mentions and commands are nested in its blocks."""
    at_start = True
    for part in _parts(json_of(rich)):
        match part:
            case {"type": "mention", "username": str(name)}:
                if _is_name_of(bot, name):
                    return True
            case {"type": "text_mention", "user": {"id": bot.id}}:
                return True
            case {"type": "bot_command", "bot_command": str(word)} if at_start:
                if _own_command(word, bot) is not None:
                    return True
            case str():
                at_start = False
    return False


def _parts(rich: object) -> Iterator[object]:
    """Yield each object and each run of words in a rich message, in reading order."""
    ahead = [rich]  # A stack, as the sender chooses how deep it goes.
    while ahead:
        part = ahead.pop()
        yield part
        if isinstance(part, list):
            ahead += reversed(part)
        elif isinstance(part, dict):
            ahead += (
                inner
                for name, inner in reversed(part.items())
                if name == "text" or isinstance(inner, list | dict)
            )
