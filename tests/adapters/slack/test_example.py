"""examples/slack_bot.py, over Socket Mode, and its manifest."""

import json

from arta_slack._platform import GONE_FOR_EVERYONE
from tests.stand_ins import SlackStandIn
from tests.support import ROOT

# The example as it is, with the loopback server as every client's address, whatever it is given.
LAUNCHER = """
import os, runpy, sys
from slack_sdk.web.async_client import AsyncWebClient as Client
Client.base_url = property(lambda self: os.environ["API_URL"], lambda self, url: None)
assert Client(base_url="http://127.0.0.1:1/").base_url == os.environ["API_URL"]
assert os.environ["API_URL"].startswith("http://127.0.0.1:")
for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
    del os.environ[name]  # The Socket Mode client does not heed no_proxy.
runpy.run_path(sys.argv[1], run_name="__main__")
"""


async def test_the_example_shows_its_work_and_stops_it(children):
    async with SlackStandIn() as slack:
        tokens = {"SLACK_BOT_TOKEN": slack.token, "SLACK_APP_TOKEN": slack.app_token}
        tokens["SLACK_SIGNING_SECRET"] = "unused"  # An old slack-bolt on a new slack-sdk needs one.
        example, ana = ROOT / "examples/slack_bot.py", slack.user("UANA", "ana")
        await children.python("-c", LAUNCHER, example, API_URL=f"{slack.api_url}/", **tokens)
        slack.slash(ana, "/slow", slack.general)
        assert (await slack.reply(30)).text == "Give me 20 seconds."
        slack.slash(ana, "/elsewhere")
        reply = await slack.reply()
        assert "Running\n• #general: thinking hard" in reply.text
        slack.press(ana, reply, "Stop thinking hard")
        assert (await slack.reply()).text == "Stopped thinking hard (#general)."


def test_the_manifest_asks_for_all_that_arta_uses():
    manifest = json.loads((ROOT / "examples/slack_manifest.json").read_text())
    features, settings = manifest["features"], manifest["settings"]
    assert {each["command"] for each in features["slash_commands"]} == {"/slow", "/elsewhere"}
    assert set(settings["event_subscriptions"]["bot_events"]) == {
        *GONE_FOR_EVERYONE,
        "member_left_channel",
    }
    assert {"commands", "chat:write"} <= set(manifest["oauth_config"]["scopes"]["bot"])
    assert settings["interactivity"]["is_enabled"]
    assert features["app_home"]["messages_tab_enabled"]
