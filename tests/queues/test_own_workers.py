"""Tickets and keys in plain code, retries, and the ways in which a worker's process can end."""

import asyncio
import sys
import uuid
from contextlib import suppress
from datetime import UTC, datetime

import pytest

from arta_core import AlreadyRunning, Arta, Stopped
from arta_redis import RedisStore
from arta_sqlite import SqliteStore
from tests.chat import Chat, Running, job_statuses
from tests.processes import finished, next_line
from tests.support import ANA, eventually, senders_rest

DAY = 86400


@pytest.fixture(params=["sqlite", "redis"])
def store(request, tmp_path):
    """The source of a store that only this test uses, for this process and for others."""
    if request.param == "sqlite":
        return f"SqliteStore({str(tmp_path / 'arta.db')!r}, lease=LEASE)"
    url = request.getfixturevalue("shared_redis").url
    return f"RedisStore({url!r}, namespace={uuid.uuid4().hex!r}, lease=LEASE)"


@pytest.fixture
async def connect(store, stack):
    async def connect():
        made = eval(store, {"SqliteStore": SqliteStore, "RedisStore": RedisStore, "LEASE": 15})
        return await stack.enter_async_context(Arta("agent", store=made))

    return connect


@pytest.fixture
def worker(children, store):
    head = f"""
import asyncio, multiprocessing, os, signal, sys
from arta_core import Arta, Origin
from arta_redis import RedisStore
from arta_sqlite import SqliteStore
LEASE, ANA = 1, Origin("telegram:10", "telegram:10")
arta = Arta("agent", store={store})
"""
    return lambda program, *args: children.python("-c", head + program, *args)


async def the_job(arta):
    (job,) = (await arta.elsewhere(ANA)).jobs
    return job


async def notices_of(arta, chat):
    texts = [(await chat.notice())[1]]
    await senders_rest(arta)
    while not chat.notices.empty():
        texts.append(chat.notices.get_nowait()[1])
    return [line.partition(":")[0] for text in texts for line in text.splitlines()]


async def test_a_plain_function_takes_a_ticket_and_its_key(new_arta):
    arta = new_arta()
    ticket = arta.job("Export", key="k", origin=ANA).set_queued()

    def work():
        with arta.job_from(ticket):
            for other in (arta.job_from(ticket), arta.job("Other", key="k")):
                with pytest.raises(AlreadyRunning), other:
                    pass
            origin = arta.origin()
        with arta.job("Next", key="k"):
            return origin

    assert await asyncio.to_thread(work) == ANA
    assert await job_statuses(arta) == ["done"]


async def test_a_plain_function_is_refused_a_ticket_that_was_stopped(new_arta):
    arta = new_arta()
    job = arta.job("Export", origin=ANA)
    ticket = job.set_queued()
    await arta.stop(job.id)
    with pytest.raises(Stopped):
        await asyncio.to_thread(arta.job_from(ticket).__enter__)


async def test_on_a_loop_only_a_wait_for_a_store_needs_async_with(arta, connect):
    with arta.job_from(arta.job("Export", key="k", origin=ANA).set_queued()):
        pass
    shared = await connect()
    ticket = shared.job("Export", origin=ANA).set_queued()
    for job in (shared.job("Export", key="k"), shared.job_from(ticket)):
        with pytest.raises(TypeError, match="async with"), job:
            pass
        async with job:
            pass
    assert await job_statuses(arta) == await job_statuses(shared) == ["done"]


@pytest.mark.parametrize(("last", "word"), [(None, "Done"), (KeyError, "Failed")])
async def test_six_tries_in_two_processes_give_one_notice(connect, last, word):
    bot, *workers = await connect(), await connect(), await connect()
    chat, ticket = Chat(bot), bot.job("Export", origin=ANA, notify=True).set_queued()
    for number in range(5):
        with pytest.raises(KeyError):  # noqa: PT012
            async with workers[number % 2].job_from(ticket) as job:
                ticket = job.set_queued()
                raise KeyError
        assert await job_statuses(bot) == ["queued"]
    with suppress(KeyError):
        async with workers[1].job_from(ticket):
            if last:
                raise last
    assert (await notices_of(bot, chat), await job_statuses(bot)) == ([word], [word.lower()])


async def test_a_retry_runs_until_its_block_ends_and_is_then_scheduled(new_arta, clock):
    arta, due = new_arta(), datetime.fromtimestamp(clock.now + 60, UTC)
    async with arta.job("Export", key="k", total=9, origin=ANA) as job:
        job.progress(3, step="uploading")
        ticket = job.set_queued(due)
        assert await job_statuses(arta) == ["running"]
    waiting = await the_job(arta)
    assert (waiting.status, waiting.due, waiting.done, waiting.step) == (
        "scheduled",
        due,
        None,
        None,
    )
    async with arta.job("Other", key="k"):
        pass
    async with arta.job_from(ticket):
        pass
    assert ((await the_job(arta)).status, (await the_job(arta)).id) == ("done", job.id)


@pytest.mark.parametrize("error", [None, KeyError])
async def test_a_stop_ends_a_job_that_was_to_go_back(arta, error):
    with suppress(KeyError), arta.job("Export", origin=ANA, stoppable=True) as job:
        ticket = job.set_queued()
        await arta.stop(job.id)
        if error:
            raise error
    assert await job_statuses(arta) == ["cancelled"]
    with pytest.raises(Stopped), arta.job_from(ticket):
        pass


async def test_a_job_that_waits_for_its_retry_can_be_stopped_and_ended(new_arta):
    arta = new_arta()
    for end in (lambda job: arta.stop(job.id), lambda job: asyncio.to_thread(job.fail)):
        async with arta.job("Export", origin=ANA) as job:
            job.set_queued()
        await end(job)
    assert sorted(await job_statuses(arta)) == ["cancelled", "failed"]


@pytest.mark.parametrize("elsewhere", [False, True])
@pytest.mark.parametrize(
    ("end", "word"),
    [
        (lambda job: job.fail("no broker"), "Failed"),
        (lambda job: job.set_outcome("cancelled", "no broker"), "Cancelled"),
        (lambda job: job.set_outcome("done", "no broker"), "Done"),
    ],
)
async def test_a_queued_job_is_ended_with_one_notice(connect, elsewhere, end, word):
    bot = await connect()
    chat, job = Chat(bot), bot.job("Export", origin=ANA, notify=True)
    ticket = job.set_queued()
    end((await connect()).job_from(ticket) if elsewhere else job)
    assert await notices_of(bot, chat) == [word]
    ended = await the_job(bot)
    assert (ended.status, ended.note) == (word.lower(), "no broker")


async def test_a_job_that_a_worker_has_taken_is_not_the_senders_to_end(arta):
    job = arta.job("Export", origin=ANA)
    running = await Running(arta.job_from(job.set_queued()))
    job.fail()
    assert (await running.finish(), await job_statuses(arta)) == ("done", ["done"])
    job.fail()
    assert await job_statuses(arta) == ["done"]


async def test_a_stop_holds_when_the_store_comes_back_empty(redis_server):
    async with Arta("agent", store=RedisStore(redis_server.url)) as arta:
        job = arta.job("Export", origin=ANA)
        ticket = job.set_queued()
        await arta.stop(job.id)
        redis_server.client.flushall()
        with pytest.raises(Stopped):
            await arta.job_from(ticket).__aenter__()


async def test_a_stop_holds_for_a_job_that_is_due_next_week(arta, clock):
    job = arta.job("Digest", origin=ANA)
    ticket = job.set_queued(datetime.fromtimestamp(clock.now + 7 * DAY, UTC))
    await arta.stop(job.id)
    clock.now += 7.5 * DAY
    with pytest.raises(Stopped), arta.job_from(ticket):
        pass


@pytest.mark.parametrize("store", ["redis"], indirect=True)
async def test_a_retry_after_lost_contact_gives_one_last_notice(connect, worker):
    bot = await connect()
    chat, ticket = Chat(bot), bot.job("Export", origin=ANA, notify=True).set_queued()
    child = await worker("with arta.job_from(sys.argv[1]): print(arta.flush()); input()", ticket)
    await next_line(child)
    child.kill()
    assert (await chat.notice())[1].startswith("Lost contact")
    async with bot.job_from(ticket):
        pass
    assert await notices_of(bot, chat) == ["Done"]


async def test_progress_is_the_innermost_jobs_and_nothing_without_one(arta):
    arta.progress(1, 2, "nobody's")
    with arta.turn(ANA):
        arta.progress(1)
        with arta.job("Outer"):
            with arta.job("Inner", stoppable=True) as inner:
                await asyncio.to_thread(arta.progress, 3, 4, "uploading")
                await arta.stop(inner.id)
                with pytest.raises(Stopped):
                    arta.progress(4)
            arta.progress(1, 9)
    jobs = {job.label: (job.done, job.total) for job in (await arta.elsewhere(ANA)).jobs}
    assert jobs == {"Inner": (3, 4), "Outer": (1, 9)}


async def test_flush_says_whether_the_store_has_everything(arta, redis_server):
    assert arta.flush()
    async with Arta("agent", store=RedisStore(redis_server.url)) as shared:
        shared.job("Export", origin=ANA).set_queued()
        assert shared.flush()
        async with Arta("agent", store=RedisStore(redis_server.url)) as other:
            assert await job_statuses(other) == ["queued"]
        redis_server.freeze()
        shared.job("Export", origin=ANA).set_queued()
        assert not shared.flush(timeout=0.05)
        redis_server.thaw()
        await eventually(shared.flush)


async def test_a_jobs_end_does_not_wait_for_a_store_that_is_known_to_be_away(redis_server):
    calls = set()

    def work():
        with arta.job("Export", origin=ANA):
            sys.setprofile(lambda frame, *_: calls.add(frame.f_code.co_name))
        sys.setprofile(None)

    arta = Arta("agent", store=RedisStore(redis_server.url))
    redis_server.stop()
    assert not arta.flush()
    await asyncio.to_thread(work)
    assert calls & {"flush_sync", "wait"} == {"flush_sync"}
    redis_server.start()


PLAIN = 'with arta.job("Export", origin=ANA): pass\n'
ASYNC = 'async def work():\n    async with arta.job("Export", origin=ANA): pass\n'
ENDINGS = {
    "os._exit": f"{PLAIN}os._exit(0)",
    "kill": f"{PLAIN}os.kill(os.getpid(), signal.SIGKILL)",
    "exec": f"{PLAIN}os.execv(sys.executable, ['python', '-c', ''])",
    "fork": f"arta.flush()\nif not os.fork():\n    {PLAIN}    os._exit(0)\nos.wait()",
    "pool": f"def work():\n    {PLAIN}"
    "with multiprocessing.get_context('fork').Pool(1) as pool: pool.apply(work)",
    "after a loop": f"{ASYNC}asyncio.run(work())\nos._exit(0)",
    "in a loop": f"{ASYNC}    os._exit(0)\nasyncio.run(work())",
    "flush in a loop": f"async def work():\n    {PLAIN}    arta.flush()\n    os._exit(0)\n"
    "asyncio.run(work())",
}


@pytest.mark.parametrize("ending", ENDINGS)
async def test_no_way_of_leaving_loses_an_outcome(connect, worker, ending):
    result = await finished(await worker(ENDINGS[ending]))
    assert await job_statuses(await connect()) == ["done"], result.err


async def test_a_signal_that_interrupts_the_wait_for_a_key_leaves_it_free(children, redis_server):
    child = await children.python(
        "-c",
        f"""
import signal, time
from arta_core import AlreadyRunning, Arta, StoreUnavailable
from arta_redis import RedisStore
arta = Arta("agent", store=RedisStore({redis_server.url!r}))
signal.signal(signal.SIGALRM, signal.default_int_handler)
print(arta.flush())
input()
try:
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    with arta.job("Export", key="k"):
        pass
except KeyboardInterrupt:
    print("interrupted")
input()
while True:
    try:
        with arta.job("Export", key="k"):
            break
    except (AlreadyRunning, StoreUnavailable):
        time.sleep(0.01)
""",
    )
    await next_line(child)
    redis_server.freeze()
    child.stdin.write(b"\n")
    assert await next_line(child) == "interrupted"
    redis_server.thaw()
    result = await finished(child, "\n", 10)
    assert result.status == 0, result.err
