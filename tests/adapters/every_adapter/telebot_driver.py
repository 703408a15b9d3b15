import asyncio
import threading
from unittest.mock import patch

import telebot
from aiohttp import web
from telebot import apihelper, asyncio_handler_backends, asyncio_helper, handler_backends, types
from telebot.async_telebot import AsyncTeleBot
from telebot.asyncio_storage import StateMemoryStorage as AsyncStateMemoryStorage
from telebot.storage import StateMemoryStorage

from tests.adapters.every_adapter.telegram_driver import TelegramDriver, cancel
from tests.support import eventually


class TelebotDriver(TelegramDriver):
    """What both kinds share. A *bare* one has no handlers, and *options* are the bot's."""

    def __init__(self, *args, bare=False, **options):
        super().__init__(*args)
        for helper in (apihelper, asyncio_helper):
            self.stack.enter_context(
                patch.object(helper, "API_URL", self.server.url + "/bot{0}/{1}")
            )
        self.bot = self.new_bot(parse_mode="HTML", exception_handler=self, **options)
        if not bare:
            self.bot.register_message_handler(self.on_message, commands=["order"])
            self.bot.register_message_handler(self.on_message, regexp="^[^/]")

    async def attach(self, arta, **options):
        """A TeleBot sends notices until the detach, to whatever address the library has by then."""
        attachment = self.adapter.attach(self.bot, arta, **options)
        self.stack.callback(attachment.detach)
        await self.start()
        return attachment

    def handle(self, error):
        self.errors.append(type(error))
        return True

    def send(self, text, chat_id, quote):
        quoted = quote and types.ReplyParameters(quote)
        return self.bot.send_message(chat_id, text, reply_parameters=quoted)

    def parse(self, **kind):
        return types.Update.de_json(self.server.update(**kind))

    async def feed(self, **kind):
        await self.receive([self.parse(**kind)])

    def observe_all(self, observe):
        async def awaited(event):
            observe(event)

        handler = {"function": awaited if self.can_stop else observe, "filters": {}}
        for name, handlers in vars(self.bot).items():
            if name.endswith("_handlers"):
                handlers.insert(0, handler)

    async def launch(self):
        if not self.by_webhook:
            self._polling = asyncio.create_task(self.poll())
            return None

        async def receive(request):
            await self.receive([types.Update.de_json(await request.json())])
            return web.Response()

        application = web.Application()
        application.router.add_post("/", receive)
        self._runner, address = await self.serve(application)
        return address


class TeleBotDriver(TelebotDriver):
    can_stop = False

    def new_bot(self, **options):
        bot = telebot.TeleBot(self.server.token, state_storage=StateMemoryStorage(), **options)
        self._unfinished = []
        if bot.threaded:
            put = bot.worker_pool.put

            def run(task, *args, **kwargs):
                try:
                    task(*args, **kwargs)
                except Exception as error:
                    bot.worker_pool.on_exception(threading.current_thread(), error)
                finally:
                    self._unfinished.pop()

            def put_and_count(*args, **kwargs):
                self._unfinished.append(None)
                put(run, *args, **kwargs)

            bot.worker_pool.put = put_and_count
            for worker in bot.worker_pool.workers:
                self.stack.callback(worker.stop)
        return bot

    def on_message(self, message):
        async def reply(text, chat_id=message.chat.id, quote=None):
            self.send(text, chat_id, quote)

        self.events.append(message)
        asyncio.run(self.handler(reply))

    def add_guard(self, admits):
        class Guard(handler_backends.BaseMiddleware):
            update_types = ("message",)

            def pre_process(self, message, data):
                return None if admits(message.from_user.id) else handler_backends.CancelUpdate()

            def post_process(self, message, data, exception):
                pass

        self.bot.use_class_middlewares, self.bot.middlewares = True, []
        self.bot.setup_middleware(Guard())

    async def poll(self):
        await asyncio.to_thread(self.bot.polling, non_stop=True)

    async def receive(self, updates):
        await asyncio.to_thread(self.bot.process_new_updates, updates)

    async def halt(self):
        if self.by_webhook:
            await self._runner.cleanup()
        else:
            self.bot.stop_polling()
            self.server.push(nothing={})  # Ends the request that is open.
            await self._polling

    async def idle(self):
        await eventually(lambda: not self._unfinished)


class AsyncTeleBotDriver(TelebotDriver):
    def new_bot(self, **options):
        self.tasks = set()
        return AsyncTeleBot(self.server.token, state_storage=AsyncStateMemoryStorage(), **options)

    async def on_message(self, message):
        async def reply(text, chat_id=message.chat.id, quote=None):
            await self.send(text, chat_id, quote)

        self.events.append(message)
        await self.handler(reply)

    def add_guard(self, admits):
        class Guard(asyncio_handler_backends.BaseMiddleware):
            update_types = ("message",)

            async def pre_process(self, message, data):
                refusal = asyncio_handler_backends.CancelUpdate()
                return None if admits(message.from_user.id) else refusal

            async def post_process(self, message, data, exception):
                pass

        self.bot.setup_middleware(Guard())

    async def poll(self):
        await self.bot.polling()

    async def receive(self, updates):
        task = asyncio.create_task(self.bot.process_new_updates(updates))
        self.tasks.add(task)

    async def halt(self):
        if self.by_webhook:
            await self._runner.cleanup()
            await asyncio_helper.session_manager.get_session()  # The next line needs one.
            await self.bot.close_session()
        else:
            await cancel([self._polling])
        await cancel(self._batches())

    def _batches(self):
        """Not every release keeps the tasks that it starts for them."""
        names = ("process_new_updates", "_process")
        return [task for task in asyncio.all_tasks() if task.get_coro().__name__ in names]

    async def idle(self):
        await eventually(lambda: not self._batches())
