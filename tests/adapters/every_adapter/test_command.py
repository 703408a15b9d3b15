"""What every chat adapter owes the people who use the command."""

import re

import pytest

from arta_core import Origin
from tests.adapters.every_adapter.driver import ANA, BO, DIRECT, GROUP
from tests.support import UNSTOPPABLE, eventually, speak

NOTHING = "Nothing of yours to stop there."


@pytest.fixture
def stoppable(bot):
    if not bot.can_stop:
        pytest.skip("its handlers run on threads")


def far_away(bot, person):
    return Origin("irc:ops", bot.account(person))


async def test_the_answer_is_about_the_asker_and_no_handler_sees_the_command(bot, arta, gate):
    await bot.attach(arta)
    with arta.job("Export", origin=far_away(bot, ANA)):
        assert "Export" in (await bot.ask(ANA)).text
        assert "Export" not in (await bot.ask(BO)).text
    await bot.drain()
    assert gate.entered == []


async def test_codes_link_an_account_with_one_on_another_platform(bot, arta):
    def code_in(text):
        return re.search(r"link (?:code:)?([-\w]{6,})", text)[1]

    other = Origin("irc:ana", "irc:ana", private=True)
    speak(arta, other)
    await bot.attach(arta)
    first = code_in((await bot.ask(ANA, "link")).text)
    second = code_in(await arta.answer(f"link {first}", other))
    assert (await bot.ask(ANA, f"link {second}")).text.startswith("Linked with")
    assert "Irc direct chat" in (await bot.ask(ANA)).text


async def test_forget_drops_the_askers_quiet_chats(bot, arta):
    await bot.attach(arta)
    await bot.hear(ANA)
    await bot.hear(BO)
    await bot.ask(ANA, "forget")
    assert [session.account for session in arta.query()] == [bot.account(BO)]


@pytest.mark.parametrize("by", ["command", "button"])
async def test_a_stop_ends_the_handler_without_an_error_and_the_bot_serves_on(
    bot, arta, gate, stoppable, by
):
    await bot.attach(arta, stoppable=True)
    await bot.write(ANA)
    await gate.reached()
    if by == "command":
        await bot.command(ANA, "stop", GROUP)
    else:
        await bot.press(ANA, await bot.ask(ANA), "Stop")
    assert (await bot.reply()).text.startswith("Stopped ")
    gate.open()
    await bot.hear(BO)
    assert ((await bot.reply()).text, bot.errors) == ("Yes.", [])
    assert arta.stats()["turns"]["stopped"] == 1


async def test_nobody_stops_anothers_turn(bot, arta, gate, stoppable):
    await bot.attach(arta, stoppable=True)
    await bot.write(ANA)
    await gate.reached()
    assert (await bot.ask(BO, "stop", GROUP)).text == NOTHING + bot.group_caveat
    await bot.press(BO, await bot.ask(ANA, "", GROUP), "Stop")
    assert (await bot.reply()).text == NOTHING
    gate.open()
    assert (await bot.reply()).text == "Yes."


async def test_no_turn_is_stoppable_unless_the_host_says_so(bot, arta, gate):
    await bot.attach(arta)
    await bot.write(ANA)
    await gate.reached()
    assert (await bot.ask(ANA, "stop", GROUP)).text == UNSTOPPABLE + bot.group_caveat
    gate.open()


@pytest.mark.parametrize("allowed", [True, False])
async def test_allow_gets_a_press_as_whoever_pressed(bot, arta, allowed):
    askers = []

    def allow(event):
        askers.append(bot.adapter.origin_of(event).account)
        return allowed or len(askers) == 1

    await bot.attach(arta, allow=allow)
    arta.job("Export", origin=far_away(bot, ANA), stoppable=True).set_queued()
    await bot.press(ANA, await bot.ask(ANA), "Stop")
    await eventually(lambda: len(askers) > 1)
    await (bot.reply() if allowed else bot.drain())
    assert set(askers) == {bot.account(ANA)}
    (job,) = (await arta.everything()).jobs
    assert job.status == ("cancelled" if allowed else "queued")


@pytest.mark.parametrize("by", ["command", "button"])
async def test_a_notice_tells_of_the_end_of_work(bot, arta, by):
    await bot.attach(arta)
    await bot.hear(ANA, DIRECT)
    with arta.job("Export", origin=far_away(bot, ANA)):
        if by == "command":
            await bot.command(ANA, "notify", DIRECT)
        else:
            await bot.press(ANA, await bot.ask(ANA), "Tell me")
        assert (await bot.reply()).text.startswith("I will tell you here")
    assert (await bot.reply()).text.startswith("Done: Export")


async def test_a_job_can_ask_for_its_owners_notice(bot, arta):
    async def export(reply):
        with arta.job("Export", notify=True) as job:
            job.fail()

    bot.handler = export
    await bot.attach(arta)
    await bot.hear(ANA, DIRECT)
    assert (await bot.reply()).text.startswith("Failed: Export")
