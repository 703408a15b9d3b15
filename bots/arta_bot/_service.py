"""`arta run`: every platform that has a token, in one process on one registry."""

import asyncio
import logging
import os
import signal
import threading
from types import ModuleType

from arta_bot import _discord_bot, _telegram_bot
from arta_bot._errors import BadSetting, Failure, explained
from arta_bot._responder import Replies, Responder, load_responder
from arta_bot._settings import Settings
from arta_core import Arta

_PLATFORM_GRACE = 2.0  # Seconds to close the connections. The store's flush may take 2 more.
_HARD_STOP = 4.5  # For a responder that blocks, or ignores its cancellation.

log = logging.getLogger("arta_bot")


def platforms(settings: Settings) -> list[tuple[ModuleType, str]]:
    """Return each platform to serve, with its token. Refuse settings that cannot be served."""
    tokens = {_telegram_bot: settings.telegram_bot_token, _discord_bot: settings.discord_bot_token}
    if not any(tokens.values()):
        raise BadSetting("set TELEGRAM_BOT_TOKEN or DISCORD_BOT_TOKEN, in .env or the environment")
    if settings.arta_visibility == "all" and not settings.arta_allow:
        raise BadSetting("ARTA_VISIBILITY=all shows every chat to anyone, so it needs ARTA_ALLOW")
    return [(platform, token.get_secret_value()) for platform, token in tokens.items() if token]


async def serve(settings: Settings, arta: Arta, responder: Responder, stop: asyncio.Event) -> None:
    """Serve until *stop* is set. If one platform fails, stop the other and raise its Failure."""
    replies = Replies(arta, responder)
    async with arta:
        serving = [
            asyncio.create_task(
                explained(platform.NAME, platform.serve(settings, token, arta, replies))
            )
            for platform, token in platforms(settings)
        ]
        stopping = asyncio.create_task(stop.wait())
        try:
            done, _ = await asyncio.wait([*serving, stopping], return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in (*serving, stopping):
                task.cancel()
            await asyncio.wait(serving, timeout=_PLATFORM_GRACE)
            for task in serving:
                if task.done() and not task.cancelled():
                    task.exception()  # Only the first failure is reported.
    for task in serving:
        if task in done:
            task.result()


def run_until_signal(settings: Settings) -> int:
    """Return the exit status."""
    platforms(settings)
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
