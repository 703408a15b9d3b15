"""Without `allow`, a python-telegram-bot host's own filters and guards say who is answered."""

import gc
import logging

import pytest
from telegram import Update
from telegram.ext import (
    ApplicationHandlerStop,
    CallbackQueryHandler,
    CommandHandler,
    ConversationHandler,
    Defaults,
    MessageHandler,
    PrefixHandler,
    TypeHandler,
    filters,
)

import arta_telegram
from arta_core import Arta, Origin
from tests.hosts import OPS, TG_ANA, TG_BO, TelegramHost
from tests.support import ANA, BO

OWNER, BANNED = filters.User(10), filters.User(99)
TEXT = filters.TEXT & ~filters.COMMAND
OWNER_BY_NAME = TG_ANA | {"username": "ana"}


async def work(update, context):
    pass


async def only_the_owner(update, context):
    if update.effective_user.id != 10:
        raise ApplicationHandlerStop


async def stop(update, context):
    raise ApplicationHandlerStop


class Exploding(filters.MessageFilter):
    def filter(self, message):
        raise AssertionError("ARTA has run a filter of the host's")


def on(which, callback=work):
    return MessageHandler(which, callback)


def command(name, which=None):
    return CommandHandler(name, work, filters=which)


def every(callback, **options):
    return TypeHandler(Update, callback, **options)


def conversation(entry):
    return ConversationHandler([entry], {1: [on(TEXT)]}, [command("cancel")])


BUTTONS = CallbackQueryHandler(work)
PRIVATE = {
    "one filtered handler": [on(OWNER)],
    "text and a user": [on(TEXT & OWNER)],
    "a username": [on(TEXT & filters.User(username="ana"))],
    "a chat": [on(filters.Chat(10) & TEXT)],
    "a user or a chat": [on((OWNER | filters.Chat(-5)) & TEXT)],
    "a user xor a chat": [on(OWNER ^ filters.Chat(-5))],
    "a double negative": [on(~(~OWNER | filters.PHOTO))],
    "filtered commands": [command("start", OWNER), command("download", OWNER)],
    "a filtered prefix": [PrefixHandler("!", "run", work, OWNER), PrefixHandler("!", "help", work)],
    "open courtesies": [command(["start", "help"]), command("id"), on(TEXT & OWNER)],
    "an unknown-command reply": [command("run", OWNER), on(filters.COMMAND)],
    "a greeting of new members": [on(filters.StatusUpdate.NEW_CHAT_MEMBERS), on(TEXT & OWNER)],
    "settings buttons": [command("start"), on(TEXT & OWNER), BUTTONS],
    "a filtered conversation": [conversation(command("start", OWNER))],
    "a first handler that refuses": [on(~OWNER), command("run"), on(TEXT)],
    "a logger in front": {-1: [on(filters.ALL)], 0: [on(TEXT & OWNER)]},
    "a guard below 0": {-1: [every(only_the_owner)], 0: [on(TEXT)]},
    "a guard in group 0": {0: [every(only_the_owner)], 1: [on(TEXT)]},
    "a guard behind a logger": {0: [every(work)], 1: [every(only_the_owner)], 2: [on(TEXT)]},
    "a guard behind /start": {0: [command("start")], 1: [every(only_the_owner)], 2: [on(TEXT)]},
    "a guard of all messages": {0: [on(filters.ALL, only_the_owner)], 1: [on(TEXT)]},
    "a guard by filter": {0: [on(~OWNER, stop), command("run")], 1: [on(TEXT)]},
}
OPEN = {
    "no handlers": [],
    "an echo": [on(TEXT)],
    "all updates": [every(work)],
    "only courtesies": [command("start"), command("help")],
    "an admin's command and text": [command("stats", OWNER), on(TEXT)],
    "an admin's command and another": [command("stats", OWNER), command("weather")],
    "an admin's command and photos": [command("stats", OWNER), on(filters.PHOTO)],
    "an admin's command and buttons": [command("stats", OWNER), command("start"), BUTTONS],
    "a conversation": [command("stats", OWNER), conversation(command("start"))],
    "a ban list": [on(TEXT & ~BANNED), command("ban", OWNER)],
    "a ban list alone": [on(~BANNED)],
    "a ban list in front": [on(BANNED), on(TEXT)],
    "a feedback bot": [on(~OWNER), on(OWNER & filters.REPLY)],
    "the owner or a mention": [on(OWNER | filters.Entity("mention"))],
    "an empty list that allows all": [on(filters.User(allow_empty=True))],
    "groups only": [on(filters.ChatType.GROUPS)],
    "a filter of its own": [command("stats", OWNER), on(Exploding())],
    "a ban below 0": {-1: [on(BANNED, stop)], 0: [command("start")]},
    "a logger in group 0": {0: [every(work)], 1: [on(TEXT)]},
    "a logger behind": {0: [on(filters.ALL)], 1: [every(work)]},
    "a guard that cannot block": {0: [every(only_the_owner, block=False)], 1: [on(TEXT)]},
}


@pytest.fixture
def start(tg, arta):
    async def run(handlers, arta=arta, tg=tg, **options):
        tg.app.add_handlers(handlers)
        arta_telegram.attach(tg.app, arta, **options)
        await tg.start(poll=False)

    return run


async def answered(tg, user, text="/elsewhere", chat=None):
    """Return the reply, if there is one. Called like this, the library waits for it."""
    await tg.app.process_update(tg.parse(message=tg.server.message(user, text, chat)))
    return tg.server.replies.pop().text if tg.server.replies else None


@pytest.mark.parametrize("shape", PRIVATE)
async def test_a_private_bot_answers_its_owner_and_no_stranger(tg, start, shape):
    await start(PRIVATE[shape])
    for text in ("/start", "hi", "/run", "/elsewhere", "/elsewhere link"):
        assert await answered(tg, TG_BO, text) is None
    assert await answered(tg, OWNER_BY_NAME)


@pytest.mark.parametrize("shape", OPEN)
async def test_an_open_bot_answers_everyone(tg, start, shape, caplog):
    await start(OPEN[shape])
    assert await answered(tg, TG_BO)
    assert await answered(tg, TG_ANA)
    assert "arta" not in caplog.text


async def test_a_list_that_the_host_changes_is_followed(tg, start):
    members = filters.User(10)
    await start([on(members)])
    assert not await answered(tg, TG_BO)
    members.add_user_ids(11)
    assert await answered(tg, TG_BO)


async def test_the_refused_command_goes_to_the_host_and_its_guards_run_once(tg, start):
    seen = []

    def noting(name):
        async def note(update, context):
            seen.append(name)

        return note

    unknown = on(filters.COMMAND, noting("host"))
    await start({-1: [every(noting("guard"))], 0: [on(TEXT & OWNER), unknown]})
    await tg.hear(TG_BO, "/elsewhere")
    await tg.stop()
    assert (seen, tg.server.called("sendMessage")) == (["guard", "host"], [])


async def test_no_handler_but_the_guards_gets_a_question_that_passes(tg, start):
    seen = []

    async def note(update, context):
        seen.append(update.message.text)

    guard = on(~OWNER, stop)
    await start({0: [on(filters.ALL, note)], 1: [guard, on(filters.ALL, note)], 2: [every(note)]})
    before = {group: list(handlers) for group, handlers in tg.app.handlers.items()}
    assert await answered(tg, TG_ANA)
    assert (seen, tg.app.handlers) == ([], before)


async def test_a_handler_that_the_defaults_keep_from_blocking_is_no_guard(telegram, stack, start):
    tg = TelegramHost(telegram, stack, lambda builder: builder.defaults(Defaults(block=False)))
    seen = []

    async def note(update, context):
        seen.append(update)

    await start({0: [every(note)], 1: [on(TEXT)]}, tg=tg)
    assert await answered(tg, TG_BO)
    await tg.stop()
    assert seen == []


@pytest.mark.parametrize("shape", ["text and a user", "a guard in group 0"])
async def test_the_first_refusal_is_logged_with_the_cure(tg, start, caplog, shape):
    await start(PRIVATE[shape])
    for _ in range(2):
        await answered(tg, TG_BO)
    (record,) = (record for record in caplog.records if record.name == "arta_telegram")
    assert (record.levelno, "Arta(allow=...)" in record.getMessage()) == (logging.WARNING, True)


@pytest.mark.parametrize("shape", ["text and a user", "a guard in group 0"])
@pytest.mark.parametrize(
    "named",
    [
        {"operators": ["telegram:11"]},
        {"people": {"bo": ["telegram:11"]}},
        {"allow": ["telegram:11"]},
    ],
    ids=lambda named: next(iter(named)),
)
async def test_whoever_the_host_has_named_is_answered(tg, start, shape, named):
    await start(PRIVATE[shape], Arta(**named))
    assert await answered(tg, TG_BO)


async def test_an_allow_on_attach_takes_the_place_of_the_filters(tg, start):
    await start([on(OWNER)], allow=lambda update: update.effective_user.id == 11)
    assert (await answered(tg, TG_ANA), bool(await answered(tg, TG_BO))) == (None, True)


async def test_whoever_was_served_in_a_listed_chat_is_answered_in_private_until_forget(
    tg, start, arta
):
    await start([command("start"), on(TEXT & filters.Chat(OPS["id"]))])
    for text, chat in (("hi", None), ("/start", OPS)):
        await answered(tg, TG_BO, text, chat)
        assert not await answered(tg, TG_BO)
    await answered(tg, TG_BO, "hi", OPS)
    assert await answered(tg, TG_BO)
    await arta.answer("forget", BO)
    assert not await answered(tg, TG_BO)


async def test_forget_leaves_no_origin_of_the_person_in_memory(tg, start, arta):
    def is_kept():
        gc.collect()
        return any(type(o) is Origin and o.human == "Forgotten" for o in gc.get_objects())

    await start([on(TEXT)])
    await answered(tg, TG_BO | {"first_name": "Forgotten"}, "hi")
    await answered(tg, TG_ANA, "hi")  # The library keeps its last update.
    assert is_kept()
    await arta.answer("forget", BO)
    assert not is_kept()


async def test_a_stranger_cannot_press_the_owners_button(tg, start, arta):
    await start([on(OWNER)])
    arta.job("Export", origin=BO, stoppable=True).set_queued()
    query = tg.server.callback_query(TG_BO, tg.server.message(TG_BO), "arta:stop all")
    await tg.app.process_update(tg.parse(callback_query=query))
    (job,) = (await arta.everything()).jobs
    assert (job.status, tg.server.called("sendMessage")) == ("queued", [])


async def test_a_check_inside_a_handler_shows_a_stranger_nothing_of_the_owners(tg, start):
    arta = Arta(visibility="all")
    await start([on(TEXT)], arta)
    with arta.job("Export", origin=ANA):
        await answered(tg, TG_ANA, "hi")
        await answered(tg, TG_BO, "hi")
        reply = await answered(tg, TG_BO)
    assert not {"Export", "Ana"} & set(reply.replace(":", " ").replace(",", " ").split())


@pytest.mark.parametrize("shape", ["text and a user", "a guard below 0", "a guard in group 0"])
async def test_a_stranger_whom_no_handler_took_is_not_in_the_owners_prompt(tg, start, shape):
    arta = Arta(visibility="all")
    await start(PRIVATE[shape], arta)
    await answered(tg, TG_BO, "hi")
    await answered(tg, TG_ANA, "hi", OPS)
    assert [session.human for session in (await arta.elsewhere(ANA)).sessions] == ["Ana"]


async def test_someone_whom_a_handler_took_in_silence_is_in_the_owners_prompt(tg, start):
    arta = Arta(visibility="all")
    await start(OPEN["a logger in group 0"], arta)
    await answered(tg, TG_BO, "hi")
    assert [session.human for session in (await arta.elsewhere(ANA)).sessions] == ["Bo"]
