"""Runs the blocks of docs/jobs.md. Those for other queues run in tests/heavy/queues."""

import asyncio
from contextlib import suppress
from types import SimpleNamespace

from celery import Celery

from arta_core import Stopped
from tests.chat import Chat
from tests.docs.blocks import is_printed, run
from tests.support import ANA, ANA_IN_OPS, Pause, eventually, statuses


async def jobs(arta):
    return [(job.label, job.status) for job in (await arta.elsewhere(ANA)).jobs]


async def test_the_one_line(arta):
    def build():
        pass

    with Celery(broker="memory://", set_as_current=False) as app:
        build_report = app.task(build, name="build_report", shared=False)
        run(
            "arta_queues.attach(app, arta, tasks={build",
            app=app,
            arta=arta,
            build_report=build_report,
        )
        with arta.turn(ANA_IN_OPS):
            build_report.delay()
    assert is_printed(answer := await arta.answer("", ANA)), answer


async def test_an_export_shows_its_progress_and_its_notice(arta, clock):
    chat, answers = Chat(arta), []

    async def upload(invoice):
        if invoice == 3:
            answers.append(await arta.answer("", ANA))
            await chat.ask(ANA, "notify")
        clock.now += 35

    with arta.turn(ANA_IN_OPS):
        await run("def export(", arta=arta, upload=upload)["export"](range(10))
    assert is_printed(answers[0]), answers
    assert is_printed(notice := (await chat.notice())[1]), notice


async def test_a_keyed_job(arta, mocker):
    pause = Pause()
    back_up = run("def back_up(", arta=arta, make_backup=pause)["back_up"]
    interaction = SimpleNamespace(guild_id=1, response=mocker.AsyncMock())
    first = asyncio.create_task(back_up(interaction))
    await pause.reached()
    await back_up(interaction)
    pause.release()
    await first
    interaction.response.send_message.assert_awaited_once_with(
        "This is already running.", ephemeral=True
    )


async def test_a_stopped_job_cleans_up(arta, mocker):
    pause, delete = Pause(), mocker.AsyncMock()
    render = run("def render(", arta=arta, render_frames=pause, delete_partial_file=delete)[
        "render"
    ]
    with arta.turn(ANA):
        task = asyncio.create_task(render(None, None))
        await pause.reached()
    assert (await arta.answer("stop", ANA)).startswith("Stopped Render video")
    await task
    delete.assert_awaited_once()


async def test_a_handler_that_is_safe_to_cancel(arta, mocker):
    charge, lock = Pause(), mocker.Mock()
    buy = run(
        "def buy(",
        asyncio=asyncio,
        lock_stock=mocker.AsyncMock(return_value=lock),
        ask_supplier=mocker.AsyncMock(),
        charge_and_record=charge,
    )["buy"]

    async def handle():
        with suppress(Stopped):
            async with arta.turn(ANA_IN_OPS, stoppable=True):
                await buy("order")

    handler = asyncio.create_task(handle())
    await charge.reached()
    await arta.answer("stop all", ANA)
    await handler
    assert (lock.release.called, statuses(arta)[0]) == (True, "stopping")
    charge.release()
    await eventually(lambda: statuses(arta)[0] == "idle")


async def test_a_queued_job(arta, mocker):
    page = run(
        "def order_report(", arta=arta, reports=asyncio.Queue(), build_report=mocker.AsyncMock()
    )
    with arta.turn(ANA_IN_OPS):
        await page["order_report"](None, None)
    assert is_printed(answer := await arta.answer("", ANA)), answer
    await page["build_next_report"]()
    assert await jobs(arta) == [("Build report", "done")]


async def test_a_job_in_a_background_task(arta):
    pause, background = Pause(), set()
    page = run(
        "def start_import(",
        arta=arta,
        asyncio=asyncio,
        import_contacts=pause,
        background=background,
    )
    with arta.turn(ANA_IN_OPS):
        await page["start_import"](None)
    await pause.reached()
    assert (statuses(arta), await jobs(arta)) == (["idle"], [("Import contacts", "running")])
    pause.release()
    await asyncio.gather(*background)


async def test_a_subscriber(arta):
    paged = asyncio.Queue()
    run("def page_on_trouble(", arta=arta, page=paged.put)
    with arta.job("Fine"), arta.job("Backup") as job:
        job.fail()
    assert ((await asyncio.wait_for(paged.get(), 10))["label"], paged.empty()) == ("Backup", True)
