"""The running bot, the people who write to it, and the transcript."""

import asyncio
import re
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

from pydantic import SecretStr
from rich.console import Console
from rich.text import Text

from arta_bot._replies import Responder
from arta_bot._service import serve
from arta_bot._settings import Settings
from arta_bot._stand_ins import (
    Button,
    DiscordStandIn,
    Reply,
    SlackStandIn,
    StandIn,
    TelegramStandIn,
)
from arta_bot._stand_ins._discord_payloads import direct_channel
from arta_bot._stand_ins._slack_payloads import TEAM
from arta_core import Arta
from arta_core._operator import one_line


class Person(NamedTuple):
    telegram_id: int
    discord_id: int
    slack_id: str
    language: str = "en-US"

    @property
    def accounts(self) -> frozenset[str]:
        ids = f"telegram:{self.telegram_id}", f"discord:{self.discord_id}"
        return frozenset({*ids, f"slack:{TEAM}/{self.slack_id}"})


PEOPLE = {
    "Ana": Person(10, 900, "UANA"),
    "Bo": Person(11, 901, "UBO"),
    "Olga": Person(12, 902, "UOLGA"),
    "Carmen": Person(13, 903, "UCARMEN", "es-ES"),
}
_OPERATORS = PEOPLE["Olga"].accounts
_GROUPS = {"Telegram": "Ops group", "Discord": "#billing", "Slack": "#travel"}
_INDENT = "       "


class Seat(NamedTuple):
    """Who is typing, and where."""

    person: str
    platform: str
    in_group: bool = False

    def __str__(self) -> str:
        chat = _GROUPS[self.platform] if self.in_group else "direct chat"
        return f"{self.person}, {self.platform} {chat}"


class App(ABC):
    """What a person does in one platform's app. In a group they mention the bot."""

    server: StandIn

    @abstractmethod
    def chat_of(self, seat: Seat) -> object:
        """Return the id that a reply to that chat carries."""

    @abstractmethod
    def write(self, seat: Seat, text: str) -> None: ...

    @abstractmethod
    def press(self, seat: Seat, reply: Reply, button: Button) -> None: ...


class TelegramApp(App):
    server: TelegramStandIn

    def __init__(self, server: TelegramStandIn) -> None:
        self.server, self._group = server, server.group(-1001, "Ops")

    def chat_of(self, seat: Seat) -> object:
        return (self._group if seat.in_group else self._user(seat))["id"]

    def write(self, seat: Seat, text: str) -> None:
        mention = "@arta_bot " if seat.in_group and not text.startswith("/") else ""
        self.server.say(self._user(seat), mention + text, self._group if seat.in_group else None)

    def press(self, seat: Seat, reply: Reply, button: Button) -> None:
        self.server.press(self._user(seat), reply, data=button.data)

    def _user(self, seat: Seat) -> dict[str, Any]:
        person = PEOPLE[seat.person]
        return self.server.user(person.telegram_id, seat.person, person.language)


class DiscordApp(App):
    server: DiscordStandIn

    def __init__(self, server: DiscordStandIn) -> None:
        self.server = server

    def chat_of(self, seat: Seat) -> object:
        chat = self.server.billing if seat.in_group else direct_channel(self._user(seat))
        return int(chat["id"])

    def write(self, seat: Seat, text: str) -> None:
        user, channel = self._user(seat), self.server.billing if seat.in_group else None
        options: dict[str, str | int]
        # The options come in this order anyway, so their names may be left out.
        match re.sub(r"\b(action|code|page):", " ", text).split():
            case ["/elsewhere", "all", page] if page.isdecimal() and len(page) < 10:
                options = {"action": "all", "page": int(page)}
            case ["/elsewhere", *words]:
                options = dict(zip(("action", "code"), words, strict=False))
            case _:
                mention = f"<@{self.server.me['id']}> " if seat.in_group else ""
                self.server.say(user, mention + text, channel)
                return
        locale = PEOPLE[seat.person].language
        self.server.slash(user, "elsewhere", channel, locale=locale, **options)

    def press(self, seat: Seat, reply: Reply, button: Button) -> None:
        locale = PEOPLE[seat.person].language
        self.server.press(self._user(seat), reply, data=button.data, locale=locale)

    def _user(self, seat: Seat) -> dict[str, Any]:
        return self.server.user(PEOPLE[seat.person].discord_id, seat.person)


class SlackApp(App):
    server: SlackStandIn

    def __init__(self, server: SlackStandIn) -> None:
        self.server, self._group = server, server.channel("CTRAVEL", "travel")

    def chat_of(self, seat: Seat) -> object:
        return self._group["id"] if seat.in_group else f"D{seat.person.upper()}"

    def write(self, seat: Seat, text: str) -> None:
        user, channel = self._user(seat), self._group if seat.in_group else None
        if text.split()[0] == "/elsewhere":
            self.server.slash(user, text, channel)
        else:
            mention = f"<@{self.server.me['id']}> " if seat.in_group else ""
            self.server.say(user, mention + text, channel)

    def press(self, seat: Seat, reply: Reply, button: Button) -> None:
        self.server.press(self._user(seat), reply, data=button.data)

    def _user(self, seat: Seat) -> dict[str, Any]:
        return self.server.user(PEOPLE[seat.person].slack_id, seat.person)


class Stage:
    def __init__(self, telegram: TelegramApp, discord: DiscordApp, slack: SlackApp) -> None:
        self.platforms: dict[str, App] = {"Telegram": telegram, "Discord": discord, "Slack": slack}
        self.console = Console(soft_wrap=True, markup=False, emoji=False, highlight=False)
        self._link_to_billing = f"<#{discord.server.billing['id']}>"
        self._with_buttons: dict[object, Reply] = {}  # The last such reply in each chat.
        self._asked_in: object = None  # The chat of the last message or press, until its reply.
        self._chat_names = {
            self._chat_of(seat): name
            for person in PEOPLE
            for platform, group in _GROUPS.items()
            for seat, name in (
                (Seat(person, platform), f"to {person} on {platform}"),
                (Seat(person, platform, in_group=True), f"in {platform} {group}"),
            )
        }

    def write(self, seat: Seat, text: str) -> None:
        self._asked_in = self._chat_of(seat)
        self.platforms[seat.platform].write(seat, text)

    def last_with_buttons(self, seat: Seat) -> Reply | None:
        return self._with_buttons.get(self._chat_of(seat))

    def press(self, seat: Seat, reply: Reply, button: Button) -> None:
        self._asked_in = self._chat_of(seat)
        self.platforms[seat.platform].press(seat, reply, button)

    def show_typed(self, seat: Seat, text: str) -> None:
        self.console.print(Text.assemble((f"{seat}> ", "cyan"), one_line(text)))

    async def show_reply(self, platform: str, patience: float | None = 10) -> Reply:
        """Wait for the next message that the stand-in gets from the bot, and print it."""
        reply = await self.platforms[platform].server.reply(patience)
        speaker = "  bot: "
        if reply.chat == self._asked_in:
            self._asked_in = None
        else:
            speaker = f"  bot, {self._chat_names[reply.chat]}: "
        text = reply.text.replace(self._link_to_billing, "#billing")  # As Discord's app shows it.
        for number, line in enumerate(text.splitlines()):
            self.console.print(Text.assemble((_INDENT if number else speaker, "green"), line))
        if reply.buttons:
            self._with_buttons[reply.chat] = reply
            labels = "  ".join(f"[{button.label}]" for button in reply.buttons)
            self.console.print(_INDENT + labels, style="blue")
        return reply

    def _chat_of(self, seat: Seat) -> object:
        return self.platforms[seat.platform].chat_of(seat)


def settings_for(
    telegram: TelegramStandIn, discord: DiscordStandIn, slack: SlackStandIn | None = None
) -> Settings:
    """Return settings that reach the stand-ins, and owe nothing to the environment."""
    settings = Settings.model_construct(
        telegram_bot_token=SecretStr(telegram.token),
        discord_bot_token=SecretStr(discord.token),
        arta_operators=_OPERATORS,
        arta_telegram_api_url=telegram.url,
        arta_discord_api_url=discord.api_url,
        arta_discord_gateway_url=discord.gateway_url,
    )
    if slack is not None:
        settings.slack_bot_token = SecretStr(slack.token)
        settings.slack_app_token = SecretStr(slack.app_token)
        settings.arta_slack_api_url = slack.api_url
    return settings


@asynccontextmanager
async def running_bot(
    responder: Responder, clock: Callable[[], float] | None = None, *, linked: str | None = None
) -> AsyncIterator[Stage]:
    """*linked* is the person whose accounts the bot knows to be one person's from the start."""
    people = {} if linked is None else {linked: PEOPLE[linked].accounts}
    arta, stop = Arta("arta", people=people, operators=_OPERATORS, clock=clock), asyncio.Event()
    async with TelegramStandIn() as telegram, DiscordStandIn() as discord, SlackStandIn() as slack:
        settings = settings_for(telegram, discord, slack)
        settings.arta_stoppable = True
        bot = asyncio.create_task(serve(settings, arta, responder, stop))
        try:
            await telegram.until(lambda: telegram.called("getUpdates"))
            await discord.until(lambda: discord.commands)
            await slack.until(lambda: slack.sockets)
            yield Stage(TelegramApp(telegram), DiscordApp(discord), SlackApp(slack))
        finally:
            stop.set()
            await bot
