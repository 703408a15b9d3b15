"""A reply arrives once, whole and readable, whatever fails on the way."""

import asyncio

import httpx
import pytest

from tests.hosts import DC_ANA, DC_BO, OPS, TG_ANA
from tests.stand_ins import DROP, HANG_UP, SILENCE, Refusal
from tests.support import eventually, statuses

THREE_PARTS = ["a" * 4096, "b" * 4096, "c"]


async def echo(text, arta):
    return text


def answering(answer):
    async def respond(text, arta):
        return answer

    return respond


async def all_replies(server, arta):
    """Wait for the one turn to end, and return the texts that arrived."""
    await eventually(lambda: statuses(arta) in (["idle"], ["failed"]) and server.replies)
    return [reply.text for reply in server.replies]


async def test_a_message_that_the_server_refused_for_now_is_sent_again(start_bot, side):
    arta = await start_bot(echo)
    side.server.fail(side.send, 429, 503, 503)
    side.server.say(side.ana, "hi")
    assert await all_replies(side.server, arta) == ["hi"]


async def test_telegrams_own_pause_is_kept(start_bot, telegram, pauses):
    await start_bot(echo)
    telegram.fail("sendMessage", Refusal(429, "Too Many Requests", retry_after=77), 502)
    telegram.say(TG_ANA, "hi")
    assert ((await telegram.reply()).text, pauses.seconds) == ("hi", [77, 1])


async def test_the_commands_reply_is_sent_again_too(start_bot, telegram):
    await start_bot()
    telegram.fail("sendMessage", 429, 502)
    telegram.say(TG_ANA, "/elsewhere help")
    assert "telegram:10" in (await telegram.reply()).text


async def test_a_message_that_the_server_took_before_hanging_up_arrives_once(start_bot, side):
    arta = await start_bot(echo)
    side.server.fail(side.send, HANG_UP)
    side.server.say(side.ana, "hi")
    assert await all_replies(side.server, arta) == ["hi"]


@pytest.mark.parametrize("fault", [DROP, SILENCE])
async def test_on_discord_the_nonce_makes_any_retry_safe(start_bot, gateway, mocker, fault):
    mocker.patch("arta_bot._discord._ANSWER_WITHIN", 0.3)
    arta = await start_bot(echo)
    gateway.fail("message", fault)
    gateway.say(DC_ANA, "hi")
    assert (await all_replies(gateway, arta), statuses(arta)) == (["hi"], ["idle"])


@pytest.mark.parametrize("error", [httpx.ConnectTimeout, httpx.ConnectError, httpx.PoolTimeout])
async def test_a_message_that_never_left_for_telegram_is_sent_again(
    start_bot, telegram, mocker, error
):
    arta, errors = await start_bot(echo), [error("")]
    real = httpx.AsyncHTTPTransport.handle_async_request

    async def fail_once(transport, request):
        if request.url.path.endswith("/sendMessage") and errors:
            raise errors.pop()
        return await real(transport, request)

    mocker.patch.object(httpx.AsyncHTTPTransport, "handle_async_request", fail_once)
    telegram.say(TG_ANA, "hi")
    assert (await all_replies(telegram, arta), errors) == (["hi"], [])


async def test_the_later_parts_follow_a_slow_one(start_bot, telegram, mocker):
    mocker.patch("arta_bot._telegram._READ_TIMEOUT", 0.3)
    arta = await start_bot(answering("".join(THREE_PARTS)))
    telegram.fail("sendMessage", SILENCE)
    telegram.say(TG_ANA, "hi")
    assert await all_replies(telegram, arta) == THREE_PARTS


@pytest.mark.parametrize("fault", [400, 500, 504])
async def test_the_later_parts_follow_a_lost_one_and_the_turn_fails(start_bot, telegram, fault):
    arta = await start_bot(answering("".join(THREE_PARTS)))
    telegram.fail("sendMessage", fault)
    telegram.say(TG_ANA, "hi")
    assert (await all_replies(telegram, arta), statuses(arta)) == (THREE_PARTS[1:], ["failed"])


async def test_a_closed_chat_is_not_sent_the_other_parts(start_bot, side):
    arta = await start_bot(answering("".join(THREE_PARTS)))
    side.server.fail(side.send, 403)
    side.server.say(side.ana, "hi")
    await eventually(lambda: statuses(arta) == ["failed"])
    assert len(side.server.called(side.send)) == 1


async def test_a_discord_ban_holds_every_reply_for_long(start_bot, gateway, pauses):
    arta = await start_bot(echo)
    gateway.fail("message", gateway.BAN)
    gateway.say(DC_ANA, "one")
    await asyncio.wait_for(pauses.long_one_began.wait(), 10)
    gateway.say(DC_BO, "two")
    await eventually(lambda: statuses(arta) == ["active", "active"])
    assert len(gateway.called("message")) == 1
    pauses.long_one_is_over.set()
    assert {(await gateway.reply()).text, (await gateway.reply()).text} == {"one", "two"}


async def test_only_so_many_replies_wait_out_a_ban(start_bot, gateway, pauses, mocker):
    mocker.patch("arta_bot._discord._MOST_WAITING", 1)
    arta = await start_bot(echo)
    gateway.fail("message", gateway.BAN)
    gateway.say(DC_ANA, "one")
    await asyncio.wait_for(pauses.long_one_began.wait(), 10)
    gateway.say(DC_BO, "two")
    await eventually(lambda: sorted(statuses(arta)) == ["active", "failed"])


async def test_typing_that_meets_a_global_limit_blocks_no_reply(start_bot, gateway, caplog):
    async def respond(text, arta):
        await eventually(lambda: "Global rate limit has been hit" in caplog.text)
        return text

    await start_bot(respond)
    gateway.fail("typing", Refusal(429, "Slow down", **{"global": True, "retry_after": 0.2}))
    gateway.say(DC_ANA, "hi")
    assert (await gateway.reply()).text == "hi"


async def test_in_a_channel_the_answer_is_a_reply(start_bot, gateway):
    await start_bot(echo)
    gateway.say(DC_ANA, "<@888> hi", gateway.general)
    assert "message_reference" in (await gateway.reply()).params


async def test_a_channel_without_history_gets_a_plain_message(start_bot, gateway):
    arta = await start_bot(answering("a" * 2001))
    gateway.deny_history(gateway.general)
    gateway.say(DC_ANA, "<@888> hi", gateway.general)
    assert await all_replies(gateway, arta) == ["a" * 2000, "a"]
    assert len(gateway.called("message")) == 3


async def test_each_part_of_a_long_code_block_has_its_fences_on_discord(start_bot, gateway):
    arta = await start_bot(answering("```python\n" + "print('code')\n" * 200 + "```"))
    gateway.say(DC_ANA, "hi")
    parts = await all_replies(gateway, arta)
    assert [(part[:15], part[-6:]) for part in parts] == [("```python\nprint", "')\n```")] * 2


async def test_a_long_answer_arrives_whole(start_bot, side):
    answer = "word 😀 " * 1500
    arta = await start_bot(answering(answer))
    side.server.say(side.ana, "hi")
    assert "".join(await all_replies(side.server, arta)) == answer


async def test_an_answer_mentions_nobody(start_bot, telegram, gateway):
    await start_bot(answering("😀 @everyone"))
    telegram.say(TG_ANA, "hi")
    gateway.say(DC_ANA, "hi")
    as_code = [{"type": "code", "offset": 3, "length": 9}]
    assert (await telegram.reply()).params["entities"] == as_code
    assert (await gateway.reply()).params["allowed_mentions"] == {"parse": []}


async def test_an_ephemeral_command_leaves_no_trace_in_the_group(start_bot, telegram):
    async def respond(text, arta):
        await asyncio.sleep(0)  # Typing would begin here.
        return "".join(THREE_PARTS)

    arta = await start_bot(respond)
    asked = telegram.whisper(TG_ANA, "/ask@arta_bot why", OPS)
    assert await all_replies(telegram, arta) == THREE_PARTS
    for reply in telegram.replies:
        assert reply.params["ephemeral_message_parameters"] == {"receiver_user_id": 10}
        assert reply.params["reply_parameters"] == {
            "ephemeral_message_id": asked["ephemeral_message_id"]
        }
    assert telegram.called("sendChatAction") == []


async def test_a_late_answer_to_an_ephemeral_command_is_still_ephemeral(start_bot, telegram):
    await start_bot(echo)
    telegram.whisper(TG_ANA, "/ask@arta_bot why", OPS, date=1)
    assert (await telegram.reply()).ephemeral
