"""Reads the Bot API's objects, whichever library and release has parsed them.

All libraries name their classes and attributes as the Bot API does. They differ in where they keep
a field that is newer than they are.
"""

from typing import Any, TypeAlias

Json: TypeAlias = dict[str, Any]
Parsed: TypeAlias = Any  # A library's Update, Message, Chat or the like.


def field(holder: Parsed, name: str) -> Any:
    """Return a field that a library may not know, or None. It may be JSON, as may *holder*."""
    raw = holder if isinstance(holder, dict) else getattr(holder, "json", None)
    if isinstance(raw, dict):  # pyTelegramBotAPI keeps it whole.
        return raw.get(name)
    # aiogram makes it an attribute, and python-telegram-bot sets it aside.
    try:
        return getattr(holder, name)
    except AttributeError:
        return getattr(holder, "api_kwargs", {}).get(name)


def json_of(holder: Parsed) -> Json:
    raw = holder if isinstance(holder, dict) else getattr(holder, "json", None)
    if isinstance(raw, dict):
        return raw
    is_a_model = hasattr(holder, "model_dump")
    made: Json = (
        holder.model_dump(by_alias=True, exclude_unset=True) if is_a_model else holder.to_dict()
    )
    return made


def forum_topic_of(message: Parsed) -> int | None:
    # A chain of replies has a thread id too.
    return message.message_thread_id if message.is_topic_message else None


def direct_topic_of(message: Parsed) -> int | None:
    """Return whose conversation this is, in a channel's direct messages."""
    topic = field(message, "direct_messages_topic")
    return None if topic is None else int(field(topic, "topic_id"))


def name_of(person: Parsed) -> str:
    """Return the whole name of a user, or of a direct chat."""
    first: str = person.first_name or ""
    return f"{first} {person.last_name}" if person.last_name else first


def channel_of(chat_id: object, business_connection: object = None) -> str:
    channel = f"telegram:{chat_id}"
    return f"{channel}/business/{business_connection}" if business_connection else channel
