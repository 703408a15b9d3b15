"""`arta run` and `arta check`, as processes."""

import signal

import pytest

from tests.hosts import DC_ANA, TG_ANA
from tests.processes import assert_one_line, finished
from tests.redis_server import free_port
from tests.support import MARKER

RESPONDERS = """
import asyncio, time

async def slow(text, arta):
    await asyncio.Event().wait()

async def threaded(text, arta):
    await asyncio.to_thread(time.sleep, 100)

def plain(text, arta):
    pass
"""


@pytest.fixture(autouse=True)
def _responders(tmp_path):
    (tmp_path / "my_bot.py").write_text(RESPONDERS)
    (tmp_path / "broken.py").write_text("def (")


@pytest.mark.parametrize(
    ("stop", "responder"),
    [(signal.SIGINT, "slow"), (signal.SIGTERM, "slow"), (signal.SIGTERM, "threaded")],
)
async def test_it_stops_cleanly_in_mid_answer_and_logs_no_token_or_text(
    children, env, connected, telegram, gateway, stop, responder
):
    bot = await children.start_arta(
        "run", **env, ARTA_LOG_LEVEL="debug", ARTA_RESPONDER=f"my_bot:{responder}"
    )
    await connected()
    telegram.say(TG_ANA, MARKER)
    gateway.say(DC_ANA, MARKER)
    await telegram.until(lambda: telegram.called("sendChatAction"))
    await gateway.until(lambda: gateway.called("typing"))
    bot.send_signal(stop)
    status, out, err = await finished(bot, patience=20)
    assert (status, out) == (0, "")
    assert sorted(line.partition("arta_bot: ")[2] for line in err.splitlines()) == [
        "Discord: connected as ARTA",
        "Telegram: connected as @arta_bot",
        "stopped",
    ]
    assert telegram.called("getUpdates")[-1]["offset"] == 2
    assert telegram.called("deleteWebhook") == []


@pytest.mark.parametrize("command", ["run", "check"])
@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"TELEGRAM_BOT_TOKEN": f"777:{MARKER}"}, ["Telegram", "refused", "BotFather"]),
        ({"TELEGRAM_BOT_TOKEN": f"{MARKER} é"}, ["Telegram", "TELEGRAM_BOT_TOKEN"]),
        ({"DISCORD_BOT_TOKEN": MARKER}, ["Discord", "refused", "Reset Token"]),
        (
            {"TELEGRAM_BOT_TOKEN": "", "DISCORD_BOT_TOKEN": " "},
            ["set TELEGRAM_BOT_TOKEN or DISCORD_BOT_TOKEN"],
        ),
        ({"ARTA_VISIBILITY": "all"}, ["needs ARTA_ALLOW"]),
        ({"ARTA_RESPONDER": "absent:respond"}, ["ARTA_RESPONDER", "absent"]),
        ({"ARTA_RESPONDER": "my_bot:plain"}, ["async def plain"]),
        ({"ARTA_RESPONDER": "broken:respond"}, ["SyntaxError", "broken.py:1"]),
        ({"ARTA_REDIS_URL": f"http://:{MARKER}@127.0.0.1"}, ["ARTA_REDIS_URL: expected redis://"]),
    ],
)
async def test_a_bad_setting_is_one_line(children, env, command, changes, words):
    result = await children.arta(command, **env | changes)
    assert_one_line(result, 2, *words)
    assert MARKER not in result.out + result.err


@pytest.mark.parametrize("command", ["run", "check"])
async def test_a_live_webhook_is_left_alone(children, env, telegram, command):
    telegram.webhook = "https://bot.example/hook"
    assert_one_line(await children.arta(command, **env), 2, "Telegram", "webhook")
    assert {call.name for call in telegram.calls} == {"getMe", "getWebhookInfo"}


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("revoked", ["Telegram", "revoked"]),
        (4004, ["Discord", "revoked"]),
        (4011, ["Discord", "shard"]),
    ],
)
async def test_a_fatal_error_while_running_is_one_line(
    children, env, connected, telegram, gateway, fault, words
):
    bot = await children.start_arta(
        "run", **env, ARTA_RESPONDER="my_bot:threaded" if fault == "revoked" else ""
    )
    await connected()
    if fault == "revoked":
        telegram.say(TG_ANA, "hi")
        await telegram.until(lambda: telegram.called("sendChatAction"))
        telegram.revoke()
    else:
        await gateway.gateway.close(fault)
    assert_one_line(await finished(bot, patience=20), 1, *words)


async def test_a_second_poller_is_named(children, env, telegram):
    telegram.fail("getUpdates", 409, 409, 409)
    result = await children.arta(
        "run", **env | {"DISCORD_BOT_TOKEN": "", "ARTA_LOG_LEVEL": "error"}
    )
    assert_one_line(result, 1, "another program is polling")


async def test_check_says_who_the_bot_is_without_starting(
    children, env, telegram, gateway, redis_server
):
    status, out, err = await children.arta("check", **env, ARTA_REDIS_URL=redis_server.url)
    assert (status, err) == (0, "")
    for finding in (
        "@arta_bot",
        "privacy mode",
        "client_id=888&scope=bot+applications.commands&permissions=274877975552",
        "Redis answers",
    ):
        assert finding in out
    assert telegram.called("getUpdates") == gateway.called("IDENTIFY") == gateway.commands == []


async def test_check_reports_every_problem(children, env, gateway):
    gateway.interactions_endpoint = "https://bot.example/interactions"
    closed = f"127.0.0.1:{free_port()}"
    result = await children.arta(
        "check",
        **env
        | {
            "ARTA_TELEGRAM_API_URL": f"http://{closed}",
            "ARTA_REDIS_URL": f"redis://:{MARKER}@{closed}",
        },
    )
    assert [line.split(": ")[1] for line in result.err.splitlines()] == [
        "Telegram",
        "Discord",
        "ARTA_REDIS_URL",
    ]
    assert (result.status, MARKER in result.err) == (2, False)


async def test_an_unforeseen_error_names_its_platform_and_is_no_traceback(children, env, telegram):
    telegram.me = {"not": "a user"}
    assert_one_line(await children.arta("check", **env), 1, "Telegram: an unexpected TypeError")


async def test_a_gateway_that_never_answers_is_tried_five_times_and_then_named(children, env):
    closed = {"ARTA_DISCORD_GATEWAY_URL": f"ws://127.0.0.1:{free_port()}"}
    status, _, err = await children.arta("run", **env | closed)
    *retries, last = (line for line in err.splitlines() if " INFO " not in line)
    assert ["Attempting a reconnect" in line for line in retries] == [True] * 5
    assert status == 1
    assert last.startswith("arta: Discord: the gateway did not answer")
