"""Runs every Python block in the README and the docs, but for pages with tests of their own."""

import asyncio
import contextlib
import re
from dataclasses import replace
from types import SimpleNamespace

import pytest
from celery import Celery
from telegram import BotCommand

import arta_discord
import arta_llm
import arta_telegram
from arta_core import Arta
from arta_redis import RedisStore
from arta_sqlite import SqliteStore
from tests.adapters.slack.conftest import slack  # noqa: F401
from tests.adapters.slack.host import SlackHost
from tests.chat import Chat
from tests.docs.blocks import PAGES, blocks, is_printed, run
from tests.hosts import DC_ANA, DC_BO, OPS, TG_ANA, TG_BO
from tests.llm.clients import Model
from tests.llm.fixtures import only_loopback, server  # noqa: F401
from tests.llm.wires import Answer
from tests.support import (
    ANA,
    ANA_IN_DISCORD_DM,
    ANA_IN_OPS,
    ANA_ON_DISCORD,
    BO,
    PEOPLE,
    ROOT,
    Clock,
    Pause,
    channels,
    eventually,
    speak,
    statuses,
    tasks,
)


@pytest.fixture
def handling(tg, arta):
    """Run a block, make one of its functions the bot's handler, and let Ana write in Ops."""

    async def handle(name, **names):
        names = run(
            f"def {name}(", arta=arta, arta_telegram=arta_telegram, asyncio=asyncio, **names
        )
        tg.on_update(names[name])
        arta_telegram.attach(tg.app, arta)
        await tg.start()
        await tg.hear(TG_ANA, "hi", OPS)
        return names

    return handle


@pytest.fixture
async def bolt(slack):  # noqa: F811
    return SlackHost(slack, is_async=True)


@pytest.fixture
def readme_arta(tg, dc, bolt):
    names = {"application": tg.app, "client": dc.client, "app": bolt.app}
    return run("# python-telegram-bot, aiogram", **names)["arta"]


async def test_the_readme_attaches_telegram(readme_arta, tg):
    await tg.start()
    await tg.hear(TG_ANA, "hi", OPS)
    assert "Telegram Ops: text message" in (await tg.ask(TG_ANA)).text


async def test_the_readme_attaches_discord(readme_arta, dc):
    await dc.start()
    assert (await dc.ask(DC_ANA)).ephemeral


async def test_the_readme_attaches_slack(readme_arta, bolt):
    assert "know of no work" in (await bolt.ask()).text


@pytest.mark.parametrize("way", ["list", "function"])
async def test_an_allow_list_keeps_a_stranger_out(tg, way):
    if way == "list":
        arta = run("allow=[", Arta=Arta)["arta"]
    else:
        arta = run("allow=lambda", Arta=Arta, customers={ANA.account})["arta"]
    arta_telegram.attach(tg.app, arta)
    await tg.start()
    await tg.hear(TG_BO, "hi")
    await tg.hear(TG_BO, "/elsewhere")
    assert (await tg.ask(TG_ANA)).chat == TG_ANA["id"]
    assert len(tg.server.called("sendMessage")) == 1
    assert BO.account not in [session.account for session in arta.query()]


async def test_the_guides_line_shows_a_model_call(server, arta, clock, stack, mocker):  # noqa: F811
    attaching = mocker.spy(arta_llm, "attach")
    run("# Before or after you import", arta=arta)
    stack.callback(attaching.spy_return.detach)
    model = Model("AsyncOpenAI", server)
    stack.push_async_callback(model.client.close)
    model.server.will_send(Answer([gate := model.server.gate(), model.wire.whole]))
    with arta.turn(ANA_IN_OPS, "text message"):
        call = asyncio.create_task(model.create())
        await eventually(gate.reached.is_set)
        clock.now += 12
        answer = await arta.answer("", ANA)
        gate.open()
        await call
    assert is_printed(answer), answer


async def test_the_guides_lines_show_a_task_to_another_process(tmp_path, monkeypatch):
    def build():
        pass

    monkeypatch.chdir(tmp_path)
    with Celery(broker="memory://", set_as_current=False) as app:
        build_report = app.task(build, name="build_report", shared=False)
        names = run("attach(celery_app", celery_app=app, build_report=build_report)
        async with names["arta"] as sender:
            with sender.turn(ANA_IN_OPS):
                build_report.delay()
    async with Arta("my-agent", store=SqliteStore(tmp_path / "arta.db")) as other:
        assert "Build report: queued" in await other.answer("", ANA)


async def test_the_guides_first_answer(clock):
    arta = Arta(people=PEOPLE, clock=clock)
    chat = Chat(arta)
    with chat.turn(replace(ANA_ON_DISCORD, title="#general, Acme")).running():
        chat.adapter.sent(answers=True)
    clock.now += 1200
    with arta.turn(ANA_IN_OPS, "/export"):
        clock.now += 12
        assert is_printed(answer := await arta.answer("", ANA)), answer


async def test_a_label_and_a_step(handling, arta):
    answers = []

    async def run_tests():
        answers.append(await arta.answer("", ANA))

    await handling("review", run_tests=run_tests)
    assert is_printed(answers[0]), answers


async def test_a_wait_in_a_handler(arta, clock):
    async def wait():
        clock.now += 360
        assert is_printed(answer := await arta.answer("", ANA_IN_DISCORD_DM)), answer

    deploy = run("def deploy(", arta=arta, confirmation=SimpleNamespace(wait=wait))["deploy"]
    with arta.turn(ANA_ON_DISCORD, "/deploy"):
        await deploy(None)
    assert clock.now == Clock().now + 360


async def test_a_queue_worker_outlives_an_error_and_an_event_without_an_origin(
    handling, arta, mocker
):
    pause, queue, logging = Pause(), asyncio.Queue(), mocker.Mock()
    queue.put_nowait((None, None))

    async def transcribe(message):
        await pause(message.text)

    names = await handling(
        "enqueue", queue=queue, transcribe=transcribe, contextlib=contextlib, logging=logging
    )
    worker = asyncio.create_task(names["worker"]())
    await pause.reached()
    assert (tasks(arta), statuses(arta), logging.exception.call_count) == (
        ["transcribing"],
        ["active"],
        1,
    )
    worker.cancel()


@pytest.fixture
async def for_staff(dc, arta):
    run("def is_staff(", client=dc.client, arta=arta, arta_discord=arta_discord, STAFF_ROLE=77)
    await dc.start()
    dc.server.dispatch(
        "GUILD_ROLE_CREATE", {"guild_id": "4000", "role": {"id": "77", "name": "Staff"}}
    )


async def test_a_discord_role_admits_its_members(for_staff, dc):
    member = {"user": DC_ANA, "roles": ["77"], "flags": 0}
    dc.server.interact(DC_ANA, {"id": "1", "name": "elsewhere"}, dc.server.general, member=member)
    assert "know of no work" in (await dc.server.reply()).text


@pytest.mark.parametrize("in_server", [True, False])
async def test_a_discord_role_keeps_others_out(for_staff, dc, in_server):
    assert "cannot use" in (await dc.ask(DC_BO, dc.server.general if in_server else None)).text


async def test_a_third_platform(arta, mocker):
    hear = run("def on_irc_message(", arta=arta, respond=mocker.AsyncMock())["on_irc_message"]
    await hear("python", "7", "ana", "hello")
    assert "Irc chat python: text message" in await hear("7", "7", "ana", "/elsewhere")


async def test_the_menu_entry(tg):
    await tg.start()
    await run("def set_menu(", own_commands=[BotCommand("start", "Start")])["set_menu"](tg.app)
    (menu,) = tg.server.called("setMyCommands")
    assert [entry["command"] for entry in menu["commands"]] == ["start", "elsewhere"]


async def test_a_responder(arta):
    speak(arta, ANA_IN_OPS)
    with arta.turn(ANA):
        assert "1 other chats" in await run("def respond(")["respond"]("hi", arta)


async def test_the_shared_store(redis_server):
    async with run("RedisStore(redis_url)", redis_url=redis_server.url)["arta"] as first:
        speak(first, ANA_IN_OPS)
    async with Arta("my-agent", store=RedisStore(redis_server.url)) as second:
        assert channels(await second.elsewhere(ANA)) == [ANA_IN_OPS.channel]


def test_no_block_is_left_unrun():
    tests = [path.read_text() for path in (ROOT / "tests").rglob("test_*.py")]
    source = "".join(test for test in tests if "from tests.docs.blocks import" in test)
    marks = re.findall(r'run\(\s*"([^"]+)"', source) + [
        f"def {name}(" for name in re.findall(r'handling\(\s*"(\w+)"', source)
    ]
    assert [block for block in blocks("python") if not any(mark in block for mark in marks)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
