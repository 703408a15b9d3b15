"""What the running bot does with messages."""

import asyncio

import pytest

from arta_bot._responder import APOLOGY, split
from arta_bot._stand_ins import DROP
from tests.hosts import DC_ANA, DC_BO, OPS, TG_ANA, TG_BO
from tests.support import MARKER, PEOPLE, Pause, eventually, statuses, units


@pytest.fixture(params=["telegram", "discord"])
def side(request, telegram, gateway):
    """One platform: its server, two people, and the names of its calls to send and to type."""
    if request.param == "telegram":
        return telegram, TG_ANA, TG_BO, "sendMessage", "sendChatAction"
    return gateway, DC_ANA, DC_BO, "message", "typing"


async def echo(text, arta):
    return f"echo: {text}"


async def test_the_default_responder_says_where_else_it_talks_with_you(
    start_bot, telegram, gateway
):
    await start_bot(arta_people=PEOPLE)
    gateway.say(DC_ANA, "<@888> hello", gateway.general)
    assert "private chat" in (await gateway.reply()).text
    telegram.say(TG_ANA, "hello")
    assert "• Discord #general: text message" in (await telegram.reply()).text


async def test_a_slow_answer_shows_typing_and_holds_up_nobody(start_bot, side):
    (server, ana, bo, _, typing), pause = side, Pause()

    async def respond(text, arta):
        if text == "slow":
            await pause()
        return text

    await start_bot(respond)
    server.fail(typing, 403)
    server.say(ana, "slow")
    await server.until(lambda: server.called(typing))
    server.say(bo, "quick")
    assert (await server.reply()).text == "quick"
    pause.release()
    assert (await server.reply()).text == "slow"


async def test_a_long_answer_is_split_and_mentions_nobody(start_bot, side):
    server, ana, *_ = side
    answer = "😀 @everyone " + "word 😀 " * 1500

    async def respond(text, arta):
        return answer

    await start_bot(respond)
    server.say(ana, "hi")
    await server.until(lambda: "".join(reply.text for reply in server.replies) == answer)
    first = server.replies[0].params
    assert first.get("allowed_mentions") == {"parse": []} or first["entities"] == [
        {"type": "code", "offset": 3, "length": 9}
    ]


@pytest.mark.parametrize(
    "text", ["😀" * 50, "a" * 9 + "😀" * 9, "one two three\nfour five six", "a" + " " * 50 + "b"]
)
def test_splitting_loses_only_blank_parts(text):
    parts = list(split(text, 10))
    assert all(part.strip() and units(part) <= 10 for part in parts)
    assert "".join("".join(parts).split()) == "".join(text.split())


@pytest.mark.parametrize("kind", [ValueError, SystemExit, asyncio.CancelledError])
async def test_an_exception_gives_an_apology_and_a_log_without_its_message(
    start_bot, side, caplog, kind
):
    server, ana, *_ = side

    async def respond(text, arta):
        raise kind(text)

    arta = await start_bot(respond)
    server.say(ana, MARKER)
    assert (await server.reply()).text == APOLOGY
    await eventually(lambda: statuses(arta) == ["failed"])
    assert f"raised {kind.__name__}" in caplog.text
    assert "in respond" in caplog.text
    assert MARKER not in caplog.text


async def test_a_reply_is_sent_again_after_passing_faults(start_bot, side):
    server, ana, _, send, _ = side
    await start_bot(echo)
    server.fail(send, 429, 503, DROP)
    server.say(ana, "hi")
    assert (await server.reply()).text == "echo: hi"


async def test_it_rides_out_faults_in_receiving_and_in_the_commands_reply(
    start_bot, telegram, gateway
):
    telegram.fail("getMe", 502)
    gateway.fail("me", 503)
    await start_bot(echo)
    telegram.fail("getUpdates", DROP, 502)
    telegram.fail("sendMessage", 429)
    telegram.push(message={"no": "chat"})
    telegram.say(TG_ANA, "/elsewhere help")
    assert "telegram:10" in (await telegram.reply()).text
    telegram.say(TG_ANA, "hi")
    await gateway.gateway.close(4000)
    gateway.say(DC_ANA, "hi")
    assert (await telegram.reply()).text == (await gateway.reply()).text == "echo: hi"


@pytest.mark.parametrize(("track", "tracked"), [("all", 4), ("addressed", 2)])
async def test_only_allowed_people_and_addressed_messages_are_served(
    start_bot, telegram, gateway, track, tracked
):
    arta = await start_bot(echo, arta_allow=frozenset(PEOPLE["ana"]), arta_track=track)
    for text in ("hi", "/elsewhere"):
        telegram.say(TG_BO, text)
    gateway.say(DC_BO, "hi")
    gateway.slash(DC_BO, "elsewhere")
    assert "cannot use" in (await gateway.reply()).text
    for server, ana, group in ((telegram, TG_ANA, OPS), (gateway, DC_ANA, gateway.general)):
        server.say(ana, "among ourselves", group)
        server.say(ana, "for you")
        assert (await server.reply()).text == "echo: for you"
    assert [session.human for session in arta.query()] == ["Ana"] * tracked
