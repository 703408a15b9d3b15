"""Work that outlives its handler, and what a stop leaves running."""

import asyncio
import contextvars
import gc
import logging
import queue
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress

import pytest
import uvloop

from arta_core import AlreadyRunning, Arta, Stopped
from tests.chat import Chat, Running, job_statuses
from tests.support import (
    ANA,
    ANA_IN_OPS,
    BO,
    Clock,
    Pause,
    eventually,
    run_ready_callbacks,
    senders_rest,
    statuses,
)

OPS = ANA_IN_OPS.channel


def leave_behind(chat, work, **options):
    with chat.turn(ANA_IN_OPS, "/download", **options).running():
        return asyncio.create_task(work)


@pytest.mark.parametrize(
    ("ending", "notice"),
    [("returns", "Answered"), ("raises", "Failed"), ("logs", "Ended after"), ("cancel", "Cut")],
)
async def test_a_task_that_goes_on_writing_is_the_turns_work(new_arta, ending, notice):
    arta = new_arta()
    chat, pause, origins = Chat(arta), Pause(), []

    async def download():
        chat.adapter.wrote(OPS, reply_to=ANA.account)
        origins.append(arta.origin())
        await pause()
        if ending == "raises":
            raise OSError
        if ending == "logs":
            logging.getLogger("host").error("failed")

    task = leave_behind(chat, download(), addressed=False)
    await pause.reached()
    assert (statuses(arta), origins) == (["active"], [None])
    assert "/download" in (await chat.ask(ANA, "notify")).text
    task.cancel() if ending == "cancel" else pause.release()
    await asyncio.gather(task, return_exceptions=True)
    assert (await chat.notice())[1].startswith(notice)
    assert sum(arta.stats()["turns"].values()) == 1


async def test_a_task_that_wrote_before_its_handler_ended_need_not_write_again(arta):
    chat, pause = Chat(arta, stoppable=True), Pause()

    async def download():
        chat.adapter.wrote(OPS)
        await pause()

    with chat.turn(ANA_IN_OPS).running():
        task = asyncio.create_task(download())
        await pause.reached()
    reply = await chat.ask(ANA)
    assert (statuses(arta)[0], [one.label for one in reply.buttons]) == (
        "active",
        ["Tell me when done"],
    )
    pause.release()
    await task
    await eventually(lambda: statuses(arta)[0] == "idle")


async def test_asyncio_still_reports_an_error_that_nobody_retrieves(arta):
    chat, reported = Chat(arta), []
    asyncio.get_running_loop().set_exception_handler(lambda _, what: reported.append(what))

    async def download():
        chat.adapter.wrote(OPS)
        await asyncio.sleep(0)
        raise OSError

    leave_behind(chat, download())
    await eventually(lambda: statuses(arta) == ["failed"])
    await eventually(lambda: gc.collect() >= 0 and reported)
    assert type(reported[0]["exception"]) is OSError


async def test_an_error_of_a_task_that_the_handler_awaits_is_the_handlers_to_catch(arta):
    chat = Chat(arta)

    async def send():
        chat.adapter.wrote(OPS)
        raise OSError

    with chat.turn(ANA_IN_OPS).running():
        await asyncio.gather(send(), return_exceptions=True)
    assert statuses(arta) == ["idle"]


@pytest.mark.parametrize("how", ["silence", "another chat", "another person", "queue", "timeout"])
async def test_a_worker_is_let_go_for_good_and_never_reads_stalled(arta, clock, how):
    chat, pause, again, items = Chat(arta), Pause(), Pause(), asyncio.Queue()

    async def worker():
        chat.adapter.wrote(OPS)
        await pause()
        if how == "another chat":
            chat.adapter.wrote(BO.channel)
        elif how == "another person":
            chat.adapter.wrote(OPS, reply_to=BO.account)
        else:
            waits = {"queue": items.get, "timeout": lambda: asyncio.wait_for(items.get(), 99)}
            await waits.get(how, lambda: asyncio.sleep(0))()
        chat.adapter.wrote(OPS)
        await again()

    task = leave_behind(chat, worker())
    await pause.reached()
    clock.now += 299
    assert statuses(arta) == ["active"]
    if how == "silence":
        clock.now += 1
        assert statuses(arta) == ["idle"]
    pause.release()
    await eventually(lambda: statuses(arta) == ["idle"])
    items.put_nowait(None)
    await again.reached()
    assert statuses(arta) == ["idle"]
    task.cancel()


async def test_a_task_that_only_types_or_comes_after_forget_is_not_followed(arta):
    chat, pause, wrote = Chat(arta), Pause(), Pause()

    async def late():
        await pause()
        chat.adapter.wrote(OPS)
        await wrote()

    task = leave_behind(chat, late())
    await pause.reached()
    assert statuses(arta) == ["idle"]
    await arta.answer("forget", ANA)
    pause.release()
    await wrote.reached()
    assert statuses(arta) == []
    task.cancel()


async def test_the_end_of_an_old_task_does_not_hide_a_newer_failure(arta):
    chat, pause = Chat(arta), Pause()

    async def download():
        chat.adapter.wrote(OPS)
        await pause()

    task = leave_behind(chat, download())
    await pause.reached()
    with suppress(KeyError), chat.turn(ANA_IN_OPS).running():
        raise KeyError
    pause.release()
    await task
    await run_ready_callbacks()
    assert statuses(arta) == ["failed"]


@pytest.mark.parametrize("end", ["reply", "time", "channel", "failure"])
async def test_a_turn_that_owes_a_reply_is_unfinished(arta, clock, end):
    chat = Chat(arta)
    turn = chat.turn(ANA_IN_OPS)
    with suppress(KeyError), turn.running():
        done = turn.owe_reply(900)
        if end == "channel":
            chat.adapter.wrote(OPS)
        if end == "failure":
            raise KeyError
    if end in ("reply", "time"):
        clock.now += 300
        assert statuses(arta) == ["stalled"]
        done() if end == "reply" else setattr(clock, "now", clock.now + 600)
    assert statuses(arta) == ["failed" if end == "failure" else "idle"]


# What a stop leaves running


def with_hosts_factory():
    loop = asyncio.new_event_loop()
    loop.set_task_factory(
        lambda loop, coro, **options: asyncio.tasks._PyTask(coro, loop=loop, **options)
    )
    return loop


@pytest.mark.parametrize(
    "new_loop", [asyncio.new_event_loop, uvloop.new_event_loop, with_hosts_factory]
)
@pytest.mark.parametrize("kind", ["turn", "job"])
@pytest.mark.parametrize("how", ["to_thread", "executor", "shield", "task"])
def test_stopped_is_said_only_once_what_it_started_has_ended(mocker, new_loop, kind, how):
    mocker.patch("arta_core._asking.stopping.LOOKS", (0, 0, 0, 0))
    arta, begun, let_go = Arta(clock=Clock()), threading.Event(), threading.Event()

    def blocking():
        begun.set()
        let_go.wait(15)

    async def awaiting():
        begun.set()
        await eventually(let_go.is_set)

    async def handler(loop):
        block = arta.turn(ANA, stoppable=True) if kind == "turn" else job()
        with suppress(Stopped):
            async with block:
                if how == "task":
                    handler.task = asyncio.create_task(awaiting())
                await {
                    "to_thread": lambda: asyncio.to_thread(blocking),
                    "executor": lambda: loop.run_in_executor(pool, blocking),
                    "shield": lambda: asyncio.shield(awaiting()),
                    "task": asyncio.Event().wait,
                }[how]()

    def job():
        return arta.job("Export", origin=ANA, key="export", stoppable=True)

    async def status():
        return (statuses(arta) if kind == "turn" else await job_statuses(arta))[0]

    async def scenario():
        loop = asyncio.get_running_loop()
        factory, task = loop.get_task_factory(), asyncio.create_task(handler(loop))
        await eventually(begun.is_set)
        assert "something that it started is still running" in await arta.answer("stop", ANA)
        await task
        assert await status() == "stopping"
        if kind == "job":
            with pytest.raises(AlreadyRunning):
                await job().__aenter__()
        let_go.set()

        async def has_ended():
            return await status() != "stopping"

        await eventually(has_ended)
        assert "stopped" in await arta.answer("", ANA_IN_OPS, private=True)
        async with job():
            pass
        assert (loop.get_task_factory(), "run_in_executor" in vars(loop)) == (factory, False)

    with asyncio.Runner(loop_factory=new_loop) as runner, ThreadPoolExecutor(1) as pool:
        runner.run(scenario())


async def test_what_outlasts_stall_after_is_given_up_on_but_not_called_stopped(arta, clock):
    pause = Pause()

    async def handler():
        async with arta.turn(ANA_IN_OPS, stoppable=True):
            await asyncio.shield(pause())

    task = asyncio.create_task(handler())
    await pause.reached()
    await arta.answer("stop all", ANA)
    await asyncio.gather(task, return_exceptions=True)
    clock.now += 300
    assert "cut short" in await arta.answer("", ANA)
    pause.release()


async def test_an_idle_worker_and_a_call_that_never_began_do_not_hold_a_stop_up(arta):
    loop, let_go, ran, started = asyncio.get_running_loop(), threading.Event(), [], Pause()
    loop.set_default_executor(ThreadPoolExecutor(1))
    busy, items = loop.run_in_executor(None, let_go.wait, 15), asyncio.Queue()

    async def work():
        await items.get()

    async def handler():
        async with arta.turn(ANA, stoppable=True):
            handler.worker = asyncio.create_task(work())
            await asyncio.gather(asyncio.to_thread(ran.append, 1), started())

    task = asyncio.create_task(handler())
    await started.reached()
    assert (await arta.answer("stop", ANA)).startswith("Stopped")
    let_go.set()
    handler.worker.cancel()
    await asyncio.gather(task, busy, return_exceptions=True)
    assert ran == []


@pytest.mark.filterwarnings("ignore:.*fork")
async def test_a_stoppable_turn_can_still_use_a_process_pool_and_leave_tasks_behind(arta):
    with ProcessPoolExecutor(1) as pool:
        async with arta.turn(ANA, stoppable=True):
            assert await asyncio.get_running_loop().run_in_executor(pool, abs, -7) == 7
            running = await Running(arta.step("typing"))
    assert statuses(arta) == ["idle"]
    await running.finish()


async def test_a_progress_task_that_its_handler_cancels_does_not_cut_the_turn_short(arta):
    chat, pause = Chat(arta), Pause()

    async def show_progress():
        chat.adapter.wrote(OPS)
        await pause()

    with chat.turn(ANA_IN_OPS).running():
        task = asyncio.create_task(show_progress())
        await pause.reached()
        task.cancel()
    await run_ready_callbacks()
    assert "answered" in await arta.answer("", ANA)


async def test_a_shielded_task_lingers_even_if_it_has_written_to_another_chat(arta, mocker):
    mocker.patch("arta_core._asking.stopping.LOOKS", (0, 0, 0))
    chat, pause = Chat(arta), Pause()

    async def upload():
        chat.adapter.wrote("telegram:-5")
        await pause()

    async def handler():
        async with arta.turn(ANA, stoppable=True):
            await asyncio.shield(upload())

    task = asyncio.create_task(handler())
    await pause.reached()
    assert "still running" in await arta.answer("stop", ANA)
    pause.release()
    await asyncio.gather(task, return_exceptions=True)


async def test_progress_in_a_thread_raises_once_its_job_is_stopped(arta):
    async with arta.job("Export", origin=ANA, stoppable=True) as job:
        inside = contextvars.copy_context()
        arta._registry.stop(job._work)
    with pytest.raises(Stopped):
        inside.run(arta.progress, 1)


@pytest.mark.parametrize("then", ["returns", "raises", "logs", "shutdown"])
async def test_whoever_waits_for_a_task_is_never_told_an_end_that_it_has_not_had(arta, clock, then):
    chat, pause = Chat(arta), Pause()

    async def download():
        chat.adapter.wrote(OPS)
        await pause()
        if then == "raises":
            raise OSError
        if then == "logs":
            logging.getLogger("host").error("failed")

    task = leave_behind(chat, download())
    await pause.reached()
    await chat.ask(ANA, "notify")
    if then == "shutdown":
        await chat.adapter.finish_notices()
    else:
        clock.now += 300
        assert (await chat.notice())[1].startswith("Lost contact")
    clock.now += 3
    pause.release()
    await asyncio.gather(task, return_exceptions=True)
    words = {"returns": "Answered", "raises": "Failed", "logs": "Ended after an error"}
    last = words.get(then, "Cut short")
    assert (await chat.notice())[1].startswith(last)
    assert last.lower() in await arta.answer("", ANA)
    assert sum(arta.stats()["turns"].values()) == 1


async def test_a_silent_worker_that_goes_on_for_another_tells_nothing_of_that(arta, clock):
    chat, pause = Chat(arta), Pause()

    async def worker():
        chat.adapter.wrote(OPS)
        await pause()
        chat.adapter.wrote(BO.channel)
        logging.getLogger("host").error("failed")
        raise OSError

    task = leave_behind(chat, worker())
    await pause.reached()
    await chat.ask(ANA, "notify")
    clock.now += 300
    assert (await chat.notice())[1].startswith("Lost contact")
    clock.now += 3
    pause.release()
    await asyncio.gather(task, return_exceptions=True)
    await senders_rest(arta)
    assert chat.notices.empty()
    assert "answered" in await arta.answer("", ANA)


@pytest.mark.parametrize("how", ["refused", "through a task"])
async def test_a_workers_trouble_with_another_person_is_never_this_turns(arta, how):
    chat, pause, later = Chat(arta), Pause(), Pause()

    async def write_to_bo():
        chat.adapter.wrote(BO.channel)

    async def worker():
        chat.adapter.wrote(OPS)
        await pause()
        if how == "refused":
            chat.adapter.refused(PermissionError(), BO.channel)
        else:
            await asyncio.create_task(write_to_bo())
        logging.getLogger("host").error("could not reach Bo")
        await later()

    task = leave_behind(chat, worker())
    await pause.reached()
    pause.release()
    await later.reached()
    assert (statuses(arta), "error" in await arta.answer("", ANA)) == (["idle"], False)
    task.cancel()


async def test_a_short_task_for_each_edit_keeps_the_turn_running_between_them(arta, clock):
    chat, seen = Chat(arta), []

    async def edit():
        chat.adapter.wrote(OPS)

    with chat.turn(ANA_IN_OPS).running():
        inside = contextvars.copy_context()
    for seconds in (5, 5, 14, 15):
        await asyncio.create_task(edit(), context=inside.copy())
        await run_ready_callbacks()
        clock.now += seconds
        seen += statuses(arta)
    assert seen == ["idle", "active", "active", "idle"]


# A thread's progress hook


class Download:
    """Runs in a thread, and has the loop edit a message when told to, as yt-dlp's hook does."""

    def __init__(self, chat, arta):
        self._chat, self._arta, self._loop = chat, arta, asyncio.get_running_loop()
        self._orders, self._edits, self.origins = queue.Queue(), asyncio.Queue(), []

    def run(self):
        while (channel := self._orders.get(timeout=15)) is not None:
            asyncio.run_coroutine_threadsafe(self._edit(channel), self._loop)

    async def _edit(self, channel):
        self._chat.adapter.wrote(channel)
        self.origins.append(self._arta.origin())
        self._edits.put_nowait(None)

    async def edit(self, channel):
        self._orders.put(channel)
        await self._edits.get()
        await run_ready_callbacks()

    def end(self):
        self._orders.put(None)


@pytest.fixture(params=["default executor", "own pool", "to_thread"])
def in_thread(request):
    with ThreadPoolExecutor(1) as pool:
        executor = pool if request.param == "own pool" else None
        yield (
            lambda function: (
                asyncio.to_thread(function)
                if request.param == "to_thread"
                else asyncio.get_running_loop().run_in_executor(executor, function)
            )
        )


async def test_a_task_whose_thread_edits_runs_from_the_first_edit_to_its_own_end(
    arta, clock, in_thread
):
    chat = Chat(arta)
    download = Download(chat, arta)

    async def work():
        await in_thread(download.run)

    task = leave_behind(chat, work())
    await download.edit(OPS)
    clock.now += 200
    assert statuses(arta) == ["active"]
    await download.edit(OPS)
    download.end()
    await task
    await run_ready_callbacks()
    assert (statuses(arta), download.origins) == (["idle"], [None, None])


@pytest.mark.parametrize("awaited_by", ["handler", "writer", "other task"])
async def test_an_error_logged_in_an_executor_counts_for_what_awaits_it(
    arta, in_thread, awaited_by
):
    chat = Chat(arta)

    async def work():
        if awaited_by == "writer":
            chat.adapter.wrote(OPS)
        await in_thread(lambda: logging.getLogger("host").error("failed", exc_info=OSError()))

    if awaited_by == "handler":
        with chat.turn(ANA_IN_OPS).running():
            await work()
    else:
        await leave_behind(chat, work())
    await run_ready_callbacks()
    assert ("OSError" in await arta.answer("", ANA)) == (awaited_by != "other task")


async def test_a_worker_is_let_go_once_its_thread_edits_for_someone_else(arta, in_thread):
    chat, pause = Chat(arta), Pause()
    download = Download(chat, arta)

    async def worker():
        chat.adapter.wrote(OPS)
        await in_thread(download.run)
        chat.adapter.wrote(OPS)
        await pause()

    task = leave_behind(chat, worker())
    await eventually(lambda: statuses(arta) == ["active"])
    await download.edit(BO.channel)
    assert statuses(arta) == ["idle"]
    download.end()
    await pause.reached()
    assert statuses(arta) == ["idle"]
    task.cancel()


async def test_an_executors_edits_are_a_handlers_signs_of_life_but_do_not_run_as_its_person(
    arta, clock
):
    chat, loop = Chat(arta), asyncio.get_running_loop()
    download = Download(chat, arta)
    with chat.turn(ANA_IN_OPS).running():
        call = loop.run_in_executor(None, download.run)
        clock.now += 300
        assert statuses(arta) == ["stalled"]
        await download.edit(OPS)
        assert (statuses(arta), download.origins) == (["active"], [None])
        download.end()
        await call
    assert statuses(arta) == ["idle"]  # The handler's task, which goes on, is not followed.
    chat.attachment.detach()
    assert "run_in_executor" not in vars(loop)


async def test_a_pools_thread_forgets_who_called_it(arta):
    chat, loop = Chat(arta), asyncio.get_running_loop()
    download = Download(chat, arta)
    with ThreadPoolExecutor(1) as pool:
        with chat.turn(ANA_IN_OPS).running():
            await loop.run_in_executor(pool, int)
        call = loop.run_in_executor(pool, download.run)
        await download.edit(OPS)
        download.end()
        await call
    assert "answered" not in await arta.answer("", ANA)
