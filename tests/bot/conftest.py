import asyncio
import os
import sys
import threading
import uuid
from typing import NamedTuple

import pytest
from typer.testing import CliRunner

from arta_bot._cli import app
from arta_bot._demo._stage import settings_for
from arta_bot._replies import say_where_else
from arta_bot._service import serve
from arta_bot._settings import Settings
from tests.hosts import DC_ANA, DC_BO, TG_ANA, TG_BO
from tests.processes import Result
from tests.stand_ins import SlackStandIn, StandIn


@pytest.fixture(scope="module", autouse=True)
def _no_store_thread_is_left():
    before = set(threading.enumerate())
    yield
    for thread in set(threading.enumerate()) - before:
        if thread.name in ("arta-store", "arta-orders"):
            thread.join(10)
            assert not thread.is_alive()


@pytest.fixture
async def slack():
    async with SlackStandIn() as server:
        yield server


@pytest.fixture
def slack_env(slack):
    """The variables that point the command at Slack's stand-in."""
    return {
        "SLACK_BOT_TOKEN": slack.token,
        "SLACK_APP_TOKEN": slack.app_token,
        "ARTA_SLACK_API_URL": slack.api_url,
    }


class Side(NamedTuple):
    """One platform: its server, two people, and the names of its calls to send and to type."""

    server: StandIn
    ana: dict
    bo: dict
    send: str
    typing: str

    async def ask_to(self, action):
        """Have Ana send the command, and return its reply."""
        if self.send == "sendMessage":
            self.server.say(self.ana, f"/elsewhere {action}")
        else:
            self.server.slash(self.ana, "elsewhere", action=action)
        return (await self.server.reply()).text


@pytest.fixture(params=["telegram", "discord"])
def side(request, telegram, gateway):
    if request.param == "telegram":
        return Side(telegram, TG_ANA, TG_BO, "sendMessage", "sendChatAction")
    return Side(gateway, DC_ANA, DC_BO, "message", "typing")


@pytest.fixture
def connected(telegram, gateway):
    async def wait():
        await telegram.until(lambda: len(telegram.called("getUpdates")) > 1, 30)
        await gateway.until(lambda: gateway.commands, 30)

    return wait


class Pauses:
    """The bot's waits between tries. They take no time, but one of ten minutes or more is held."""

    def __init__(self):
        self.seconds = []
        self.long_one_began, self.long_one_is_over = asyncio.Event(), asyncio.Event()

    async def __call__(self, seconds):
        self.seconds.append(seconds)
        if seconds >= 600:
            self.long_one_began.set()
            await self.long_one_is_over.wait()
        await asyncio.sleep(0)


@pytest.fixture
def pauses(mocker):
    return mocker.patch("arta_bot._outages.sleep", Pauses())


@pytest.fixture
async def launch(telegram, gateway, pauses):
    """Run the bot in this process, and return its Arta and its task."""
    stop, running = asyncio.Event(), []

    def start(responder=say_where_else, **changes):
        settings = settings_for(telegram, gateway).model_copy(update=changes)
        arta = settings.new_arta()
        running.append(asyncio.create_task(serve(settings, arta, responder, stop)))
        return arta, running[-1]

    yield start
    serving = [task for task in running if not task.done()]
    stop.set()
    await asyncio.gather(*serving)


@pytest.fixture
def start_bot(launch, connected):
    """Run the bot in this process until both platforms are connected, and return its Arta."""

    async def start(*args, **changes):
        arta, _ = launch(*args, **changes)
        await connected()
        return arta

    return start


@pytest.fixture
def command(tmp_path, monkeypatch, mocker):
    """Run `arta ARGS` in a thread, which is much quicker than a process. It cannot take signals."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    mocker.patch("arta_bot._cli._configure_logging")
    mocker.patch("arta_bot._service.signal")
    mocker.patch("arta_bot._service._exit_soon")
    made, new_arta = [], Settings.new_arta

    def note_arta(settings, **options):
        arta = new_arta(settings, **options)
        if settings.store and threading.current_thread() is not threading.main_thread():
            made.append(arta)
        return arta

    mocker.patch.object(Settings, "new_arta", note_arta)

    async def run(*args, **env):
        before = dict(os.environ)
        result = await asyncio.to_thread(
            CliRunner().invoke, app, args, env=env, catch_exceptions=False
        )
        while made:  # A process's end would do this. Until then, a session keeps its lease.
            made.pop()._backend._worker.abandon()
        os.environ.clear()
        os.environ.update(before)
        return Result(result.exit_code, result.stdout, result.stderr)

    return run


@pytest.fixture
def redis(shared_redis):
    """The variables of an empty Redis store."""
    return {"ARTA_REDIS_URL": shared_redis.url, "ARTA_NAMESPACE": uuid.uuid4().hex}


@pytest.fixture
def file(tmp_path):
    """The variables of an empty SQLite store."""
    return {"ARTA_STORE": str(tmp_path / "arta.db")}


@pytest.fixture(params=["file", "redis"])
def store(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
async def host(store):
    """The Arta of some program on the store."""
    settings = Settings.model_validate({name.lower(): value for name, value in store.items()})
    async with settings.new_arta() as arta:
        yield arta
