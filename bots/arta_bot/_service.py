"""`arta run`, which serves every platform that has a token, and `arta check`, which tries it."""

import asyncio
import logging
import os
import signal
import threading
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import AsyncExitStack
from typing import Protocol

import arta_llm
from arta_bot import _access
from arta_bot._discord import DiscordBot
from arta_bot._errors import BadSetting, Failure, explained
from arta_bot._monitoring import PortTaken, health_route, listening, metrics_route
from arta_bot._outages import Health
from arta_bot._replies import Replies, Responder, load_responder
from arta_bot._settings import Address, FileSetting, Settings
from arta_bot._slack import SlackBot
from arta_bot._telegram import TelegramBot
from arta_core import Arta, StoreUnavailable
from arta_core._operator import flush, one_line

_START = 30.0  # Seconds in which one platform's bad setting ends the whole command.
_PLATFORM_GRACE = 3.0  # Seconds to tell people, send notices and close. Then the store is flushed.
_HARD_STOP = 4.5  # For a responder that blocks, or ignores its cancellation.

_PATIENCE = 20  # Seconds for one check.

log = logging.getLogger("arta_bot")


class Bot(Protocol):
    """The bot's side on one platform."""

    name: str

    async def check(self) -> list[str]:
        """Try the settings without serving. Return what was found, or raise Failure."""

    async def serve(self, arta: Arta, replies: Replies, health: Health) -> None:
        """Serve through any outage until cancelled, or raise Failure."""


def bots(settings: Settings) -> list[Bot]:
    """Return a bot for each platform that has a token. Refuse settings that cannot be served."""
    slack = {
        "SLACK_BOT_TOKEN": settings.slack_bot_token,
        "SLACK_APP_TOKEN": settings.slack_app_token,
    }
    missing = [name for name, token in slack.items() if token is None]
    if len(missing) == 1:
        raise BadSetting(f"{missing[0]}: Slack needs both of its tokens; set this one too")
    kinds: dict[Callable[[Settings], Bot], object] = {
        TelegramBot: settings.telegram_bot_token,
        DiscordBot: settings.discord_bot_token,
        SlackBot: not missing,
    }
    if not any(kinds.values()):
        raise BadSetting(
            "set TELEGRAM_BOT_TOKEN or DISCORD_BOT_TOKEN, or SLACK_BOT_TOKEN and SLACK_APP_TOKEN, "
            "in .env or the environment"
        )
    if settings.arta_visibility == "all" and not settings.arta_allow:
        raise BadSetting("ARTA_VISIBILITY=all shows every chat to anyone, so it needs ARTA_ALLOW")
    found = [kind(settings) for kind, token in kinds.items() if token]
    others = {
        "ARTA_OPERATORS": settings.arta_operators,
        "ARTA_PEOPLE": frozenset().union(*settings.arta_people.values()),
    }
    _access.refuse_unknown_accounts(settings.arta_allow, others, _platforms(found))
    return found


def _platforms(serving: Iterable[Bot]) -> list[str]:
    return [bot.name.lower() for bot in serving]


async def serve(settings: Settings, arta: Arta, responder: Responder, stop: asyncio.Event) -> None:
    """Serve until *stop* is set. Raise Failure if the start fails, or no platform is left."""
    served = {bot: Health(bot.name) for bot in bots(settings)}
    log.info("%s", _access.who_is_served(settings.arta_allow, _platforms(served)))
    async with AsyncExitStack() as stack:
        if settings.arta_listen is not None:  # First, so that a taken port costs no login.
            healths = list(served.values())
            routes = health_route(healths), metrics_route(arta, healths)
            await stack.enter_async_context(listening(settings.arta_listen, *routes))
        stack.callback(arta_llm.attach(arta).detach)
        await stack.enter_async_context(arta)
        serving = {}
        for bot, health in served.items():
            work = bot.serve(arta, Replies(arta, responder), health)
            serving[asyncio.create_task(explained(bot.name, work))] = health
        try:
            await _supervise(serving, stop)
        finally:
            await _end(serving)


async def _supervise(serving: dict[asyncio.Task[None], Health], stop: asyncio.Event) -> None:
    """A platform rides out its own outages. One that ends for good leaves the others serving."""
    began, left = time.monotonic(), set(serving)
    stopping = asyncio.create_task(stop.wait())
    try:
        while not stop.is_set():
            await asyncio.wait([*left, stopping], return_when=asyncio.FIRST_COMPLETED)
            for task in [task for task in left if task.done()]:
                left.remove(task)
                try:
                    task.result()
                except Failure as error:
                    starting = time.monotonic() - began < _START
                    if not left or (starting and isinstance(error, BadSetting)):
                        raise
                    serving[task].stopped("stopped until a restart; the log says why")
                    log.error("%s; then restart the bot, which serves on without it", error)
    finally:
        stopping.cancel()


async def _end(serving: dict[asyncio.Task[None], Health]) -> None:
    for task in serving:
        task.cancel()
    await asyncio.wait(serving, timeout=_PLATFORM_GRACE)
    for task, health in serving.items():
        health.stopped("stopping")
        if task.done() and not task.cancelled():
            task.exception()  # Only the first failure is reported.


def run_until_signal(settings: Settings) -> int:
    """Return the exit status."""
    bots(settings)
    responder, arta = load_responder(settings.arta_responder), settings.new_arta()

    async def main() -> int:
        loop, stop = asyncio.get_running_loop(), asyncio.Event()

        def on_signal(number: int, frame: object) -> None:
            _exit_soon(0)
            if not loop.is_closed():
                loop.call_soon_threadsafe(stop.set)

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, on_signal)
        try:
            await serve(settings, arta, responder, stop)
        except Failure as error:  # Now: the loop's end waits for any thread of the responder's.
            status = error.report()
            _exit_soon(status)
            return status
        log.info("stopped")
        return 0

    return asyncio.run(main())


def _exit_soon(status: int) -> None:
    timer = threading.Timer(_HARD_STOP, os._exit, [status])
    timer.daemon = True
    timer.start()


async def check_all(settings: Settings) -> int:
    """Print each finding, and return the exit status."""
    statuses = []
    try:
        serving = bots(settings)
    except Failure as error:
        serving = []
        statuses.append(error.report())
    else:
        print(_access.who_is_served(settings.arta_allow, _platforms(serving)), flush=True)
    for bot in serving:
        statuses.append(await _report(bot.name, bot.check()))
    statuses.append(await _report("Responder", _check_responder(settings)))
    statuses.append(await _report("Store", _check_store(settings)))
    if settings.arta_listen is not None:
        statuses.append(await _report("Listener", _check_listener(settings.arta_listen)))
    return max(statuses)


async def _report(name: str, check: Awaitable[list[str]]) -> int:
    try:
        print(*await asyncio.wait_for(explained(name, check), _PATIENCE), sep="\n", flush=True)
    except TimeoutError:
        return Failure(f"{name}: no answer in {_PATIENCE} s; check the network").report()
    except Failure as error:
        return error.report()
    return 0


async def _check_responder(settings: Settings) -> list[str]:
    load_responder(settings.arta_responder)
    return [f"Responder: {settings.arta_responder or 'the default, which lists your other chats'}."]


async def _check_listener(address: Address) -> list[str]:
    try:
        async with listening(address):
            return [f"Listener: {address} is free."]
    except PortTaken:
        return [f"Listener: {address} is in use, which is right only if the bot is running."]


async def _check_store(settings: Settings) -> list[str]:
    store, arta = settings.store, settings.new_arta()
    if store is None:
        return ["Store: this process's memory."]
    # A file made now would be this user's alone, and the bot may run as another.
    if isinstance(store, FileSetting) and not store.exists():
        if not os.access(store.path.parent, os.W_OK | os.X_OK):
            raise BadSetting(f"ARTA_STORE: this user cannot make a file in {store.path.parent}")
        return [one_line(f"Store: `arta run` will make the file {store}.")]
    async with arta:
        try:
            await flush(arta)
        except StoreUnavailable as error:
            raise Failure(f"{store.variable}: {error}") from None
    if isinstance(store, FileSetting):
        return [one_line(f"Store: the file {store} can be read and written.")]
    lines = ["Store: Redis answers."]
    if await asyncio.to_thread(store.open(settings.arta_namespace)._keeps_every_write) is False:
        lines.append(
            "Store: Redis has no append-only file, so its crash can undo recent links, unlinks "
            "and requests for notices. Set `appendonly yes` in its configuration."
        )
    return lines
