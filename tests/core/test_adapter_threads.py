"""A turn that turns out to be in a thread, and facts that an adapter keeps for its next run."""

import asyncio
from dataclasses import replace

import pytest

from tests.chat import Chat
from tests.support import ANA, ANA_IN_OPS, eventually

IN_THREAD = replace(ANA_IN_OPS, thread="7")


@pytest.fixture
async def chat(arta):
    return Chat(arta)


def by_thread(arta):
    return {session.thread: session.status for session in arta.query()}


@pytest.mark.parametrize("has_ended", [False, True])
async def test_a_turn_takes_its_outcome_along_and_leaves_no_session_behind(arta, chat, has_ended):
    turn = chat.turn(ANA_IN_OPS)
    with turn.running():
        if not has_ended:
            chat.adapter.move_to_thread(turn, "7")
            assert (arta.origin(), by_thread(arta)) == (IN_THREAD, {"7": "active"})
        arta.set_waiting()
    chat.adapter.move_to_thread(turn, "7")
    assert by_thread(arta) == {"7": "waiting"}
    assert {name: n for name, n in arta.stats()["sessions"].items() if n} == {"waiting": 1}


@pytest.mark.parametrize("has_ended", [False, True])
async def test_what_a_later_turn_has_left_in_the_chat_stays(arta, chat, clock, has_ended):
    first = chat.turn(ANA_IN_OPS)
    release = first.hold()
    if has_ended:
        release()
    clock.now += 1
    with chat.turn(ANA_IN_OPS).running():
        arta.set_waiting()
    chat.adapter.move_to_thread(first, "7")
    release()
    assert by_thread(arta) == {None: "waiting", "7": "idle"}


async def test_a_wait_that_has_been_answered_in_the_chat_does_not_return_in_a_thread(arta, chat):
    first = chat.turn(ANA_IN_OPS)
    with first.running():
        arta.set_waiting()
    with chat.turn(ANA_IN_OPS).running():
        pass
    chat.adapter.move_to_thread(first, "7")
    assert set(by_thread(arta).values()) == {"idle"}


async def test_its_jobs_go_along_and_can_be_asked_about_in_the_thread(arta, chat):
    turn = chat.turn(ANA_IN_OPS)
    with turn.running():
        arta.job("Later").set_queued()
        with arta.job("Now"):
            chat.adapter.move_to_thread(turn, "7")
            text = (await chat.ask(IN_THREAD)).text
            assert ("Later" in text, "Now" in text, by_thread(arta)) == (
                True,
                True,
                {"7": "active"},
            )


async def test_a_notice_finds_a_turn_that_has_moved(new_arta):
    chat = Chat(arta := new_arta(), place="direct")
    turn = chat.turn(ANA_IN_OPS)
    with turn.running():
        await chat.ask(ANA_IN_OPS, "notify")
        chat.adapter.move_to_thread(turn, "7")
        arta.fail()
    assert (await chat.notice())[1].startswith("Failed: text message")


async def test_a_platforms_stop_button_spares_other_threads_and_later_turns(arta):
    chat = Chat(arta, stoppable=True)
    turns = [chat.turn(origin) for origin in (IN_THREAD, ANA_IN_OPS)]
    stopping = chat.adapter.stop_turns(IN_THREAD)
    turns.append(chat.turn(IN_THREAD))
    holds = [turn.hold() for turn in turns]
    assert (await stopping, [turn.stopping for turn in turns]) == (True, [True, False, False])
    holds.clear()
    assert not await chat.adapter.stop_turns(IN_THREAD)


async def test_a_turn_whose_handlers_task_is_cancelled_is_cut_short(arta, chat):
    task = asyncio.create_task(asyncio.Event().wait())
    chat.turn(ANA_IN_OPS).hold_until(task)
    task.cancel()
    await asyncio.wait([task])
    assert "cut short" in (await chat.ask(ANA)).text


async def test_facts_are_recalled_by_key_from_the_newest(new_arta, clock):
    adapter = Chat(new_arta()).adapter
    for key, value in [("a", "1"), ("b", "2"), ("a", "3 4"), ("a", "1")]:
        clock.now += 1
        adapter.remember(key, value)
    assert [await adapter.recall(key) for key in "abc"] == [["3 4", "1"], ["2"], []]


async def test_a_fact_reaches_a_store_that_was_away_and_one_that_comes_back_empty(
    redis_server, stack, mocker
):
    from arta_core import Arta, StoreUnavailable
    from arta_redis import RedisStore

    async def is_known():
        try:
            return await reader.recall("a") == ["1"]
        except StoreUnavailable:
            return False

    mocker.patch("arta_core._adapting.facts.RETRY_AFTER", 0.05)
    artas = [Arta(store=RedisStore(redis_server.url)) for _ in range(2)]
    writer, reader = [Chat(await stack.enter_async_context(each)).adapter for each in artas]
    redis_server.stop()
    writer.remember("a", "1")
    redis_server.start()
    await eventually(is_known)
    redis_server.stop()
    redis_server.start()
    await eventually(is_known)
