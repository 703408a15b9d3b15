"""examples/slack_bot.py, over Socket Mode, and its manifest."""

import asyncio
import json

from arta_slack._departures import _FOR_EVERYONE
from tests.adapters.slack import bodies
from tests.adapters.slack.host import Shown
from tests.support import ROOT

# The example as it is, with the loopback server as every client's address, whatever it is given.
LAUNCHER = """
import os, runpy, sys
from slack_sdk.web.async_client import AsyncWebClient as Client
Client.base_url = property(lambda self: os.environ["API_URL"], lambda self, url: None)
assert Client(base_url="http://127.0.0.1:1/").base_url == os.environ["API_URL"]
for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
    del os.environ[name]  # The Socket Mode client does not heed no_proxy.
runpy.run_path(sys.argv[1], run_name="__main__")
"""


async def test_the_example_shows_its_work_and_stops_it(children, slack):
    tokens = {"SLACK_BOT_TOKEN": "xoxb-test", "SLACK_APP_TOKEN": "xapp-test"}
    tokens["SLACK_SIGNING_SECRET"] = "unused"  # An old slack-bolt on a new slack-sdk needs one.
    example = ROOT / "examples/slack_bot.py"
    await children.python("-c", LAUNCHER, example, API_URL=slack.api_url, **tokens)
    assert await asyncio.to_thread(slack.connected.wait, 30)

    async def push(kind, body):
        return await asyncio.to_thread(slack.push, kind, body | {"response_url": url})

    url = f"{slack.url}/respond"
    await push("slash_commands", bodies.command("/slow", channel=bodies.OPS))
    reply = Shown.of(await push("slash_commands", bodies.command()))
    assert "Running\n• #ops: thinking hard" in reply.text
    await push("interactive", bodies.press(reply.buttons["Stop thinking hard"]))
    assert [Shown.of(call.fields).text for call in slack.calls] == ["Stopped thinking hard (#ops)."]


def test_the_manifest_asks_for_all_that_arta_uses():
    manifest = json.loads((ROOT / "examples/slack_manifest.json").read_text())
    features, settings = manifest["features"], manifest["settings"]
    assert {each["command"] for each in features["slash_commands"]} == {"/slow", "/elsewhere"}
    assert set(settings["event_subscriptions"]["bot_events"]) == {
        *_FOR_EVERYONE,
        "member_left_channel",
    }
    assert {"commands", "chat:write"} <= set(manifest["oauth_config"]["scopes"]["bot"])
    assert settings["interactivity"]["is_enabled"]
    assert features["app_home"]["messages_tab_enabled"]
