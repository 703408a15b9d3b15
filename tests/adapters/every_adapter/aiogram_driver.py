import asyncio

from aiogram import Bot, Dispatcher, F, Router
from aiogram.client.default import DefaultBotProperties
from aiogram.client.session.aiohttp import AiohttpSession
from aiogram.client.telegram import TelegramAPIServer
from aiogram.filters import Command
from aiogram.types import ReplyParameters, Update
from aiogram.webhook.aiohttp_server import SimpleRequestHandler, setup_application
from aiohttp import web

from tests.adapters.every_adapter.telegram_driver import TelegramDriver, cancel
from tests.support import eventually


class QuickSession(AiohttpSession):
    async def close(self):
        """The library's waits a quarter of a second, for TLS."""
        if self._session is not None:
            await self._session.close()


def new_bot(server):
    session = QuickSession(api=TelegramAPIServer.from_base(server.url))
    return Bot(server.token, session, DefaultBotProperties(parse_mode="HTML"))


class AiogramDriver(TelegramDriver):
    def __init__(self, *args, bare=False, **options):
        """A *bare* one has no handlers. *options* are the Dispatcher's."""
        super().__init__(*args)
        self.bot, self.own, self.router = Dispatcher(**options), new_bot(self.server), Router()
        self.polling = {}  # Further arguments of `start_polling`.
        self.bot.include_router(self.router)

        async def on_message(message):
            async def reply(text, chat_id=message.chat.id, quote=None):
                quoted = quote and ReplyParameters(message_id=quote)
                await self.own.send_message(chat_id, text, reply_parameters=quoted)

            self.events.append(message)
            await self.handler(reply)

        async def on_press(query):
            self.events.append(query)

        async def on_error(event):
            self.errors.append(type(event.exception))

        self.bot.errors.register(on_error)
        if not bare:
            self.router.message.register(on_message, Command("order"))
            self.router.message.register(on_message, F.text, ~F.text.startswith("/"))
            self.router.callback_query.register(on_press)

    def parse(self, **kind):
        return Update.model_validate(self.server.update(**kind), context={"bot": self.own})

    async def feed(self, **kind):
        await self.bot.feed_update(self.own, self.parse(**kind))

    def observe_all(self, observe):
        async def middleware(handler, update, data):
            observe(update)

        self.bot.update.outer_middleware(middleware)

    def add_guard(self, admits):
        async def guard(handler, message, data):
            return await handler(message, data) if admits(message.from_user.id) else None

        self.bot.message.outer_middleware(guard)

    async def launch(self):
        if not self.by_webhook:
            polling = self.bot.start_polling(self.own, handle_signals=False, **self.polling)
            self._polling, self.tasks = asyncio.create_task(polling), self.bot._handle_update_tasks
            return None
        application, handler = web.Application(), SimpleRequestHandler(self.bot, self.own)
        handler.register(application, "/")
        setup_application(application, self.bot, bot=self.own)
        self.tasks = handler._background_feed_update_tasks
        self._runner, address = await self.serve(application)
        return address

    async def halt(self):
        if self.by_webhook:
            await self._runner.cleanup()
        else:
            await self.bot.stop_polling()
            await self._polling
        await cancel(self.tasks)

    async def idle(self):
        await eventually(lambda: not self.tasks)
