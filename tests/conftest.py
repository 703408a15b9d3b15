import logging
import os
import signal
import uuid
from contextlib import AsyncExitStack

import pytest
import yarl
from discord.gateway import DiscordWebSocket
from discord.http import Route

from arta_bot._stand_ins import DiscordStandIn, TelegramStandIn
from arta_core import Arta
from tests.hosts import DiscordHost, TelegramHost
from tests.processes import Children
from tests.support import Clock


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch):
    """Keep the developer's tokens, settings and proxy out of every test."""
    for name in list(os.environ):
        if name.upper().startswith(("ARTA_", "OPENCLAW_", "TELEGRAM_", "DISCORD_", "OPENAI_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")


@pytest.fixture(autouse=True)
def contained_faults(request):
    """Fail a test in which ARTA contained a fault: silence in production must not hide a bug."""
    faults = []
    handler = logging.Handler(logging.ERROR)
    handler.emit = lambda record: faults.append(record.getMessage())
    loggers = [
        logging.getLogger(f"arta_{name}") for name in ("core", "telegram", "discord", "redis")
    ]
    for logger in loggers:
        logger.addHandler(handler)
    yield faults
    for logger in loggers:
        logger.removeHandler(handler)
    assert bool(faults) == ("expect_faults" in request.fixturenames), faults


@pytest.fixture
def expect_faults(contained_faults):
    return contained_faults


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def arta(clock):
    return Arta("agent", clock=clock)


@pytest.fixture
async def telegram():
    async with TelegramStandIn() as server:
        yield server


@pytest.fixture
async def gateway():
    async with DiscordStandIn() as server:
        yield server


@pytest.fixture(scope="session")
def new_redis_server():
    from tests.redis_server import HOW_TO_INSTALL, PROGRAM, RedisServer

    if PROGRAM is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(HOW_TO_INSTALL)
    return RedisServer


@pytest.fixture(scope="session")
def shared_redis(new_redis_server):
    with new_redis_server() as server:
        yield server


@pytest.fixture
def redis_server(new_redis_server):
    """A server of this test's own, to stop or to look into."""
    with new_redis_server(password="hunter2-password") as server:
        yield server


@pytest.fixture(params=["memory", "redis"])
async def new_arta(request, clock):
    """Make an Arta on each kind of store."""
    async with AsyncExitStack() as stack:

        def make(**options):
            if request.param == "redis":
                from arta_redis import RedisStore

                url = shared.url
                options["store"] = RedisStore(url, namespace=uuid.uuid4().hex)
            made = Arta("agent", clock=clock, **options)
            stack.push_async_exit(made)
            return made

        shared = request.getfixturevalue("shared_redis") if request.param == "redis" else None
        yield make


@pytest.fixture
async def children(tmp_path):
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:  # In a background job; it is inherited.
        signal.signal(signal.SIGINT, signal.default_int_handler)
    started = Children(tmp_path)
    yield started
    await started.end_all()


@pytest.fixture
def env(telegram, gateway):
    """The variables that point the command at the stand-ins."""
    return {
        "TELEGRAM_BOT_TOKEN": telegram.token,
        "DISCORD_BOT_TOKEN": gateway.token,
        "ARTA_TELEGRAM_API_URL": telegram.url,
        "ARTA_DISCORD_API_URL": gateway.api_url,
        "ARTA_DISCORD_GATEWAY_URL": gateway.gateway_url,
    }


@pytest.fixture
async def stack():
    async with AsyncExitStack() as stack:
        yield stack


@pytest.fixture
def tg(telegram, stack):
    """A default Telegram application that is not attached or started yet."""
    return TelegramHost(telegram, stack)


@pytest.fixture
def new_discord_host(gateway, stack, mocker):
    mocker.patch.object(Route, "BASE", gateway.api_url)
    mocker.patch.object(DiscordWebSocket, "DEFAULT_GATEWAY", yarl.URL(gateway.gateway_url))
    return lambda *args, **options: DiscordHost(gateway, stack, *args, **options)


@pytest.fixture
def dc(new_discord_host):
    """A commands.Bot that is not attached or started yet."""
    return new_discord_host()
