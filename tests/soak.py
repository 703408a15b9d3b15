"""`make soak`: the real bot on a SQLite file, under 50,000 events and through a restart.

It calls a model, is stopped and sends notices, among errors, dropped connections and 429s.
"""

import asyncio
import gc
import logging
import random
import re
import sys
import threading
import time
from collections import Counter
from typing import NamedTuple

import openai
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from pydantic import SecretStr

from arta_bot._demo._stage import settings_for
from arta_bot._service import serve
from arta_core._operator import Filter, find, flush
from arta_core._words.language import language_of
from tests.llm.server import WIRES
from tests.stand_ins import DROP, HANG_UP
from tests.support import Pause, eventually

ROUNDS, EVENTS_A_ROUND, PEOPLE, CAP = 500, 100, 500, 2000
SAMPLE_EVERY, FAULTS_EVERY, RESTART_IN = 50, 25, 110  # Rounds.
# More than the cap, yet finite: python-telegram-bot keeps the id of every chat that it has seen.
GROUPS = 3000
# They start the long jobs, in turn: a chat gets at most one notice in 3 s.
EXPORTERS = range(1000, 1050)
KINDS = {"chatter": 70, "hello": 12, "model": 2, "stream": 1, "crash": 5, "/elsewhere": 10}
UNFINISHED = frozenset({"queued", "active", "running", "stalled", "waiting", "stopping"})
NOTICE = re.compile(r"^(Done|Stopped|Cancelled|Failed|Lost contact): Export (\d+)", re.MULTILINE)
REPEAT, CUT_OFF = map(language_of("en").say, ["notice.repeat", "bot.cut_off"])


@pytest.fixture
async def model():
    async def complete(request):
        wire = WIRES["openai"]
        if (await request.json())["stream"]:
            body = b"".join([*wire.opening, *[wire.piece] * 5, *wire.closing])
            return web.Response(body=body, content_type="text/event-stream")
        return web.Response(body=wire.whole, content_type="application/json")

    app = web.Application()
    app.router.add_post("/chat/completions", complete)
    async with (
        TestServer(app) as server,
        openai.AsyncOpenAI(api_key="none", base_url=str(server.make_url(""))) as client,
    ):
        yield client


class Bot:
    """The bot and its responder."""

    def __init__(self, settings, model):
        self.settings, self._model = settings, model
        self.model_calls, self.export = 0, Pause()

    async def start(self, gateway):
        self.arta, self._stop = self.settings.new_arta(), asyncio.Event()
        gateway.commands = []
        self._task = asyncio.create_task(serve(self.settings, self.arta, self.respond, self._stop))
        await gateway.until(lambda: gateway.commands, 30)

    async def stop(self):
        self._stop.set()
        await self._task

    async def respond(self, text, arta):
        if text.startswith("Export"):
            async with arta.job(text, stoppable=True):
                await self.export()
            return None
        with arta.job("Work") as job:
            job.progress(1)
            if text == "crash":
                raise KeyError
            if text in ("model", "stream"):
                await self._call_model(stream=text == "stream")
        return "ok"

    async def _call_model(self, stream):
        reply = await self._model.chat.completions.create(model="any", messages=[], stream=stream)
        if stream:
            assert len([piece async for piece in reply]) == 7
        self.model_calls += 1


class People:
    """Everyone who writes to the bot, and what they have heard from it."""

    def __init__(self, telegram, gateway):
        self._telegram, self._gateway, self._dice = telegram, gateway, random.Random(1)
        self.sent, self.heard = Counter(), Counter()
        self.notices = []  # Of each, the outcome and the export's number.
        self.repeats = []  # The same, of those which say that they may be one.

    async def chat(self):
        for server in filter(None, [self._send_event() for _ in range(EVENTS_A_ROUND)]):
            text = await self._reply(server)
            kind = "ok" if text == "ok" else "apology" if text.startswith("Sorry") else "answer"
            self.heard[kind] += 1

    async def start_export(self, number, bot):
        """Start it, and ask to be told of its end."""
        server, user = self._exporter(number)
        bot.export = Pause()
        server.say(user, f"Export {number}")
        await bot.export.reached()
        self._command(server, user, "notify")
        assert (await self._reply(server)).startswith("I will tell you")

    async def stop_export(self, number):
        server, user = self._exporter(number)
        self._command(server, user, "stop")
        assert (await self._reply(server)).startswith(f"Stopped Export {number}")
        self.sent["stop"] += 1

    def take_late_notices(self):
        for server in (self._telegram, self._gateway):
            while server.replies:
                assert self._is_notice(server.replies.popleft().text)
        return {*self.notices, *self.repeats}

    def _exporter(self, number):
        server = self._telegram if number % 2 else self._gateway
        return server, server.user(EXPORTERS[number % len(EXPORTERS)], "Exporter")

    def _send_event(self):
        """Return the server that owes a reply, if any."""
        dice, telegram, gateway = self._dice, self._telegram, self._gateway
        person, (kind,) = dice.randrange(1, PEOPLE), dice.choices([*KINDS], [*KINDS.values()])
        if dice.random() < 0.5:
            server, group = telegram, telegram.group(-dice.randrange(1, GROUPS), "Group")
        else:
            server, group = gateway, gateway.general
        user = server.user(person, f"Person {person}")
        if kind == "/elsewhere":
            self._command(server, user)
        else:
            server.say(user, kind, group if kind == "chatter" else None)
        self.sent[kind] += 1
        return None if kind == "chatter" else server

    def _command(self, server, user, action=""):
        if server is self._gateway:
            server.slash(user, "elsewhere", **{"action": action} if action else {})
        else:
            server.say(user, f"/elsewhere {action}".strip())

    async def _reply(self, server):
        while self._is_notice(text := (await server.reply(30)).text):
            pass
        return text

    def _is_notice(self, text):
        """Tell whether *text* came unasked, and keep it if so."""
        if text == CUT_OFF:
            self.heard["cut off"] += 1
            return True
        found = [(outcome, int(number)) for outcome, number in NOTICE.findall(text)]
        (self.repeats if text.startswith(REPEAT) else self.notices).extend(found)
        return bool(found)


class Sample(NamedTuple):
    tasks: int
    threads: int
    blocks: int
    file_kb: int


async def sample(bot, telegram, gateway, folder):
    await flush(bot.arta)

    async def nothing_runs():
        return not (await find(bot.arta, Filter(UNFINISHED), 1)).rows

    await eventually(nothing_runs)
    forget_calls(telegram, gateway)
    gc.collect()
    file_kb = sum(file.stat().st_size for file in folder.glob("arta.db*")) // 1000
    return Sample(
        len(asyncio.all_tasks()), threading.active_count(), sys.getallocatedblocks(), file_kb
    )


def forget_calls(telegram, gateway):
    for record in (telegram.calls, telegram.messages, gateway.calls, gateway.interactions):
        record.clear()
    for old in list(gateway.messages)[:-500]:  # The newer ones' nonces keep a retry from repeating.
        del gateway.messages[old]


async def inject_faults(telegram, gateway):
    telegram.fail("sendMessage", 429, 502)
    telegram.fail("getUpdates", DROP)
    gateway.fail("message", 429, 503, HANG_UP)
    gateway.fail("callback", 429)
    await gateway.gateway.close(4000)


@pytest.mark.timeout(1200)
async def test_soak(telegram, gateway, model, tmp_path, mocker):
    for name in ("arta_bot", "discord"):  # Else pytest's own record of each fault would be a leak.
        mocker.patch.object(logging.getLogger(name), "propagate", False)
        mocker.patch.object(logging.getLogger(name), "handlers", [logging.NullHandler()])
    store = SecretStr(str(tmp_path / "arta.db"))
    changes = {"arta_max_sessions": CAP, "arta_stoppable": True, "arta_store": store}
    bot = Bot(settings_for(telegram, gateway).model_copy(update=changes), model)
    people, samples, outcomes, began = People(telegram, gateway), [], [], time.monotonic()
    await bot.start(gateway)

    for number in range(1, ROUNDS + 1):
        await people.start_export(number, bot)
        if number % FAULTS_EVERY == 0:
            await inject_faults(telegram, gateway)
        await people.chat()
        if number == RESTART_IN:
            await bot.stop()
            await bot.start(gateway)
            outcomes.append(("Cancelled", number))
        elif number % 3 == 0:
            await people.stop_export(number)
        else:
            bot.export.release()
            outcomes.append(("Done", number))
        forget_calls(telegram, gateway)
        if number % SAMPLE_EVERY == 0:
            samples.append(await sample(bot, telegram, gateway, tmp_path))
            print(
                f"{number * EVENTS_A_ROUND} events, {time.monotonic() - began:.0f} s:", samples[-1]
            )

    await eventually(lambda: set(outcomes) <= people.take_late_notices())
    await bot.stop()
    sent, notices = people.sent, people.take_late_notices()
    print(f"{sent['/elsewhere']} questions, {bot.model_calls} model calls, {sent['stop']} stops,")
    print(f"{len(notices)} notices: {dict(Counter(outcome for outcome, _ in notices))},")
    print(f"{len(people.repeats)} of them sent again")

    assert people.heard == {
        "answer": sent["/elsewhere"],
        "apology": sent["crash"],
        "cut off": 1,
        "ok": sent["hello"] + sent["model"] + sent["stream"],
    }
    assert bot.model_calls == sent["model"] + sent["stream"] > 0
    assert len({number for _, number in people.notices}) == len(people.notices)
    assert len(people.repeats) <= ROUNDS // FAULTS_EVERY
    assert all(notice in outcomes or notice[0] == "Stopped" for notice in notices)

    halfway, last = samples[len(samples) // 2 - 1], samples[-1]
    assert last.tasks <= halfway.tasks + 20  # The stand-ins hold a task for each open connection.
    assert last.threads <= halfway.threads + 1  # The one that watches for stalls comes and goes.
    assert last.blocks <= halfway.blocks * 1.01
    assert last.file_kb <= halfway.file_kb * 1.1
