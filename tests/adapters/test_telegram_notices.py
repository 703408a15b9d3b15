"""A notice goes to the chat that asked for it."""

import asyncio
import sys

import pytest
from telegram.ext import CommandHandler, Defaults

import arta_telegram
from tests.hosts import OPS, TG_ANA, TG_BO, TelegramHost
from tests.stand_ins import Refusal
from tests.support import ANA, Pause, statuses

TOPIC = {"is_topic_message": True, "message_thread_id": 7}
CHANNEL_DIRECT = OPS | {"id": -2_070_000_000_001, "is_direct_messages": True}


@pytest.fixture
def exporting(telegram, stack, arta):
    """Start a bot that sends HTML by default, and is busy with Ana's export."""

    async def start(chat=None, **fields):
        tg = TelegramHost(telegram, stack, lambda b: b.defaults(Defaults(parse_mode="HTML")))
        tg.pause = Pause()

        async def export(update, context):
            async with arta.job("Export"):
                await tg.pause()

        tg.app.add_handler(CommandHandler("export", export))
        arta_telegram.attach(tg.app, arta)
        await tg.start()
        stack.callback(tg.pause.release)
        telegram.say(TG_ANA, "/export", chat, **fields)
        await tg.pause.reached()
        return tg

    return start


async def test_someone_who_presses_the_button_is_told_once_in_that_chat(exporting):
    tg = await exporting(OPS)
    tg.server.press(TG_ANA, await tg.ask(TG_ANA), "Tell me when done")
    assert (await tg.server.reply()).text.startswith("I will tell you here")
    tg.pause.release()
    notice = await tg.server.reply()
    assert (notice.chat, "parse_mode" in notice.params) == (10, False)
    assert notice.text.startswith("Done: Export")
    await tg.stop()
    assert list(tg.server.replies) == []


@pytest.mark.parametrize(
    ("chat", "fields", "topic"),
    [
        (OPS, TOPIC, {"message_thread_id": 7}),
        (OPS, TOPIC | {"message_thread_id": 1}, {}),
        (
            CHANNEL_DIRECT,
            {"direct_messages_topic": {"topic_id": 5}},
            {"direct_messages_topic_id": 5},
        ),
    ],
)
async def test_a_notice_goes_to_the_topic_of_its_request(exporting, chat, fields, topic):
    tg = await exporting(chat, **fields)
    await tg.ask(TG_ANA, "/elsewhere notify", chat, **fields)
    tg.pause.release()
    notice = await tg.server.reply()
    ids = {name: value for name, value in notice.params.items() if name.endswith("_id")}
    assert ids == {"chat_id": chat["id"], **topic}


async def test_nobody_is_told_unasked_or_of_anothers_work(exporting):
    tg = await exporting(OPS)
    assert "no unfinished work" in (await tg.ask(TG_BO, "/elsewhere notify", OPS)).text
    tg.pause.release()
    await tg.drain()
    await tg.ask(TG_ANA)
    await tg.stop()
    assert len(tg.server.called("sendMessage")) == 2


async def test_an_ephemeral_request_brings_no_private_work_into_the_group(exporting):
    tg = await exporting()
    tg.server.whisper(TG_ANA, "/elsewhere notify", OPS)
    assert "Export" not in (await tg.server.reply()).text


async def test_a_notice_that_met_a_429_is_not_sent_again_at_once(exporting):
    tg = await exporting()
    await tg.ask(TG_ANA, "/elsewhere notify")
    tg.server.fail("sendMessage", Refusal(429, "Too Many Requests", retry_after=30))
    tg.pause.release()
    await tg.server.until(lambda: len(tg.server.called("sendMessage")) == 2)
    await tg.ask(TG_BO)
    assert len(tg.server.called("sendMessage")) == 3


@pytest.mark.parametrize("attached", ["before", "while running", "from another thread"])
async def test_notices_flow_whenever_arta_was_attached(tg, arta, attached):
    if attached == "before":
        arta_telegram.attach(tg.app, arta)
    await tg.start()
    if attached == "while running":
        arta_telegram.attach(tg.app, arta)
    elif attached == "from another thread":
        await asyncio.to_thread(arta_telegram.attach, tg.app, arta)
        await tg.hear(TG_BO, "hi")
    with arta.job("Backup", origin=ANA, notify=True):
        pass
    assert (await tg.server.reply()).text.startswith("Done: Backup")


async def test_a_notice_is_no_sign_of_life_of_the_turn_that_attached_arta(tg, arta, clock):
    await tg.start()
    with arta.turn(ANA, task="setup"):
        arta_telegram.attach(tg.app, arta)
        with arta.job("Backup", notify=True):
            pass
        clock.now += 600
        await tg.server.reply()
        await tg.ask(TG_BO)
        assert statuses(arta)[0] == "stalled"


SIGNALLED = """
import asyncio, sys
from telegram.ext import Application, CommandHandler
import arta_telegram
from arta_core import Arta

arta, stopped = Arta(), asyncio.Event()

async def export(update, context):
    async with arta.job("Export", notify=True):
        await update.message.reply_text("Begun.")
        while application.running:
            await asyncio.sleep(0.01)

async def backup(update, context):
    async def work():
        async with arta.job("Backup", origin=arta_telegram.origin_of(update), notify=True):
            await stopped.wait()
    application.bot_data["backup"] = asyncio.create_task(work())

async def post_stop(application):
    stopped.set()
    await application.bot_data["backup"]

builder = Application.builder().token(sys.argv[1]).base_url(sys.argv[2] + "/bot")
application = builder.post_stop(post_stop).build()
application.add_handlers([CommandHandler("export", export), CommandHandler("backup", backup)])
arta_telegram.attach(application, arta)
application.run_polling()
"""


async def test_jobs_that_end_in_a_shutdown_are_told_of_before_the_exit(telegram):
    telegram.say(TG_BO, "/backup")
    telegram.say(TG_ANA, "/export")
    arguments = sys.executable, "-c", SIGNALLED, telegram.token, telegram.url
    process = await asyncio.create_subprocess_exec(*arguments)
    try:
        await telegram.reply(patience=60)
    finally:
        process.terminate()
        status = await asyncio.wait_for(process.wait(), 30)
    told = [(notice.chat, notice.text.split(" (")[0]) for notice in telegram.replies]
    assert (status, told) == (0, [(10, "Done: Export"), (11, "Done: Backup")])
