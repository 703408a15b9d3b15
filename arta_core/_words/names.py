"""How people, work and chats are named, so that no two in one text read alike."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import pairwise

from arta_core._model.checks import MAX_ID
from arta_core._model.origin import UNKNOWN
from arta_core._model.platform import Platform
from arta_core._model.rows import UNLABELLED, Row, SessionRow
from arta_core._words.language import Language, Reader
from arta_core._words.text import clip, inert, one_line, units

WIDTH = 200  # For one label. A name gets half, so that no row can fill a reply.
_SHORTEST_PART = 4  # Of an id or a handle. Fewer random letters would too often spell a word.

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


def safe_name(text: str, width: int = WIDTH // 2) -> str:
    """Return what a stranger wrote, such as a title."""
    return clip(inert(text), width)


def safe_label(text: str, width: int = WIDTH) -> str:
    """Return what the host wrote, such as a note."""
    return clip(one_line(text), width)


def label_in(language: Language, text: str | None, width: int = WIDTH) -> str:
    """Return a task, step or label. One of ARTA's own, like "photo", is translated."""
    return safe_label(language.labels.get(text, text), width) if text else ""


def who(human: str, account: str | None, width: int = WIDTH) -> str:
    """Return a name with its account, since anyone can take any name."""
    name = "" if human == UNKNOWN else safe_name(human, width // 2)
    if account is None:
        return name
    return f"{name} ({safe_name(account)})" if name else safe_name(account)


class Labels:
    """Names work. Those of *works* that look alike get the start of their handle, like "K7QX".

    A button has no room for a place. So where one could stand for either of two, both are marked
    in every text, and a person can match the button with its line.
    """

    def __init__(self, works: Iterable[Row], reader: Reader) -> None:
        self._reader = reader
        unmarked_button = cache(self._button)
        buttons = [(unmarked_button(work.label, ""), work) for work in works]
        offered = {button for button, work in buttons if work.stoppable}
        alike: dict[object, set[str]] = defaultdict(set)
        for button, work in buttons:
            if work.handle:
                looks = button if button in offered else (button, work.channel, work.thread)
                alike[looks].add(work.handle)
        marked = (handle for handles in alike.values() if len(handles) > 1 for handle in handles)
        self._marks = _telling_starts(marked)

    def of(self, work: Row, width: int = WIDTH) -> str:
        return self._label(work.label, self._marks.get(work.handle or "", ""), width)

    def on_button(self, work: Row) -> str:
        """Return the label of the button that stops *work*, within the platform's width."""
        return self._button(work.label, self._marks.get(work.handle or "", ""))

    def _label(self, label: str, mark: str, width: int) -> str:
        text = label_in(self._reader.language, label or UNLABELLED, width)
        return self._reader.say("line.marked", text=text, mark=safe_name(mark)) if mark else text

    def _button(self, label: str, mark: str) -> str:
        """Shorten the label, and not its mark or the verb, which in some languages comes last."""
        say, room = self._reader.say, (self._reader.platform or Platform).button_width
        excess = units(say("button.stop", work=self._label(label, mark, WIDTH))) - room
        width = max(units(self._label(label, "", WIDTH)) - excess, 1)
        return clip(say("button.stop", work=self._label(label, mark, min(width, WIDTH))), room)


class Places:
    """Names the places of *rows*, and adds the end of an id where two names are the same."""

    def __init__(self, rows: Iterable[Row], reader: Reader, width: int = WIDTH) -> None:
        self._reader, self._width = reader, width
        self._names: dict[tuple[object, ...], str] = {}
        namesakes = defaultdict(list)
        for row in rows:
            namesakes[self._as_read(row)].append(row)
        self._ends = {name: _ends_of(all_) for name, all_ in namesakes.items() if len(all_) > 1}

    def of(self, row: Row) -> str:
        """Return where *row* is, like "Discord #ops, Acme". A job in no chat has no place."""
        name, _ = as_read = self._as_read(row)
        if not (ends := self._ends.get(as_read)):
            return name
        telling = " ".join(ends[before][own] for before, own in _ids_of(row) if before in ends)
        return self._reader.say("place.with_id", place=name, id=telling) if telling else name

    def _as_read(self, row: Row) -> tuple[str, str | None]:
        """Return its name. A text with several people's direct chats also names each's owner."""
        key = row.channel, row.thread, row.title, row.direct
        if key not in self._names:
            self._names[key] = _place(row, self._reader, self._width // 2)
        return self._names[key], row.account if row.direct else None


def _ids_of(row: Row) -> list[tuple[tuple[str, ...], str]]:
    """Return the ids of its chat, thread and bot, each after those that come before it."""
    bot = row.via if isinstance(row, SessionRow) and row.direct else None
    ids = tuple((text or "").split(":", 1)[-1] for text in (row.channel, row.thread, bot))
    return [(ids[:position], own) for position, own in enumerate(ids) if own]


def _ends_of(namesakes: list[Row]) -> dict[tuple[str, ...], dict[str, str]]:
    """By the ids that some of *namesakes* share so far, return the ends of those that follow."""
    following = defaultdict(set)
    for row in namesakes:
        for before, own in _ids_of(row):
            following[before].add(own)
    return {before: _telling_ends(ids) for before, ids in following.items() if len(ids) > 1}


def _place(row: Row, reader: Reader, width: int) -> str:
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


def _telling_starts(texts: Iterable[str]) -> dict[str, str]:
    """Return for each of *texts* as little of its start as tells it from the others."""
    sizes = dict.fromkeys(sorted(texts), _SHORTEST_PART)
    for one, other in pairwise(sizes):  # Sorted, each is next to the one that is most like it.
        size = _SHORTEST_PART
        while one[:size] == other[:size]:
            size += 1
        sizes[one], sizes[other] = max(sizes[one], size), size
    return {text: text[:size] for text, size in sizes.items()}


def _telling_ends(ids: Iterable[str]) -> dict[str, str]:
    """Return for each of *ids* as little of its end as tells it from the others, like "…5001"."""
    ends = {}
    for backwards, start in _telling_starts(text[::-1] for text in ids).items():
        whole, end = backwards[::-1], start[::-1]
        ends[whole] = safe_name(f"…{end}" if len(end) < len(whole) - 1 else whole, MAX_ID)
    return ends
