"""Nobody is left waiting by a shutdown, and no notice is lost in one or in an outage."""

import asyncio
from functools import partial

import pytest
from pydantic import SecretStr

from arta_bot._replies import Replies
from arta_core import Arta
from arta_core._words.language import language_of
from tests.hosts import TG_ANA
from tests.stand_ins import SILENCE, Refusal
from tests.support import ANA, Pause, eventually, senders_rest, statuses

CUT_OFF = language_of("en").say("bot.cut_off")


async def for_ever(text, arta):
    await asyncio.Event().wait()


@pytest.fixture
def run(launch, connected):
    """Start the bot. Return its Arta, and a function that shuts it down."""

    async def start(*args, **changes):
        arta, task = launch(*args, **changes)
        await connected()

        async def shut_down():
            task.cancel()
            await asyncio.wait([task])

        return arta, shut_down

    return start


async def test_each_person_whose_answer_is_cut_off_is_told_once(run, side):
    arta, shut_down = await run(for_ever)
    for person in (side.ana, side.ana, side.bo):
        side.server.say(person, "slow")
    await eventually(lambda: statuses(arta) == ["active", "active"])
    await shut_down()
    assert [reply.text for reply in side.server.replies] == [CUT_OFF] * 2
    assert len({reply.chat for reply in side.server.replies}) == 2


async def test_they_are_told_in_their_language(run, telegram):
    arta, shut_down = await run(for_ever)
    telegram.say(telegram.user(10, "Ana", "de"), "slow")
    await eventually(lambda: statuses(arta) == ["active"])
    await shut_down()
    assert (await telegram.reply()).text == language_of("de").say("bot.cut_off")


async def test_an_answer_that_is_on_its_way_is_not_cut_off(run, side, mocker):
    mocker.patch("arta_bot._replies._TO_DELIVER", 10)
    mocker.patch("arta_bot._service._PLATFORM_GRACE", 10)
    pause = Pause()

    async def respond(text, arta):
        await pause()
        asyncio.get_running_loop().call_soon(ending.set)
        return "answer"

    ending = asyncio.Event()
    _, shut_down = await run(respond)
    side.server.say(side.ana, "slow")
    await pause.reached()
    pause.release()
    await ending.wait()
    await shut_down()
    assert [reply.text for reply in side.server.replies] == ["answer"]


async def test_a_message_that_is_handed_over_during_the_shutdown_is_not_left_in_silence(
    arta, mocker
):
    replies, chat = Replies(arta, for_ever), mocker.AsyncMock()
    await replies.cut_off()
    with pytest.raises(asyncio.CancelledError), arta.turn(ANA):
        await replies.respond("late", chat)
    chat.send.assert_awaited_once_with(CUT_OFF)


async def test_a_platform_that_hangs_does_not_hold_up_the_shutdown(run, telegram, caplog, mocker):
    mocker.patch("arta_bot._replies._TO_TELL", 0.05)
    arta, shut_down = await run(for_ever)
    telegram.say(TG_ANA, "slow")
    await eventually(lambda: statuses(arta) == ["active"])
    telegram.fail("sendMessage", SILENCE)
    await shut_down()
    assert "cut off (TimeoutError)" in caplog.text


@pytest.fixture
async def owed(run, side):
    """Start the bot, and have Ana ask for a notice about its answer, which waits for a pause."""

    async def start(respond, **changes):
        arta, shut_down = await run(respond, **changes)
        side.server.say(side.ana, "slow")
        await eventually(lambda: statuses(arta) == ["active"])
        assert (await side.ask_to("notify")).startswith("I will tell you")
        return arta, shut_down

    return start


def beginnings(server):
    return sorted(reply.text.partition(":")[0] for reply in server.replies)


async def test_an_answer_that_a_restart_ends_reads_cut_short(owed, run, side, file, command):
    store = SecretStr(file["ARTA_STORE"])
    _, shut_down = await owed(for_ever, arta_store=store)
    await shut_down()
    assert beginnings(side.server) == sorted([CUT_OFF, "Cut short"])
    assert "idle, cut short" in (await command("ps", **file)).out
    arta, _ = await run(arta_store=store)
    await senders_rest(arta)
    assert len(side.server.replies) == 2


async def test_a_job_that_a_shutdown_ends_is_told_of_before_the_exit(owed, side):
    async def respond(text, arta):
        async with arta.job("Export"):
            await asyncio.Event().wait()

    _, shut_down = await owed(respond)
    await shut_down()
    assert beginnings(side.server) == sorted([CUT_OFF, "Cancelled"])


async def test_a_notice_that_is_on_its_way_is_awaited_and_not_repeated(owed, run, side, file):
    pause, store = Pause(), SecretStr(file["ARTA_STORE"])
    _, shut_down = await owed(pause, arta_store=store)
    sent_before = len(side.server.called(side.send))
    pause.release()
    await side.server.until(lambda: len(side.server.called(side.send)) > sent_before)
    await shut_down()
    arta, _ = await run(arta_store=store)
    await senders_rest(arta)
    assert beginnings(side.server) == ["Ended"]


async def test_a_notice_that_a_shutdown_cannot_send_comes_after_the_restart(owed, run, side, file):
    store = SecretStr(file["ARTA_STORE"])
    _, shut_down = await owed(for_ever, arta_store=store)
    side.server.outage = 503
    await shut_down()
    side.server.outage = None
    assert beginnings(side.server) == []
    await run(arta_store=store)
    assert (await side.server.reply()).text.startswith("Cut short: text message")


@pytest.mark.parametrize("side", ["telegram"], indirect=True)
async def test_a_notice_outlasts_an_outage_of_45_seconds(owed, telegram, clock, mocker):
    mocker.patch("arta_bot._settings.Arta", partial(Arta, clock=clock))
    pause = Pause()
    arta, _ = await owed(pause)
    telegram.fail("sendMessage", *[Refusal(502, "Bad Gateway")] * 4)
    pause.release()
    for tries, back_off in enumerate([3, 6, 12, 24], start=2):
        await telegram.until(lambda n=tries: len(telegram.called("sendMessage")) >= n)
        await senders_rest(arta)
        assert len(telegram.called("sendMessage")) == tries  # The bot has added no try of its own.
        clock.now += back_off
    assert (await telegram.reply()).text.startswith("Ended: text message")
