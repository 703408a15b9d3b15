"""Slack in `arta run` and `arta check`: alone, and beside the other platforms."""

import signal

import aiohttp
import pytest
from pydantic import SecretStr

from arta_bot._settings import Address
from arta_core._words.language import english
from tests.adapters.slack.server import ONLY_LOOPBACK, keep_to_loopback
from tests.hosts import TG_ANA
from tests.processes import assert_one_line, finished, next_line
from tests.redis_server import free_port
from tests.stand_ins import SlackStandIn
from tests.support import MARKER, eventually

ANA, BO = SlackStandIn.user("UANA", "ana"), SlackStandIn.user("UBO", "bo")
RESPONDER = """
import asyncio

async def slow(text, arta):
    print("begun")
    await asyncio.Event().wait()
"""


@pytest.fixture(autouse=True)
def _only_loopback(monkeypatch):
    keep_to_loopback(monkeypatch)


@pytest.fixture
def with_slack(slack):
    tokens = {"slack_bot_token": slack.token, "slack_app_token": slack.app_token}
    return {name: SecretStr(token) for name, token in tokens.items()} | {
        "arta_slack_api_url": slack.api_url
    }


async def test_alone_it_tells_of_a_shutdown_and_even_a_debug_log_holds_no_token_or_text(
    children, slack, slack_env, tmp_path
):
    (tmp_path / "my_bot.py").write_text(RESPONDER)
    launcher = f"{ONLY_LOOPBACK}\nimport arta_bot; arta_bot.main()"
    more = {"ARTA_RESPONDER": "my_bot:slow", "ARTA_LOG_LEVEL": "debug"}
    bot = await children.python("-c", launcher, "run", **slack_env, **more)
    asked = slack.say(ANA, f"<@UBOT> {MARKER}", slack.general)
    assert await next_line(bot) == "begun"
    slack.slash(ANA, "/elsewhere notify")
    await slack.reply()
    bot.send_signal(signal.SIGTERM)
    status, _, err = await finished(bot, patience=20)
    told = {each.chat: (each.message["thread_ts"], each.text) for each in slack.replies}
    assert (status, told["CGENERAL"]) == (0, (asked, english().say("bot.cut_off")))
    assert told["DANA"][1].startswith("Cut short: mention")
    assert sorted(line.partition("arta_bot: ")[2] for line in err.splitlines()) == [
        "Serving: everyone who can reach the bot. ARTA_ALLOW limits that.",
        "Slack: connected as @arta in acme",
        "stopped",
    ]


async def test_a_stranger_gets_no_answer(start_bot, slack, with_slack):
    arta = await start_bot(**with_slack, arta_allow=("slack:T1/UANA",))
    slack.say(BO, "hello")
    slack.slash(BO, "/elsewhere")
    assert (await slack.reply()).text == "You cannot use this command here."
    slack.say(ANA, "hello")
    assert (await slack.reply()).chat == "DANA"
    assert ([each.account for each in arta.query()], list(slack.replies)) == (["slack:T1/UANA"], [])


async def test_another_platform_is_told_a_channels_name(start_bot, slack, telegram, with_slack):
    await start_bot(**with_slack, arta_people={"ana": ("slack:T1/UANA", "telegram:10")})
    for _ in range(2):
        slack.say(ANA, "<@UBOT> hello", slack.general)
        await slack.reply()
    telegram.say(TG_ANA, "/elsewhere")
    assert (await telegram.reply()).text.count("general") == 2
    assert len(slack.called("conversations.info")) == 1


@pytest.mark.parametrize("trouble", ["an outage", "a revoked token"])
async def test_trouble_on_slack_shows_in_health_and_metrics_and_ends_nothing_else(
    start_bot, slack, telegram, with_slack, caplog, trouble
):
    address = Address("127.0.0.1", free_port())

    async def shows(up):
        async with aiohttp.ClientSession(f"http://{address}") as session:
            health, metrics = [await session.get(path) for path in ("/healthz", "/metrics")]
            gauge = f'arta_platform_up{{platform="slack"}} {float(up)}'
            return (health.status == 200) == up and gauge in await metrics.text()

    await start_bot(**with_slack, arta_listen=address)
    await eventually(lambda: shows(up=True))
    if trouble == "an outage":
        slack.outage = 503
    else:
        slack.tokens.remove(slack.token)
    await slack.sockets[0].close()
    logged = "HTTP 503" if trouble == "an outage" else "SLACK_BOT_TOKEN was revoked"
    await eventually(lambda: logged in caplog.text)
    assert await shows(up=False)
    telegram.say(TG_ANA, "hello")
    assert "no work" in (await telegram.reply()).text


async def test_the_check_passes_or_names_the_token_that_is_refused(command, slack_env):
    result = await command("check", **slack_env)
    assert (result.status, "Slack: the tokens are those of @arta" in result.out) == (0, True)
    result = await command("check", **slack_env | {"SLACK_APP_TOKEN": f"xapp-{MARKER}"})
    assert_one_line(result, 2, "SLACK_APP_TOKEN was refused", "connections:write")
    assert MARKER not in result.err
