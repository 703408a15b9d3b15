"""One bot account: what ARTA knows of it, and the few calls that it makes in its name."""

import traceback
from typing import NamedTuple

from arta_core.adapter import Adapter
from arta_telegram._fields import Json, Parsed, field

MAX_TOPICS = 10_000  # Of one bot. Past that, the one that has been quiet the longest goes.


class Refusal(NamedTuple):
    """An error that Telegram, or a gateway in front of it, answered with."""

    status: int
    description: str = ""
    retry_after: float | None = None
    migrate_to_chat_id: int | None = None


def status_in(error: Exception, function: str, variable: str) -> int | None:
    """Return the HTTP status that a library's *function* had when it raised *error*.

    Its errors do not keep that, and one class stands for both a 502 and a 504.
    """
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if frame.f_code.co_name == function:
            return frame.f_locals.get(variable)
    return None


class Bot:
    """Each library has a subclass. This one stands for a bot that ARTA has not met."""

    def __init__(self, bot_id: int | None = None, username: str | None = None) -> None:
        self.identify(bot_id, username)
        self.topics = TopicNames()
        self.sends_on: object = None  # The loop that its notices go out on.
        self.gets_presses: bool | None = None  # None until its `allowed_updates` are seen.

    def identify(self, bot_id: int | None, username: str | None) -> None:
        self.id, self.username = bot_id, username
        self.via = None if bot_id is None else f"telegram:{bot_id}"

    async def learn_username(self) -> None:
        """Ask Telegram for it, if the library has not."""

    async def send_message(self, chat_id: int, text: str, fields: Json) -> None:
        """Send plain *text* with no link preview. *fields* are the Bot API's, as JSON."""
        raise NotImplementedError

    async def answer_callback_query(self, query_id: str, text: str | None) -> None:
        raise NotImplementedError

    async def allowed_updates(self) -> list[str] | None:
        """Ask Telegram for the list that it was given last."""
        raise NotImplementedError

    def refusal_in(self, error: Exception) -> Refusal | None:
        """Return the answer that made one of those calls raise *error*, if an answer came."""
        raise NotImplementedError


class TopicNames:
    """The latest name that a person chose for each topic. A message repeats only the first."""

    def __init__(self) -> None:
        # By chat and topic. It is empty where the name must not show.
        self._names = Adapter.BoundedMap[tuple[int, int], str](MAX_TOPICS)

    def name_in(self, message: Parsed) -> str:
        known = self._names.get((message.chat.id, message.message_thread_id))
        return _first_name(message) if known is None else known

    def learn(self, message: Parsed) -> None:
        key, edited = (message.chat.id, message.message_thread_id), message.forum_topic_edited
        if edited is not None and edited.name:  # Else only its icon has changed.
            self._names.put(key, "" if _is_from_a_bot(message) else edited.name)
        elif (name := self.name_in(message)) or key in self._names:
            self._names.put(key, name)

    def forget(self, chat_id: int) -> None:
        self._names.discard_where(lambda key, _: key[0] == chat_id)


def _first_name(message: Parsed) -> str:
    first = message.reply_to_message or message
    created = field(first, "forum_topic_created")
    # A client takes an implicit name from the topic's first message, so that name is content.
    if created is None or field(created, "is_name_implicit"):
        return ""
    # So is the name that a bot gives a topic of a direct chat: it sums up what was said.
    return (
        "" if message.chat.type == "private" and _is_from_a_bot(first) else field(created, "name")
    )


def _is_from_a_bot(message: Parsed) -> bool:
    # An anonymous admin comes with a placeholder that claims to be a bot.
    return not message.sender_chat and message.from_user is not None and message.from_user.is_bot
