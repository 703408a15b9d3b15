"""Notices within one process."""

import asyncio
import re
import threading
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from arta_core import Arta, Origin
from arta_core._arta import flush
from arta_core.adapter import Undeliverable
from tests.chat import Chat, Running
from tests.support import (
    ANA,
    ANA_IN_OPS,
    ANA_ON_DISCORD,
    ASK_IN_PRIVATE,
    BO,
    BO_IN_OPS,
    PEOPLE,
    Pause,
    eventually,
    run_ready_callbacks,
    senders_rest,
)


def export(arta, origin=ANA_IN_OPS, label="Export", **options):
    return Running(arta.job(label, origin=origin, **options))


async def assert_nothing_is_owed(arta, chat, clock):
    clock.now += 3
    await senders_rest(arta)
    assert chat.notices.empty()


async def test_a_person_starts_work_on_one_platform_and_hears_of_its_end_on_another(
    new_arta, clock
):
    arta = new_arta(people=PEOPLE)
    chat, running = Chat(arta), await export(arta, ANA_ON_DISCORD)
    button = (await chat.ask(ANA)).buttons[-1]
    for _ in range(2):
        reply = await chat.press(ANA, button)
    assert (button.label, *reply.text.splitlines()) == (
        "Tell me when done",
        "I will tell you here when this ends, stalls or needs you:",
        "• Export (Discord #general)",
    )
    running.block.set_outcome("done", "412 files")
    await running.finish()
    channel, text = await chat.notice()
    assert (channel, text.count("Export"), "412 files" in text) == (ANA.channel, 1, True)
    await assert_nothing_is_owed(arta, chat, clock)


async def test_nobody_who_did_not_ask_is_told(arta, clock):
    chat = Chat(arta)
    assert "no unfinished work" in (await chat.ask(ANA, "notify")).text
    running = await export(arta, shared=True)
    assert "no unfinished work" in (await chat.ask(BO_IN_OPS, "notify")).text
    await running.finish()
    await assert_nothing_is_owed(arta, chat, clock)


async def test_a_turns_failure_is_told_even_if_the_next_turn_follows_at_once(new_arta):
    arta = new_arta()
    chat = Chat(arta)
    with suppress(TimeoutError), arta.turn(ANA_IN_OPS, "/export"):
        await chat.ask(ANA, "notify")
        raise TimeoutError
    with arta.turn(ANA_IN_OPS, "photo"):
        _, text = await chat.notice()
    assert ("/export" in text, "TimeoutError" in text, "photo" in text) == (True, True, False)


async def test_one_piece_of_work_gives_at_most_three_notices_and_the_last_is_its_end(
    new_arta, clock
):
    arta = new_arta()
    chat, told = Chat(arta), []
    with arta.job("Deploy", origin=ANA, notify=True):
        with arta.waiting("your approval"):
            told.append((await chat.notice())[1])
        clock.now += 300
        told.append((await chat.notice())[1])
        with arta.waiting("more approval"):
            await assert_nothing_is_owed(arta, chat, clock)
    told.append((await chat.notice())[1])
    assert [
        word in text for word, text in zip(("approval", "sign of life", "Done"), told, strict=True)
    ] == [True] * 3


async def test_an_inferred_wait_sends_no_notice(arta, clock):
    chat = Chat(arta)
    with arta.job("Deploy", origin=ANA, notify=True), chat.adapter.waiting():
        await assert_nothing_is_owed(arta, chat, clock)


async def test_notices_that_fall_due_together_are_one_message_and_the_next_waits_3_s(
    new_arta, clock
):
    arta = new_arta()
    chat = Chat(arta)
    with arta.job("Third", origin=ANA):
        with arta.job("First"), arta.job("Second"):
            await chat.ask(ANA, "notify")
        _, text = await chat.notice()
        assert ("First" in text, "Second" in text) == (True, True)
    clock.now -= 0.1
    await assert_nothing_is_owed(arta, chat, clock)
    clock.now += 0.2
    assert "Third" in (await chat.notice())[1]


async def test_a_notice_in_a_group_covers_only_that_chat_and_names_its_asker(arta):
    chat, here, private = Chat(arta), await export(arta), await export(arta, ANA, "Secret")
    reply = await chat.adapter.answer("notify", ANA_IN_OPS, private=True)
    await private.finish()
    await here.finish()
    channel, text = await chat.notice()
    assert (channel, text[:3], "Secret" in reply.text + text) == (ANA_IN_OPS.channel, "Ana", False)


async def test_where_replies_are_ephemeral_the_reply_says_that_it_comes_directly(arta):
    chat, running = Chat(arta, place="direct"), await export(arta, ANA)
    assert "direct message" in (await chat.adapter.answer("notify", ANA_IN_OPS, private=True)).text
    await running.finish()
    assert "Export" in (await chat.notice())[1]


async def test_where_no_notice_can_go_it_says_so_and_offers_no_button(arta):
    running = await export(arta, ANA)
    assert "cannot send" in await arta.answer("notify", ANA)
    chat = Chat(arta, place=None)
    assert (
        "cannot send" in (await chat.ask(ANA, "notify")).text,
        (await chat.ask(ANA)).buttons,
    ) == (True, ())
    await running.finish()


@pytest.mark.parametrize(
    "ending", ["asker forgets", "owner forgets", "unlink", "asker leaves", "owner leaves"]
)
async def test_a_request_ends_with_forget_a_departure_or_the_right_to_see(new_arta, clock, ending):
    arta = new_arta(people={} if ending == "unlink" else PEOPLE)
    await arta.link(ANA.account, ANA_ON_DISCORD.account)
    chat, running = Chat(arta), await export(arta, ANA_ON_DISCORD)
    await chat.ask(ANA, "notify")
    who = ANA_ON_DISCORD if ending.startswith("owner") else ANA
    if ending.endswith("leaves"):
        chat.adapter.end_sessions([who.channel], via=who.via, account=who.account)
    else:
        await arta.answer("unlink" if ending == "unlink" else "forget", who)
    await running.finish()
    await assert_nothing_is_owed(arta, chat, clock)


async def test_a_request_follows_its_chat_to_a_new_id(arta):
    chat, running = Chat(arta), await export(arta)
    await chat.ask(ANA_IN_OPS, "notify")
    chat.adapter.move_channel(ANA_IN_OPS.channel, "telegram:-2")
    await running.finish()
    assert (await chat.notice())[0] == "telegram:-2"


async def test_a_turn_is_told_of_after_its_chat_has_got_a_new_id(new_arta):
    arta = new_arta()
    chat = Chat(arta)
    with arta.turn(ANA_IN_OPS, "Export"):
        await chat.ask(ANA, "notify")
        chat.adapter.move_channel(ANA_IN_OPS.channel, "telegram:-2")
        await senders_rest(arta)
    assert "Ended: Export" in (await chat.notice())[1]


async def test_a_429_holds_up_its_own_chat_and_no_other(new_arta, clock):
    arta = new_arta()
    chat = Chat(arta)
    chat.refusals.append(Undeliverable(retry_after=30))
    await (await export(arta, ANA, notify=True)).finish()
    await senders_rest(arta)
    await (await export(arta, BO, notify=True)).finish()
    assert (await chat.notice())[0] == BO.channel
    clock.now += 26
    await assert_nothing_is_owed(arta, chat, clock)
    clock.now += 1
    assert await chat.notice() == (ANA.channel, "Done: Export (Telegram direct chat)")


async def test_a_429_still_holds_once_the_bot_has_started_again(arta, clock):
    chat = Chat(arta)
    chat.refusals.append(Undeliverable(retry_after=30))
    await (await export(arta, ANA, notify=True)).finish()
    await senders_rest(arta)
    await chat.adapter.finish_notices(last=False)
    chat.adapter.send_notices(ANA.via)
    await senders_rest(arta)
    assert chat.notices.empty()
    clock.now += 30
    assert (await chat.notice())[0] == ANA.channel


async def test_in_a_group_no_work_to_tell_of_is_no_word_about_other_chats(arta):
    chat, running = Chat(arta), await export(arta, ANA)
    assert (await chat.ask(ANA_IN_OPS, "notify")).text.endswith(ASK_IN_PRIVATE)
    await running.finish()


async def test_what_surely_did_not_arrive_is_tried_with_growing_pauses_for_a_day(
    arta, clock, caplog
):
    chat, tries = Chat(arta), []

    async def refuse(asker, text):
        tries.append(clock.now)
        raise Undeliverable(retry_after=0)

    chat.send_notice = refuse
    await (await export(arta, ANA, notify=True)).finish()
    for step in (0, 3, 3, 3, 12, 86_000, 400, 400):
        clock.now += step
        await senders_rest(arta)
    assert [time - tries[0] for time in tries] == [0, 3, 9, 21, 86_021]
    assert "a notice is dropped: the platform has refused it for a day" in caplog.text


async def test_a_429_does_not_bring_back_a_request_that_was_forgotten_meanwhile(arta):
    chat, sending = Chat(arta), Pause()

    async def refuse(asker, text):
        await sending()
        raise Undeliverable(retry_after=600)

    chat.send_notice = refuse
    await (await export(arta, ANA, notify=True)).finish()
    await sending.reached()
    await arta.answer("forget", ANA)
    sending.release()
    await senders_rest(arta)
    assert not await arta._backend.group(f"notice/{ANA.via}")


async def test_a_closed_chat_is_dropped_with_all_its_requests(arta, clock):
    chat, later = Chat(arta), await export(arta, ANA, notify=True)
    chat.refusals.append(Undeliverable(closed=True))
    await (await export(arta, ANA, notify=True)).finish()
    await eventually(lambda: not chat.refusals)
    await later.finish()
    await assert_nothing_is_owed(arta, chat, clock)


async def test_what_may_have_arrived_is_sent_once_more_and_says_so(new_arta, clock):
    arta = new_arta()
    chat = Chat(arta)
    chat.refusals.append(Undeliverable())
    await (await export(arta, ANA, notify=True)).finish()
    await senders_rest(arta)
    clock.now += 3
    warning, news = (await chat.notice())[1].splitlines()
    assert ("repeat" in warning, news) == (True, "Done: Export (Telegram direct chat)")
    await assert_nothing_is_owed(arta, chat, clock)


async def test_it_is_not_sent_a_third_time_and_the_log_says_so(arta, clock, caplog, expect_faults):
    chat = Chat(arta)
    chat.refusals += [TimeoutError(), Undeliverable()]
    await (await export(arta, ANA, notify=True)).finish()
    for _ in range(3):
        await senders_rest(arta)
        clock.now += 300
    await assert_nothing_is_owed(arta, chat, clock)
    assert (chat.refusals, "may not have arrived" in caplog.text) == ([], True)


async def test_a_send_that_hangs_holds_up_nobody_else(arta):
    chat, hanging = Chat(arta), Pause()
    send = chat.send_notice
    chat.send_notice = lambda asker, text: hanging() if asker == ANA else send(asker, text)
    await (await export(arta, ANA, notify=True)).finish()
    await hanging.reached()
    await (await export(arta, BO, notify=True)).finish()
    assert (await chat.notice())[0] == BO.channel
    hanging.release()


@pytest.mark.parametrize("kind", ["notify=True", "asked for", "turn"])
async def test_later_outcomes_push_out_none_that_is_owed(new_arta, clock, kind):
    arta = new_arta()
    first = Chat(arta)

    def work(label, **options):
        return arta.turn(ANA, label) if kind == "turn" else arta.job(label, origin=ANA, **options)

    with work("Owed", notify=kind == "notify=True"):
        if kind != "notify=True":
            await first.ask(ANA, "notify")
        first.attachment.detach()
        await senders_rest(arta)
    for _ in range(25):
        clock.now += 1
        with work("Later"):
            await arta.elsewhere()
    await flush(arta)
    text = (await Chat(arta).notice())[1]
    assert text == f"{'Ended' if kind == 'turn' else 'Done'}: Owed (Telegram direct chat)"


async def test_a_message_that_cannot_hold_all_the_news_leaves_the_rest_for_the_next(arta, clock):
    chat, told = Chat(arta), []
    chat.reply_limit = 200
    with ExitStack() as jobs:
        for number in range(12):
            jobs.enter_context(arta.job(f"Export {number}", origin=ANA, notify=True))
    while len(told) < 12:
        told += re.findall(r"Done: Export (\d+)", (await chat.notice())[1])
        clock.now += 3
    assert sorted(map(int, told)) == list(range(12))


async def test_notify_with_a_handle_asks_about_that_work_alone(new_arta, clock):
    arta = new_arta()
    chat, wanted = Chat(arta), await export(arta, ANA, "Wanted", stoppable=True)
    other, handle = await export(arta, ANA, "Other"), (await chat.ask(ANA)).buttons[0].data[-7:]
    assert "no unfinished work" in (await chat.ask(BO, f"notify {handle}")).text
    assert "Other" not in (await chat.ask(ANA, f"notify {handle.lower()}")).text
    await asyncio.gather(other.finish(), wanted.finish())
    assert await chat.notice() == (ANA.channel, "Done: Wanted (Telegram direct chat)")
    await assert_nothing_is_owed(arta, chat, clock)


async def test_notify_off_ends_the_askers_requests_and_nobody_elses(new_arta, clock):
    arta = new_arta()
    chat, work = Chat(arta), [await export(arta, ANA)]
    await chat.ask(ANA, "notify")
    ticket = arta.job("Queued", origin=ANA, notify=True).set_queued()
    work += [await export(arta, origin, notify=True) for origin in (ANA, BO)]
    assert "cancelled" in (await chat.ask(ANA, "notify off")).text
    assert "not waiting" in (await chat.ask(ANA, "notify off")).text
    for running in [*work, await Running(arta.job_from(ticket))]:
        await running.finish()
    assert (await chat.notice())[0] == BO.channel
    await assert_nothing_is_owed(arta, chat, clock)


@pytest.mark.parametrize("late", [0, 23 * 3600])
async def test_a_ticket_carries_its_request(new_arta, clock, late):
    arta = new_arta()
    chat, queuer = Chat(arta), arta if late else Arta("agent")  # Or a restart has lost it.
    ticket = queuer.job("Digest", origin=ANA, notify=True).set_queued()
    await senders_rest(arta)
    clock.now += late
    await senders_rest(arta)
    await (await Running(arta.job_from(ticket))).finish()
    assert (await chat.notice())[1] == "Done: Digest (Telegram direct chat)"
    await assert_nothing_is_owed(arta, chat, clock)


async def test_a_try_that_will_be_repeated_is_no_news(new_arta, clock):
    arta = new_arta()
    chat, ticket = Chat(arta), arta.job("Digest", origin=ANA, notify=True).set_queued()
    for _ in range(3):
        with suppress(KeyError):
            async with arta.job_from(ticket) as job:
                job.set_queued()
                raise KeyError
        await assert_nothing_is_owed(arta, chat, clock)
    await (await Running(arta.job_from(ticket))).finish()
    assert (await chat.notice())[1] == "Done: Digest (Telegram direct chat)"
    await assert_nothing_is_owed(arta, chat, clock)


@pytest.mark.parametrize("how", ["async with", "finish_notices"])
async def test_a_shutdown_sends_what_is_due_without_waiting_for_the_chats_pause(new_arta, how):
    arta = new_arta()
    chat = Chat(arta)
    await (await export(arta, ANA, "First", notify=True)).finish()
    await chat.notice()
    await (await export(arta, ANA, "Last", notify=True)).finish()
    await (arta.__aexit__() if how == "async with" else chat.adapter.finish_notices())
    assert chat.notices.get_nowait() == (ANA.channel, "Done: Last (Telegram direct chat)")
    assert not await arta._backend.group(f"notice/{ANA.via}")


async def test_a_turn_that_asks_for_a_notice_is_not_its_subject(arta):
    Chat(arta)
    with arta.turn(ANA):
        assert "no unfinished work" in await arta.answer("notify")


async def test_a_cancelled_queued_job_is_told_of(arta):
    chat, job = Chat(arta), arta.job("Digest", origin=ANA, notify=True)
    job.set_queued()
    await arta.stop(job.id)
    assert "stopped" in (await chat.notice())[1].lower()


async def test_past_the_cap_requests_are_refused_and_the_reply_says_so(new_arta):
    arta = new_arta()
    chat = Chat(arta)
    for _ in range(100):
        arta.job("Queued", origin=ANA).set_queued()
    assert "at most 100" not in (await chat.ask(ANA, "notify")).text
    with arta.job("One more", origin=ANA):
        reply = (await chat.ask(ANA, "notify")).text
    assert ("at most 100" in reply, "One more" in reply) == (True, False)


@pytest.mark.parametrize("origin", [None, replace(ANA, via=None), Origin("c", None, via="v")])
def test_notify_without_an_account_or_a_bot_warns_once(arta, caplog, origin):
    for _ in range(2):
        with arta.job("Export", origin=origin, notify=True):
            pass
    (record,) = caplog.records
    assert "notify=True" in record.getMessage()


async def test_a_detached_bot_sends_nothing_and_the_next_one_takes_over(arta):
    first, running = Chat(arta), await export(arta, ANA)
    await first.ask(ANA, "notify")
    first.attachment.detach()
    await running.finish()
    await senders_rest(arta)
    assert ("Export" in (await Chat(arta).notice())[1], first.notices.empty()) == (True, True)


async def test_a_request_lasts_although_its_bot_never_runs_for_a_whole_day(arta, clock):
    due = datetime.fromtimestamp(clock.now + 10 * 86400, UTC)
    ticket = arta.job("Digest", origin=ANA, notify=True).set_queued(due)
    for _ in range(10):
        chat = Chat(arta)
        await senders_rest(arta)
        chat.attachment.detach()
        clock.now += 23 * 3600
    chat = Chat(arta)
    await (await Running(arta.job_from(ticket))).finish()
    assert "Digest" in (await chat.notice())[1]


def test_a_loop_that_closes_right_after_the_news_is_left_no_task(arta):
    async def last_moments():
        chat = Chat(arta)
        with arta.job("Export", origin=ANA):
            await chat.ask(ANA, "notify")
            await senders_rest(arta)
        await run_ready_callbacks()

    with closing(asyncio.new_event_loop()) as loop:  # Libraries close theirs without cancelling.
        loop.run_until_complete(last_moments())
        assert asyncio.all_tasks(loop) == set()


async def test_a_turn_that_is_silent_for_an_hour_is_lost_contact_until_its_end(arta, clock):
    chat = Chat(arta)
    with suppress(KeyError), arta.turn(ANA, "Export"), arta.waiting():
        await chat.ask(ANA, "notify")
        await senders_rest(arta)
        clock.now += 3600
        assert (await chat.notice())[1].startswith("Lost contact")
        raise KeyError
    clock.now += 3
    assert (await chat.notice())[1].startswith("Failed: Export")


async def test_what_a_later_chance_may_send_is_logged_only_at_the_detach(arta, caplog):
    chat, running = Chat(arta), await export(arta, ANA, notify=True)
    await chat.adapter.finish_notices(last=False)
    assert "still owed" not in caplog.text
    chat.attachment.detach()
    assert "with no store to keep them: 1" in caplog.text
    await running.finish()


async def test_what_a_shutdown_without_a_store_leaves_owed_is_logged(arta, caplog):
    chat, running = Chat(arta), await export(arta, ANA, notify=True)
    await chat.adapter.finish_notices()
    assert "still owed at this shutdown, with no store to keep them: 1" in caplog.text
    await running.finish()


async def test_allow_is_asked_on_the_bots_own_thread():
    threads = set()
    arta = Arta(allow=lambda origin: threads.add(threading.current_thread()) or True)
    chat = Chat(arta)
    await (await export(arta, ANA, notify=True)).finish()
    await chat.notice()
    assert threads == {threading.current_thread()}
