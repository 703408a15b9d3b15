"""People and chats for the stand-ins, and a host on python-telegram-bot."""

import asyncio

from telegram import Update
from telegram.ext import Application, TypeHandler

from tests.stand_ins import DiscordStandIn, TelegramStandIn
from tests.support import run_ready_callbacks

TG_ANA, TG_BO = TelegramStandIn.user(10, "Ana"), TelegramStandIn.user(11, "Bo")
OPS = TelegramStandIn.group(-1001, "Ops")
DC_ANA, DC_BO = DiscordStandIn.user(900, "Ana"), DiscordStandIn.user(901, "Bo")


class TelegramHost:
    def __init__(self, server, stack, build=lambda builder: builder):
        self.server, self._stack = server, stack
        builder = Application.builder().token(server.token).base_url(f"{server.url}/bot")
        self.app = build(builder).build()

    def on_update(self, callback, group=0, **options):
        self.app.add_handler(TypeHandler(Update, callback, **options), group)

    async def start(self, poll=True):
        await self._stack.enter_async_context(self.app)
        await self.app.start()
        self._stack.push_async_callback(self.stop)
        if poll:
            await self.app.updater.start_polling()

    async def stop(self):
        if self.app.updater.running:
            await self.app.updater.stop()
        if self.app.running:
            await asyncio.wait_for(self.app.stop(), 10)

    def parse(self, **kind):
        return Update.de_json(self.server.update(**kind), self.app.bot)

    async def handle(self, **kind):
        """Queue an update, and wait until the application has been through it."""
        await self.app.update_queue.put(self.parse(**kind))
        await self.drain()

    async def hear(self, *args, **fields):
        await self.handle(message=self.server.message(*args, **fields))

    async def drain(self):
        await asyncio.wait_for(self.app.update_queue.join(), 10)
        await run_ready_callbacks()

    async def ask(self, user, text="/elsewhere", chat=None, **fields):
        self.server.say(user, text, chat, **fields)
        return await self.server.reply()
