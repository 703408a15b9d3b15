"""What ARTA adds to an update that gets one reply, on each Telegram library, with no socket."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack
from typing import Any, TypeAlias
from unittest.mock import patch

import aiogram
import requests
import telebot
from aiogram.client.session.aiohttp import AiohttpSession
from telebot import apihelper, asyncio_helper
from telebot.async_telebot import AsyncTeleBot
from telegram import Update
from telegram.ext import Application, MessageHandler, filters
from telegram.request import BaseRequest

import arta_telegram
from arta_core import Arta
from benchmarks.measuring import Figure, Trial, interleaved

# Makes a host with that token. Returns what `attach` takes, and what handles one update.
NewHost: TypeAlias = Callable[[str, AsyncExitStack], Awaitable[tuple[Any, Callable[[], Any]]]]

ME = {"id": 777, "is_bot": True, "first_name": "ARTA", "username": "arta_bot"}
ANA = {"id": 10, "is_bot": False, "first_name": "Ana"}
CHAT = {"id": 10, "type": "private", "first_name": "Ana"}
MESSAGE = {"message_id": 1, "date": 1, "chat": CHAT, "from": ANA, "text": "hello"}
UPDATE = {"update_id": 1, "message": MESSAGE}


async def figures() -> AsyncIterator[Figure]:
    hosts: dict[str, NewHost] = {
        "python-telegram-bot": ptb,
        "aiogram": _aiogram,
        "TeleBot": _telebot,
        "AsyncTeleBot": _async_telebot,
    }
    trials, artas = {}, {name: Arta() for name in hosts}
    async with AsyncExitStack() as stack:
        stack.enter_context(patch.object(apihelper, "CUSTOM_REQUEST_SENDER", _respond))
        stack.enter_context(patch.object(asyncio_helper, "_process_request", _result))
        for name, new_host in hosts.items():
            trials[name] = await trial_of(new_host, stack, artas[name])
            trials[f"bare {name}"] = await trial_of(new_host, stack, None)
        took = await interleaved(trials, 20, rounds=201, warm_up=10)
    added = {name: took[name] - took[f"bare {name}"] for name in hosts}
    first = "python-telegram-bot"
    for name, arta in artas.items():
        if "answered" not in (await arta.everything()).as_text():
            raise AssertionError(f"the updates of {name} were not tracked")
        title, bare = f"Added to an update with one reply, {name}", took[f"bare {name}"]
        if name == first:
            yield Figure(title, added[name], "µs", ("the update without ARTA", bare))
        else:
            yield Figure(title, added[name], "µs", (first, added[first]), at_most=1.5)


async def trial_of(new_host: NewHost, stack: AsyncExitStack, arta: Arta | None) -> Trial:
    host, handle = await new_host("777:bare" if arta is None else "777:attached", stack)
    if arta is not None:
        stack.callback(arta_telegram.attach(host, arta).detach)

    async def trial(count: int) -> None:
        for _ in range(count):
            await handle()

    return trial


def _answer(url: str) -> bytes:
    result = ME if url.endswith("getMe") else MESSAGE | {"from": ME}
    return json.dumps({"ok": True, "result": result}).encode()


class _Request(BaseRequest):
    read_timeout = None

    async def initialize(self) -> None:
        pass

    async def shutdown(self) -> None:
        pass

    async def do_request(self, url: str, *args: Any, **options: Any) -> tuple[int, bytes]:
        return 200, _answer(url)


async def ptb(token: str, stack: AsyncExitStack) -> tuple[Any, Callable[[], Any]]:
    async def reply(update: Any, context: object) -> None:
        await update.message.reply_text("hello")

    async def handle() -> None:
        await application.update_queue.put(Update.de_json(UPDATE, application.bot))
        await application.update_queue.join()

    application = Application.builder().token(token).request(_Request()).updater(None).build()
    application.add_handler(MessageHandler(filters.ALL, reply))
    await stack.enter_async_context(application)
    await application.start()
    stack.push_async_callback(application.stop)
    return application, handle


class _Session(AiohttpSession):
    async def make_request(self, bot: aiogram.Bot, method: Any, timeout: int | None = None) -> Any:  # noqa: ASYNC109
        self.build_form_data(bot, method)
        return self.check_response(bot, method, 200, _answer(method.__api_method__).decode()).result


async def _aiogram(token: str, stack: AsyncExitStack) -> tuple[Any, Callable[[], Any]]:
    async def reply(message: aiogram.types.Message) -> None:
        await message.answer("hello")

    dispatcher, bot = aiogram.Dispatcher(), aiogram.Bot(token, _Session())
    dispatcher.message.register(reply)
    return dispatcher, lambda: dispatcher.feed_raw_update(bot, UPDATE)


def _respond(method: str, url: str, **options: Any) -> requests.Response:
    response = requests.Response()
    response.status_code, response.encoding, response._content = 200, "utf-8", _answer(url)
    return response


def _batch() -> list[Any]:
    return [telebot.types.Update.de_json(UPDATE)]  # type: ignore[no-untyped-call]


async def _telebot(token: str, stack: AsyncExitStack) -> tuple[Any, Callable[[], Any]]:
    async def handle() -> None:
        bot.process_new_updates(_batch())

    bot = telebot.TeleBot(token, threaded=False)  # Else the threads' waking is most of the time.
    bot.register_message_handler(lambda message: bot.send_message(message.chat.id, "hello"))
    return bot, handle


async def _result(token: str, url: str, *args: Any, **options: Any) -> Any:
    return json.loads(_answer(url))["result"]


async def _async_telebot(token: str, stack: AsyncExitStack) -> tuple[Any, Callable[[], Any]]:
    async def reply(message: telebot.types.Message) -> None:
        await bot.send_message(message.chat.id, "hello")

    bot = AsyncTeleBot(token)
    bot.register_message_handler(reply)
    return bot, lambda: bot.process_new_updates(_batch())
