"""What an update means: who sent it and where, and who has left."""

from functools import lru_cache
from typing import NamedTuple

from arta_core import Origin
from arta_telegram._addressing import addresses
from arta_telegram._bot import Bot
from arta_telegram._fields import Parsed, channel_of, direct_topic_of, field, name_of

_TITLE_ROOM = 60  # Of a chat's title, so that its topic's name is not cut off.
_EDITS = ("edited_message", "edited_channel_post", "edited_business_message")
_MESSAGES = ("message", *_EDITS, "channel_post", "business_message")
_MEMBER_CHANGES = ("my_chat_member", "chat_member")
# What a handler's argument is taken for, where its Update is not at hand.
_KIND_OF_CLASS = {
    "Message": "message",
    "CallbackQuery": "callback_query",
    "ChatMemberUpdated": "chat_member",
    "ChatJoinRequest": "chat_join_request",
    "MessageReactionUpdated": "message_reaction",
    "ChatBoostUpdated": "chat_boost",
    "ChatBoostRemoved": "removed_chat_boost",
}
# The fields of an Update that can have a chat and a sender, from the most common.
_KINDS = tuple(dict.fromkeys([*_KIND_OF_CLASS.values(), *_MESSAGES, *_MEMBER_CHANGES]))

# People write several times in a row, and an origin takes longer to make than to find.
recent_origin = lru_cache(256)(Origin)


class Departure(NamedTuple):
    chat_id: int
    leaver: int
    actor: int | None  # Who removed them, or they themselves.


def contents_of(event: Parsed) -> tuple[str, Parsed]:
    """Return the kind of an Update, and its field of that name. *event* may be that field."""
    if not hasattr(event, "update_id"):
        return _KIND_OF_CLASS.get(type(event).__name__, "other"), event
    for kind in _KINDS:
        if (body := getattr(event, kind, None)) is not None:
            return kind, body
    return "other", event


class Incoming:
    """An update for one bot. It is the same through every library."""

    __slots__ = ("body", "bot", "event", "kind", "message")

    def __init__(self, event: Parsed, bot: Bot, kind: str, body: Parsed) -> None:
        self.event = event  # What the host's `allow` and `track` get.
        self.bot, self.kind, self.body = bot, kind, body
        self.message: Parsed = body if kind in _MESSAGES else None  # Never a pressed button's.

    def origin(self) -> Origin | None:
        if (message := self.message) is not None:
            return self._origin(message.chat, message.from_user, message.sender_chat, message)
        body = self.body
        match self.kind:
            case "callback_query" if body.message is not None:  # Else it is in no chat of ours.
                is_gone = type(body.message).__name__ == "InaccessibleMessage"
                readable = None if is_gone else body.message
                return self._origin(body.message.chat, body.from_user, None, readable)
            case "my_chat_member" | "chat_member" | "chat_join_request":
                return self._origin(body.chat, body.from_user)
            case "message_reaction":
                return self._origin(body.chat, body.user, body.actor_chat)
            case "chat_boost":
                return self._origin(body.chat, getattr(body.boost.source, "user", None))
            case "removed_chat_boost":
                return self._origin(body.chat, getattr(body.source, "user", None))
        return None

    def is_addressed(self) -> bool:
        if (message := self.message) is None:
            return self.kind == "callback_query" or bool((o := self.origin()) and o.private)
        if message.chat.type == "private" and not field(message, "business_connection_id"):
            return True
        return addresses(message, self.bot)

    def is_deliberate(self) -> bool:
        return self.kind not in _EDITS  # Telegram also sends an edit when someone else reacts.

    def moves_sessions(self) -> bool:
        """Tell whether it may be a migration or a departure."""
        if self.kind != "message":
            return self.kind in _MEMBER_CHANGES
        message = self.body
        moves = message.migrate_from_chat_id or message.migrate_to_chat_id
        return bool(moves or message.left_chat_member)

    def migration(self) -> tuple[int, int] | None:
        """Return the old and the new id of a group that has become a supergroup."""
        if self.kind != "message":
            return None
        message = self.body
        old, new = message.migrate_from_chat_id, message.migrate_to_chat_id
        return (old or message.chat.id, new or message.chat.id) if old or new else None

    def departure(self) -> Departure | None:
        body, leaver = self.body, None
        if self.kind == "message":
            leaver = body.left_chat_member
        elif self.kind in _MEMBER_CHANGES:
            member = body.new_chat_member
            # Someone restricted can leave too.
            if member.status in ("left", "kicked") or getattr(member, "is_member", None) is False:
                leaver = member.user
        if leaver is None:
            return None
        return Departure(body.chat.id, leaver.id, body.from_user and body.from_user.id)

    def _origin(
        self, chat: Parsed, user: Parsed, sender_chat: Parsed = None, message: Parsed = None
    ) -> Origin | None:
        channel, language = f"telegram:{chat.id}", None
        if sender_chat is not None or (user is None and chat.type == "channel"):
            # An anonymous admin or a channel. Its `from` is a placeholder that many share.
            account, human = None, (sender_chat or chat).title or "unknown"
        elif user is None or user.is_bot:
            return None
        else:
            account = channel if user.id == chat.id else f"telegram:{user.id}"
            human, language = name_of(user), user.language_code

        title, topic, private = chat.title, None, chat.type == "private"
        if message is not None:
            # An Update has a guest message in a field of its own.
            may_be_a_guest = self.message is None or self.event is message
            if may_be_a_guest and field(message, "guest_query_id"):
                return None
            if private and (connection := field(message, "business_connection_id")):
                # It has the customer's id, like their chat with the bot, but the owner reads it.
                channel = channel_of(chat.id, connection)
                title, private = f"business chat with {name_of(chat)}", False
            if message.is_topic_message:
                topic = message.message_thread_id
                if name := self.bot.topics.name_in(message):
                    title = f"{title[:_TITLE_ROOM]} / {name}" if title else name
            elif not private:
                topic = direct_topic_of(message)
        return recent_origin(
            channel,
            account,
            human=human,
            title=title,
            private=private,
            thread=str(topic) if topic else None,
            via=self.bot.via,
            language=language,
        )
