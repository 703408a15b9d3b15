"""Host bots on the real libraries, connected to the stand-ins."""

import asyncio

import discord
from discord.ext import commands
from telegram import Update
from telegram.ext import Application, TypeHandler

from arta_bot._stand_ins import DiscordStandIn, TelegramStandIn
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


class DiscordHost:
    def __init__(self, server, stack, kind=commands.Bot, **options):
        self.server, self._stack = server, stack
        server.gateway.allows_privileged = True
        intents = discord.Intents.default()
        if kind is commands.Bot:
            intents.message_content = True
            options.setdefault("command_prefix", "!")
        self.client = kind(intents=intents, guild_ready_timeout=0.01, **options)

        async def identify_at_once(shard_id, *, initial=False):
            pass

        self.client.before_identify_hook = identify_at_once

    async def start(self):
        await self.client.login(self.server.token)
        self._connection = asyncio.create_task(self.client.connect())
        self._stack.push_async_callback(self.stop)
        await asyncio.wait_for(self.client.wait_until_ready(), 10)

    async def stop(self):
        if self._connection.done() and not self._connection.cancelled():
            self._connection.result()  # An exception that ended the client fails the test.
        self._connection.cancel()
        await self.client.close()

    async def drain(self):
        """Wait until the client has parsed everything sent so far."""
        arrived = self.client.wait_for(
            "socket_event_type", check=lambda kind: kind == "MARK", timeout=10
        )
        self.server.dispatch("MARK", {})
        await arrived
        await run_ready_callbacks()

    async def hear(self, *args, **fields):
        self.server.say(*args, **fields)
        await self.drain()

    async def ask(self, user, channel=None, name="elsewhere", **options):
        self.server.slash(user, name, channel, **options)
        return await self.server.reply()

    async def published(self):
        await self.server.until(lambda: self.server.called("get_commands"))
        await asyncio.gather(*(task for task in asyncio.all_tasks() if task.get_name() == "arta"))
