"""What the drivers of all Telegram libraries share, and python-telegram-bot's."""

import asyncio
import socket
from abc import abstractmethod

import aiohttp
from aiohttp import web
from telegram.ext import ApplicationHandlerStop, CommandHandler, Defaults, MessageHandler, filters

import arta_telegram
from tests.adapters.every_adapter.driver import ANA, BO, DIRECT, GROUP, Driver
from tests.hosts import OPS, TG_ANA, TG_BO, TelegramHost
from tests.support import ASK_IN_PRIVATE, run_ready_callbacks

PEOPLE, CHATS = {ANA: TG_ANA, BO: TG_BO}, {DIRECT: None, GROUP: OPS}


class TelegramDriver(Driver):
    """Its handler takes text and /order, and its `reply` also takes `chat_id` and `quote`.

    The host sends HTML by default.
    """

    adapter = arta_telegram
    group_caveat = ASK_IN_PRIVATE

    def __init__(self, server, stack, by_webhook=False):
        super().__init__()
        assert server.url.startswith("http://127.0.0.1:")
        self.server, self.stack, self.by_webhook = server, stack, by_webhook
        self.events = []  # What its handler was given.
        self._webhook = self._http = None
        self._is_running = False

    @abstractmethod
    def parse(self, **kind):
        """Return the library's Update."""

    @abstractmethod
    async def feed(self, **kind):
        """Hand an update straight to the library, as a host with a server of its own does."""

    @abstractmethod
    def observe_all(self, observe):
        """Have `observe(event)` called in the handling of each update, of any kind."""

    @abstractmethod
    def add_guard(self, admits):
        """Keep each message from the handlers unless `admits(user_id)`."""

    @abstractmethod
    async def launch(self):
        """Start to poll, or return the address of a webhook."""

    @abstractmethod
    async def halt(self):
        """Shut down as the library's docs say."""

    @abstractmethod
    async def idle(self):
        """Wait for the handlers of all that the library has received."""

    async def start(self):
        self._webhook = await self.launch()
        if self.by_webhook:
            self._http = await self.stack.enter_async_context(aiohttp.ClientSession())
        else:
            await self.server.until(lambda: self.server.called("getUpdates"))
        self._is_running = True
        self.stack.push_async_callback(self.stop)

    async def stop(self):
        if self._is_running:
            self._is_running = False
            await self.halt()

    async def serve(self, application):
        """Return the runner and the address of a web application."""
        runner = web.AppRunner(application, access_log=None)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        return runner, f"http://127.0.0.1:{runner.addresses[0][1]}/"

    async def deliver(self, **kind):
        if self.by_webhook:
            async with self._http.post(self._webhook, json=self.server.update(**kind)) as response:
                assert response.status == 200
        else:
            self.server.push(**kind)

    async def say(self, *args, **fields):
        await self.deliver(message=self.server.message(*args, **fields))

    async def received(self):
        await self.server.until(lambda: self.server.has_delivered_all)
        await run_ready_callbacks()

    async def drain(self):
        await self.received()
        await self.idle()
        await run_ready_callbacks()

    def account(self, person):
        return f"telegram:{PEOPLE[person]['id']}"

    async def write(self, person, place=GROUP, text="hello", addressed=True):
        await self.say(PEOPLE[person], f"@arta_bot {text}" if addressed else text, CHATS[place])

    async def command(self, person, args, place):
        await self.write(person, place, f"/elsewhere {args}".strip(), addressed=False)

    async def press(self, person, reply, label):
        data = reply.button(label).data
        query = self.server.callback_query(PEOPLE[person], reply.message, data)
        await self.deliver(callback_query=query)

    async def leave(self, person):
        await self.say(PEOPLE[person], None, OPS, left_chat_member=PEOPLE[person])
        await self.drain()

    async def reply(self):
        return await self.server.reply()

    def forget_replies(self):
        self.server.replies.clear()


class PtbDriver(TelegramDriver):
    def __init__(self, *args):
        super().__init__(*args)
        self.tg = TelegramHost(self.server, self.stack, lambda b: b.defaults(Defaults("HTML")))
        self.bot = self.tg.app

        async def on_message(update, context):
            async def reply(text, chat_id=update.effective_chat.id, quote=None):
                await context.bot.send_message(chat_id, text, reply_to_message_id=quote)

            self.events.append(update)
            await self.handler(reply)

        async def on_error(update, context):
            self.errors.append(type(context.error))

        self.bot.add_handler(CommandHandler("order", on_message))
        self.bot.add_handler(MessageHandler(filters.TEXT & ~filters.COMMAND, on_message))
        self.bot.add_error_handler(on_error)

    def parse(self, **kind):
        return self.tg.parse(**kind)

    async def feed(self, **kind):
        await self.bot.process_update(self.parse(**kind))

    def observe_all(self, observe):
        async def callback(update, context):
            observe(update)

        self.tg.on_update(callback, group=1)

    def add_guard(self, admits):
        async def guard(update, context):
            if not admits(update.effective_user.id):
                raise ApplicationHandlerStop

        self.tg.on_update(guard, group=-1)

    async def launch(self):
        await self.tg.start(poll=not self.by_webhook)
        if not self.by_webhook:
            return None
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        await self.bot.updater.start_webhook(port=port, webhook_url="https://bot.example/")
        return f"http://127.0.0.1:{port}/"

    async def halt(self):
        await self.tg.stop()
        await self.bot.shutdown()

    async def idle(self):
        await self.tg.drain()


async def cancel(tasks):
    """End handlers that a library has left running, as `asyncio.run` would."""
    tasks = [task for task in tasks if task.cancel()]
    await asyncio.gather(*tasks, return_exceptions=True)
