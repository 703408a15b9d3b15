"""Slack, as the core sees it, with what only some requests tell about a chat."""

from dataclasses import replace
from typing import Literal

from arta_core import Origin
from arta_core.adapter import Adapter, Platform, Turn
from arta_slack import _bodies, _messages
from arta_slack._bodies import Body
from arta_slack._internals import Request, installation_of
from arta_slack._notices import Notices

MAX_CHATS = 10_000  # Past that the oldest loses its name, until a request tells it again.
GONE_FOR_EVERYONE = {
    "channel_archive",
    "channel_deleted",
    "channel_left",
    "group_archive",
    "group_deleted",
    "group_left",
}


class Repeated(Body):
    """The body of an event that may have arrived before, with its turn if that was here."""

    def __init__(self, body: Body, earlier: Turn | None) -> None:
        super().__init__(body)
        self.first = None if earlier is None else earlier.origin


class Slack(Platform[Body]):
    name = "slack"
    reply_limit = 3000
    button_width = 30  # A label may have 75 characters, but Slack shows about this many.
    command_in_threads = False
    loggers = ("slack_bolt", "slack_sdk")

    notices: Notices

    def __init__(self) -> None:
        # No kind of request tells all. A message has no chat's name, a command does not say that
        # its chat is the bot's own, and a shortcut does not name the app.
        self._titles = Adapter.BoundedMap[str, str](MAX_CHATS)
        self._direct = Adapter.BoundedMap[str, str | None](MAX_CHATS)  # With whose account.

    def learn_from(self, request: Request) -> None:
        """Keep what a verified request tells, for those that do not."""
        self.notices.send_as(_bodies.via_of(request.body))
        if (origin := _bodies.origin_of(request.body)) is None:
            return
        self.note_title(origin)
        if origin.private:
            self._direct.put(origin.channel, origin.account)
        self.notices.note_installation(origin, request.context)

    def note_title(self, origin: Origin) -> None:
        if origin.title is not None and origin.channel != origin.account:
            self._titles.put(origin.channel, origin.title)

    def forget(self, account: str) -> None:
        self._direct.discard_where(lambda channel, whose: whose == account)
        self.notices.forget(account)

    def origin(self, event: Body) -> Origin | None:
        if isinstance(event, Repeated) and event.first is not None:
            return event.first  # It may have moved to a thread.
        if (origin := _bodies.origin_of(event)) is None:
            return None
        private = origin.private or origin.channel in self._direct
        title = origin.title or self._titles.get(origin.channel)
        if not private and _bodies.split(origin.channel)[1].startswith("D"):
            title = "direct chat"  # With the bot, or between two people.
        return replace(origin, title=title, private=private, via=origin.via or self.notices.via)

    def label(self, event: Body) -> str:
        return _bodies.label_of(event)

    def is_addressed(self, event: Body) -> bool:
        return _bodies.is_addressed(event)

    def is_deliberate(self, event: Body) -> bool:
        # What another process made of it stays, unless the host acts on it here.
        return not isinstance(event, Repeated) or event.first is not None

    def max_buttons(self) -> int:
        return 10  # A row may have 25, which would bury the text.

    def chat_link(self, channel: str, reader: Origin) -> str | None:
        team, chat = _bodies.split(channel)
        if team != _bodies.split(reader.channel)[0]:  # Slack names only its own workspace's.
            return None
        has_no_name = self._titles.get(channel) == "group chat"
        return None if has_no_name else _messages.link_to(chat)

    def notice_place(self, asker: Origin) -> Literal["direct"]:
        return "direct"

    async def send_notice(self, asker: Origin, text: str) -> None:
        await self.notices.send(asker, text)


def follow_departure(adapter: Adapter[Body], request: Request) -> bool:
    """End sessions if a person or the bot has left a channel, or it is gone. Tell whether so."""
    body = request.body
    event = _bodies.event_in(body) or {}
    if event.get("type") not in (*GONE_FOR_EVERYONE, "member_left_channel"):
        return False
    team, user = installation_of(body), event.get("user")
    everyone = event["type"] in GONE_FOR_EVERYONE or user == request.context.bot_user_id
    account = None if everyone else f"slack:{team}/{user}"
    channel = f"slack:{team}/{event['channel']}"
    adapter.end_sessions([channel], via=_bodies.via_of(body), account=account)
    return True
