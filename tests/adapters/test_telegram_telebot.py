"""What is pyTelegramBotAPI's own: workers, batches, next steps and states."""

import asyncio
import inspect
import pickle
import signal
import sys

import pytest

pytest.importorskip("telebot")

from telebot import apihelper, asyncio_filters, asyncio_helper, custom_filters

import arta_telegram
from tests.adapters.every_adapter.driver import ANA, BO, DIRECT
from tests.adapters.every_adapter.telebot_driver import AsyncTeleBotDriver, TeleBotDriver
from tests.adapters.slack.gate import Gate
from tests.hosts import OPS, TG_ANA, TG_BO
from tests.processes import finished
from tests.stand_ins import TelegramStandIn
from tests.support import Pause, eventually, statuses

CY = TelegramStandIn.user(13, "Cy")


@pytest.fixture
def threads(telegram, stack):
    return TeleBotDriver(telegram, stack)


@pytest.fixture(params=[TeleBotDriver, AsyncTeleBotDriver])
def either(request, telegram, stack):
    return request.param(telegram, stack)


@pytest.fixture
def gate(threads):
    gate = Gate()
    threads.handler = lambda reply: gate()
    yield gate
    gate.open()


def filters_for(bot):
    return asyncio_filters if isinstance(bot, AsyncTeleBotDriver) else custom_filters


async def awaited(result):
    return await result if inspect.isawaitable(result) else result


async def test_the_command_is_answered_once_while_all_workers_are_busy(threads, gate, arta):
    await threads.attach(arta)
    for user in (TG_BO, CY, TG_ANA):
        await threads.say(user, "hi", OPS)
    await gate.reached(2)
    assert "queued" in (await threads.ask(ANA)).text
    await threads.received()
    gate.open()
    await threads.drain()
    await threads.stop()
    assert (len(threads.server.called("sendMessage")), set(statuses(arta))) == (1, {"idle"})


async def test_without_overtaking_a_question_waits_for_a_worker(threads, gate, arta):
    await threads.attach(arta, overtake=False)
    for user in (TG_BO, TG_ANA):
        await threads.say(user, "hi", OPS)
    await gate.reached(2)
    await threads.command(ANA, "", DIRECT)
    await threads.received()
    assert threads.bot.worker_pool.tasks.qsize() == 1
    gate.open()
    assert (await threads.reply()).chat == 10


async def test_without_workers_the_reply_is_sent_when_the_batch_returns(telegram, stack, arta):
    bot = TeleBotDriver(telegram, stack, threaded=False)
    arta_telegram.attach(bot.bot, arta)
    await bot.feed(message=telegram.message(TG_ANA, "/elsewhere"))
    assert len(telegram.replies) == 1


def test_handlers_on_threads_cannot_be_made_stoppable(threads, arta):
    with pytest.raises(ValueError, match=r"^stoppable: .* use an AsyncTeleBot"):
        arta_telegram.attach(threads.bot, arta, stoppable=True)
    arta_telegram.attach(threads.bot, arta).detach()


@pytest.mark.parametrize("ended_by", ["its answer", "another's answer", "the host"])
async def test_a_next_step_reads_as_waiting_and_never_gets_the_command(threads, arta, ended_by):
    answers = []

    async def ask(reply):
        threads.bot.register_next_step_handler(threads.events[-1], step)

    def step(message):
        answers.append(arta.origin().human)

    threads.handler = ask
    await threads.attach(arta)
    await threads.hear(ANA)
    await threads.say(TG_ANA, "/elsewhere", OPS)
    await threads.reply()
    assert statuses(arta) == ["waiting"]
    if ended_by == "the host":
        threads.bot.clear_step_handler_by_chat_id(OPS["id"])
    else:
        await threads.hear(ANA if ended_by == "its answer" else BO)
    expected = {"its answer": ["Ana"], "another's answer": ["Bo"], "the host": []}[ended_by]
    assert (set(statuses(arta)), answers) == ({"idle"}, expected)


async def test_an_error_that_class_middlewares_catch_fails_the_turn(threads, arta):
    async def crash(reply):
        raise KeyError

    threads.handler = crash
    threads.add_guard(lambda user_id: True)
    await threads.attach(arta)
    await threads.hear(ANA)
    assert (statuses(arta), threads.errors) == (["failed"], [KeyError])


async def test_a_state_reads_as_waiting_until_it_is_deleted(either, arta):
    async def toggle(reply):
        first = len(either.events) == 1
        bot = either.bot
        await awaited(bot.set_state(10, "size", -1001) if first else bot.delete_state(10, -1001))

    either.handler = toggle
    either.bot.add_custom_filter(filters_for(either).StateFilter(either.bot))
    await either.attach(arta)
    seen = []
    for _ in range(2):
        await either.hear(ANA)
        seen += statuses(arta)
    assert seen == ["waiting", "idle"]


async def test_a_state_that_answers_go_on_in_is_a_mode(either, arta):
    either.bot.add_custom_filter(filters_for(either).StateFilter(either.bot))
    await awaited(either.bot.set_state(10, "chatting", -1001))
    await either.attach(arta)
    seen = []
    for _ in range(4):
        await either.hear(ANA)
        seen += statuses(arta)
    assert seen == ["waiting"] * 3 + ["idle"]


async def test_a_bot_that_lists_its_chats_answers_only_those_whom_it_serves(either, arta):
    either.bot.add_custom_filter(filters_for(either).ChatFilter())
    either.bot.message_handlers.clear()
    either.bot.register_message_handler(either.on_message, chat_id=[OPS["id"]])
    await either.attach(arta)
    await either.hear(ANA)
    await either.command(BO, "", DIRECT)
    assert (await either.ask(ANA)).chat == 10
    await either.stop()
    assert len(either.server.called("sendMessage")) == 1


async def test_a_message_that_the_host_stores_holds_nothing_of_artas(either, arta):
    await either.attach(arta)
    await either.hear(ANA, addressed=False)
    assert b"arta" not in pickle.dumps(either.events[0])


async def test_a_message_that_the_host_passes_on_again_gets_a_turn(either, arta):
    origins = []

    async def look(reply):
        origins.append(arta.origin())

    either.handler = look
    await either.attach(arta)
    await either.hear(ANA)
    await awaited(either.bot.process_new_messages(either.events[:1]))
    await either.drain()
    assert origins == [arta_telegram.origin_of(either.events[0])] * 2


async def test_a_press_that_waits_for_its_batch_is_queued_and_can_be_stopped(telegram, stack, arta):
    bot, pressed = AsyncTeleBotDriver(telegram, stack), []

    async def on_press(query):
        pressed.append(query)

    bot.handler = Pause()
    bot.bot.register_callback_query_handler(on_press, func=None)
    await bot.attach(arta, stoppable=True)
    telegram.say(TG_BO, "hi")
    telegram.push(callback_query=telegram.callback_query(TG_ANA, telegram.message(TG_ANA), "yes"))
    await eventually(lambda: sorted(statuses(arta)) == ["active", "queued"])
    assert (await bot.ask(ANA, "stop")).text.startswith("Stopped button")
    bot.handler.release()
    await bot.drain()
    assert pressed == []


async def test_two_bots_share_the_hook_of_calls_and_detach_in_any_order(either, arta):
    other = type(either.bot)("778:other")
    first, second = (arta_telegram.attach(bot, arta) for bot in (other, either.bot))
    first.detach()
    either.handler = lambda reply: reply("Yes.")
    await either.start()
    await either.hear(ANA)
    second.detach()
    assert "answered" in (await arta.everything()).as_text()
    request = asyncio_helper._process_request if either.can_stop else apihelper._make_request
    assert inspect.unwrap(request) is request
    assert not any(map(callable, vars(either.bot).values()))


def test_a_release_without_a_needed_part_is_refused_and_left_alone(either, arta, monkeypatch):
    monkeypatch.delattr(type(either.bot), "_test_message_handler")
    before = dict(vars(either.bot))
    with pytest.raises(RuntimeError, match=r"has no _test_message_handler; it works with 4\.25"):
        arta_telegram.attach(either.bot, arta)
    assert vars(either.bot) == before


EXITS = """
import sys, telebot, arta_telegram
from arta_core import Arta, Origin

telebot.apihelper.API_URL = sys.argv[2] + "/bot{0}/{1}"
arta = Arta()
arta_telegram.attach(telebot.TeleBot(sys.argv[1]), arta)
ana = Origin("telegram:10", "telegram:10", private=True, via="telegram:777")
with arta.job("Export", origin=ana, notify=True):
    pass
"""


async def test_a_process_that_never_polls_sends_what_is_due_at_its_exit(telegram):
    arguments = sys.executable, "-c", EXITS, telegram.token, telegram.url
    process = await asyncio.create_subprocess_exec(*arguments)
    assert await asyncio.wait_for(process.wait(), 60) == 0
    assert [reply.text.split(" (")[0] for reply in telegram.replies] == ["Done: Export"]


POLLS = """
import sys, threading, telebot, arta_telegram
from arta_core import Arta

telebot.apihelper.API_URL = sys.argv[2] + "/bot{0}/{1}"
bot, arta = telebot.TeleBot(sys.argv[1]), Arta()
arta_telegram.attach(bot, arta)

@bot.message_handler(commands=["think"])
def think(message):
    bot.reply_to(message, "Thinking.")
    threading.Event().wait()

@bot.message_handler(commands=["export"])
def export(message):
    with arta.job("Export"):
        think(message)

bot.infinity_polling()
"""


@pytest.mark.parametrize(
    ("command", "notice"), [("/think", "Cut short: /think"), ("/export", "Cancelled: Export")]
)
async def test_ctrl_c_tells_of_the_work_that_it_cuts_off(telegram, children, command, notice):
    child = await children.python("-c", POLLS, telegram.token, telegram.url)
    for text in (command, "/elsewhere notify"):
        telegram.say(TG_ANA, text)
        await telegram.reply(60)
    child.send_signal(signal.SIGINT)
    result = await finished(child)
    (reply,) = telegram.replies
    assert reply.text.startswith(notice)
    assert "no store to keep" not in result.err
