"""The running bot, the people who write to it, and the transcript."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

from pydantic import SecretStr
from rich.console import Console
from rich.text import Text

from arta_bot._replies import Responder
from arta_bot._service import serve
from arta_bot._settings import Settings
from arta_bot._stand_ins import Button, DiscordStandIn, Reply, StandIn, TelegramStandIn
from arta_bot._stand_ins._discord_payloads import direct_channel
from arta_core import Arta
from arta_core._operator import one_line


class Person(NamedTuple):
    telegram_id: int
    discord_id: int
    language: str = "en-US"


PEOPLE = {
    "Ana": Person(10, 900),
    "Bo": Person(11, 901),
    "Olga": Person(12, 902),
    "Carmen": Person(13, 903, "es-ES"),
}
_OPERATORS = frozenset({"telegram:12", "discord:902"})
_GROUP = TelegramStandIn.group(-1001, "Ops")
_INDENT = "       "


class Seat(NamedTuple):
    """Who is typing, and where."""

    person: str
    platform: str
    in_group: bool = False

    def __str__(self) -> str:
        group = "Ops group" if self.platform == "Telegram" else "#billing"
        return f"{self.person}, {self.platform} {group if self.in_group else 'direct chat'}"


class Stage:
    def __init__(self, telegram: TelegramStandIn, discord: DiscordStandIn) -> None:
        self._telegram, self._discord = telegram, discord
        self.platforms: dict[str, StandIn] = {"Telegram": telegram, "Discord": discord}
        self.console = Console(soft_wrap=True, markup=False, emoji=False, highlight=False)
        self._with_buttons: dict[int, Reply] = {}  # The last such reply in each chat.
        self._asked_in: int | None = None  # The chat of the last message or press, until its reply.
        self._chat_names = {
            self._chat_of(seat): name
            for person in PEOPLE
            for platform, group in (("Telegram", "Ops group"), ("Discord", "#billing"))
            for seat, name in (
                (Seat(person, platform), f"to {person} on {platform}"),
                (Seat(person, platform, in_group=True), f"in {platform} {group}"),
            )
        }

    def write(self, seat: Seat, text: str) -> None:
        """Send *text* to the bot. In a group it mentions the bot, as a person would."""
        user, self._asked_in = self._user(seat), self._chat_of(seat)
        if seat.platform == "Telegram":
            mention = "@arta_bot " if seat.in_group and not text.startswith("/") else ""
            self._telegram.say(user, mention + text, _GROUP if seat.in_group else None)
            return
        channel = self._discord.billing if seat.in_group else None
        options: dict[str, str | int]
        # The options come in this order anyway, so their names may be left out.
        match re.sub(r"\b(action|code|page):", " ", text).split():
            case ["/elsewhere", "all", page] if page.isdecimal() and len(page) < 10:
                options = {"action": "all", "page": int(page)}
            case ["/elsewhere", *words]:
                options = dict(zip(("action", "code"), words, strict=False))
            case _:
                mention = f"<@{self._discord.me['id']}> " if seat.in_group else ""
                self._discord.say(user, mention + text, channel)
                return
        locale = PEOPLE[seat.person].language
        self._discord.slash(user, "elsewhere", channel, locale=locale, **options)

    def last_with_buttons(self, seat: Seat) -> Reply | None:
        return self._with_buttons.get(self._chat_of(seat))

    def press(self, seat: Seat, reply: Reply, button: Button) -> None:
        user, self._asked_in = self._user(seat), self._chat_of(seat)
        if seat.platform == "Telegram":
            self._telegram.press(user, reply, data=button.data)
        else:
            self._discord.press(user, reply, data=button.data, locale=PEOPLE[seat.person].language)

    def show_typed(self, seat: Seat, text: str) -> None:
        self.console.print(Text.assemble((f"{seat}> ", "cyan"), one_line(text)))

    async def show_reply(self, platform: str, patience: float | None = 10) -> Reply:
        """Wait for the next message that the stand-in gets from the bot, and print it."""
        reply = await self.platforms[platform].reply(patience)
        speaker = "  bot: "
        if reply.chat == self._asked_in:
            self._asked_in = None
        else:
            speaker = f"  bot, {self._chat_names[reply.chat]}: "
        # Discord's app shows a channel's link as its name.
        text = reply.text.replace(f"<#{self._discord.billing['id']}>", "#billing")
        for number, line in enumerate(text.splitlines()):
            self.console.print(Text.assemble((_INDENT if number else speaker, "green"), line))
        if reply.buttons:
            self._with_buttons[reply.chat] = reply
            labels = "  ".join(f"[{button.label}]" for button in reply.buttons)
            self.console.print(_INDENT + labels, style="blue")
        return reply

    def _user(self, seat: Seat) -> dict[str, Any]:
        person = PEOPLE[seat.person]
        if seat.platform == "Telegram":
            return self._telegram.user(person.telegram_id, seat.person, person.language)
        return self._discord.user(person.discord_id, seat.person)

    def _chat_of(self, seat: Seat) -> int:
        user = self._user(seat)
        if seat.platform == "Telegram":
            return int((_GROUP if seat.in_group else user)["id"])
        chat = self._discord.billing if seat.in_group else direct_channel(user)
        return int(chat["id"])


def settings_for(telegram: TelegramStandIn, discord: DiscordStandIn) -> Settings:
    """Return settings that reach the stand-ins, and owe nothing to the environment."""
    return Settings.model_construct(
        telegram_bot_token=SecretStr(telegram.token),
        discord_bot_token=SecretStr(discord.token),
        arta_operators=_OPERATORS,
        arta_telegram_api_url=telegram.url,
        arta_discord_api_url=discord.api_url,
        arta_discord_gateway_url=discord.gateway_url,
    )


@asynccontextmanager
async def running_bot(
    responder: Responder, clock: Callable[[], float] | None = None
) -> AsyncIterator[Stage]:
    async with TelegramStandIn() as telegram, DiscordStandIn() as discord:
        arta, stop = Arta("arta", operators=_OPERATORS, clock=clock), asyncio.Event()
        bot = asyncio.create_task(serve(settings_for(telegram, discord), arta, responder, stop))
        try:
            await telegram.until(lambda: telegram.called("getUpdates"))
            await discord.until(lambda: discord.commands)
            yield Stage(telegram, discord)
        finally:
            stop.set()
            await bot
