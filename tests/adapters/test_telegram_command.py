import asyncio
import socket
from functools import partial

import aiohttp
import pytest
from telegram.ext import (
    ApplicationHandlerStop,
    CommandHandler,
    Defaults,
    PrefixHandler,
    SimpleUpdateProcessor,
)

import arta_telegram
from arta_core import Origin
from tests.hosts import OPS, TG_ANA, TG_BO, TelegramHost
from tests.support import HOSTILE, Pause, speak, units


@pytest.fixture
def heard(tg):
    texts = []

    async def catch_all(update, context):
        texts.append(update.effective_message.text)

    tg.on_update(catch_all)
    return texts


@pytest.fixture
async def attached(tg, arta, heard):
    arta_telegram.attach(tg.app, arta)
    await tg.start()
    return tg


async def test_the_command_may_name_the_bot_in_any_letter_case(attached):
    reply = await attached.ask(TG_ANA, "/Elsewhere@ARTA_bot", OPS)
    assert reply.text == "Ask me in a private chat to see your other chats."


async def test_the_command_reaches_none_of_the_hosts_handlers(attached, heard):
    await attached.ask(TG_ANA, "/elsewhere", OPS)
    await attached.drain()
    assert heard == []


async def test_the_answer_is_sent_even_if_the_question_was_deleted(attached):
    reply = await attached.ask(TG_ANA, "/elsewhere", OPS)
    assert reply.params["reply_parameters"]["allow_sending_without_reply"] is True


async def test_the_command_is_answered_in_its_topic(attached):
    topic = {"is_topic_message": True, "message_thread_id": 7}
    reply = await attached.ask(TG_ANA, "/elsewhere", OPS, **topic)
    assert reply.params["message_thread_id"] == 7


async def test_a_chain_of_replies_is_not_answered_as_a_topic(attached):
    reply = await attached.ask(TG_ANA, "/elsewhere", OPS, message_thread_id=9)
    assert "message_thread_id" not in reply.params


async def test_a_channels_direct_message_is_answered_in_its_topic(attached):
    reply = await attached.ask(TG_ANA, "/elsewhere", OPS, direct_messages_topic={"topic_id": 5})
    assert reply.params["direct_messages_topic_id"] == 5


async def test_an_ephemeral_command_gets_the_private_answer_ephemerally(attached):
    await attached.hear(TG_ANA, "hi")
    asked = attached.server.whisper(TG_ANA, "/elsewhere", OPS)
    reply = await attached.server.reply()
    assert "Telegram direct chat" in reply.text
    assert (reply.params["ephemeral_message_parameters"], reply.params["reply_parameters"]) == (
        {"receiver_user_id": 10},
        {"ephemeral_message_id": asked["ephemeral_message_id"]},
    )


async def test_a_late_answer_to_an_ephemeral_command_is_still_ephemeral(attached):
    attached.server.whisper(TG_ANA, "/elsewhere", OPS, date=1)
    assert (await attached.server.reply()).ephemeral


@pytest.fixture
async def crowded_answer(telegram, stack, arta):
    """From a bot that sends HTML, to someone in too many chats to list, all with a hostile name."""
    tg = TelegramHost(
        telegram, stack, lambda builder: builder.defaults(Defaults(parse_mode="HTML"))
    )
    arta_telegram.attach(tg.app, arta)
    await tg.start()
    speak(arta, *(Origin(f"telegram:-{n}", "telegram:10", title=HOSTILE) for n in range(150)))
    return await tg.ask(TG_ANA)


async def test_a_long_answer_fills_one_message(crowded_answer):
    assert 3800 < units(crowded_answer.text) <= 4096


async def test_the_answer_ignores_the_hosts_parse_mode(crowded_answer):
    assert "parse_mode" not in crowded_answer.params


async def test_the_answer_shows_no_link_preview(crowded_answer):
    assert crowded_answer.params["link_preview_options"]["is_disabled"] is True


async def test_hostile_names_stay_plain(crowded_answer):
    assert not {"@", "<", "\u202e"} & set(crowded_answer.text)


FORWARDED = {"forward_origin": {"type": "user", "date": 1, "sender_user": TG_BO}}


@pytest.mark.parametrize(
    ("kind", "user", "text", "fields"),
    [
        pytest.param("message", TG_ANA, "/elsewhere@other_bot", {}, id="for another bot"),
        pytest.param("message", TG_ANA, "try /elsewhere", {}, id="in a sentence"),
        pytest.param("message", TG_ANA, "/elsewhere", FORWARDED, id="forwarded"),
        pytest.param(
            "message", TG_BO | {"is_bot": True}, "/elsewhere", {"chat": OPS}, id="by a bot"
        ),
        pytest.param("edited_message", TG_ANA, "/elsewhere", {}, id="edited"),
    ],
)
async def test_what_only_looks_like_the_command_goes_to_the_host(
    attached, heard, kind, user, text, fields
):
    await attached.handle(**{kind: attached.server.message(user, text, **fields)})
    assert (heard, attached.server.called("sendMessage")) == ([text], [])


@pytest.mark.parametrize("handler", [CommandHandler, partial(PrefixHandler, "/")])
async def test_the_hosts_command_of_that_name_wins(tg, arta, handler):
    async def own(update, context):
        await update.message.reply_text("the host's")

    arta_telegram.attach(tg.app, arta)
    tg.app.add_handler(handler("elsewhere", own), group=3)
    await tg.start()
    assert (await tg.ask(TG_ANA)).text == "the host's"


@pytest.mark.parametrize("name", ["busy", None])
async def test_with_another_name_or_none_the_usual_one_goes_to_the_host(tg, arta, heard, name):
    arta_telegram.attach(tg.app, arta, command=name)
    await tg.start()
    await tg.hear(TG_ANA, "/elsewhere")
    assert heard == ["/elsewhere"]


async def test_a_renamed_command_uses_its_name_in_the_help(tg, arta):
    arta_telegram.attach(tg.app, arta, command="busy")
    await tg.start()
    assert "/busy forget" in (await tg.ask(TG_ANA, "/busy help")).text


async def only_ana(update):
    return {10: True}[update.effective_user.id]


@pytest.mark.parametrize("allow", [only_ana, lambda update: update.effective_user.id == 10])
async def test_a_refused_question_reaches_the_host_in_its_place(tg, arta, heard, allow):
    pause = Pause()
    tg.app.handlers[0].insert(0, CommandHandler("slow", pause))
    arta_telegram.attach(tg.app, arta, allow=allow)
    await tg.start()
    for text in ("/slow", "first", "/elsewhere", "last"):
        tg.server.say(TG_BO, text)
    assert (await tg.ask(TG_ANA)).chat == 10
    pause.release()
    await tg.drain()
    assert (heard, len(tg.server.called("sendMessage"))) == (["first", "/elsewhere", "last"], 1)


async def test_an_earlier_guard_runs_once_and_can_stop_the_command(tg, arta):
    screened = []

    async def guard(update, context):
        screened.append(update.effective_user.id)
        if update.effective_user.id != 10:
            raise ApplicationHandlerStop

    tg.on_update(guard, group=-1)
    arta_telegram.attach(tg.app, arta)
    await tg.start()
    await tg.hear(TG_BO, "/elsewhere")
    assert (await tg.ask(TG_ANA)).chat == 10
    await tg.drain()
    assert (screened, list(tg.app.handlers)) == ([11, 10], [-1])
    assert [session.human for session in arta.query()] == ["Ana"]


async def test_without_overtaking_a_question_waits_its_turn(tg, arta):
    pause = Pause()
    tg.app.add_handler(CommandHandler("slow", pause))
    arta_telegram.attach(tg.app, arta, overtake=False)
    await tg.start()
    tg.server.say(TG_ANA, "/slow", OPS)
    tg.server.say(TG_ANA, "/elsewhere")
    await tg.server.until(
        lambda: (
            tg.server.called("getUpdates")[-1:]
            and tg.server.called("getUpdates")[-1].get("offset") == 3
        )
    )
    pause.release()
    assert "/slow, ended 0 s ago" in (await tg.server.reply()).text


class OneAtATime(SimpleUpdateProcessor):
    """Reports 256 concurrent updates, and serialises them."""

    def __init__(self):
        super().__init__(256)
        self.lock = asyncio.Lock()

    async def do_process_update(self, update, coroutine):
        async with self.lock:
            await coroutine


async def test_a_flood_of_questions_passes_a_serialising_processor_each_answered_once(
    telegram, stack, arta
):
    tg, pause = TelegramHost(telegram, stack, lambda b: b.concurrent_updates(OneAtATime())), Pause()
    tg.app.add_handler(CommandHandler("slow", pause))
    arta_telegram.attach(tg.app, arta)
    await tg.start()
    telegram.say(TG_ANA, "/slow", OPS)
    for _ in range(80):
        telegram.say(TG_BO, "/elsewhere")
    telegram.say(TG_ANA, "/elsewhere")
    await telegram.until(lambda: any("Running\n" in reply.text for reply in telegram.replies))
    pause.release()
    await telegram.until(lambda: len(telegram.called("sendMessage")) >= 81)
    await tg.stop()
    assert len(telegram.called("sendMessage")) == 81


async def test_it_overtakes_behind_a_webhook_too(tg, arta):
    pause = Pause()
    tg.app.add_handler(CommandHandler("slow", pause))
    arta_telegram.attach(tg.app, arta)
    await tg.start(poll=False)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    await tg.app.updater.start_webhook(port=port, webhook_url="https://bot.example/")
    async with aiohttp.ClientSession() as http:
        for message in (
            tg.server.message(TG_ANA, "/slow", OPS),
            tg.server.message(TG_ANA, "/elsewhere"),
        ):
            await http.post(f"http://127.0.0.1:{port}/", json=tg.server.update(message=message))
    assert "Running\n• Telegram Ops: /slow" in (await tg.server.reply()).text
    pause.release()


async def test_a_host_that_calls_process_update_itself_has_replied_when_that_returns(tg, arta):
    arta_telegram.attach(tg.app, arta)
    async with tg.app:
        await tg.app.process_update(tg.parse(message=tg.server.message(TG_ANA, "/elsewhere")))
        assert len(tg.server.replies) == 1
