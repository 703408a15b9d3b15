"""A stop ends one turn or job, and the bot serves on."""

import asyncio
import threading

import pytest
from telegram.ext import (
    CommandHandler,
    ConversationHandler,
    DictPersistence,
    MessageHandler,
    filters,
)

import arta_telegram
from arta_core import Stopped
from tests.hosts import OPS, TG_ANA, TG_BO, TelegramHost
from tests.stand_ins import SILENCE
from tests.support import (
    ASK_IN_PRIVATE,
    UNSTOPPABLE,
    Pause,
    eventually,
    statuses,
    survive_a_failed_task_group,
)


@pytest.fixture
def start(telegram, stack, arta):
    """Start a stoppable bot with these handlers. It answers /ping, and lists its errors."""

    async def run(*handlers, build=lambda builder: builder, **options):
        tg = TelegramHost(telegram, stack, build)
        tg.errors = []

        async def ping(update, context):
            await update.message.reply_text("pong")

        async def on_error(update, context):
            tg.errors.append(type(context.error))

        tg.app.add_handlers([*handlers, CommandHandler("ping", ping)])
        tg.app.add_error_handler(on_error)
        arta_telegram.attach(tg.app, arta, **{"stoppable": True} | options)
        await tg.start()
        return tg

    return run


@pytest.fixture
def pause(stack):
    """It is let go before the bot is stopped."""
    pause = Pause()
    yield pause
    pause.release()


async def begin(tg, pause, text="/export", chat=None):
    tg.server.say(TG_ANA, text, chat)
    await pause.reached()


async def stop(tg, user=TG_ANA, chat=None):
    return (await tg.ask(user, "/elsewhere stop", chat)).text


async def serves_on(tg):
    return (await tg.ask(TG_ANA, "/ping")).text == "pong"


@pytest.mark.parametrize("concurrent", [False, True])
@pytest.mark.parametrize("block", [True, False])
async def test_a_stop_ends_the_handler_and_nothing_else(start, pause, arta, concurrent, block):
    tg = await start(
        CommandHandler("export", pause, block=block),
        build=lambda builder: builder.concurrent_updates(concurrent),
    )
    await begin(tg, pause)
    assert (await stop(tg)).startswith("Stopped /export")
    assert (statuses(arta), tg.errors, arta.stats()["turns"]["stopped"]) == (["idle"], [], 1)
    assert await serves_on(tg)


async def test_a_stop_overtakes_the_queue_which_then_goes_on(start, pause):
    tg = await start(CommandHandler("export", pause))
    await begin(tg, pause)
    for _ in range(3):
        tg.server.say(TG_BO, "/ping")
    tg.server.say(TG_ANA, "/elsewhere stop")
    texts = [(await tg.server.reply()).text for _ in range(4)]
    assert sorted(text.split()[0] for text in texts) == ["Stopped", "pong", "pong", "pong"]


async def test_a_handler_can_be_stopped_in_the_middle_of_a_request(start, telegram):
    async def export(update, context):
        await update.message.reply_text("begun")

    tg = await start(CommandHandler("export", export))
    telegram.fail("sendMessage", SILENCE)
    await tg.ask(TG_ANA, "/export")
    assert (await stop(tg)).startswith("Stopped")
    assert await serves_on(tg)


async def test_later_groups_are_skipped_and_the_handlers_data_is_saved(start, pause):
    persistence, later = DictPersistence(), []

    async def export(update, context):
        context.user_data["begun"] = context.chat_data["begun"] = True
        await pause()

    async def afterwards(update, context):
        later.append(update)

    tg = await start(
        CommandHandler("export", export), build=lambda builder: builder.persistence(persistence)
    )
    tg.on_update(afterwards, group=1)
    await begin(tg, pause, chat=OPS)
    await stop(tg, chat=OPS)
    await tg.app.update_persistence()
    saved = persistence.user_data[10], persistence.chat_data[-1001]
    assert (later, saved) == ([], ({"begun": True}, {"begun": True}))


async def test_a_stop_ends_the_tasks_that_were_started_for_the_update(start, pause, arta):
    async def export(update, context):
        context.application.create_task(Pause()(), update=update)
        await context.application.create_task(pause(), update=update)
        raise AssertionError("it went on")

    tg = await start(CommandHandler("export", export))
    await begin(tg, pause)
    assert (await stop(tg)).startswith("Stopped")
    assert (statuses(arta), tg.errors) == (["idle"], [])


def conversation_with(slow, **options):
    async def ask(update, context):
        await update.message.reply_text("Which?")
        return 1

    async def finish(update, context):
        await update.message.reply_text("finished")
        return ConversationHandler.END

    steps = [CommandHandler("export", slow), MessageHandler(filters.Text(["done"]), finish)]
    entries = [CommandHandler("order", ask), CommandHandler("export", slow)]
    return ConversationHandler(entries, {1: steps}, [], **options)


@pytest.mark.parametrize("limit", [None, 600])
@pytest.mark.parametrize("block", [True, False])
async def test_a_conversation_keeps_its_state_through_a_stop(start, pause, arta, block, limit):
    conversation = conversation_with(pause, block=block, conversation_timeout=limit)
    tg = await start(conversation)
    await tg.ask(TG_ANA, "/order")
    await eventually(lambda: statuses(arta) == ["waiting"])
    await begin(tg, pause)
    assert (await stop(tg)).startswith("Stopped")
    assert bool(conversation.timeout_jobs) == bool(limit and not block)
    assert ((await tg.ask(TG_ANA, "done")).text, tg.errors) == ("finished", [])


async def test_a_non_blocking_conversation_that_is_stopped_at_its_entry_never_opens(start, pause):
    tg = await start(conversation_with(pause, block=False))
    await begin(tg, pause)
    await stop(tg)
    assert (await tg.ask(TG_ANA, "/order")).text == "Which?"


@pytest.mark.parametrize("block", [True, False])
async def test_a_stopped_job_reaches_the_error_handlers_and_is_no_failure(
    start, pause, arta, block
):
    async def export(update, context):
        async with arta.job("Export", stoppable=True):
            await pause()

    tg = await start(CommandHandler("export", export, block=block), stoppable=False)
    await begin(tg, pause)
    assert (await stop(tg)).startswith("Stopped Export")
    await tg.drain()
    assert (tg.errors, statuses(arta)) == ([Stopped], ["idle"])


def turn_handle(arta):
    """A turn that only runs a job is not listed, so no reply gives its handle."""
    registry = arta._context.registry
    (turn,) = registry.tables.turns
    return registry.handle_of(turn)


@pytest.mark.parametrize("block", [True, False])
@pytest.mark.parametrize("noticed_by", ["await", "progress"])
async def test_stopping_a_turn_ends_its_job_and_runs_no_error_handler(
    start, pause, arta, block, noticed_by
):
    async def export(update, context):
        async with arta.job("Export", stoppable=True) as job:
            try:
                await pause()
            finally:
                if noticed_by == "progress":
                    job.progress(1)

    tg = await start(CommandHandler("export", export, block=block))
    await begin(tg, pause)
    assert (await tg.ask(TG_ANA, f"/elsewhere stop {turn_handle(arta)}")).text.startswith("Stopped")
    (job,) = (await arta.everything()).jobs
    assert (job.status, statuses(arta), tg.errors) == ("cancelled", ["idle"], [])
    assert await serves_on(tg)


async def test_an_error_while_cleaning_up_still_reaches_the_error_handlers(start, pause):
    async def export(update, context):
        try:
            await pause()
        finally:
            raise KeyError

    tg = await start(CommandHandler("export", export))
    await begin(tg, pause)
    await stop(tg)
    assert tg.errors == [KeyError]


async def test_stopped_is_not_said_while_the_work_goes_on(start, pause, arta):
    cleanup = Pause()

    async def export(update, context):
        try:
            await pause()
        except asyncio.CancelledError:
            await cleanup()
        await update.message.reply_text("a late success")

    tg = await start(CommandHandler("export", export))
    await begin(tg, pause)
    assert "It has not ended yet" in await stop(tg)
    assert statuses(arta) == ["stopping"]
    cleanup.release()
    await tg.drain()
    assert "/export stopped" in (await arta.everything()).as_text()


async def test_nobody_stops_another_persons_turn(start, pause, arta):
    tg = await start(CommandHandler("export", pause))
    await begin(tg, pause, chat=OPS)
    assert await stop(tg, TG_BO, OPS) == "Nothing of yours to stop there." + ASK_IN_PRIVATE
    assert statuses(arta)[0] == "active"


async def test_by_default_no_turn_can_be_stopped(start, pause, arta):
    tg = await start(CommandHandler("export", pause), stoppable=False)
    await begin(tg, pause)
    assert (await stop(tg), statuses(arta)) == (UNSTOPPABLE, ["active"])


async def test_a_host_that_calls_process_update_itself_sees_it_return(tg, arta, pause):
    tg.app.add_handler(CommandHandler("export", pause))
    arta_telegram.attach(tg.app, arta, stoppable=True)

    def process(text):
        return tg.app.process_update(tg.parse(message=tg.server.message(TG_ANA, text)))

    async with tg.app:
        running = asyncio.create_task(process("/export"))
        await pause.reached()
        await process("/elsewhere stop")
        assert (await running, running.cancelling()) == (None, 0)


async def test_the_hosts_own_cancellation_passes_through(tg, arta, pause):
    tg.app.add_handler(CommandHandler("export", pause))
    arta_telegram.attach(tg.app, arta, stoppable=True)
    async with tg.app:
        update = tg.parse(message=tg.server.message(TG_ANA, "/export"))
        running = asyncio.create_task(tg.app.process_update(update))
        await pause.reached()
        running.cancel()
        with pytest.raises(asyncio.CancelledError):
            await running


where_a_cancellation_is_fatal = pytest.mark.parametrize(
    "handler_of",
    [
        lambda slow: CommandHandler("export", slow),
        lambda slow: conversation_with(slow, block=False),
    ],
    ids=["blocking", "in a conversation"],
)


@where_a_cancellation_is_fatal
async def test_the_bot_serves_on_after_a_stop_that_follows_a_failed_task_group(
    start, pause, handler_of
):
    async def export(update, context):
        await survive_a_failed_task_group()
        await pause()

    tg = await start(handler_of(export))
    await begin(tg, pause)
    assert (await stop(tg)).startswith("Stopped")
    assert await serves_on(tg)


@where_a_cancellation_is_fatal
async def test_the_bot_serves_on_after_a_stop_has_cancelled_a_task_that_handlers_share(
    start, pause, arta, caplog, handler_of
):
    loading = []

    async def export(update, context):
        if not loading:
            loading.append(asyncio.create_task(pause()))
        await loading[0]

    tg = await start(handler_of(export))
    await begin(tg, pause)
    await stop(tg)
    tg.server.say(TG_BO, "/export")
    await eventually(lambda: arta.stats()["turns"]["failed"])
    assert [session.error for session in arta.query()] == [None, "CancelledError"]
    assert "asyncio.shield" in caplog.text
    assert (await tg.ask(TG_BO, "/ping")).text == "pong"


@pytest.mark.parametrize("concurrent", [False, 2])
async def test_a_message_that_is_stopped_in_the_queue_never_runs(start, pause, arta, concurrent):
    tg = await start(
        CommandHandler("export", pause), build=lambda b: b.concurrent_updates(concurrent)
    )
    for _ in range(tg.app.concurrent_updates):
        tg.server.say(TG_BO, "/export")
    tg.server.say(TG_ANA, "/ping")
    await eventually(lambda: sorted(statuses(arta)) == ["active", "queued"])
    assert (await stop(tg)).startswith("Stopped /ping")
    pause.release()
    await tg.drain()
    assert len(tg.server.called("sendMessage")) == 1


async def test_a_stop_of_a_handler_whose_thread_goes_on_is_not_called_stopped(start, arta):
    entered, release = threading.Event(), threading.Event()

    async def export(update, context):
        await asyncio.to_thread(lambda: entered.set() or release.wait(20))

    tg = await start(CommandHandler("export", export))
    tg.server.say(TG_ANA, "/export")
    await eventually(entered.is_set)
    assert ("Stopped" in await stop(tg), statuses(arta)) == (False, ["stopping"])
    assert await serves_on(tg)
    release.set()
    await eventually(lambda: statuses(arta) == ["idle"])


@pytest.mark.parametrize("stoppable", [False, True])
async def test_a_handler_that_the_host_cancels_was_cut_short(start, pause, arta, stoppable):
    running = []

    async def export(update, context):
        running.append(asyncio.current_task())
        await pause()

    tg = await start(CommandHandler("export", export, block=False), stoppable=stoppable)
    await begin(tg, pause)
    running[0].cancel()
    await tg.drain()
    assert "/export cut short" in (await arta.everything()).as_text()
