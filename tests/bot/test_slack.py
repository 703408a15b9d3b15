"""The ready-made bot on Slack: the real library in Socket Mode, against the stand-in."""

import asyncio
import json
import logging
from contextlib import suppress

import pytest
from pydantic import SecretStr

from arta_bot._errors import BadSetting, Failure
from arta_bot._outages import Health
from arta_bot._replies import Replies, say_where_else
from arta_bot._settings import Settings
from arta_bot._slack import SCOPES, SlackBot, text_of
from arta_bot._stand_ins import _slack_payloads as payloads
from tests.adapters.slack.server import keep_to_loopback
from tests.stand_ins import HANG_UP, Refusal, SlackStandIn
from tests.support import HOSTILE, MARKER, ROOT, Pause, eventually

ANA, BO = SlackStandIn.user("UANA", "ana"), SlackStandIn.user("UBO", "bo")
POST = "chat.postMessage"


@pytest.fixture(autouse=True)
def _only_loopback(monkeypatch):
    keep_to_loopback(monkeypatch)


def settings_for(slack, **changes):
    tokens = {"slack_bot_token": slack.token, "slack_app_token": slack.app_token}
    secrets = {name: SecretStr(changes.pop(name, token)) for name, token in tokens.items()}
    return Settings.model_construct(**secrets, arta_slack_api_url=slack.api_url, **changes)


async def echo(text, arta):
    return text


class Running:
    def __init__(self, settings, responder):
        self.arta, self.health = settings.new_arta(), Health("Slack")
        self.task = asyncio.create_task(self._serve(SlackBot(settings), responder))

    async def _serve(self, bot, responder):
        async with self.arta:
            await bot.serve(self.arta, Replies(self.arta, responder), self.health)

    async def end(self):
        self.task.cancel()
        with suppress(asyncio.CancelledError, Failure):
            await self.task
        self.health.stopped("stopping")


@pytest.fixture
async def run(slack, pauses):
    started = []

    def start(responder=echo, **changes):
        started.append(Running(settings_for(slack, **changes), responder))
        return started[-1]

    yield start
    for bot in started:
        await bot.end()


def held(pause):
    async def respond(text, arta):
        await pause()
        return text

    return respond


def warnings(caplog):
    return [record.getMessage() for record in caplog.records if record.levelno >= logging.WARNING]


async def test_a_mention_is_answered_once_in_its_thread_and_a_direct_message_in_place(
    run, slack, caplog
):
    run()
    slack.say(BO, "not for the bot", slack.general)
    asked = slack.say(ANA, "<@UBOT> one", slack.general)
    replies = [await slack.reply()]
    slack.say(ANA, "<@UBOT> one", slack.general, ts=asked)  # As when Slack sends it again.
    for text, fields in [("two", {}), ("three", {"thread_ts": "1.5"})]:
        slack.say(ANA, text, **fields)
        replies.append(await slack.reply())
    assert [(each.chat, each.message["thread_ts"], each.text) for each in replies] == [
        ("CGENERAL", asked, "one"),
        ("DANA", None, "two"),
        ("DANA", "1.5", "three"),
    ]
    await slack.until(lambda: len(slack.acknowledged) == 7)
    assert (list(slack.replies), warnings(caplog)) == ([], [])


async def test_a_long_answer_is_split_and_nothing_in_it_is_markup(run, slack):
    answer = f"<!channel> <@UBO> <http://a.com|x> &amp; {HOSTILE}\n" * 80

    async def respond(text, arta):
        return answer

    run(respond)
    slack.say(ANA, "go")
    await slack.until(lambda: "".join(reply.text for reply in slack.replies) == answer)
    assert len(slack.replies) == 4
    for sent in slack.called(POST):
        assert (set(sent["text"]) & set("<>"), sent["mrkdwn"]) == (set(), False)


@pytest.mark.parametrize(
    ("written", "typed"),
    [
        ("<@UBOT> is a &lt; b &amp;&amp; c &gt; d?", "is a < b && c > d?"),
        ("&amp;lt; &copy;", "&lt; &copy;"),
        ("ask <@UBO> in <#C1|ops>, <!here>", "ask @UBO in #ops, @here"),
        ("<http://a.com|a.com> <https://b.org/?a&amp;b>", "a.com https://b.org/?a&b"),
        ("<https://b.org|the docs>", "the docs (https://b.org)"),
        ("<@UBOT>", "@UBOT"),
    ],
)
def test_the_responder_gets_a_message_as_it_was_typed(written, typed):
    assert text_of(written, "UBOT") == typed


async def test_the_default_answer_names_a_channel_by_a_link(run, slack):
    run(say_where_else)
    slack.say(ANA, "<@UBOT> hello", slack.general)
    await slack.reply()
    slack.say(ANA, "hello")
    assert "#general" in (await slack.reply()).text


async def test_a_person_who_posts_through_an_app_is_answered_and_a_bot_is_not(run, slack):
    run()
    slack.bots.add("UROBOT")
    slack.say(slack.user("UROBOT", "robot"), "<@UBOT> beep", slack.general, bot_id="B2")
    await slack.until(lambda: slack.called("users.info"))
    slack.say(ANA, "<@UBOT> hello", slack.general, bot_id="B3")
    assert ((await slack.reply()).text, list(slack.replies)) == ("hello", [])


async def test_an_answer_is_stopped_from_another_chat(run, slack):
    run(held(pause := Pause()), arta_stoppable=True)
    slack.say(ANA, "<@UBOT> think", slack.general)
    await pause.reached()
    slack.slash(ANA, "/elsewhere")
    slack.press(ANA, await slack.reply(), "Stop")
    assert (await slack.reply()).text.startswith("Stopped mention")
    assert slack.called(POST) == []


async def test_a_notice_goes_to_the_direct_chat(run, slack):
    run(held(pause := Pause()))
    slack.say(ANA, "<@UBOT> think", slack.general)
    await pause.reached()
    slack.slash(ANA, "/elsewhere notify", slack.general)
    assert (await slack.reply()).ephemeral
    pause.release()
    answer, notice = await slack.reply(), await slack.reply()
    assert (answer.text, notice.chat, "mention" in notice.text) == ("think", "DANA", True)


@pytest.mark.parametrize(
    ("fault", "tries", "waited"),
    [
        (Refusal(429, "ratelimited", retry_after=7), 2, [7]),
        (Refusal(200, "service_unavailable"), 2, [0.5]),
        (503, 2, [0.5]),
        (HANG_UP, 1, []),
        (500, 1, []),
        (Refusal(200, "not_in_channel"), 1, []),
    ],
)
async def test_only_an_answer_that_surely_did_not_arrive_is_sent_again(
    run, slack, pauses, fault, tries, waited
):
    bot = run()
    slack.fail(POST, fault)
    slack.say(ANA, "hello")
    await eventually(lambda: sum(bot.arta.stats()["turns"].values()))
    assert (len(slack.called(POST)), pauses.seconds) == (tries, waited)
    assert bot.arta.stats()["turns"]["failed"] == (tries == 1)


async def test_a_new_connection_is_made_before_the_old_one_is_closed(run, slack, caplog):
    bot = run()
    slack.ask_to_reconnect()
    await slack.until(lambda: len(slack.sockets) == 2)
    slack.say(ANA, "hello")
    assert ((await slack.reply()).text, warnings(caplog)) == ("hello", [])
    await bot.end()
    await slack.until(lambda: not slack.sockets)


async def test_an_outage_is_logged_once_and_ridden_out(run, slack, caplog):
    caplog.set_level(logging.INFO)
    bot = run()
    await eventually(lambda: bot.health.problem is None)
    slack.outage = 503
    await slack.sockets[0].close()
    await slack.until(lambda: len(slack.called("auth.test")) > 5)
    assert "HTTP 503" in bot.health.problem
    slack.outage = None
    slack.say(ANA, MARKER)
    assert (await slack.reply()).text == MARKER
    await eventually(lambda: "Slack: hearing events again" in caplog.text)
    assert len(warnings(caplog)) == 1
    assert MARKER not in caplog.text


async def test_a_socket_that_cannot_be_opened_is_an_outage(run, slack, mocker, caplog):
    mocker.patch("arta_bot._slack._GREETING_WITHIN", 0.2)
    slack.fail("socket", 403)
    run()
    slack.say(ANA, "hello")
    assert (await slack.reply()).text == "hello"
    assert ["WebSockets" in line for line in warnings(caplog)] == [True]


async def test_socket_mode_that_is_turned_off_is_named(run, slack, caplog):
    run()
    slack.ask_to_reconnect("link_disabled")
    await eventually(lambda: "Socket Mode is off" in caplog.text)


@pytest.mark.parametrize("seen_by", ["an answer", "an event", "a new connection"])
async def test_a_revoked_token_ends_it_and_is_named(run, slack, seen_by):
    bot = run()
    await eventually(lambda: bot.health.problem is None)
    name = "SLACK_APP_TOKEN" if seen_by == "a new connection" else "SLACK_BOT_TOKEN"
    slack.tokens.remove(slack.app_token if seen_by == "a new connection" else slack.token)
    if seen_by == "an answer":
        slack.say(ANA, "hello")
    elif seen_by == "an event":
        slack.push("events_api", payloads.event("tokens_revoked", tokens={"bot": ["UBOT"]}))
    else:
        slack.ask_to_reconnect()
    with pytest.raises(Failure, match=f"{name} was revoked") as raised:
        await asyncio.wait_for(bot.task, 10)
    assert raised.value.exit_status == 1
    await slack.until(lambda: not slack.sockets)


@pytest.mark.parametrize("name", ["slack_bot_token", "slack_app_token"])
@pytest.mark.parametrize("mistake", ["unknown", "swapped", "two words"])
async def test_a_bad_token_is_a_bad_setting_for_run_and_for_check(run, slack, name, mistake):
    other = slack.app_token if name == "slack_bot_token" else slack.token
    token = {"unknown": "xoxb-unknown", "swapped": other, "two words": "xoxb- é"}[mistake]
    check = SlackBot(settings_for(slack, **{name: token})).check()
    for attempt in (check, run(**{name: token}).task):
        with pytest.raises(BadSetting, match=f"{name.upper()} was refused") as raised:
            await asyncio.wait_for(attempt, 10)
        assert token not in str(raised.value)


async def test_the_check_names_the_bot_and_each_missing_scope_and_takes_no_events(slack):
    slack.scopes.remove("im:history")
    assert await SlackBot(settings_for(slack)).check() == [
        "Slack: the tokens are those of @arta in acme.",
        "Slack: an account there is written slack:T1/MEMBER_ID.",
        "Slack: without the scope im:history, the bot cannot hear direct messages.",
    ]
    assert slack.called("socket") == []
    slack.scopes.remove("chat:write")
    with pytest.raises(BadSetting, match="chat:write"):
        await SlackBot(settings_for(slack)).check()


async def test_the_check_refuses_the_tokens_of_two_apps(slack):
    slack.tokens.add(other := "xapp-1-A2-1-other")
    with pytest.raises(BadSetting, match="two apps"):
        await SlackBot(settings_for(slack, slack_app_token=other)).check()


async def test_bolts_own_variables_change_nothing(run, slack, monkeypatch, caplog):
    for name in ("SLACK_BOT_TOKEN", "SLACK_CLIENT_ID", "SLACK_CLIENT_SECRET"):
        monkeypatch.setenv(name, "of-the-responder")
    run()
    slack.say(ANA, "hello")
    assert ((await slack.reply()).params["token"], warnings(caplog)) == (slack.token, [])


@pytest.mark.parametrize("exempt", [False, True])
async def test_every_call_follows_the_proxy_variables(run, slack, monkeypatch, stack, exempt):
    asked = []

    async def pass_on(source, target):
        while data := await source.read(65536):
            target.write(data)
        target.close()

    async def proxy(reader, writer):  # It leads to the stand-in, whatever it is asked for.
        asked.append(line := await reader.readline())
        theirs, ours = await asyncio.open_connection("127.0.0.1", slack.url.rpartition(":")[2])
        ours.write(line)
        await asyncio.gather(pass_on(reader, ours), pass_on(theirs, writer))

    server = await asyncio.start_server(proxy, "127.0.0.1", 0)
    stack.callback(server.close)
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}")
    monkeypatch.setenv("no_proxy", "127.0.0.1" if exempt else "localhost")
    bot = run(held(pause := Pause()))
    slack.say(ANA, "<@UBOT> think", slack.general)
    await pause.reached()
    slack.slash(ANA, "/elsewhere")
    slack.press(ANA, await slack.reply(), "Tell me")
    await slack.reply()
    pause.release()
    await slack.until(lambda: len(slack.called(POST)) == 2)
    await bot.end()
    assert {"socket", "respond"} <= {call.name for call in slack.calls}
    assert len(asked) == (0 if exempt else len(slack.calls))


def test_the_manifest_asks_for_each_scope_and_event_that_the_bot_uses():
    own, example = (
        json.loads((ROOT / "examples" / name).read_text())
        for name in ("slack_run_manifest.json", "slack_manifest.json")
    )
    assert own["oauth_config"]["scopes"]["bot"] == list(SCOPES)
    events = own["settings"].pop("event_subscriptions")["bot_events"]
    assert set(events) - set(example["settings"].pop("event_subscriptions")["bot_events"]) == {
        "app_mention",
        "app_uninstalled",
        "tokens_revoked",
        *(f"message.{kind}" for kind in ("channels", "groups", "im", "mpim")),
    }
    assert own["settings"] == example["settings"]
