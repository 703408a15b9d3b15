"""What Telegram adds to the suite of every adapter, through each of its libraries."""

import asyncio
import logging
from contextlib import suppress

import pytest
from aiohttp import web

import arta_telegram
from arta_core import Arta, Origin
from arta_core.adapter import Undeliverable
from arta_telegram._host import Host
from tests import support
from tests.adapters.every_adapter.driver import ANA, BO, DIRECT, GROUP
from tests.adapters.every_adapter.telegram_libraries import POLLING, telegram_driver
from tests.adapters.slack.gate import Gate
from tests.hosts import OPS, TG_ANA, TG_BO
from tests.stand_ins import HANG_UP, Refusal
from tests.support import HOSTILE, MARKER, Pause, eventually, speak, statuses

TOPIC = {"is_topic_message": True, "message_thread_id": 7}


@pytest.fixture(params=POLLING)
def bot(request):
    return telegram_driver(request, request.param)


def only(*names):
    return pytest.mark.parametrize("bot", names, indirect=True)


asynchronous = only("telegram_ptb", "telegram_aiogram", "telegram_async_telebot")


async def lines(arta):
    return (await arta.elsewhere(support.ANA)).as_text()


# The command


async def test_a_reply_is_plain_and_in_its_topic_and_a_press_is_acknowledged(bot, arta):
    await bot.attach(arta)
    here = Origin("telegram:-1001", "telegram:10", thread="7", via="telegram:777")
    arta.job(HOSTILE, origin=here, stoppable=True).set_queued()
    await bot.say(TG_ANA, "/elsewhere@arta_bot", OPS, **TOPIC)
    first = await bot.reply()
    await bot.press(ANA, first, "Stop")
    second = await bot.reply()
    await bot.server.until(lambda: not bot.server.presses)
    for reply in (first, second):
        assert "parse_mode" not in reply.params
        assert reply.params["link_preview_options"]["is_disabled"] is True
        assert reply.params["message_thread_id"] == 7
    assert bot.events == []


@pytest.mark.parametrize("date", [{}, {"date": 1}], ids=["in time", "late"])
async def test_an_ephemeral_command_is_answered_ephemerally(bot, arta, date):
    await bot.attach(arta)
    speak(arta, support.ANA)
    bot.server.whisper(TG_ANA, "/elsewhere", OPS, **date)
    reply = await bot.reply()
    assert (reply.ephemeral, "direct chat" in reply.text) == (True, True)


async def test_the_hosts_command_of_that_name_wins(bot, arta):
    await bot.attach(arta, command="order")
    await bot.say(TG_ANA, "/order")
    await bot.drain()
    assert (len(bot.events), bot.server.called("sendMessage")) == (1, [])


async def test_a_guard_runs_once_for_a_question_and_keeps_strangers_out(bot, arta):
    asked = []
    bot.add_guard(lambda user_id: asked.append(user_id) or user_id == 10)
    await bot.attach(arta)
    await bot.command(BO, "link", DIRECT)
    await eventually(lambda: asked)
    await bot.ask(ANA)
    await bot.stop()
    assert (asked, len(bot.server.called("sendMessage")), bot.events) == ([11, 10], 1, [])


async def test_someone_whom_allow_refuses_is_handled_as_ever_and_gets_nothing(bot):
    arta, seen = Arta(allow=["telegram:10"], visibility="all"), []

    async def look(reply):
        seen.append((arta.origin(), bool(await arta.elsewhere())))

    bot.handler = look
    await bot.attach(arta)
    with arta.job("Export", origin=support.ANA):
        await bot.hear(BO, DIRECT)
        await bot.command(BO, "", DIRECT)
        await bot.drain()
        assert "Export" in (await bot.ask(ANA)).text
    await bot.stop()
    assert (seen, len(bot.server.called("sendMessage"))) == ([(None, False)], 1)
    assert arta.query_by_human("Bo") == []


async def test_a_flood_of_slow_stops_delays_nobody_else(bot, arta, mocker):
    mocker.patch("arta_telegram._command.LAST_REPLIES_WITHIN", 0)
    await bot.attach(arta)
    with arta.job("Export", origin=support.BO, stoppable=True):  # It does not end when asked to.
        for _ in range(300):
            await bot.command(BO, "stop", DIRECT)
        await bot.write(ANA)
        await bot.command(ANA, "", DIRECT)
        await bot.server.until(lambda: any(reply.chat == 10 for reply in bot.server.replies))
        await eventually(lambda: bot.events)
        assert len(bot.server.replies) < 10
    await bot.stop()  # The rest of the flood does not hold that up.
    assert len(bot.server.replies) < 300


@asynchronous
async def test_a_stop_spares_a_request_that_comes_after_it_in_the_same_poll(bot, arta):
    gate = Gate()
    bot.handler = lambda reply: gate()
    await bot.attach(arta, stoppable=True)
    bot.server.say(TG_ANA, "/elsewhere stop")
    bot.server.say(TG_ANA, "hi")
    assert "Stopped" not in (await bot.reply()).text
    await gate.reached()
    assert statuses(arta) == ["active"]
    gate.open()


@asynchronous
async def test_a_stop_ends_a_request_that_comes_before_it_in_the_same_poll(bot, arta):
    bot.handler = lambda reply: Pause()()
    await bot.attach(arta, stoppable=True)
    bot.server.say(TG_ANA, "hi")
    bot.server.say(TG_ANA, "/elsewhere stop")
    assert (await bot.reply()).text.startswith("Stopped")
    await bot.drain()


# Outcomes


@pytest.mark.parametrize(
    ("faults", "line"),
    [
        ([Refusal(400, f"Bad Request: {MARKER}")], "answered"),
        ([None, Refusal(403, f"Forbidden: {MARKER}")], "ended after an error ("),
        ([None, Refusal(400, "Bad Request: message is not modified")], "answered"),
    ],
)
async def test_only_a_last_send_that_was_refused_is_an_error(bot, arta, faults, line):
    async def persist(reply):
        for _ in range(2):
            with suppress(Exception):
                await reply("Here you are.")

    bot.handler = persist
    await bot.attach(arta)
    bot.server.fail("sendMessage", *faults)
    await bot.hear(ANA)
    text = await lines(arta)
    assert (line in text, MARKER in text, statuses(arta)) == (True, False, ["idle"])


async def test_an_error_that_the_host_logs_shows_by_its_class(bot, arta):
    async def download(reply):
        try:
            raise TimeoutError(MARKER)
        except TimeoutError:
            logging.getLogger("host").exception(MARKER)
        await reply("Download failed.")

    bot.handler = download
    await bot.attach(arta)
    await bot.hear(ANA)
    assert "ended after an error (TimeoutError)" in await lines(arta)


@asynchronous
async def test_a_task_that_goes_on_writing_reads_as_running_and_its_end_is_told(bot, arta):
    begin, wrote, tasks = Pause(), Pause(), []

    async def download(reply):
        await begin()
        await reply("10%")
        await wrote()

    async def leave_it(reply):
        tasks.append(asyncio.create_task(download(reply)))

    bot.handler = leave_it
    await bot.attach(arta)
    await bot.hear(ANA, addressed=False)
    begin.release()
    await wrote.reached()
    assert (await bot.ask(ANA)).text.startswith("Running\n")
    await bot.ask(ANA, "notify")
    wrote.release()
    assert (await bot.reply()).text.startswith("Answered: text message")


@pytest.mark.parametrize("then", ["another chat", "another person"])
@asynchronous
async def test_a_worker_that_goes_on_to_serve_someone_else_is_let_go(bot, arta, then):
    first, second, tasks = Pause(), Pause(), []
    bos = bot.server.message(TG_BO, "me too", OPS)

    async def worker(reply):
        await reply("For Ana.")
        await first()
        await reply(
            "For Bo.", **{"chat_id": 11} if then == "another chat" else {"quote": bos["message_id"]}
        )
        await second()

    async def start_it(reply):
        tasks.append(asyncio.create_task(worker(reply)))

    bot.handler = start_it
    await bot.attach(arta)
    await bot.hear(ANA)
    await first.reached()
    assert statuses(arta) == ["active"]
    first.release()
    await second.reached()
    assert statuses(arta) == ["idle"]
    second.release()


async def test_a_bot_that_is_started_in_a_turn_runs_nobodys_update_as_that_person(bot, arta):
    seen = []

    async def look(reply):
        seen.append(arta.origin())

    bot.handler = look
    arta_telegram.attach(bot.bot, arta, track=lambda event: False)
    with arta.turn(support.ANA):
        await bot.start()
        await bot.hear(BO)
    assert seen == [None]


# Notices


@pytest.fixture
def refusal(bot, arta, mocker):
    """Return what one attempt at a notice means: its pause, and whether the chat is closed."""
    attach = mocker.spy(Host, "attach")

    async def attempt(asker=support.ANA_IN_OPS):
        (host,) = attach.call_args.args
        try:
            await host.send_notice(asker, "Done")
        except Undeliverable as error:
            return error.retry_after, error.closed
        return None

    return attempt


NOT_SENT, MAY_HAVE_ARRIVED, CLOSED = (0, False), (None, False), (None, True)
FAULTS = [
    (Refusal(403, "Forbidden: bot was kicked from the supergroup chat"), CLOSED),
    (Refusal(400, "Bad Request: chat not found"), CLOSED),
    (Refusal(400, "Bad Request: TOPIC_CLOSED"), NOT_SENT),
    (Refusal(429, "Too Many Requests", retry_after=30), (30, False)),
    (401, NOT_SENT),
    (502, NOT_SENT),
    (503, NOT_SENT),
    (500, MAY_HAVE_ARRIVED),
    (504, MAY_HAVE_ARRIVED),
    (HANG_UP, MAY_HAVE_ARRIVED),
]


async def test_each_failure_of_a_notice_has_its_meaning_after_one_attempt(bot, arta, refusal):
    await bot.attach(arta)
    bot.server.fail("sendMessage", *(fault for fault, _ in FAULTS))
    assert [await refusal() for _ in FAULTS] == [meaning for _, meaning in FAULTS]
    assert len(bot.server.called("sendMessage")) == len(FAULTS)


async def test_a_gateways_own_page_has_the_meaning_of_its_status(bot, arta, refusal, mocker):
    await bot.attach(arta)
    page = mocker.patch("arta_bot._stand_ins._telegram.json_response")
    page.side_effect = lambda body, status=200: web.Response(status=status, text="<html>")
    bot.server.fail("sendMessage", 502, 504)
    assert [await refusal(), await refusal()] == [NOT_SENT, MAY_HAVE_ARRIVED]
    mocker.stop(page)


@only(*(f"{name}_webhook" for name in POLLING))
async def test_a_refused_connection_has_surely_sent_nothing(bot, arta, refusal):
    await bot.attach(arta)
    await bot.server.__aexit__()
    await support.run_ready_callbacks()  # The client notices that its connections are closed.
    assert await refusal() == NOT_SENT


async def test_a_notice_follows_a_group_that_has_become_a_supergroup(bot, arta, refusal):
    await bot.attach(arta)
    bot.server.fail("sendMessage", Refusal(400, "Bad Request: migrated", migrate_to_chat_id=-2002))
    assert (await refusal(), [reply.chat for reply in bot.server.replies]) == (None, [-2002])


async def test_a_business_chat_gets_no_notice(bot, arta, refusal):
    await bot.attach(arta)
    business = Origin("telegram:10/business/abc", "telegram:10", via="telegram:777")
    assert (await refusal(business), bot.server.called("sendMessage")) == (CLOSED, [])


async def test_a_429_holds_up_no_other_chat_and_a_502_loses_nothing(bot, arta, clock):
    async def told(origin):
        with arta.job("Export", origin=origin, notify=True):
            pass
        await support.senders_rest(arta)

    await bot.attach(arta)
    bot.server.fail("sendMessage", Refusal(429, "Too Many Requests", retry_after=600), 502)
    await told(support.ANA_IN_OPS)
    await told(support.BO)
    assert (len(bot.server.called("sendMessage")), list(bot.server.replies)) == (2, [])
    clock.now += 60
    notice = await bot.reply()
    assert (notice.chat, notice.text.startswith("Done: Export")) == (11, True)


async def test_a_shutdown_sends_what_is_due(bot, arta):
    await bot.attach(arta)
    with arta.job("Export", origin=support.ANA, notify=True):
        pass
    await bot.stop()
    assert [reply.text.split(" (")[0] for reply in bot.server.replies] == ["Done: Export"]


@only("telegram_aiogram", "telegram_async_telebot")
async def test_a_handler_that_a_shutdown_cancels_is_told_of_as_cut_short(bot, arta, caplog):
    pause = bot.handler = Pause()
    await bot.attach(arta)
    await bot.write(ANA, GROUP)
    await pause.reached()
    await bot.ask(ANA, "notify")
    await bot.stop()
    assert [reply.text.split(" (")[0] for reply in bot.server.replies] == [
        "Cut short: text message"
    ]
    assert "still owed" not in caplog.text


# The host


@pytest.mark.parametrize("name", POLLING)
async def test_a_host_makes_the_same_calls_and_gets_the_same_errors(
    request, name, telegram, stack, caplog
):
    async def story(arta):
        async def handler(reply):
            await reply("<b>Hello</b>")
            if len(bot.events) == 2:
                raise KeyError

        bot = telegram_driver(request, name)
        bot.handler = handler
        bot.add_guard(lambda user_id: user_id == 10)
        await (bot.attach(arta, stoppable=bot.can_stop) if arta else bot.start())
        for person in (ANA, BO, ANA, ANA):
            await bot.hear(person)
        await bot.stop()
        calls = [call for call in telegram.calls if call.name != "getUpdates"]
        logged = [r.getMessage() for r in caplog.records if r.levelno >= logging.WARNING]
        telegram.calls.clear()
        caplog.clear()
        return calls, bot.errors, logged

    without = await story(None)
    assert (without, without[1]) == (await story(Arta()), [KeyError])
