"""How people, labels and chats are named."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from arta_core._model.checks import MAX_ID
from arta_core._model.origin import UNKNOWN
from arta_core._model.rows import Row, SessionRow
from arta_core._words.language import Language, Reader
from arta_core._words.text import clip, inert, one_line

WIDTH = 200  # For one label. A name gets half, so that no row can fill a reply.


def safe_name(text: str, width: int = WIDTH) -> str:
    """Return what a stranger wrote, such as a title."""
    return clip(inert(text), width // 2)


def safe_label(text: str, width: int = WIDTH) -> str:
    """Return what the host wrote, such as a note."""
    return clip(one_line(text), width)


def label_in(language: Language, text: str | None, width: int = WIDTH) -> str:
    """Return a task, step or label. One of ARTA's own, like "photo", is translated."""
    return safe_label(language.labels.get(text, text), width) if text else ""


def who(human: str, account: str | None, width: int = WIDTH) -> str:
    """Return a name with its account, since anyone can take any name."""
    name = "" if human == UNKNOWN else safe_name(human, width)
    if account is None:
        return name
    return f"{name} ({safe_name(account)})" if name else safe_name(account)


# Their "#" is the platform's sign and not the namer's, also in a process with no such adapter.
_CHANNELS_HAVE_A_SIGN = ("discord", "slack")
# Adapters write these titles in English. Each group is a placeholder of the sentence.
_FIXED_TITLES = {
    "title.thread": re.compile("thread"),
    "title.thread_on_server": re.compile("thread, (?P<server>.+)"),
    "title.channel_thread": re.compile("(?P<channel>#[^,]+) thread"),
    "title.channel_thread_on_server": re.compile("(?P<channel>#[^,]+) thread, (?P<server>.+)"),
    "title.group": re.compile("group chat"),
    "title.direct": re.compile("direct chat"),
    "title.app": re.compile("app"),
    "title.business": re.compile("business chat with (?P<name>.+)"),
}
_BEFORE_TOPIC = " / "
_TIMESTAMP = re.compile(r"\d+\.\d+")  # As a thread's id, it tells a person nothing.
_SHORTEST_END = 4


class _Ids(NamedTuple):
    """What can tell two places of one name apart, in the order in which it is tried."""

    chat: str
    thread: str
    bot: str


class Places:
    """Names the places of *rows*, and adds the end of an id where two names are the same."""

    def __init__(self, rows: Iterable[Row], reader: Reader, width: int = WIDTH) -> None:
        self._reader, self._width = reader, width
        self._names: dict[tuple[object, ...], str] = {}
        self._namesakes: dict[tuple[str, str | None], list[Row]] = defaultdict(list)
        for row in rows:
            self._namesakes[self._as_read(row)].append(row)

    def of(self, row: Row) -> str:
        """Return where *row* is, like "Discord #ops, Acme". A job in no chat has no place."""
        name = self._name(row)
        others = {_ids(other) for other in self._namesakes[self._as_read(row)] if other is not row}
        ends = _telling_ends(_ids(row), others) if others else ""
        return self._reader.say("place.with_id", place=name, id=ends) if ends else name

    def _as_read(self, row: Row) -> tuple[str, str | None]:
        # A text with several people's direct chats names each one's owner.
        return self._name(row), row.account if row.direct else None

    def _name(self, row: Row) -> str:
        key = row.channel, row.thread, row.title, row.direct
        if key not in self._names:
            self._names[key] = _name(row, self._reader, self._width)
        return self._names[key]


def _name(row: Row, reader: Reader, width: int) -> str:
    if row.channel is None:
        return ""
    platform, _, chat_id = row.channel.partition(":")
    title = _title(row.title or "", platform, reader, width)
    shown = safe_name(platform, width).capitalize()
    if row.direct and row.thread and title:
        return reader.say("place.direct_topic", platform=shown, topic=title)
    link = None if row.direct else reader.link_to(row.channel)
    if link:
        chat = link
    elif title:
        chat = reader.say("place.titled", platform=shown, title=title)
    elif row.direct:
        chat = reader.say("place.direct", platform=shown)
    elif chat_id:
        chat = reader.say("place.untitled", platform=shown, id=safe_name(chat_id, width))
    else:
        chat = shown

    if not row.thread or (_BEFORE_TOPIC in title and not link):
        return chat
    if _TIMESTAMP.fullmatch(row.thread):
        return reader.say("place.thread", chat=chat)
    return reader.say("place.topic", chat=chat, id=safe_name(row.thread, width))


def _title(title: str, platform: str, reader: Reader, width: int) -> str:
    def safe(text: str) -> str:
        if text.startswith("#") and platform in _CHANNELS_HAVE_A_SIGN:
            return "#" + safe_name(text[1:], width)
        return safe_name(text, width)

    for key, pattern in _FIXED_TITLES.items():
        if match := pattern.fullmatch(title):
            return reader.say(key, **{name: safe(text) for name, text in match.groupdict().items()})
    return safe(title)


def _ids(row: Row) -> _Ids:
    bot = row.via if isinstance(row, SessionRow) and row.direct else None
    return _Ids(*((text or "").split(":", 1)[-1] for text in (row.channel, row.thread, bot)))


def _telling_ends(own: _Ids, namesakes: set[_Ids]) -> str:
    """Return as little of *own* as tells it from its namesakes, like "…5001"."""
    ends = []
    for position, text in enumerate(own):
        others = {ids[position] for ids in namesakes} - {text, ""}
        if text and others:
            ends.append(_telling_end(text, others))
        namesakes = {ids for ids in namesakes if ids[position] == text}
    return " ".join(ends)


def _telling_end(text: str, others: set[str]) -> str:
    for size in range(_SHORTEST_END, len(text) - 1):
        if not any(other.endswith(text[-size:]) for other in others):
            return "…" + safe_name(text[-size:], 2 * MAX_ID)
    return safe_name(text, 2 * MAX_ID)
