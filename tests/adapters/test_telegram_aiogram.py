"""What is aiogram's own: routers, states, its lock, threads, returned methods and several bots."""

import asyncio
import threading

import pytest

pytest.importorskip("aiogram")

from aiogram import F, Router
from aiogram.dispatcher.event.bases import SkipHandler
from aiogram.filters import Command, CommandStart, or_f
from aiogram.fsm.state import State, StatesGroup
from aiogram.fsm.storage.memory import SimpleEventIsolation

import arta_telegram
from arta_core import Arta
from tests import support
from tests.adapters.every_adapter.aiogram_driver import AiogramDriver, new_bot
from tests.adapters.every_adapter.driver import ANA, BO, DIRECT, GROUP
from tests.hosts import OPS, TG_ANA, TG_BO
from tests.stand_ins import SILENCE, TelegramStandIn
from tests.support import UNSTOPPABLE, Pause, eventually, statuses

OWNER = F.from_user.id == 10


class Order(StatesGroup):
    size = State()


@pytest.fixture
def bot(telegram, stack):
    return AiogramDriver(telegram, stack)


@pytest.fixture
async def bare(telegram, stack):
    """It has no handlers, and is fed by the test, which then waits for any reply."""
    bot = AiogramDriver(telegram, stack, bare=True)
    stack.push_async_callback(bot.own.session.close)
    return bot


async def answered(bot, user, text="/elsewhere", chat=None):
    await bot.feed(message=bot.server.message(user, text, chat))
    return bot.server.replies.pop().text if bot.server.replies else None


async def work(event):
    pass


async def only_the_owner(handler, event, data):
    return await handler(event, data) if data["event_from_user"].id == 10 else None


def handlers(*filters_of_each):
    return lambda bot: [bot.router.message.register(work, *filters) for filters in filters_of_each]


def guarded(place):
    return lambda bot: (place(bot)(only_the_owner), bot.router.message.register(work))


def beside_an_admins_router(bot, *filters):
    admin = bot.bot.include_router(Router())
    admin.message.filter(OWNER)
    admin.message.outer_middleware(only_the_owner)
    admin.message.register(work)
    bot.router.message.register(work, *filters)


def exploding(message):
    raise AssertionError("ARTA has run a filter of the host's")


PRIVATE = {
    "an id": handlers([OWNER]),
    "a set": handlers([F.text, F.from_user.id.in_({10})], [CommandStart()]),
    "a chat and text": handlers([F.text & F.chat.id.in_([10])]),
    "either of two": handlers([or_f(OWNER, F.chat.id == -5)]),
    "a first handler that refuses": handlers([F.from_user.id != 10], [F.text]),
    "one with not_in": handlers([~F.from_user.id.in_([10])], [F.text]),
    "a filtered way into a state": handlers([Command("order"), OWNER], [Order.size]),
    "an admin's router and /help": lambda bot: beside_an_admins_router(bot, Command("help")),
    "a root filter": lambda bot: bot.bot.message.filter(lambda message: message.chat.id == 10),
    "outer middleware of updates": guarded(lambda bot: bot.bot.update.outer_middleware),
    "inner middleware of updates": guarded(lambda bot: bot.bot.update.middleware),
    "inner middleware of messages": guarded(lambda bot: bot.bot.message.middleware),
    "the only router's middleware": guarded(lambda bot: bot.router.message.middleware),
}
OPEN = {
    "no handlers": handlers(),
    "all messages": handlers([]),
    "an admin's command": handlers([Command("stats"), OWNER], [F.text]),
    "a ban list": handlers([F.from_user.id.not_in([99])], [Command("ban"), OWNER]),
    "/start into a state": handlers([Command("stats"), OWNER], [CommandStart()], [Order.size]),
    "the owner or a photo": handlers([OWNER | F.photo]),
    "filters of its own": handlers([exploding], [F.from_user.id.func(exploding)], [OWNER]),
    "an admin's router and text": lambda bot: beside_an_admins_router(bot, F.text),
}


@pytest.mark.parametrize("shape", PRIVATE)
async def test_a_private_bot_answers_its_owner_and_no_stranger(bare, arta, shape):
    arta_telegram.attach(bare.bot, arta)
    PRIVATE[shape](bare)
    for text in ("/start", "hi", "/elsewhere"):
        assert await answered(bare, TG_BO, text) is None
    assert await answered(bare, TG_ANA)


@pytest.mark.parametrize("shape", OPEN)
async def test_an_open_bot_answers_everyone(bare, arta, shape):
    OPEN[shape](bare)
    arta_telegram.attach(bare.bot, arta)
    assert await answered(bare, TG_BO)


async def test_whoever_was_served_in_a_listed_chat_is_answered_in_private(bare, arta):
    handlers([F.chat.id == OPS["id"]])(bare)
    arta_telegram.attach(bare.bot, arta)
    assert not await answered(bare, TG_BO)
    await answered(bare, TG_BO, "hi", OPS)
    assert await answered(bare, TG_BO)


async def test_a_stranger_whom_a_middleware_drops_is_not_in_the_owners_prompt(bare):
    arta = Arta(visibility="all")
    PRIVATE["outer middleware of updates"](bare)
    arta_telegram.attach(bare.bot, arta)
    for user in (TG_ANA, TG_BO):
        await answered(bare, user, "hi", OPS)
    assert [session.human for session in (await arta.elsewhere(support.ANA)).sessions] == ["Ana"]


async def test_middlewares_keep_their_order_and_data_and_run_in_the_turn(bare, arta):
    seen = []

    def noting(name):
        async def middleware(handler, event, data):
            seen.append((name, sorted(data), arta.origin() is not None))
            return await handler(event, data)

        return middleware

    for name in "ab":
        bare.bot.update.outer_middleware(noting(name))
    before = list(bare.bot.update.outer_middleware), set(vars(bare.bot))
    await answered(bare, TG_ANA, "hi")
    attachment = arta_telegram.attach(bare.bot, arta)
    await answered(bare, TG_ANA, "hi")
    attachment.detach()
    assert seen[2:] == [(name, data, True) for name, data, _ in seen[:2]]
    assert (list(bare.bot.update.outer_middleware), set(vars(bare.bot))) == before
    assert [*bare.own.session.middleware, *bare.bot.message.middleware] == []


@pytest.mark.parametrize("track", [None, arta_telegram.is_addressed])
async def test_a_state_reads_as_waiting_until_it_is_cleared(bare, arta, track):
    @bare.router.message(Command("order"))
    async def ask(message, state):
        await state.set_state(Order.size)

    @bare.router.message(Order.size, F.text == "large")
    async def finish(message, state):
        await state.clear()

    arta_telegram.attach(bare.bot, arta, track=track)
    seen = []
    for text in ("/order", "pardon?", "large"):
        await answered(bare, TG_ANA, text, OPS)
        seen += statuses(arta)
    assert seen == ["waiting", "waiting", "idle"]


async def test_a_state_that_answers_go_on_in_is_a_mode_until_it_changes(bare, arta):
    @bare.router.message(F.text.startswith("/"))
    async def enter(message, state):
        await state.set_state(message.text)

    handlers([F.text == "hi"])(bare)
    arta_telegram.attach(bare.bot, arta)
    seen = []
    for text in ("/chat", "ignored", "ignored", "hi", "hi", "hi", "ignored", "/order"):
        await answered(bare, TG_ANA, text)
        seen += statuses(arta)
    assert seen == ["waiting"] * 5 + ["idle", "idle", "waiting"]


async def test_a_storage_that_is_away_fails_the_turn(bare, arta, mocker):
    mocker.patch.object(bare.bot.storage, "get_state", side_effect=ConnectionError)
    bare.bot.errors.handlers.clear()
    arta_telegram.attach(bare.bot, arta)
    with pytest.raises(ConnectionError):
        await answered(bare, TG_ANA, "hi")
    assert statuses(arta) == ["failed"]


async def test_an_event_that_the_host_propagates_itself_reaches_its_handler(bot, arta):
    arta_telegram.attach(bot.bot, arta)
    message = bot.parse(message=bot.server.message(TG_ANA, "hi")).message
    await bot.bot.propagate_event("message", message, bot=bot.own)
    assert bot.events == [message]


async def test_skipping_a_handler_is_no_failure(bare, arta):
    @bare.router.message()
    async def skip(message):
        raise SkipHandler

    arta_telegram.attach(bare.bot, arta)
    await answered(bare, TG_ANA, "hi")
    assert statuses(arta) == ["idle"]


@pytest.mark.parametrize("by_webhook", [False, True])
@pytest.mark.parametrize(("text", "outcome"), [("Hello", "answered"), (" ", "TelegramBadRequest")])
async def test_a_returned_method_counts_as_telegram_takes_it(
    telegram, stack, arta, by_webhook, text, outcome
):
    bot = AiogramDriver(telegram, stack, by_webhook)

    @bot.bot.message()
    async def greet(message):
        return message.answer(text)

    await bot.attach(arta)
    await bot.hear(ANA, GROUP, addressed=False)
    assert outcome in (await arta.everything()).as_text()


async def test_a_turn_runs_until_its_returned_method_has_an_answer(bot, arta):
    @bot.bot.message()
    async def greet(message):
        return message.answer("Hello")

    bot.server.fail("sendMessage", SILENCE)
    await bot.attach(arta)
    await bot.write(ANA)
    await bot.reply()
    assert statuses(arta) == ["active"]


async def test_a_method_that_is_the_webhooks_response_is_not_called_an_answer(bare, arta):
    @bare.router.message()
    async def greet(message):
        return message.answer("Hello")

    arta_telegram.attach(bare.bot, arta)
    update = bare.server.update(message=bare.server.message(TG_ANA, "hi", OPS))
    assert (await bare.bot.feed_webhook_update(bare.own, update)).text == "Hello"
    text = (await arta.everything()).as_text()
    assert (statuses(arta), "ended" in text, "answered" in text) == (["idle"], True, False)


async def test_a_handler_on_a_thread_is_offered_no_stop(bot, arta):
    entered, release = threading.Event(), threading.Event()

    @bot.bot.message()
    def blocking(message):
        entered.set()
        release.wait(20)

    await bot.attach(arta, stoppable=True)
    await bot.write(ANA)
    await eventually(entered.is_set)
    labels = [button.label for button in (await bot.ask(ANA)).buttons]
    reply = await bot.ask(ANA, "stop")
    release.set()
    assert (labels, reply.text) == (["Tell me when done"], UNSTOPPABLE)


@pytest.fixture
async def isolated(telegram, stack):
    bot = AiogramDriver(telegram, stack, events_isolation=SimpleEventIsolation())
    bot.handler = Pause()
    yield bot
    bot.handler.release()


async def test_a_stop_passes_the_lock_and_a_message_that_waits_for_it_never_runs(isolated, arta):
    bot = isolated
    await bot.attach(arta, stoppable=True)
    for _ in range(2):
        await bot.write(ANA, DIRECT)
    await bot.handler.reached()
    assert "queued" in (await bot.ask(ANA)).text
    assert "Stopped" in (await bot.ask(ANA, "stop all")).text
    await bot.drain()
    assert (len(bot.events), bot.errors, arta.stats()["turns"]["stopped"]) == (1, [], 2)


async def test_without_overtaking_a_question_waits_for_the_lock(isolated, arta):
    bot = isolated
    await bot.attach(arta, overtake=False)
    await bot.write(ANA, DIRECT)
    await bot.command(ANA, "", DIRECT)
    await bot.ask(BO)
    assert list(bot.server.replies) == []
    bot.handler.release()
    assert "Running" not in (await bot.reply()).text


async def test_a_host_without_a_handler_of_presses_gets_no_buttons_and_asks_for_no_more(bare, arta):
    handlers([])(bare)
    await bare.attach(arta)
    arta.job("Export", origin=support.ANA, stoppable=True).set_queued()
    assert ((await bare.ask(ANA)).buttons, bare.server.allowed_updates) == ((), ["message"])


async def test_each_bot_of_one_dispatcher_has_its_own_sessions_and_notices(bot, arta, stack):
    second = await stack.enter_async_context(TelegramStandIn("778:other"))

    async def export(reply):
        with arta.job("Export", notify=True):
            pass

    bot.handler = export
    arta_telegram.attach(bot.bot, arta)
    polling = bot.bot.start_polling(bot.own, new_bot(second), handle_signals=False)
    polling = asyncio.create_task(polling)
    for server in (bot.server, second):
        server.say(TG_ANA, "hi")
        assert (await server.reply()).text.startswith("Done: Export")
    await bot.bot.stop_polling()
    await polling
    assert [session.via for session in arta.query()] == ["telegram:777", "telegram:778"]


async def test_behind_a_webhook_the_bots_name_is_asked_for_once_and_only_if_needed(
    telegram, stack, arta
):
    bot = AiogramDriver(telegram, stack, True)
    await bot.attach(arta)
    await bot.hear(ANA, GROUP, addressed=False)
    assert telegram.called("getMe") == []
    for _ in range(2):
        await bot.hear(ANA, GROUP)
    assert len(telegram.called("getMe")) == 1


def test_a_release_without_a_needed_part_is_refused_and_left_alone(bot, arta):
    del bot.bot.message._handler
    with pytest.raises(RuntimeError, match=r"has no message\._handler\.filters; it works with 3"):
        arta_telegram.attach(bot.bot, arta)
    assert len(bot.bot.update.outer_middleware) == 3
