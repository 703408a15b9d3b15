"""How `arta run` starts and stops."""

import asyncio
import re
import signal

import pytest

from arta_core._words.language import language_of
from tests.hosts import DC_ANA, TG_ANA
from tests.processes import assert_one_line, finished
from tests.support import MARKER

CUT_OFF = language_of("en").say("bot.cut_off")
RESPONDERS = """
import asyncio, time
import arta_bot._service

async def slow(text, arta):
    await asyncio.Event().wait()

async def threaded(text, arta):
    arta_bot._service._HARD_STOP = 2
    await asyncio.to_thread(time.sleep, 100)

def plain(text, arta):
    pass
"""


@pytest.fixture(autouse=True)
def _responders(tmp_path):
    (tmp_path / "my_bot.py").write_text(RESPONDERS)
    (tmp_path / "broken.py").write_text("def (")


@pytest.fixture
def in_mid_answer(children, env, connected, telegram, gateway):
    """Start the bot as a process, and return it once it is answering on both platforms."""

    async def start(responder, **more):
        bot = await children.start_arta("run", **env, ARTA_RESPONDER=f"my_bot:{responder}", **more)
        await connected()
        telegram.say(TG_ANA, MARKER)
        gateway.say(DC_ANA, MARKER)
        await telegram.until(lambda: telegram.called("sendChatAction"))
        await gateway.until(lambda: gateway.called("typing"))
        return bot

    return start


async def test_ctrl_c_stops_it_and_even_a_debug_log_holds_no_token_or_text(in_mid_answer):
    bot = await in_mid_answer("slow", ARTA_LOG_LEVEL="debug")
    bot.send_signal(signal.SIGINT)
    status, out, err = await finished(bot, patience=20)
    assert (status, out) == (0, "")
    assert sorted(line.partition("arta_bot: ")[2] for line in err.splitlines()) == [
        "Discord: connected as ARTA",
        "Serving: everyone who can reach the bot. ARTA_ALLOW limits that.",
        "Telegram: connected as @arta_bot",
        "stopped",
    ]


async def test_sigterm_stops_it_though_the_responder_is_stuck_in_a_thread(
    in_mid_answer, telegram, gateway
):
    bot = await in_mid_answer("threaded")
    bot.send_signal(signal.SIGTERM)
    assert (await finished(bot, patience=20)).status == 0
    assert [reply.text for reply in (*telegram.replies, *gateway.replies)] == [CUT_OFF] * 2


async def test_a_failure_ends_it_though_the_responder_is_stuck_in_a_thread(
    in_mid_answer, telegram, gateway
):
    bot = await in_mid_answer("threaded")
    telegram.revoke()
    await gateway.gateway.close(4004)
    status, _, err = await finished(bot, patience=20)
    assert (status, err.count("the token was revoked")) == (1, 2)


async def test_a_stop_confirms_the_last_update_so_that_it_does_not_come_again(
    launch, connected, telegram
):
    _, bot = launch()
    await connected()
    telegram.say(TG_ANA, "hi")
    await telegram.reply()
    bot.cancel()
    await telegram.until(lambda: telegram.called("getUpdates")[-1]["timeout"] == 0)
    assert telegram.called("getUpdates")[-1]["offset"] == 2
    await asyncio.wait([bot])


@pytest.mark.parametrize("name", ["run", "check"])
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
        ({"SLACK_BOT_TOKEN": MARKER}, ["SLACK_APP_TOKEN: Slack needs both"]),
        ({"SLACK_APP_TOKEN": MARKER}, ["SLACK_BOT_TOKEN: Slack needs both"]),
        ({"ARTA_VISIBILITY": "all"}, ["needs ARTA_ALLOW"]),
        ({"ARTA_RESPONDER": "absent:respond"}, ["ARTA_RESPONDER", "absent"]),
        ({"ARTA_RESPONDER": "my_bot:plain"}, ["async def plain"]),
        ({"ARTA_RESPONDER": "broken:respond"}, ["SyntaxError", "broken.py:1"]),
        ({"ARTA_REDIS_URL": f"http://:{MARKER}@127.0.0.1"}, ["ARTA_REDIS_URL: expected redis://"]),
    ],
)
async def test_a_bad_setting_is_one_line(command, env, name, changes, words):
    result = await command(name, **env | changes)
    assert_one_line(result, 2, *words)
    assert MARKER not in result.out + result.err


async def test_a_refused_token_ends_the_start_while_the_other_platform_is_down(
    command, env, telegram
):
    telegram.outage = 502
    assert_one_line(await command("run", **env | {"DISCORD_BOT_TOKEN": "x"}), 2, "refused")


@pytest.mark.parametrize("name", ["run", "check"])
async def test_a_live_webhook_is_left_alone(command, env, telegram, name):
    telegram.webhook = "https://bot.example/hook"
    assert_one_line(await command(name, **env), 2, "Telegram", "webhook")
    assert {call.name for call in telegram.calls} == {"getMe", "getWebhookInfo"}


async def test_the_version(command):
    status, out, _ = await command("--version")
    assert (status, bool(re.fullmatch(r"arta \d+\.\d+\S*\n", out))) == (0, True)
