"""A host behaves the same with ARTA, without it, and with each of ARTA's steps broken."""

import inspect
from functools import partial

import pytest
from telegram import InlineKeyboardButton, InlineKeyboardMarkup
from telegram.ext import (
    ApplicationHandlerStop,
    BaseHandler,
    CallbackQueryHandler,
    CommandHandler,
    ConversationHandler,
    DictPersistence,
    MessageHandler,
    filters,
)

import arta_telegram
from arta_core import Arta
from tests.faults import broken, steps_taken
from tests.hosts import OPS, TG_ANA, TG_BO, TelegramHost
from tests.support import MARKER, Pause, eventually

TEXTS = ["/start", "Ana", "hi", "/crash", "/unknown", "/later", "/start"]
REPLIES = [
    "Your name?",
    "Hello, Ana",
    "echo: hi",
    "error: KeyError",
    "echo: /unknown",
    "later",
    "Your name?",
    "pressed: yes",
    "Hello, Ana again",
]
STRANGER = 13
YES = InlineKeyboardMarkup([[InlineKeyboardButton("Yes", callback_data="yes")]])


def add_handlers(application, sent):
    def saying(text, state=None):
        async def callback(update, context):
            message = update.effective_message
            context.user_data["count"] = context.user_data.get("count", 0) + 1
            await context.bot.send_message(message.chat_id, "…", reply_markup=YES)
            data = update.callback_query and update.callback_query.data
            sent.append(text.format(message.text, type(context.error).__name__, data))
            return state

        return callback

    async def guard(update, context):
        raise ApplicationHandlerStop

    async def crash(update, context):
        raise KeyError

    conversation = ConversationHandler(
        [CommandHandler("start", saying("Your name?", 1))],
        {1: [MessageHandler(filters.TEXT, saying("Hello, {}", ConversationHandler.END))]},
        [],
        name="names",
        persistent=True,
        conversation_timeout=600,
    )
    application.add_handler(MessageHandler(filters.User(TG_BO["id"]), guard), group=-1)
    application.add_handlers(
        [
            conversation,
            CommandHandler("crash", crash),
            CommandHandler("later", saying("later"), block=False),
            CallbackQueryHandler(saying("pressed: {2}"), "yes"),
            MessageHandler(filters.TEXT & ~filters.Regex("elsewhere"), saying("echo: {}")),
        ]
    )
    application.add_error_handler(saying("error: {1}"))


async def run_telegram_host(telegram, stack, arta, concurrent=1, **options):
    """Return what the host sent and stored. With *arta*, a stranger also uses the command."""
    persistence, sent = DictPersistence(), []
    tg = TelegramHost(
        telegram, stack, lambda b: b.persistence(persistence).concurrent_updates(concurrent)
    )
    add_handlers(tg.app, sent)
    if arta:
        arta_telegram.attach(tg.app, arta, **options)
    telegram.calls.clear()
    await tg.start(poll=False)
    await tg.app.bot.get_updates(allowed_updates=["message", "callback_query"])
    for number, text in enumerate(TEXTS, 1):
        await tg.hear(TG_BO, text)
        await tg.hear(TG_ANA, text)
        await eventually(lambda number=number: len(sent) == number)
    if arta:
        stranger = telegram.user(STRANGER, "Cy")
        await tg.hear(stranger, "/elsewhere")
        press = telegram.callback_query(stranger, telegram.message(stranger), "arta:stop X")
        await tg.handle(callback_query=press)
    await tg.handle(callback_query=telegram.callback_query(TG_ANA, telegram.message(TG_ANA), "yes"))
    await tg.handle(edited_message=telegram.message(TG_ANA, "Ana again"))
    topic = {"is_topic_message": True, "message_thread_id": 7}
    await tg.hear(TG_ANA, None, OPS, forum_topic_edited={"name": "Deploys"}, **topic)
    await tg.hear(TG_ANA, None, OPS, left_chat_member=TG_ANA)
    await tg.stop()
    assert sent == REPLIES
    calls = [
        call
        for call in telegram.calls
        if call.params.get("chat_id") != STRANGER and call.name != "answerCallbackQuery"
    ]
    return calls, persistence.user_data, persistence.chat_data, persistence.conversations


@pytest.fixture
def run_host(telegram, stack):
    return partial(run_telegram_host, telegram, stack)


@pytest.mark.parametrize("concurrent", [1, 4])
@pytest.mark.parametrize("stoppable", [False, True])
async def test_a_host_makes_the_same_calls_and_stores_the_same(
    run_host, telegram, arta, concurrent, stoppable
):
    assert await run_host(None, concurrent) == await run_host(arta, concurrent, stoppable=stoppable)
    answered = [sent for sent in telegram.called("sendMessage") if sent["chat_id"] == STRANGER]
    assert (len(answered), len(telegram.called("answerCallbackQuery"))) == (2, 1)


async def test_a_fault_in_any_step_never_reaches_the_host(run_host, expect_faults):
    without = await run_host(None)
    with steps_taken() as steps:
        await run_host(Arta(), stoppable=True)
    assert {"queue an update", "read a press", "read a conversation", "run the guards"} <= set(
        steps
    )
    for step in steps:
        expect_faults.clear()
        with broken(step):
            assert await run_host(Arta(), stoppable=True) == without, step
        assert f"could not {step} (ZeroDivisionError)" in expect_faults


async def test_a_core_that_fails_at_every_call_never_reaches_the_host(run_host, expect_faults):
    def broken_clock():
        raise ZeroDivisionError(MARKER)

    assert await run_host(None) == await run_host(Arta(clock=broken_clock), stoppable=True)
    assert all(fault.endswith("(ZeroDivisionError)") for fault in expect_faults)


def hooked_parts(application):
    scheduler = application.job_queue.scheduler
    return (
        [type(part) for part in (application, application.bot, application.update_processor)],
        [name for name, value in vars(application.update_queue).items() if callable(value)],
        BaseHandler.handle_update,
        list(scheduler._listeners),
        dict(application.handlers),
    )


@pytest.mark.parametrize("times", [1, 2])
async def test_detach_undoes_each_hook(tg, arta, times):
    tg.app.add_handler(CommandHandler("slow", Pause()), group=1)
    await tg.start()
    before = hooked_parts(tg.app)
    attachment = arta_telegram.attach(tg.app, arta, stoppable=True)
    await tg.ask(TG_ANA)
    await tg.drain()
    for _ in range(times):
        attachment.detach()
    assert hooked_parts(tg.app) == before


def test_a_web_framework_still_knows_process_update_for_async(tg, arta):
    arta_telegram.attach(tg.app, arta)
    assert inspect.iscoroutinefunction(tg.app.process_update)


def test_a_library_without_a_needed_part_is_refused_and_left_alone(tg, arta, monkeypatch):
    before = hooked_parts(tg.app)
    monkeypatch.delattr(ConversationHandler, "_get_key")
    with pytest.raises(RuntimeError, match=r"has no _get_key; it works with 20\.8"):
        arta_telegram.attach(tg.app, arta)
    assert hooked_parts(tg.app) == before
