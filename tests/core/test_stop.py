"""What a stop does to the work."""

import asyncio
import threading
from contextlib import suppress

import pytest

from arta_core import AlreadyRunning, Stopped
from arta_core._asking import stopping
from tests.chat import Chat, Running, job_statuses
from tests.support import (
    ANA,
    BO,
    Pause,
    eventually,
    run_ready_callbacks,
    statuses,
    survive_a_failed_task_group,
)


async def test_a_stop_interrupts_the_block_and_the_task_goes_on(new_arta):
    arta = new_arta()
    running = await Running(arta.job("Export", origin=ANA, stoppable=True))
    assert await arta.stop(running.block.id)
    assert (await running.result(), running.task.cancelling()) == ("stopped", 0)
    assert await job_statuses(arta) == ["cancelled"]
    assert not await arta.stop(running.block.id)


async def test_only_stoppable_work_is_stopped(new_arta):
    arta = new_arta()
    running = await Running(arta.job("Export", origin=ANA))
    assert (await arta.stop(running.block.id), await arta.stop("unknown")) == (False, False)
    assert (running.block.stopping, await running.finish()) == (False, "done")


async def test_work_is_stopping_and_keeps_its_key_until_its_block_has_ended(new_arta, clock):
    arta, working, cleaning = new_arta(), Pause(), Pause()
    job = arta.job("Export", key="k", origin=ANA, stoppable=True)

    async def work():
        with suppress(Stopped):
            async with job:
                try:
                    await working()
                finally:
                    await cleaning()

    task = asyncio.create_task(work())
    await working.reached()
    await arta.stop(job.id)
    await cleaning.reached()
    await arta.stop(job.id)
    await arta.answer("forget", ANA)
    clock.now += 1000
    assert await job_statuses(arta) == ["stopping"]
    with pytest.raises(AlreadyRunning):
        await arta.job("Again", key="k").__aenter__()
    cleaning.release()
    await task
    assert await (await Running(arta.job("Again", key="k"))).finish() == "done"


async def test_a_thread_runs_until_its_next_progress_also_after_the_block(arta):
    job = arta.job("Resize", origin=ANA, stoppable=True)
    started, go_on = threading.Event(), threading.Event()

    def work():
        with job:
            started.set()
            go_on.wait(10)
            job.progress(1)

    thread = asyncio.create_task(asyncio.to_thread(work))
    await asyncio.to_thread(started.wait, 10)
    await arta.stop(job.id)
    assert (job.stopping, await job_statuses(arta)) == (True, ["stopping"])
    go_on.set()
    with pytest.raises(Stopped):
        await thread
    with pytest.raises(Stopped):
        job.progress(2)
    assert await job_statuses(arta) == ["cancelled"]


async def test_a_stop_from_another_thread_and_loop_works(arta):
    running = await Running(arta.job("Export", stoppable=True))
    assert await asyncio.to_thread(asyncio.run, arta.stop(running.block.id))
    assert await running.result() == "stopped"


async def test_a_cancellation_that_comes_with_a_stop_is_not_swallowed(arta):
    running = await Running(arta.job("Export", stoppable=True))
    await arta.stop(running.block.id)
    running.task.cancel()
    await asyncio.wait([running.task])
    assert running.task.cancelled()


WAYS_TO_WAIT = {
    "directly": lambda wait: wait,
    "in a task": asyncio.ensure_future,
    "in gather": asyncio.gather,
    "in wait_for": lambda wait: asyncio.wait_for(wait, 100),
}


@pytest.mark.parametrize("way", WAYS_TO_WAIT)
@pytest.mark.parametrize("cancelled", ["never", "just before", "just after", "long before"])
async def test_a_stop_is_told_from_a_cancellation_even_after_a_failed_task_group(
    arta, way, cancelled
):
    job, working, cleaning = arta.job("Export", stoppable=True), Pause(), Pause()

    async def wait():
        try:
            await working()
        finally:
            if cancelled in ("long before", "just after"):
                await cleaning()

    async def work():
        with suppress(Stopped):
            async with job:
                await survive_a_failed_task_group()
                await WAYS_TO_WAIT[way](wait())

    task = asyncio.create_task(work())
    await working.reached()
    if cancelled == "long before":
        task.cancel()
        await cleaning.reached()
    await arta.stop(job.id)
    if cancelled == "just after":
        await cleaning.reached()
    if cancelled.startswith("just"):
        task.cancel()
    await asyncio.wait([task])
    assert task.cancelled() == (cancelled != "never")


async def test_a_stop_that_comes_too_late_interrupts_nothing_after_the_block(arta):
    async with arta.job("Export", origin=ANA, stoppable=True) as job:
        await arta.stop(job.id)
    await run_ready_callbacks()
    assert await job_statuses(arta) == ["done"]


async def test_the_reply_names_work_that_ends_just_before_its_stop_is_given(arta, mocker):
    running, stop = await Running(arta.job("Export", origin=ANA, stoppable=True)), stopping.stop

    async def too_late(backend, work):
        await running.finish()
        return await stop(backend, work)

    mocker.patch.object(stopping, "stop", too_late)
    assert await arta.answer("stop", ANA) == "I could not stop Export (Telegram direct chat)."


async def test_a_stopped_job_leaves_its_turn_running_and_is_no_failure(arta):
    async def handler():
        async with arta.turn(ANA), arta.job("Export", stoppable=True) as job:
            await arta.stop(job.id)
            await Pause()()

    with pytest.raises(Stopped):
        await handler()
    assert (statuses(arta), arta.stats()["turns"]) == (
        ["idle"],
        {"done": 1, "failed": 0, "stopped": 0},
    )


def test_a_stoppable_turn_needs_async_with(arta):
    with pytest.raises(TypeError, match="async with"), arta.turn(ANA, stoppable=True):
        pass


async def stop_button(chat):
    (button,) = (await chat.ask(ANA)).buttons[:-1]
    return button


async def test_stopping_a_turn_passes_through_its_jobs_and_ends_in_its_block(arta):
    chat, first, second, seen = Chat(arta, stoppable=True), Pause(), Pause(), []

    async def handle():
        with chat.turn(ANA).running():
            await first()
            try:
                async with arta.job("Export", stoppable=True):
                    await second()
            except Stopped:
                seen.append("the host goes on")
        return "after the block"

    task = asyncio.create_task(handle())
    await first.reached()
    button = await stop_button(chat)
    first.release()
    await second.reached()
    assert (await chat.press(ANA, button)).text.startswith("Stopped")
    assert (await task, seen, await job_statuses(arta)) == ("after the block", [], ["cancelled"])
    assert (statuses(arta), arta.stats()["turns"]["stopped"]) == (["idle"], 1)


@pytest.mark.parametrize("owner", [None, BO])
async def test_a_turn_is_not_stopped_while_an_unstoppable_job_runs_in_it(arta, owner):
    chat, first, second = Chat(arta, stoppable=True), Pause(), Pause()

    async def handle():
        with chat.turn(ANA).running():
            await first()
            async with arta.job("Payment", origin=owner):
                await second()
            return "done"

    task = asyncio.create_task(handle())
    await first.reached()
    button = await stop_button(chat)
    first.release()
    await second.reached()
    assert (await chat.press(ANA, button)).text == "Nothing of yours to stop there."
    second.release()
    assert await task == "done"


async def test_a_job_left_open_in_a_generator_never_cancels_what_its_task_does_next(arta):
    chat, job = Chat(arta), arta.job("Paging", origin=ANA, stoppable=True)

    async def pages():
        async with job:
            yield 1

    generator = pages()
    with chat.turn(ANA).running():
        await anext(generator)
    await arta.stop(job.id)
    await run_ready_callbacks()
    assert asyncio.current_task().cancelling() == 0
    await generator.aclose()


@pytest.mark.parametrize("how", ["cancel", "stop"])
async def test_nothing_is_left_behind_at_whichever_await_a_job_is_hit(new_arta, how):
    arta = new_arta()

    class Counting:
        """Runs a coroutine, and has it hit while it is at its nth await."""

        def __init__(self, coroutine, nth, hit):
            self.steps, self.nth, self.hit = coroutine.__await__(), nth, hit

        def __await__(self):
            resume, value = self.steps.send, None
            with suppress(StopIteration):
                while True:
                    waited_for = resume(value)
                    self.nth -= 1
                    if self.nth == 0:
                        self.hit()
                    try:
                        resume, value = self.steps.send, (yield waited_for)
                    except asyncio.CancelledError as error:
                        resume, value = self.steps.throw, error

    async def work(job):
        async with job:
            await asyncio.sleep(0)
            await asyncio.sleep(0)

    for nth in range(1, 20):
        job, stops = arta.job("Export", key="k", origin=ANA, stoppable=True), []
        ticket = job.set_queued()

        def hit(job=job, stops=stops):
            if how == "cancel":
                asyncio.current_task().cancel()
            else:
                stops.append(asyncio.create_task(arta.stop(job.id)))

        counting = Counting(work(arta.job_from(ticket)), nth, hit)
        await asyncio.wait([task := asyncio.ensure_future(counting)])
        await asyncio.gather(*stops)
        assert task.cancelled() or type(task.exception()) in (type(None), Stopped, AlreadyRunning)
        assert set(await job_statuses(arta)) <= {"queued", "cancelled", "done"}

        async def can_start(ticket=ticket):
            with suppress(AlreadyRunning):
                with suppress(Stopped):
                    await work(arta.job_from(ticket))
                await work(arta.job("Next", key="k"))
                return True

        await eventually(can_start)
        if counting.nth > 0:
            break
    assert 2 < nth < 19
