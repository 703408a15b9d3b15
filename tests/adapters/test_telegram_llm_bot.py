"""A bot in the usual style of LLM bots, with only ARTA's lines added, as its user reads it."""

import asyncio
import json
import logging

import pytest
from aiohttp import web
from telegram import InlineKeyboardButton, InlineKeyboardMarkup
from telegram.ext import CallbackQueryHandler, ConversationHandler, MessageHandler, filters

import arta_telegram
from tests.hosts import OPS, TG_ANA, TG_BO
from tests.support import MARKER, eventually

openai = pytest.importorskip("openai")
pytestmark = pytest.mark.filterwarnings("ignore:If 'per_message=False'")
CONFIRMING = 1


def add_handlers(application, client, errors):
    """The host. It knows nothing of ARTA."""

    async def keep_typing(chat):
        while True:
            await chat.send_action("typing")
            await asyncio.sleep(4)

    async def stream_reply(message):
        stream = await client.chat.completions.create(
            model="model", messages=[{"role": "user", "content": message.text}], stream=True
        )
        text, reply = "", None
        async for piece in stream:
            text += piece.choices[0].delta.content
            reply = await (reply.edit_text(text) if reply else message.reply_text(text))

    async def on_message(update, context):
        message = update.message
        if message.chat.type != "private" and "@arta_bot" not in message.text:
            return None
        if "delete" in message.text:
            keyboard = InlineKeyboardMarkup([[InlineKeyboardButton("Yes", callback_data=MARKER)]])
            await message.reply_text(f"Delete {MARKER}?", reply_markup=keyboard)
            return CONFIRMING
        typing = asyncio.create_task(keep_typing(message.chat))
        try:
            await stream_reply(message)
        except Exception as error:
            errors.append(error)
            await message.reply_text(f"Sorry: {error}")
        finally:
            typing.cancel()
        return None

    async def on_confirm(update, context):
        await update.callback_query.answer()
        await update.callback_query.edit_message_text("Deleted.")
        return ConversationHandler.END

    catch_all = MessageHandler(filters.TEXT, on_message)
    states = {CONFIRMING: [CallbackQueryHandler(on_confirm)]}
    application.add_handler(ConversationHandler([catch_all], states, [catch_all]))


class Model:
    """A model's server that streams each piece when the test gives it."""

    def __init__(self):
        self.asked, self._next = asyncio.Event(), asyncio.Queue()
        self.give = self._next.put_nowait  # Words, an HTTP status, or None for the end.

    async def handle(self, request):
        self.asked.set()
        if isinstance(piece := await self._next.get(), int):
            return web.json_response({"error": {"message": MARKER}}, status=piece)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        while piece is not None:
            chunk = json.dumps({"choices": [{"index": 0, "delta": {"content": piece}}]})
            await response.write(f"data: {chunk}\n\n".encode())
            piece = await self._next.get()
        await response.write(b"data: [DONE]\n\n")
        return response


@pytest.fixture
async def model(stack):
    model, app = Model(), web.Application()
    app.router.add_post("/chat/completions", model.handle)
    runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
    await runner.setup()
    stack.push_async_callback(runner.cleanup)
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    model.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
    return model


@pytest.fixture
async def bot(tg, arta, model, stack):
    import arta_llm

    client = openai.AsyncOpenAI(base_url=model.url, api_key="key", max_retries=0)
    await stack.enter_async_context(client)
    tg.errors = []
    add_handlers(tg.app, client, tg.errors)
    arta_telegram.attach(tg.app, arta, stoppable=True)
    stack.callback(arta_llm.attach(arta).detach)
    await tg.start()
    stack.callback(model.give, None)
    return tg


async def prompt(bot, model, user=TG_ANA):
    model.asked.clear()
    bot.server.say(user, f"@arta_bot {MARKER}", OPS)
    await asyncio.wait_for(model.asked.wait(), 10)


async def read(bot):
    return (await bot.ask(TG_ANA)).text


async def test_chatter_that_it_ignores(bot):
    await bot.hear(TG_ANA, "lol", OPS)
    assert await read(bot) == (
        "Recent chats\n• Telegram Ops: text message, not addressed to me, 0 s ago"
    )


async def test_a_message_behind_another_persons(bot, model, clock, arta):
    await prompt(bot, model, TG_BO)
    bot.server.say(TG_ANA, "@arta_bot delete it", OPS)
    await eventually(lambda: arta.query_by_human("Ana"))
    clock.now += 20
    assert await read(bot) == "Coming up\n• Telegram Ops: text message, queued for 20 s"


async def test_a_model_that_thinks_and_then_hangs_while_the_bot_types(bot, model, clock):
    await prompt(bot, model)
    clock.now += 12
    assert await read(bot) == "Running\n• Telegram Ops: text message, calling the model, 12 s"
    clock.now += 600
    assert await read(bot) == (
        "Running\n• Telegram Ops: text message, calling the model, stalled, "
        "no sign of life for 10 min"
    )


async def test_a_reply_that_streams_for_a_long_time_and_ends(bot, model, clock):
    await prompt(bot, model)
    model.give("Once")
    await bot.server.reply()
    for _ in range(4):
        clock.now += 120
        model.give(" more")
        await bot.server.edit()
    assert await read(bot) == "Running\n• Telegram Ops: text message, calling the model, 8 min"
    model.give(None)
    await bot.drain()
    clock.now += 120
    assert await read(bot) == "Recent chats\n• Telegram Ops: answered 2 min ago"


async def test_an_error_that_the_bot_catches_even_after_more_chatter(bot, model, clock):
    await prompt(bot, model)
    model.give(403)
    await bot.server.reply()
    await bot.drain()
    clock.now += 300
    await bot.hear(TG_ANA, "lol", OPS)
    assert await read(bot) == (
        "Finished\n• Telegram Ops: text message, calling the model failed (PermissionDeniedError), "
        "5 min ago"
    )


async def test_a_confirmation_before_and_after_its_press(bot, clock):
    question = await bot.ask(TG_ANA, "@arta_bot delete it", OPS)
    await bot.drain()
    clock.now += 600
    assert await read(bot) == "Waiting\n• Telegram Ops: text message, 10 min"
    bot.server.press(TG_ANA, question, "Yes")
    await bot.server.edit()
    await bot.drain()
    assert await read(bot) == "Recent chats\n• Telegram Ops: answered 0 s ago"


async def test_a_stop_from_another_chat(bot, model):
    await prompt(bot, model)
    bot.server.press(TG_ANA, await bot.ask(TG_ANA), "Stop")
    assert (await bot.server.reply()).text == "Stopped text message (Telegram Ops)."
    assert (await read(bot), bot.errors) == (
        "Finished\n• Telegram Ops: text message stopped, 0 s ago",
        [],
    )


async def test_nothing_that_was_said_or_sent_is_kept_shown_or_logged(bot, model, arta, caplog):
    caplog.set_level(logging.DEBUG)
    kept = []

    async def look():
        view = await arta.everything()
        answer = await bot.ask(TG_ANA)
        kept.extend([view.as_dict(), view.as_prompt(), arta.graph(), answer.text, answer.buttons])

    for piece in (403, MARKER):
        await prompt(bot, model)
        model.give(piece)
        assert MARKER in (await bot.server.reply()).text
        await look()
    model.give(None)
    bot.server.press(TG_ANA, await bot.ask(TG_ANA, "@arta_bot delete it", OPS), "Yes")
    await bot.server.edit()
    await look()
    kept.extend(vars(record) for record in caplog.records if record.name.startswith("arta"))
    assert "PermissionDeniedError" in repr(kept)
    assert MARKER not in repr(kept)
