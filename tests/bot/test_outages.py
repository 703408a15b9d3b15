"""Each platform stands alone, and /healthz says which one is not hearing events."""

import asyncio
import logging
import socket
from functools import partial

import aiohttp
import pytest
from aiohttp.web import WebSocketResponse

from arta_bot._errors import BadSetting, Failure
from arta_bot._settings import Address
from tests.hosts import DC_ANA, TG_ANA
from tests.redis_server import free_port
from tests.stand_ins import DROP, SILENCE, Refusal
from tests.support import eventually

RIVAL = Refusal(409, "Conflict: terminated by other getUpdates request")


async def echo(text, arta):
    return text


async def assert_answers(server, person):
    server.say(person, "hi")
    assert (await server.reply()).text == "hi"


class Bot:
    def __init__(self, launch, caplog):
        self._launch, self._caplog = launch, caplog
        self.address = Address("127.0.0.1", free_port())

    def start(self, **changes):
        _, self.task = self._launch(echo, arta_listen=self.address, **changes)

    async def healthz(self):
        async with aiohttp.request("GET", f"http://{self.address}/healthz") as response:
            return response.status, await response.text()

    async def until_down(self, *names):
        """Wait until /healthz names exactly these platforms."""

        async def matches():
            try:
                status, text = await self.healthz()
            except aiohttp.ClientConnectorError:
                return False
            named = tuple(line.partition(":")[0] for line in text.splitlines())
            return (status, named) == ((503, names) if names else (200, ("ok",)))

        await eventually(matches)

    async def start_healthy(self):
        self.start()
        await self.until_down()

    @property
    def warnings(self):
        """From the bot, and from the libraries."""
        return [r.getMessage() for r in self._caplog.records if r.levelno >= logging.WARNING]


@pytest.fixture
def bot(launch, caplog):
    caplog.set_level(logging.INFO, "arta_bot")
    return Bot(launch, caplog)


def end_the_poll(telegram):
    telegram.push(edited_message=telegram.message(TG_ANA, "an edit"))


async def test_discord_serves_while_telegram_is_down_from_the_start(bot, telegram, gateway):
    telegram.outage = 502
    bot.start()
    await bot.until_down("telegram")
    await telegram.until(lambda: len(telegram.called("getMe")) > 5)
    await assert_answers(gateway, DC_ANA)
    telegram.outage = None
    await bot.until_down()
    await assert_answers(telegram, TG_ANA)
    assert gateway.gateway.logins == 1


async def test_telegram_serves_while_discord_is_down_from_the_start(bot, telegram, gateway):
    gateway.outage = 503
    bot.start()
    await bot.until_down("discord")
    await assert_answers(telegram, TG_ANA)
    gateway.outage = None
    await bot.until_down()
    await assert_answers(gateway, DC_ANA)


async def test_an_outage_is_logged_once_and_so_is_its_end(bot, telegram, caplog):
    await bot.start_healthy()
    telegram.fail("getUpdates", 502, DROP, 500, 429, 502)
    end_the_poll(telegram)
    await eventually(lambda: "Telegram: hearing events again" in caplog.text)
    (warning,) = bot.warnings
    assert warning.startswith("Telegram: no usable answer")


async def test_the_pauses_double_up_to_half_a_minute(bot, telegram, pauses):
    telegram.fail("getUpdates", *[502] * 8)
    await bot.start_healthy()
    assert pauses.seconds == [0.5, 1, 2, 4, 8, 16, 30, 30]


async def test_a_pause_that_telegram_asks_for_is_kept(bot, telegram, pauses):
    telegram.fail("getMe", Refusal(429, "Too Many Requests", retry_after=77))
    await bot.start_healthy()
    assert pauses.seconds == [77]


async def test_one_slow_sign_in_is_tried_again(bot, telegram, mocker):
    mocker.patch("arta_bot._telegram._READ_TIMEOUT", 0.2)
    telegram.fail("getMe", SILENCE)
    await bot.start_healthy()
    assert "TimedOut" in bot.warnings[0]


async def test_an_answer_that_is_not_telegrams_is_an_outage(bot, telegram):
    me, telegram.me = telegram.me, {"not": "a user"}
    bot.start()
    await eventually(lambda: bot.warnings)
    telegram.me = me
    await bot.until_down()


async def test_health_follows_the_poll_though_other_calls_succeed(bot, telegram):
    telegram.fail("getUpdates", *[502] * 100_000)
    bot.start()
    await telegram.until(lambda: telegram.called("getUpdates"))
    await bot.until_down("telegram")


async def test_a_second_poller_is_named_once_though_some_polls_complete(bot, telegram, gateway):
    async def until_polls(count, of_seconds):
        polls = partial(telegram.called, "getUpdates")
        await telegram.until(
            lambda: [poll["timeout"] for poll in polls()].count(of_seconds) == count
        )

    await bot.start_healthy()
    for conflicts in range(1, 7):
        await until_polls(2 * conflicts - 1, of_seconds=25)  # One is open, and the next will fail.
        telegram.fail("getUpdates", RIVAL)
        await assert_answers(telegram, TG_ANA)
        await until_polls(conflicts, of_seconds=5)
        await bot.until_down("telegram")
        await assert_answers(telegram, TG_ANA)
    (warning,) = bot.warnings
    assert "another program is polling" in warning
    await assert_answers(gateway, DC_ANA)


async def test_a_webhook_set_meanwhile_is_waited_out_and_never_removed(bot, telegram):
    await bot.start_healthy()
    telegram.webhook = "https://bot.example/hook"
    end_the_poll(telegram)
    await bot.until_down("telegram")
    assert "webhook" in (await bot.healthz())[1]
    telegram.webhook = ""
    await bot.until_down()
    assert telegram.called("deleteWebhook") == []


async def test_an_update_that_cannot_be_read_is_skipped(bot, telegram):
    await bot.start_healthy()
    telegram.push(message={"no": "chat"})
    await assert_answers(telegram, TG_ANA)


async def test_heartbeats_alone_decide_a_quiet_discords_health(bot, gateway, mocker):
    mocker.patch("arta_bot._discord._HEARTBEAT_WITHIN", 0.2)
    gateway.gateway.heartbeat_interval = 0.02
    await bot.start_healthy()
    gateway.gateway.deaf = True
    await bot.until_down("discord")
    gateway.gateway.deaf = False
    await bot.until_down()


async def test_a_resumed_session_costs_no_login_and_no_warning(bot, gateway):
    await bot.start_healthy()
    await gateway.gateway.close(4000)
    await assert_answers(gateway, DC_ANA)
    await bot.until_down()
    assert (gateway.gateway.logins, bot.warnings) == (1, [])


async def test_a_gateway_that_is_down_is_logged_once_and_tried_until_it_is_back(bot, gateway):
    gateway.gateway.down = True
    bot.start()
    await gateway.until(lambda: len(gateway.called("REFUSED")) > 8)
    await bot.until_down("discord")
    gateway.gateway.down = False
    await bot.until_down()
    (warning,) = bot.warnings
    assert "ARTA_DISCORD_GATEWAY_URL" in warning


async def test_a_gateway_that_closes_before_its_greeting_is_tried_again(bot, gateway, mocker):
    send, codes = WebSocketResponse.send_json, [1001]

    async def close_once(socket, frame):
        await (socket.close(code=codes.pop()) if codes else send(socket, frame))

    mocker.patch.object(WebSocketResponse, "send_json", close_once)
    await bot.start_healthy()
    await assert_answers(gateway, DC_ANA)
    assert len(bot.warnings) == 1


async def test_a_discord_event_that_cannot_be_read_costs_only_a_login(bot, gateway):
    await bot.start_healthy()
    (session,) = gateway.gateway.sessions.values()
    session.dispatch("MESSAGE_CREATE", {"no": "channel"})
    await gateway.until(lambda: gateway.gateway.logins == 2)
    await assert_answers(gateway, DC_ANA)
    await eventually(lambda: session.socket.closed)
    (warning,) = bot.warnings
    assert "(KeyError)" in warning


async def test_a_session_that_cannot_be_resumed_for_long_is_given_up(bot, gateway, mocker):
    mocker.patch("arta_bot._discord._GIVE_UP_RESUMING", 0)
    await bot.start_healthy()
    gateway.gateway.down = True
    await gateway.gateway.close(4000)
    await gateway.until(lambda: len(gateway.called("REFUSED")) > 8)
    gateway.gateway.down = False
    await bot.until_down()
    assert (gateway.gateway.logins, len(bot.warnings)) == (2, 1)


async def test_sessions_that_keep_ending_are_begun_ever_more_slowly(bot, gateway, pauses):
    await bot.start_healthy()
    for logins in range(2, 12):
        await gateway.gateway.invalidate()
        await gateway.until(lambda n=logins: gateway.gateway.logins == n)
    await assert_answers(gateway, DC_ANA)
    assert pauses.seconds == [5, 5, 5, 5, 8, 16, 32, 64, 120, 120]


@pytest.mark.parametrize(("used", "wait"), [(300, 600), (990, 3600)])
async def test_after_many_restarts_a_login_waits(bot, telegram, gateway, pauses, used, wait):
    gateway.gateway.logins = used
    bot.start()
    await asyncio.wait_for(pauses.long_one_began.wait(), 10)
    await assert_answers(telegram, TG_ANA)
    assert (pauses.seconds, gateway.gateway.logins) == ([wait], used)
    assert f"{used} of the day's 1000 logins" in bot.warnings[0]
    gateway.gateway.logins = 0
    pauses.long_one_is_over.set()
    await bot.until_down()


async def test_a_ban_at_the_start_is_waited_out(bot, gateway, pauses):
    gateway.fail("me", gateway.BAN)
    bot.start()
    await asyncio.wait_for(pauses.long_one_began.wait(), 10)
    assert len(gateway.calls) == 1
    pauses.long_one_is_over.set()
    await bot.until_down()


async def test_a_proxys_404_is_an_outage_and_no_revoked_token(bot, telegram):
    await bot.start_healthy()
    telegram.fail("getUpdates", Refusal(404, "Not Found"))
    end_the_poll(telegram)
    await eventually(lambda: bot.warnings)
    assert bot.warnings[0].startswith("Telegram: no usable answer")
    await assert_answers(telegram, TG_ANA)


async def test_a_revoked_token_ends_only_its_platform(bot, telegram, gateway):
    await bot.start_healthy()
    telegram.revoke()
    await bot.until_down("telegram")
    await assert_answers(gateway, DC_ANA)
    (error,) = bot.warnings
    assert error.startswith("Telegram: the token was revoked")


@pytest.mark.parametrize(("code", "word"), [(4004, "revoked"), (4011, "shard")])
async def test_the_bot_ends_with_its_last_platform(bot, telegram, gateway, code, word):
    await bot.start_healthy()
    telegram.revoke()
    await bot.until_down("telegram")
    await gateway.gateway.close(code)
    with pytest.raises(Failure, match=f"^Discord: .*{word}") as caught:
        await bot.task
    assert caught.value.exit_status == 1


async def test_a_token_refused_long_after_the_start_ends_only_its_platform(
    bot, telegram, gateway, mocker
):
    telegram.outage = 502
    bot.start()
    await bot.until_down("telegram")
    mocker.patch("arta_bot._service._START", 0)
    telegram.revoke()
    await eventually(lambda: "refused" in bot.warnings[-1])
    await assert_answers(gateway, DC_ANA)


async def test_a_taken_port_ends_the_start_before_any_login(bot, telegram, gateway):
    with socket.create_server(bot.address):
        bot.start()
        with pytest.raises(BadSetting, match=f"^ARTA_LISTEN: {bot.address} is already in use"):
            await bot.task
    assert telegram.calls == gateway.calls == []
