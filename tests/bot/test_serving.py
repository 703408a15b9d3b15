"""Which messages the responder gets, and what happens around it."""

import asyncio

import pytest

from arta_bot._replies import say_where_else
from arta_core._words.language import language_of
from tests.hosts import DC_ANA, DC_BO, OPS, TG_ANA, TG_BO
from tests.support import MARKER, PEOPLE, Pause, eventually, statuses, survive_a_failed_task_group

APOLOGY = "Sorry, something went wrong on my side. Please try again."
ONLY_ANA = frozenset(PEOPLE["ana"])


async def echo(text, arta):
    return text


async def test_the_default_responder_says_where_else_it_talks_with_you(
    start_bot, telegram, gateway
):
    await start_bot(arta_people=PEOPLE)
    gateway.say(DC_ANA, "<@888> hello", gateway.general)
    assert "private chat" in (await gateway.reply()).text
    telegram.say(TG_ANA, "hello")
    assert "Discord #general" in (await telegram.reply()).text


@pytest.mark.parametrize("text", ["/start", "/start from-a-link", "/help@arta_bot"])
async def test_the_default_responder_greets(start_bot, telegram, text):
    await start_bot()
    telegram.say(telegram.user(10, "Ana", "de"), text)
    assert (await telegram.reply()).text == language_of("de").say(
        "bot.greeting", command="/elsewhere"
    )


async def test_a_responder_gets_the_start_command_itself(start_bot, telegram):
    await start_bot(echo)
    telegram.say(TG_ANA, "/start")
    assert (await telegram.reply()).text == "/start"


async def test_a_slow_answer_shows_typing_and_holds_up_nobody(start_bot, side):
    server, pause = side.server, Pause()

    async def respond(text, arta):
        if text == "slow":
            await pause()
        return text

    await start_bot(respond)
    server.fail(side.typing, 403)
    server.say(side.ana, "slow")
    await server.until(lambda: server.called(side.typing))
    server.say(side.bo, "quick")
    assert (await server.reply()).text == "quick"
    pause.release()
    assert (await server.reply()).text == "slow"


@pytest.mark.parametrize("kind", [ValueError, SystemExit, asyncio.CancelledError])
async def test_an_exception_gives_an_apology_and_fails_the_turn(start_bot, side, kind):
    async def respond(text, arta):
        raise kind

    arta = await start_bot(respond)
    side.server.say(side.ana, "hi")
    assert (await side.server.reply()).text == APOLOGY
    await eventually(lambda: statuses(arta) == ["failed"])


async def test_an_exception_after_a_failed_task_group_gives_an_apology_too(start_bot, side):
    async def respond(text, arta):
        await survive_a_failed_task_group()
        raise ValueError

    arta = await start_bot(respond)
    side.server.say(side.ana, "hi")
    assert (await side.server.reply()).text == APOLOGY
    await eventually(lambda: statuses(arta) == ["failed"])


async def test_an_answer_that_is_no_text_gives_an_apology_and_is_named(start_bot, telegram, caplog):
    async def respond(text, arta):
        return 5

    await start_bot(respond)
    telegram.say(TG_ANA, "hi")
    assert (await telegram.reply()).text == APOLOGY
    assert "the responder returned int; expected a string" in caplog.text


@pytest.mark.parametrize(("setting", "language"), [(None, "de"), ("es", "es")])
async def test_the_bots_own_replies_are_in_the_set_language_or_else_the_askers(
    start_bot, telegram, setting, language
):
    async def respond(text, arta):
        if text == "crash":
            raise KeyError
        return await say_where_else(text, arta)

    await start_bot(respond, arta_language=setting)
    for text, sentence in (("hallo", "empty.for_you"), ("crash", "bot.apology")):
        telegram.say(telegram.user(10, "Ana", "de-AT"), text)
        assert (await telegram.reply()).text == language_of(language).say(sentence)


async def test_an_exception_is_logged_without_its_message(start_bot, telegram, caplog):
    async def respond(text, arta):
        raise ValueError(text)

    await start_bot(respond)
    telegram.say(TG_ANA, MARKER)
    await telegram.reply()
    assert "raised ValueError" in caplog.text
    assert "in respond" in caplog.text
    assert MARKER not in caplog.text


async def test_someone_who_is_not_allowed_is_neither_served_nor_tracked(start_bot, side):
    arta = await start_bot(echo, arta_allow=ONLY_ANA)
    side.server.say(side.bo, "from Bo")
    side.server.say(side.ana, "from Ana")
    assert (await side.server.reply()).text == "from Ana"
    assert [session.human for session in arta.query()] == ["Ana"]


async def test_someone_who_is_not_allowed_gets_no_answer_to_the_command(
    start_bot, telegram, gateway
):
    await start_bot(echo, arta_allow=ONLY_ANA)
    gateway.slash(DC_BO, "elsewhere")
    assert "cannot use" in (await gateway.reply()).text
    telegram.say(TG_BO, "/elsewhere")
    telegram.say(TG_ANA, "/elsewhere")
    assert (await telegram.reply()).chat == TG_ANA["id"]


@pytest.mark.parametrize(("track", "tracked"), [("all", 4), ("addressed", 2)])
async def test_chatter_is_never_answered_and_tracked_as_set(
    start_bot, telegram, gateway, track, tracked
):
    arta = await start_bot(echo, arta_track=track)
    for server, ana, group in ((telegram, TG_ANA, OPS), (gateway, DC_ANA, gateway.general)):
        server.say(ana, "among ourselves", group)
        server.say(ana, "for you")
        assert (await server.reply()).text == "for you"
    assert len(arta.query()) == tracked


async def test_a_message_without_words_is_not_answered(start_bot, telegram):
    await start_bot(echo)
    telegram.say(TG_ANA, dice={"emoji": "🎲", "value": 3})
    telegram.say(TG_ANA, rich_message=telegram.rich({"type": "divider"}))
    telegram.say(TG_ANA, caption="a caption")
    assert (await telegram.reply()).text == "a caption"


async def test_in_a_group_a_rich_message_is_answered_if_it_mentions_the_bot(start_bot, telegram):
    await start_bot(echo)
    telegram.say(TG_ANA, chat=OPS, rich_message=telegram.rich("Ask @bo_b"))
    telegram.say(TG_ANA, chat=OPS, rich_message=telegram.rich("First", "then @arta_bot"))
    assert (await telegram.reply()).text == "First\nthen @arta_bot"


async def test_a_rich_message_reaches_the_responder_as_text(start_bot, telegram):
    def paragraph(*text):
        return {"type": "paragraph", "text": list(text)}

    link = {"type": "url", "text": {"type": "bold", "text": "this"}, "url": "https://a.example"}
    emoji = {"type": "custom_emoji", "custom_emoji_id": "1", "alternative_text": "🙂"}
    rich = telegram.rich(
        paragraph("Read ", link, emoji),
        {"type": "list", "items": [{"label": "1.", "blocks": [paragraph("first")]}]},
        {"type": "pre", "language": "py", "text": "x = 1"},
        {"type": "table", "cells": [[{"text": "a"}, {}, {"text": "c"}]]},
        {"type": "details", "summary": "More", "blocks": [paragraph("inside")]},
        {"type": "photo", "photo": [{"file_id": "x"}], "caption": {"text": "A cat"}},
    )
    await start_bot(echo)
    telegram.say(TG_ANA, rich_message=rich)
    assert (await telegram.reply()).text.splitlines() == [
        "Read this (https://a.example)🙂",
        "1. first",
        *["```py", "x = 1", "```"],
        "a |  | c",
        *["More", "inside"],
        "A cat",
    ]
