"""A session reads "waiting" while a ConversationHandler is open for it."""

import asyncio
from datetime import UTC, datetime

import pytest
from apscheduler.events import EVENT_JOB_EXECUTED
from telegram.ext import (
    CallbackQueryHandler,
    CommandHandler,
    ConversationHandler,
    MessageHandler,
    filters,
)

import arta_telegram
from tests.hosts import OPS, TG_ANA, TG_BO
from tests.support import Pause, run_ready_callbacks, statuses, tasks

END = ConversationHandler.END
pytestmark = pytest.mark.filterwarnings("ignore:Using `conversation_timeout` with nested")


def to(state):
    async def callback(update, context):
        if isinstance(state, type):
            raise state
        return state

    return callback


def on(text, state):
    return MessageHandler(filters.Text([text]), to(state))


def order(**options):
    steps = [on("next", 2), on("same", None), on("crash", KeyError), on("done", END)]
    entries = [CommandHandler("order", to(1)), CommandHandler("closed", to(END))]
    return ConversationHandler(entries, {1: steps, 2: steps}, [], **options)


async def time_out(tg, conversation):
    """Have the scheduler run the timeout now."""
    (job,) = conversation.timeout_jobs.values()
    ran = asyncio.Event()
    tg.app.job_queue.scheduler.add_listener(lambda event: ran.set(), EVENT_JOB_EXECUTED)
    job.job.modify(next_run_time=datetime.now(UTC))
    await asyncio.wait_for(ran.wait(), 10)


@pytest.fixture
def talk(tg, arta):
    """Start the bot with a conversation. Return Ana's status after each of her messages."""

    async def run(conversation, *texts, chat=None, **options):
        tg.app.add_handler(conversation)
        tg.attachment = arta_telegram.attach(tg.app, arta, **options)
        await tg.start(poll=False)
        seen = []
        for text in texts:
            await tg.hear(TG_ANA, text, chat)
            seen += statuses(arta)
        return seen

    return run


blocking_or_not = pytest.mark.parametrize("block", [True, False])


@blocking_or_not
async def test_a_conversation_waits_until_it_ends(talk, block):
    seen = await talk(order(block=block), "/order", "next", "same", "unrelated", "done")
    assert seen == ["waiting"] * 4 + ["idle"]


@blocking_or_not
async def test_a_conversation_that_ends_at_once_never_waits(talk, block):
    assert await talk(order(block=block), "/closed") == ["idle"]


@blocking_or_not
async def test_an_error_shows_and_leaves_the_conversation_open(talk, block):
    seen = await talk(order(block=block), "/order", "crash", "same")
    assert seen == ["waiting", "failed", "waiting"]


async def test_a_non_blocking_step_is_active_until_it_returns(talk, tg, arta):
    pause = Pause()

    async def slow(update, context):
        await pause()
        return 1

    conversation = ConversationHandler([CommandHandler("order", slow)], {1: []}, [], block=False)
    assert await talk(conversation, "/order", "hello?") == ["active", "active"]
    pause.release()
    await run_ready_callbacks()
    assert statuses(arta) == ["waiting"]


@blocking_or_not
async def test_a_timeout_ends_the_wait(talk, tg, arta, block):
    conversation = order(block=block, conversation_timeout=600)
    assert await talk(conversation, "/order", "same") == ["waiting"] * 2
    await time_out(tg, conversation)
    assert statuses(arta) == ["idle"]


async def test_a_wait_is_forgotten_after_idle_ttl(talk, arta, clock):
    await talk(order(), "/order")
    clock.now += 3601
    assert arta.query() == []


async def test_chatter_leaves_the_wait_and_its_task_in_place(talk, arta):
    assert await talk(order(), "/order", "lol", chat=OPS) == ["waiting"] * 2
    assert tasks(arta) == ["/order"]


@pytest.mark.parametrize("track", [None, arta_telegram.is_addressed])
async def test_an_unaddressed_answer_ends_the_wait(talk, track):
    assert await talk(order(), "/order", "done", chat=OPS, track=track) == ["waiting", "idle"]


async def test_another_topic_can_end_the_wait(talk, tg, arta):
    await talk(order())
    for topic, text in ((7, "/order"), (8, "lol")):
        await tg.hear(TG_ANA, text, OPS, is_topic_message=True, message_thread_id=topic)
    assert statuses(arta) == ["waiting", "idle"]
    await tg.hear(TG_ANA, "done", OPS, is_topic_message=True, message_thread_id=8)
    assert statuses(arta) == ["idle", "idle"]


async def test_a_whole_chats_conversation_waits_for_who_last_moved_it_on(talk, tg, arta):
    await talk(order(per_user=False), "/order", chat=OPS)
    await tg.hear(TG_BO, "lol", OPS)
    assert statuses(arta) == ["waiting", "idle"]
    await tg.hear(TG_BO, "next", OPS)
    assert statuses(arta) == ["idle", "waiting"]


async def test_a_conversation_of_buttons_waits_through_a_message(talk, tg, arta):
    states = {1: [CallbackQueryHandler(to(END))]}
    await talk(ConversationHandler([CallbackQueryHandler(to(1))], states, [], per_message=True))
    menu = tg.server.message(tg.server.me, "Menu", OPS)
    await tg.handle(callback_query=tg.server.callback_query(TG_ANA, menu, "open"))
    await tg.hear(TG_ANA, "@arta_bot hi", OPS)
    assert statuses(arta) == ["waiting"]
    await tg.handle(callback_query=tg.server.callback_query(TG_ANA, menu, "close"))
    assert statuses(arta) == ["idle"]


async def test_a_session_waits_while_any_of_its_conversations_is_open(talk, tg, arta):
    timed = order(conversation_timeout=600)
    tg.app.add_handler(order(), group=1)
    await talk(timed, "/order")
    await time_out(tg, timed)
    assert statuses(arta) == ["waiting"]


def menu_around(child):
    return ConversationHandler([CommandHandler("menu", to(1))], {1: [child]}, [on("quit", END)])


async def test_a_child_that_its_parent_left_behind_does_not_wait(talk):
    assert await talk(menu_around(order()), "/menu", "/order", "quit") == [
        "waiting",
        "waiting",
        "idle",
    ]


@blocking_or_not
@pytest.mark.parametrize(
    ("mapping", "status"),
    [
        pytest.param(None, "idle", id="nowhere"),
        pytest.param({END: END}, "idle", id="to the parent's end"),
        pytest.param({END: 1}, "waiting", id="back to the menu"),
    ],
)
async def test_a_child_that_ends_leaves_a_wait_only_if_it_leads_on(talk, block, mapping, status):
    child = order(block=block, map_to_parent=mapping)
    seen = await talk(menu_around(child), "/menu", "/order", "done", "thanks")
    assert seen == ["waiting", "waiting", status, status]


async def test_a_child_that_has_ended_can_be_entered_again(talk):
    seen = await talk(menu_around(order()), "/menu", "/order", "done", "/order")
    assert seen == ["waiting", "waiting", "idle", "waiting"]


@pytest.mark.filterwarnings("ignore:.* which is unknown to the ConversationHandler")
async def test_a_state_that_no_handler_is_for_awaits_nothing(talk):
    assert await talk(ConversationHandler([CommandHandler("order", to(7))], {}, []), "/order") == [
        "idle"
    ]


async def test_a_goodbye_in_a_state_that_can_only_start_over_is_an_answer(talk, arta):
    async def goodbye(update, context):
        await update.message.reply_text("Bye.")
        return "bye"

    start = to(1)
    entry, leave = CommandHandler("order", to(1)), CommandHandler("stop", goodbye)
    child = ConversationHandler([entry], {1: []}, [leave], map_to_parent={"bye": "stopped"})
    states = {1: [child], "stopped": [CommandHandler("start", start)]}
    parent = ConversationHandler([CommandHandler("start", start)], states, [])
    assert await talk(parent, "/start", "/order", "/stop") == ["waiting", "waiting", "idle"]
    assert "/stop, answered" in (await arta.everything()).as_text()


async def test_a_childs_timeout_leaves_its_parent_waiting(talk, tg, arta):
    child = order(conversation_timeout=600)
    await talk(menu_around(child), "/menu", "/order")
    await time_out(tg, child)
    assert statuses(arta) == ["waiting"]


async def test_a_child_among_the_entry_points_waits_by_itself(talk):
    assert await talk(ConversationHandler([order()], {}, []), "/order", "done") == [
        "waiting",
        "idle",
    ]


async def test_the_wait_does_not_claim_to_be_for_the_asker(talk, tg):
    await talk(order(), "/order", chat=OPS)
    await tg.hear(TG_ANA, "/elsewhere")
    assert (await tg.server.reply()).text.startswith("Waiting\n• Telegram Ops: /order")


async def test_detach_ends_the_waits_that_it_can_no_longer_follow(talk, tg, arta):
    await talk(order(), "/order")
    tg.attachment.detach()
    assert statuses(arta) == ["idle"]


async def test_a_conversation_that_the_host_has_removed_no_longer_waits(talk, tg, arta):
    conversation = order()
    assert await talk(conversation, "/order") == ["waiting"]
    tg.app.remove_handler(conversation)
    await tg.hear(TG_ANA, "hello")
    assert statuses(arta) == ["idle"]
