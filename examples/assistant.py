"""One person's assistant on Telegram and Discord. It knows what it is doing in their other chats.

Run it after `pip install "pydantic-ai-slim[openai]"`, with TELEGRAM_BOT_TOKEN, DISCORD_BOT_TOKEN
and OPENAI_API_KEY set, MODEL like "openai:gpt-5", and OWNER like "telegram:10,discord:900".
"""

import asyncio
import os
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable

from discord import AllowedMentions, Client, Intents, Message
from pydantic_ai import Agent, ModelMessage
from telegram import Update
from telegram.ext import Application, MessageHandler, filters

import arta_discord
import arta_llm
import arta_telegram
from arta_core import Arta

MODEL, OWNER = os.environ["MODEL"], os.environ["OWNER"].split(",")
arta = Arta("assistant", allow=OWNER, people={"owner": OWNER})
tools = [arta.task_tool, arta.notify_tool, arta.stop_tool]
agent = Agent(MODEL, instructions="Label long work with task_tool before you begin.", tools=tools)
histories: dict[str, deque[list[ModelMessage]]] = defaultdict(lambda: deque(maxlen=10))
client = Client(intents=Intents.default(), allowed_mentions=AllowedMentions.none())


@agent.tool_plain
async def research(question: str) -> str:
    """Look into a question in depth. This can take minutes."""
    return (await Agent(MODEL, instructions="Research this thoroughly.").run(question)).output


async def answer(text: str, reply: Callable[[str], Awaitable[object]]) -> None:
    if (origin := arta.origin()) is None:  # It is a stranger's, or not meant for the bot.
        return
    history, awareness = histories[origin.channel], (await arta.elsewhere()).as_prompt()
    earlier = [message for exchange in history for message in exchange]
    result = await agent.run(f"{awareness}\n\n{text}".strip(), message_history=earlier)
    history.append(result.new_messages())
    for start in range(0, len(result.output), 2000):
        await reply(result.output[start : start + 2000])


async def on_telegram(update: Update, context: object) -> None:
    if update.message and update.message.text:
        await answer(update.message.text, update.message.reply_text)


@client.event
async def on_message(message: Message) -> None:
    await answer(message.content, message.reply)


async def main() -> None:
    application = Application.builder().token(os.environ["TELEGRAM_BOT_TOKEN"]).build()
    application.add_handler(MessageHandler(filters.TEXT, on_telegram, block=False))
    arta_telegram.attach(application, arta, track=arta_telegram.is_addressed, stoppable=True)
    arta_discord.attach(client, arta, track=arta_discord.is_addressed, stoppable=True)
    arta_llm.attach(arta, tools={"research": "researching"})
    assert application.updater is not None
    async with application, client, arta:
        await application.start()
        await application.updater.start_polling()
        try:
            await client.start(os.environ["DISCORD_BOT_TOKEN"])
        finally:
            await application.updater.stop()
            await application.stop()


if __name__ == "__main__":
    asyncio.run(main())
