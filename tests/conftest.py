import logging
import os
import signal
import threading
import uuid
from contextlib import AsyncExitStack

import certifi
import pytest

from arta_core import Arta
from arta_sqlite import SqliteStore
from tests.hosts import TelegramHost
from tests.processes import Children
from tests.stand_ins import DiscordStandIn, TelegramStandIn
from tests.support import Clock

SETTINGS = ("ANTHROPIC_", "ARTA_", "DISCORD_", "OPENAI_", "OPENCLAW_", "SLACK_", "TELEGRAM_")


@pytest.fixture(scope="session")
def one_certificate(tmp_path_factory):
    """Each HTTP client parses every trusted certificate, which takes longer than most tests."""
    first, end, _ = certifi.contents().partition("-----END CERTIFICATE-----\n")
    path = tmp_path_factory.mktemp("trust") / "one.pem"
    path.write_text(first + end)
    return path


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch, one_certificate):
    """Keep the developer's tokens, settings, proxy and certificates out of every test."""
    for name in list(os.environ):
        if name.upper().startswith(SETTINGS):
            monkeypatch.delenv(name)
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
    monkeypatch.setenv("SSL_CERT_FILE", str(one_certificate))


def is_fault(record):
    """Tell an error of any ARTA package but the command, whose errors are for its user."""
    package = (record.name or "").partition(".")[0]
    return package.startswith("arta_") and package != "arta_bot" and record.levelno >= logging.ERROR


@pytest.fixture(autouse=True)
def contained_faults(request):
    """Fail a test in which ARTA contained a fault: silence in production must not hide a bug."""
    faults, make_record = [], logging.getLogRecordFactory()

    def make_and_note(*args, **kwargs):  # Unlike a handler, this outlasts any logging set-up.
        record = make_record(*args, **kwargs)
        if is_fault(record):
            faults.append(record.getMessage())
        return record

    logging.setLogRecordFactory(make_and_note)
    yield faults
    logging.setLogRecordFactory(make_record)
    assert bool(faults) == ("expect_faults" in request.fixturenames), faults


@pytest.fixture(autouse=True)
def _own_log(caplog):
    """Leave out what earlier tests' stores say, whose threads can outlive their servers."""
    earlier = {thread for thread in threading.enumerate() if thread.name == "arta-store"}

    def is_this_tests(record):
        return threading.current_thread() not in earlier

    caplog.handler.addFilter(is_this_tests)
    yield
    caplog.handler.removeFilter(is_this_tests)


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


@pytest.fixture(params=["memory", "sqlite", "redis"])
async def new_arta(request, clock, tmp_path):
    """Make an Arta on each kind of store."""
    async with AsyncExitStack() as stack:

        def make(**options):
            if request.param == "sqlite":
                options["store"] = SqliteStore(tmp_path / "arta.db", namespace=uuid.uuid4().hex)
            elif request.param == "redis":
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
    from tests.discord_host import DiscordHost, point_at

    point_at(gateway, mocker)
    return lambda *args, **options: DiscordHost(gateway, stack, *args, **options)


@pytest.fixture
def dc(new_discord_host):
    """A commands.Bot that is not attached or started yet."""
    return new_discord_host()
