"""One message through each real library, with and without ARTA."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack
from typing import Any

import discord
from telegram import Update
from telegram.ext import Application, MessageHandler, filters

import arta_discord
import arta_telegram
from arta_bot._demo._stage import settings_for
from arta_bot._discord_api import new_client
from arta_bot._stand_ins import DiscordStandIn, TelegramStandIn
from arta_core import Arta
from benchmarks.measuring import Figure, Trial, interleaved

EVENTS_A_PASS = 10


async def figures() -> AsyncIterator[Figure]:
    async with AsyncExitStack() as stack:
        telegram = await stack.enter_async_context(TelegramStandIn())
        gateway = await stack.enter_async_context(DiscordStandIn())
        arta = Arta()

        trials = {
            "bare": await _telegram(stack, telegram, lambda application: None),
            "arta": await _telegram(stack, telegram, lambda app: arta_telegram.attach(app, arta)),
        }
        took = await interleaved(trials, 100, rounds=301)
        yield Figure(
            "Telegram update", took["arta"], "µs", ("without ARTA", took["bare"]), at_most=1.12
        )

        async def discord_trial(mention: bool = False, **options: Any) -> Trial:
            client = await stack.enter_async_context(new_client(settings_for(telegram, gateway)))
            if options:
                arta_discord.attach(client, arta, publish=False, **options)
            return await _discord(client, gateway, mention)

        trials = {
            "bare": await discord_trial(),
            "all": await discord_trial(track=None),
            "skipped": await discord_trial(track=arta_discord.is_addressed),
            "bare mention": await discord_trial(True),
            "mention": await discord_trial(True, track=arta_discord.is_addressed),
        }
        took = await interleaved(trials, 1000, rounds=61)
        bare, bare_mention = ("without ARTA", took["bare"]), ("without ARTA", took["bare mention"])
        yield Figure("Discord message, track=None", took["all"], "µs", bare, at_most=1.7)
        yield Figure("Discord message, is_addressed, not addressed", took["skipped"], "µs", bare)
        yield Figure(
            "Discord message, is_addressed, a mention", took["mention"], "µs", bare_mention
        )
        if [session.status for session in arta.query()] != ["idle", "idle"]:
            raise AssertionError("the messages were not tracked")


async def _telegram(
    stack: AsyncExitStack, server: TelegramStandIn, prepare: Callable[[Any], object]
) -> Trial:
    async def handler(update: Update, context: object) -> None:
        pass

    application = Application.builder().token(server.token).base_url(f"{server.url}/bot").build()
    application.add_handler(MessageHandler(filters.ALL, handler))
    prepare(application)
    await stack.enter_async_context(application)
    data = server.update(message=server.message(server.user(10, "Ana"), "hello"))

    async def trial(count: int) -> None:
        for _ in range(count):
            await application.process_update(Update.de_json(data, application.bot))

    return trial


async def _discord(client: discord.Client, server: DiscordStandIn, mention: bool) -> Trial:
    @client.event
    async def on_message(message: discord.Message) -> None:
        pass

    await client.login(server.token)
    connection = asyncio.create_task(client.connect())
    await client.wait_for("guild_available")
    text = f"<@{server.me['id']}> hello" if mention else "hello"
    data = server.message(server.user(900, "Ana"), text, server.general)

    async def trial(count: int, keep: object = connection) -> None:
        parse = client._connection.parsers["MESSAGE_CREATE"]
        for _ in range(count // EVENTS_A_PASS):
            for _ in range(EVENTS_A_PASS):
                parse(data)
            await asyncio.sleep(0)
        await asyncio.sleep(0)  # The last turns end one pass after their listeners.

    return trial
