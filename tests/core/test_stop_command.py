"""Who can stop what, and what they are told."""

import asyncio
import re
from contextlib import suppress

import pytest

from arta_core import Arta, Origin, Stopped
from tests.chat import Chat, Running, job_statuses
from tests.support import (
    ANA,
    ANA_IN_OPS,
    ANA_ON_DISCORD,
    ASK_IN_PRIVATE,
    BO,
    BO_IN_OPS,
    OLGA,
    PEOPLE,
    Pause,
)

NOTHING = "Nothing of yours to stop there."


def export(arta, origin=ANA_IN_OPS, label="Export", **options):
    return Running(arta.job(label, origin=origin, stoppable=True, **options))


async def handles(arta, origin=ANA):
    return re.findall(r"/elsewhere stop (\w+)", await arta.answer("stop", origin))


async def test_bare_stop_acts_on_the_only_piece_if_it_is_in_this_chat(new_arta):
    arta = new_arta()
    running = await export(arta)
    assert await arta.answer("stop", ANA_IN_OPS) == "Stopped Export (Telegram Ops)."
    assert await running.result() == "stopped"
    assert await arta.answer("stop", ANA_IN_OPS) == NOTHING + ASK_IN_PRIVATE


async def test_bare_stop_lists_work_that_is_elsewhere_with_commands_and_buttons(new_arta):
    arta = new_arta(people=PEOPLE)
    chat, running = Chat(arta), await export(arta, ANA_ON_DISCORD)
    reply = await chat.ask(ANA, "stop")
    (handle,) = await handles(arta)
    assert reply.text.splitlines()[1:] == [f"• Export (Discord #general): /elsewhere stop {handle}"]
    assert ([button.label for button in reply.buttons], running.block.stopping) == (
        ["Stop Export"],
        False,
    )
    assert (await arta.answer(f"STOP {handle.lower()}", ANA)).startswith("Stopped Export")
    assert await running.result() == "stopped"


async def test_bare_stop_stops_neither_of_two_and_their_buttons_differ(arta):
    chat, both = Chat(arta), [await export(arta, ANA), await export(arta, ANA)]
    buttons = (await chat.ask(ANA, "stop")).buttons
    assert len({button.label for button in buttons}) == 2
    assert [await running.finish() for running in both] == ["done", "done"]


async def test_each_of_two_turns_in_one_session_can_be_stopped(new_arta):
    arta = new_arta()
    older, newer = [await Running(arta.turn(ANA, task, stoppable=True)) for task in "ab"]
    _, handle = await handles(arta)
    assert await arta.answer(f"stop {handle}", ANA) == "Stopped a (Telegram direct chat)."
    assert (await older.result(), await newer.finish()) == ("stopped", "done")


@pytest.mark.parametrize("options", [{}, {"visibility": "all"}])
async def test_seeing_is_not_stopping(new_arta, options):
    arta = new_arta(operators=[OLGA.account], **options)
    running = await export(arta, shared=True)
    (handle,) = await handles(arta)
    in_ops = Origin(ANA_IN_OPS.channel, OLGA.account)
    for origin in (BO, BO_IN_OPS, in_ops, Origin(ANA_IN_OPS.channel, None)):
        for args in ("stop", f"stop {handle}", "stop AAAAAAA"):
            in_a_group = args == "stop" and origin in (BO_IN_OPS, in_ops)
            assert await arta.answer(args, origin) == NOTHING + ASK_IN_PRIVATE * in_a_group
    assert await arta.answer("stop", OLGA) == NOTHING
    assert [b.label for b in (await Chat(arta).ask(BO_IN_OPS)).buttons] == []
    assert await running.finish() == "done"


async def test_a_group_reply_neither_lists_nor_stops_work_in_other_chats(arta):
    running = await export(arta, ANA)
    (handle,) = await handles(arta, Origin("telegram:99", ANA.account, private=True))
    assert await arta.answer("stop all", ANA_IN_OPS) == NOTHING + ASK_IN_PRIVATE
    assert await arta.answer(f"stop {handle}", ANA_IN_OPS) == NOTHING
    assert await running.finish() == "done"


async def test_an_operator_stops_anyones_work_in_private_by_its_handle(new_arta):
    arta = new_arta(operators=[OLGA.account])
    running = await export(arta)
    (handle,) = await handles(arta)
    assert handle in await arta.answer("all", OLGA)
    assert (await arta.answer(f"stop {handle}", OLGA)).startswith("Stopped")
    assert await running.result() == "stopped"


async def test_a_stale_button_stops_neither_newer_work_nor_a_retry(new_arta):
    arta = new_arta()
    chat, ticket = Chat(arta), arta.job("Export", origin=ANA, stoppable=True).set_queued()
    first = await Running(arta.job_from(ticket))
    button = (await chat.ask(ANA)).buttons[0]
    await first.finish()
    retry, newer = await Running(arta.job_from(ticket)), await export(arta, ANA)
    assert (await chat.press(ANA, button)).text == NOTHING
    assert (await retry.finish(), await newer.finish()) == ("done", "done")


async def test_it_does_not_say_stopped_while_the_work_goes_on(arta, mocker):
    mocker.patch("arta_core._asking.stopping.LOOKS", (0, 0))
    with arta.job("Export", origin=ANA, stoppable=True):
        assert "has not ended yet" in (reply := (await Chat(arta).ask(ANA, "stop")).text)
        assert await job_statuses(arta) == ["stopping"]
    assert not reply.startswith("Stopped")


@pytest.mark.parametrize(
    "data", ["arta:forget", "arta:stop", "arta:link X", "arta:", "arta:all -1"]
)
async def test_a_forged_button_gets_the_usage_and_changes_nothing(arta, data):
    chat, running = Chat(arta), await export(arta, ANA)
    assert await chat.ask(ANA, chat.adapter.command_in(data)) == await chat.ask(ANA, "help")
    assert await running.finish() == "done"


async def test_the_hosts_own_buttons_are_not_taken(arta):
    assert {Chat(arta).adapter.command_in(data) for data in ("stop ABC", "", None, 5)} == {None}


async def test_a_page_has_a_button_for_the_next(new_arta):
    arta = new_arta(operators=[OLGA.account])
    chat = Chat(arta)
    for number in range(12):
        chat.overhear(Origin(f"c:{number}", None))
    (button,) = (await chat.ask(OLGA, "all")).buttons
    last = await chat.press(OLGA, button)
    assert (button.label, "page 2" in last.text, last.buttons) == ("Next", True, ())
    assert await chat.press(BO, button) == await chat.ask(BO, "help")


async def test_stop_all_stops_what_the_asker_can_see_there_and_nothing_else(new_arta):
    arta = new_arta()
    work = [await export(arta, origin) for origin in (ANA_IN_OPS, ANA_IN_OPS, ANA, BO_IN_OPS)]
    arta.job("Queued", origin=ANA_IN_OPS, stoppable=True).set_queued()
    kept = await Running(arta.job("Unstoppable", origin=ANA_IN_OPS))
    reply = await arta.answer("stop ALL", ANA_IN_OPS)
    assert [line[:9] for line in reply.splitlines()] == ["• Stopped"] * 3
    results = [await running.finish() for running in (*work, kept)]
    assert results == ["stopped", "stopped", "done", "done", "done"]


async def test_a_word_that_is_no_handle_gets_the_list(arta):
    running = await export(arta, ANA)
    assert (await arta.answer("stop Export", ANA)).startswith("What shall I stop?")
    assert await arta.answer("stop Export", BO) == NOTHING
    assert await running.finish() == "done"


@pytest.mark.parametrize("args", ["stop", "stop all"])
async def test_a_stop_takes_neither_later_work_nor_the_turn_that_asks(arta, args):
    chat = Chat(arta, stoppable=True)
    mark = chat.adapter.arrival()
    with chat.turn(ANA).running():
        async with arta.job("Its job", stoppable=True):
            with chat.adapter.outside_turns():
                reply = await chat.adapter.answer(args, ANA, private=True, arrival=mark)
        assert (reply.text, await arta.answer(args), chat.adapter.stopping) == (
            NOTHING,
            NOTHING,
            False,
        )


async def test_a_queued_turn_is_stopped_at_once_and_never_runs(new_arta):
    arta = new_arta()
    chat, ran = Chat(arta, stoppable=True), []
    turn = chat.turn(ANA)
    release = turn.queue()
    assert (await chat.ask(ANA, "stop")).text.startswith("Stopped")
    with turn.running():  # An adapter that does not look first.
        release()
        await asyncio.sleep(0)
        ran.append(True)
    assert (turn.stopping, ran) == (True, [])
    assert "stopped" in await arta.answer("", ANA_IN_OPS, private=True)


async def test_a_second_stop_is_answered_without_a_wait(arta, mocker):
    mocker.patch("arta_core._asking.stopping.LOOKS", (0,))
    with arta.job("Export", origin=ANA, stoppable=True):
        await (chat := Chat(arta)).ask(ANA, "stop")
        mocker.patch("arta_core._asking.stopping.LOOKS", (3600,))
        assert "has not ended yet" in (await asyncio.wait_for(chat.ask(ANA, "stop"), 15)).text


@pytest.mark.parametrize("digit", ["2", "۲", "٢", "２", "२"])
async def test_a_page_is_understood_in_any_scripts_digits(digit):
    arta = Arta(operators=[OLGA.account])
    for number in range(12):
        Chat(arta).overhear(Origin(f"c:{number}", None))
    assert "page 2" in await arta.answer(f"all {digit}", OLGA)


@pytest.mark.parametrize("queued", [True, False])
async def test_a_stop_spares_a_job_of_a_later_message_that_is_not_stoppable_itself(arta, queued):
    chat = Chat(arta)
    mark = chat.adapter.arrival()
    with chat.turn(ANA).running():
        job = arta.job("Export", stoppable=True)
        running = job.set_queued() if queued else await Running(job)
    reply = await chat.adapter.answer("stop all", ANA, private=True, arrival=mark)
    assert (reply.text, job.stopping) == (NOTHING, False)
    assert queued or await running.finish() == "done"


async def test_stop_all_reaches_and_truly_reports_more_than_a_row_or_the_caps_hold(arta):
    chat = Chat(arta, stoppable=True)
    turns = [chat.turn(ANA) for _ in range(12)]
    holds = [turn.queue() for turn in turns]
    jobs = [await export(arta, ANA) for _ in range(25)]
    lines = (await arta.answer("stop all", ANA, limit=9999)).splitlines()
    assert [line[:9] for line in lines] == ["• Stopped"] * (len(holds) + len(jobs))
    assert all(turn.stopping for turn in turns)


async def test_stop_all_stops_a_turn_that_would_go_on_after_its_job(arta):
    pause = Pause()

    async def handler():
        async with arta.turn(ANA, stoppable=True):
            with suppress(Stopped):
                async with arta.job("Export", stoppable=True):
                    await pause()
            await pause()

    task = asyncio.create_task(handler())
    await pause.reached()
    assert await arta.answer("stop all", ANA) == "Stopped Export (Telegram direct chat)."
    with pytest.raises(Stopped):
        await asyncio.wait_for(task, 15)


async def test_a_job_does_not_stop_itself_by_asking(arta):
    async with arta.turn(ANA), arta.job("Export", stoppable=True) as job:
        assert await arta.answer("stop") == NOTHING
        assert (await arta.stop_tool(job._work.handle)).startswith("Nothing was done")
