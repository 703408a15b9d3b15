"""Picks the library from the object that the host passes, and imports no other."""

import re
import sys
from collections.abc import Awaitable, Callable
from importlib import import_module
from typing import Any

from arta_core import Arta, Attachment, Origin
from arta_telegram._host import Host, Options
from arta_telegram._updates import Incoming

# The module and the class that attach ARTA, by the package and the name of the host's class.
_HOSTS = {
    ("telegram", "Application"): ("_ptb.hooks", "PtbHost"),
    ("aiogram", "Dispatcher"): ("_aiogram.hooks", "AiogramHost"),
    ("telebot", "TeleBot"): ("_telebot.threads", "TeleBotHost"),
    ("telebot", "AsyncTeleBot"): ("_telebot.tasks", "AsyncTeleBotHost"),
}
# The module whose `read` takes a package's events.
_READERS = {"telegram": "_ptb.bot", "aiogram": "_aiogram.bot", "telebot": "_telebot.host"}
_EXPECTED = {
    "telegram": "a telegram.ext.Application, of python-telegram-bot 20.8 or later",
    "aiogram": "an aiogram.Dispatcher; pass the Dispatcher, and ARTA finds its bots and routers",
    "telebot": "a TeleBot or an AsyncTeleBot",
}
_ANY = "a telegram.ext.Application, an aiogram.Dispatcher, a TeleBot or an AsyncTeleBot"


def attach(
    application: object,
    arta: Arta,
    *,
    command: str | None = "elsewhere",
    allow: Callable[[Any], object | Awaitable[object]] | None = None,
    track: Callable[[Any], object] | None = None,
    overtake: bool = True,
    stoppable: bool = False,
) -> Attachment:
    """Give each update a turn in *arta*, and answer the command. The bot may be running already.

    Args:
        application: python-telegram-bot's Application, aiogram's Dispatcher, or pyTelegramBotAPI's
            TeleBot or AsyncTeleBot.
        command: The command's name, or None for none. A host's command of that name wins.
        allow: Who may use the command; plain or async. If refused, the update goes to the host.
            It gets the Update, or with pyTelegramBotAPI what a handler gets, and so does *track*.
        track: Which updates get a turn; plain only. None: all.
        overtake: Answer the command while other updates are being handled or are queued.
        stoppable: Let people stop the handlers of their own updates. Not for a TeleBot.
    """
    host = _host_for(application)
    if command is not None and not re.fullmatch(r"[a-z0-9_]{1,32}", command):
        raise ValueError("command: expected 1 to 32 of a-z, 0-9 and _, without a slash")
    return host(application, arta, Options(command, allow, track, overtake, stoppable)).attach()


def origin_of(event: object) -> Origin | None:
    """Return who sent *event*, and where. It is an Update, or a part of one like a Message.

    It is None for an update without a chat or a sender, a guest message and another bot's.
    """
    incoming = _read(event)
    return None if incoming is None else incoming.origin()


def is_addressed(event: object) -> bool:
    """Tell whether *event* is a direct message, mention, reply to the bot, command or button."""
    incoming = _read(event)
    return incoming is not None and incoming.is_addressed()


def _host_for(application: object) -> Callable[[Any, Arta, Options], Host]:
    classes = [(_package_of(kind), kind.__name__) for kind in type(application).__mro__]
    package = next((package for package, _ in classes if package in _EXPECTED), "")
    if package == "aiogram" and sys.modules[package].__version__.startswith(("1.", "2.")):
        raise RuntimeError("ARTA cannot attach to aiogram 2; it works with aiogram 3")
    for found in classes:
        if found in _HOSTS:
            module, name = _HOSTS[found]
            host: Callable[..., Host] = getattr(import_module(f"arta_telegram.{module}"), name)
            return host
    raise TypeError(f"application: expected {_EXPECTED.get(package, _ANY)}")


def _read(event: object) -> Incoming | None:
    for kind in type(event).__mro__:
        if module := _READERS.get(_package_of(kind)):
            incoming: Incoming = import_module(f"arta_telegram.{module}").read(event)
            return incoming
    return None


def _package_of(kind: type) -> str:
    return kind.__module__.partition(".")[0]
