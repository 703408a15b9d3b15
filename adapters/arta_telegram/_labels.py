"""An update's task label, from its kind and never from its content."""

from collections.abc import Callable

from arta_telegram._addressing import typed_command
from arta_telegram._fields import field
from arta_telegram._updates import Incoming

# In order: an animation also has a document, and a venue a location.
_MESSAGE_KINDS = {
    "photo": "photo",
    "voice": "voice message",
    "video_note": "video message",
    "video": "video",
    "animation": "animation",
    "audio": "audio",
    "document": "document",
    "sticker": "sticker",
    "venue": "place",
    "location": "location",
    "contact": "contact",
    "poll": "poll",
    "dice": "dice",
    "game": "game",
    "story": "story",
    "checklist": "checklist",
    "paid_media": "paid media",
    "invoice": "invoice",
    "successful_payment": "payment",
    "web_app_data": "web app data",
    "new_chat_members": "member joined",
    "left_chat_member": "member left",
    "pinned_message": "pinned message",
    "forum_topic_created": "new topic",
}
_UPDATE_KINDS = {
    "edited_message": "edited message",
    "edited_channel_post": "edited message",
    "edited_business_message": "edited message",
    "callback_query": "button",
    "message_reaction": "reaction",
    "my_chat_member": "membership change",
    "chat_member": "membership change",
    "chat_join_request": "join request",
    "chat_boost": "boost",
    "removed_chat_boost": "boost removed",
}


def label_of(incoming: Incoming, has_command: Callable[[str], bool]) -> str:
    """A first word is content, unless the host has registered it as a command."""
    if label := _UPDATE_KINDS.get(incoming.kind):
        return label
    if (message := incoming.message) is None:
        return "update"
    if not (message.text or field(message, "rich_message")):
        kinds = (label for name, label in _MESSAGE_KINDS.items() if field(message, name))
        return next(kinds, "message")
    if message.entities:
        typed = typed_command(message, incoming.bot)
        if typed and has_command(typed.name):
            return f"/{typed.name}"
    return "text message"
