"""One driver for each adapter. A driver imports its library, so a missing one only skips it."""

import pytest

from tests.adapters.every_adapter.telegram_libraries import TELEGRAM, telegram_driver
from tests.adapters.slack.gate import Gate


@pytest.fixture
def discord_driver(request):
    from tests.adapters.every_adapter.discord_driver import DiscordDriver

    return DiscordDriver(request.getfixturevalue("dc"))


@pytest.fixture
async def new_slack_driver(stack):
    pytest.importorskip("slack_bolt")
    from tests.adapters.every_adapter.slack_driver import SlackDriver
    from tests.adapters.slack.host import SlackHost
    from tests.adapters.slack.server import SlackServer

    server = stack.enter_context(SlackServer())
    hosts = {is_async: SlackHost(server, is_async) for is_async in (False, True)}
    for host in hosts.values():
        stack.push_async_callback(host.close)
    return lambda is_async: SlackDriver(hosts[is_async])


@pytest.fixture
def slack_app_driver(new_slack_driver):
    return new_slack_driver(is_async=False)


@pytest.fixture
def slack_async_app_driver(new_slack_driver):
    return new_slack_driver(is_async=True)


@pytest.fixture(params=[*TELEGRAM, "discord", "slack_app", "slack_async_app"])
def bot(request):
    if request.param in TELEGRAM:
        return telegram_driver(request, request.param)
    return request.getfixturevalue(f"{request.param}_driver")


@pytest.fixture
def gate(bot):
    """Holds the host's handler, which replies "Yes." once the test lets it go."""
    gate = Gate()

    async def handler(reply):
        await gate()
        await reply("Yes.")

    bot.handler = handler
    yield gate
    gate.open()
