"""APScheduler 3 and python-telegram-bot's JobQueue."""

import asyncio
import pickle
import threading
import uuid
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest
from apscheduler.events import EVENT_JOB_ERROR, EVENT_JOB_EXECUTED, EVENT_JOB_MISSED
from apscheduler.executors.pool import ProcessPoolExecutor
from apscheduler.jobstores.base import ConflictingIdError
from apscheduler.jobstores.redis import RedisJobStore
from apscheduler.schedulers.asyncio import AsyncIOScheduler
from apscheduler.schedulers.background import BackgroundScheduler

import arta_queues
from arta_core import Arta
from arta_redis import RedisStore
from tests.chat import Chat, job_statuses
from tests.faults import broken, steps_taken
from tests.processes import next_line
from tests.support import ANA, ANA_IN_OPS, BO, Pause, eventually, senders_rest

HOUR = timedelta(hours=1)
CALLS = {}  # What `stored` calls. A job store keeps a function by its name.


def stored(key):
    return CALLS[key]()


@pytest.fixture
def clock():
    return None  # The schedulers go by the real time.


class Host:
    """A running scheduler, and a function for it that does what the test says."""

    def __init__(self, arta, kind):
        self.arta, self.origins, self.events = arta, [], []
        self.act = lambda: "result"
        make = BackgroundScheduler if kind == "threads" else AsyncIOScheduler
        self.scheduler = make(timezone=UTC, job_defaults={"misfire_grace_time": 60})
        self.scheduler.add_listener(
            self.events.append, EVENT_JOB_EXECUTED | EVENT_JOB_ERROR | EVENT_JOB_MISSED
        )
        self.function = self.remind_async if kind == "async" else self.remind
        tasks = {self.function: "Reminder"}
        self.attachment = arta_queues.attach(
            self.scheduler, arta, tasks=tasks, stoppable=True, notify=True
        )
        self.scheduler.start()

    def remind(self):
        self.origins.append(self.arta.origin())
        return self.act()

    async def remind_async(self):
        return await asyncio.to_thread(self.remind)

    def add(self, *args, origin=ANA_IN_OPS, **options):
        with self.arta.turn(origin):
            return self.scheduler.add_job(self.function, *args, **options)

    def hold(self):
        """Have runs go on until the event that this returns is set, or they are stopped."""
        release = threading.Event()

        def act():
            while not release.wait(0.01) and self.arta.origin():
                self.arta.progress(1, 2)

        self.act = act
        return release

    async def has_run(self, times=1):
        await eventually(lambda: len(self.events) >= times)
        return self.events[times - 1]


@pytest.fixture(params=["async", "executor", "threads"])
async def host(request, arta):
    host = Host(arta, request.param)
    yield host
    if host.scheduler.running:
        host.scheduler.get_jobs()  # Wait for its present pass, which a shutdown would break.
        host.scheduler.shutdown(wait=False)
    host.attachment.detach()


one_kind = pytest.mark.parametrize("host", ["async"], indirect=True)


def now():
    return datetime.now(UTC)


async def shows(arta, *statuses, origin=ANA):
    async def is_so():
        return sorted(await job_statuses(arta, origin)) == sorted(statuses)

    await eventually(is_so)
    return next(iter((await arta.elsewhere(origin)).jobs), None)


async def only_notice(arta, chat):
    _, text = await chat.notice()
    await senders_rest(arta)
    assert chat.notices.empty()
    return text.splitlines()[-1]  # In a group, it begins with her name.


def is_near(due, expected):
    return abs(due - expected) < timedelta(minutes=1)


async def test_a_timer_is_its_senders_job_to_its_end(arta, host):
    chat, release, due = Chat(arta), host.hold(), now() + HOUR
    timer = host.add("date", run_date=due)
    job = await shows(arta, "scheduled")
    assert (job.label, is_near(job.due, due), timer.func) == ("Reminder", True, host.function)
    with arta.turn(BO):
        timer.modify(next_run_time=now())
        assert (await shows(arta, "running")).id == job.id
    release.set()
    await shows(arta, "done")
    assert (host.origins, await job_statuses(arta, BO)) == ([ANA_IN_OPS], [])
    assert (await only_notice(arta, chat)).startswith("Done: Reminder")


async def test_the_scheduler_gets_the_result_or_the_error_as_ever(arta, host):
    host.add()
    assert (await host.has_run()).retval == "result"
    host.act = {}.popitem
    host.add(origin=BO)
    assert isinstance((await host.has_run(2)).exception, KeyError)
    assert (await shows(arta, "failed", origin=BO)).error == "KeyError"


@pytest.mark.parametrize("act", [str, {}.popitem], ids=["returns", "raises"])
async def test_a_repeating_timer_shows_its_next_run_and_is_no_news(arta, host, act):
    chat, host.act = Chat(arta), act
    timer = host.add("interval", hours=1, next_run_time=now())
    await host.has_run()
    job = await shows(arta, "scheduled")
    assert is_near(job.due, now() + HOUR)
    timer.modify(next_run_time=now())
    await host.has_run(2)
    assert (await shows(arta, "scheduled")).id == job.id
    timer.remove()
    assert (await only_notice(arta, chat)).startswith("Cancelled: Reminder")


async def test_the_last_run_of_a_repeating_timer_ends_it(arta, host):
    start = now() - timedelta(seconds=25)
    host.add("interval", seconds=10, next_run_time=start, end_date=now(), coalesce=False)
    await host.has_run(3)
    await shows(arta, "done")
    assert host.origins == [ANA_IN_OPS] * 3


async def test_a_timer_that_removes_itself_is_done(arta, host):
    host.act = partial(host.scheduler.remove_job, "own")
    host.add("interval", hours=1, next_run_time=now(), id="own")
    await host.has_run()
    await shows(arta, "done")


async def test_runs_that_overlap_all_take_place_as_the_owner(arta, host):
    release = host.hold()
    timer = host.add("interval", hours=1, next_run_time=now(), max_instances=2)
    await eventually(lambda: host.origins)
    timer.modify(next_run_time=now())
    await eventually(lambda: len(host.origins) == 2)
    assert (host.origins, await job_statuses(arta)) == ([ANA_IN_OPS] * 2, ["running"])
    release.set()
    await host.has_run(2)
    await shows(arta, "scheduled")


async def test_a_run_that_the_scheduler_skips_leaves_the_present_one_running(arta, host, caplog):
    release = host.hold()
    timer = host.add("interval", hours=1, next_run_time=now())
    await shows(arta, "running")
    timer.modify(next_run_time=now())
    await eventually(lambda: "maximum number of running instances" in caplog.text)
    assert await job_statuses(arta) == ["running"]
    release.set()
    await shows(arta, "scheduled")


async def test_a_timer_that_is_missed_has_failed(arta, host):
    host.add("date", run_date=now() - HOUR)
    host.add("interval", hours=2, next_run_time=now() - HOUR)
    await host.has_run(2)
    await shows(arta, "failed", "scheduled")
    assert host.origins == []


@one_kind
async def test_a_timer_follows_a_pause_and_a_new_time(arta, host):
    timer = host.add("interval", hours=1)
    timer.pause()
    assert (await shows(arta, "queued")).due is None
    timer.reschedule("interval", hours=5)
    assert is_near((await shows(arta, "scheduled")).due, now() + 5 * HOUR)


@one_kind
@pytest.mark.parametrize(
    "end",
    [
        lambda scheduler: scheduler.remove_job("own"),
        lambda scheduler: scheduler.remove_all_jobs(),
        lambda scheduler: scheduler.shutdown(),
        lambda scheduler: scheduler.add_job(
            str, "interval", id="own", replace_existing=True, days=1
        ),
    ],
)
async def test_a_timer_that_leaves_the_scheduler_is_cancelled(arta, host, end):
    host.add("interval", hours=1, id="own")
    end(host.scheduler)
    await shows(arta, "cancelled")


@one_kind
async def test_a_timer_that_the_scheduler_refuses_leaves_the_other_alone(arta, host):
    host.add("interval", hours=1, id="own")
    with pytest.raises(ConflictingIdError):
        host.add("interval", hours=1, id="own", origin=BO)
    assert (await job_statuses(arta), await job_statuses(arta, BO)) == (["scheduled"], ["failed"])


@one_kind
async def test_other_timers_are_left_alone(arta, host):
    with arta.turn(ANA):
        host.scheduler.add_job(host.remind)
    host.scheduler.add_job(host.function)
    await host.has_run(2)
    assert (host.origins, list((await arta.everything()).jobs)) == ([None, None], [])


@one_kind
async def test_a_detach_takes_the_timers_out_of_view_and_they_still_run(arta, host):
    timer = host.add("interval", hours=1)
    host.attachment.detach()
    timer.modify(next_run_time=now())
    await host.has_run()
    assert (host.origins, await job_statuses(arta)) == ([None], [])


async def test_a_timer_that_is_stopped_while_it_waits_is_removed(arta, host):
    host.add("interval", hours=1)
    assert (await arta.answer("stop all", ANA)).startswith("Stopped")
    await eventually(lambda: not host.scheduler.get_jobs())
    assert await job_statuses(arta) == ["cancelled"]


async def test_a_timer_that_is_stopped_while_it_runs_is_no_error_and_is_removed(arta, host):
    host.hold()
    host.add("interval", hours=1, next_run_time=now())
    await shows(arta, "running")
    await arta.answer("stop all", ANA)
    assert (await host.has_run()).code == EVENT_JOB_EXECUTED
    await eventually(lambda: not host.scheduler.get_jobs())
    await shows(arta, "cancelled")


async def test_a_timer_that_another_process_has_stopped_never_runs(shared_redis):
    name = uuid.uuid4().hex
    async with (
        Arta(name, store=RedisStore(shared_redis.url)) as first,
        Arta(name, store=RedisStore(shared_redis.url)) as second,
    ):
        host = Host(first, "async")
        timer = host.add("interval", hours=1)
        assert await second.stop((await shows(second, "scheduled")).id)
        timer.modify(next_run_time=now())
        await eventually(lambda: not host.scheduler.get_jobs())
        await shows(second, "cancelled")
        assert host.origins == []
        host.scheduler.shutdown()
        host.attachment.detach()


async def test_a_timer_that_is_set_before_the_start_is_not_the_starters(arta):
    scheduler, seen = AsyncIOScheduler(), []

    async def remind():
        seen.append(arta.origin())

    attachment = arta_queues.attach(scheduler, arta, tasks={remind: "Reminder"})
    scheduler.add_job(remind, misfire_grace_time=None)
    with arta.turn(ANA):
        scheduler.add_job(remind, misfire_grace_time=None)
    with arta.turn(BO):
        scheduler.start()
    await eventually(lambda: len(seen) == 2)
    await shows(arta, "done")
    scheduler.shutdown()
    attachment.detach()
    assert (set(seen), await job_statuses(arta, BO)) == ({None, ANA}, [])


@pytest.mark.parametrize(
    ("entry", "function", "options"),
    [
        (f"{__name__}:stored", stored, {"args": [1]}),
        (f"{__name__}.stored", f"{__name__}:stored", {"args": [1]}),
        (stored, partial(stored, 1), {}),
        ("digest", str, {"name": "digest"}),
    ],
)
async def test_the_ways_to_name_a_timer(arta, entry, function, options):
    scheduler = BackgroundScheduler()
    attachment = arta_queues.attach(scheduler, arta, tasks={entry: "Reminder"})
    with arta.turn(ANA):
        scheduler.add_job(function, **options)
    assert len(await job_statuses(arta)) == 1
    attachment.detach()


async def test_a_timer_on_a_process_pool_is_left_alone_with_a_warning(arta, caplog):
    scheduler = BackgroundScheduler(executors={"default": ProcessPoolExecutor(1)})
    attachment = arta_queues.attach(scheduler, arta, tasks={stored: "Reminder"})
    with arta.turn(ANA):
        scheduler.add_job(stored, args=[1])
    assert (await job_statuses(arta), "process pool" in caplog.text) == ([], True)
    attachment.detach()


@pytest.mark.parametrize("then", ["runs", "is removed", "has no ARTA"])
async def test_a_timer_in_a_job_store_outlasts_a_restart(shared_redis, then):
    name, seen = uuid.uuid4().hex, []

    def start(arta):
        pool = shared_redis.client.connection_pool
        store = RedisJobStore(jobs_key=name, run_times_key=f"{name}.times", connection_pool=pool)
        scheduler = BackgroundScheduler(jobstores={"default": store})
        attachment = arta and arta_queues.attach(scheduler, arta, tasks={stored: "Reminder"})
        scheduler.start()
        return scheduler, attachment

    async with Arta(name, store=RedisStore(shared_redis.url)) as before:
        scheduler, attachment = start(before)
        with before.turn(ANA):
            scheduler.add_job(stored, "date", [name], run_date=now() + HOUR, id="own")
        scheduler.shutdown()
        attachment.detach()

    async with Arta(name, store=RedisStore(shared_redis.url)) as after:
        CALLS[name] = lambda: seen.append(after.origin())
        await shows(after, "scheduled")
        scheduler, attachment = start(None if then == "has no ARTA" else after)
        if then == "is removed":
            scheduler.remove_job("own")
            await shows(after, "cancelled")
        else:
            assert pickle.loads(shared_redis.client.hget(name, "own"))["args"] == (name,)
            scheduler.modify_job("own", next_run_time=now(), misfire_grace_time=None)
            await eventually(lambda: seen and not scheduler.get_jobs())
            assert seen == [ANA if attachment else None]
            await shows(after, "done" if attachment else "scheduled")
        scheduler.shutdown()
        if attachment:
            attachment.detach()


async def test_a_timer_in_memory_is_lost_with_its_process(children, shared_redis):
    name = uuid.uuid4().hex
    child = await children.python(
        "-c",
        f"""
import arta_core, arta_queues, arta_redis
from apscheduler.schedulers.background import BackgroundScheduler
arta = arta_core.Arta({name!r}, store=arta_redis.RedisStore({shared_redis.url!r}, lease=1))
scheduler = BackgroundScheduler()
arta_queues.attach(scheduler, arta, tasks={{str: "Reminder"}})
scheduler.start()
with arta.turn(arta_core.Origin("telegram:10", "telegram:10")):
    scheduler.add_job(str, "interval", hours=1)
print("set")
input()
""",
    )
    await next_line(child)
    async with Arta(name, store=RedisStore(shared_redis.url)) as arta:
        await shows(arta, "scheduled")
        child.kill()
        await shows(arta, "interrupted")


@one_kind
async def test_a_fault_in_arta_keeps_no_timer_from_running(host, expect_faults):
    async def story():
        runs = len(host.events)
        timer = host.add("interval", hours=1)
        timer.modify(next_run_time=now())
        assert (await host.has_run(runs + 1)).retval == "result"
        timer.remove()

    with steps_taken() as steps:
        await story()
    for step in steps:
        with broken(step):
            await story()
    assert len(host.origins) == len(steps) + 1 > 3


# JobQueue


@pytest.fixture
async def job_queue(tg, arta):
    def attached(callback, **options):
        attachments.append(
            arta_queues.attach(tg.app.job_queue, arta, tasks={callback: "Reminder"}, **options)
        )
        return tg.app.job_queue

    attachments = []
    await tg.start(poll=False)
    yield attached
    for attachment in attachments:
        attachment.detach()


PATIENT = {"job_kwargs": {"misfire_grace_time": None}}


async def test_a_job_queues_callback_runs_as_its_owner_with_its_own_data(arta, job_queue):
    seen = []

    async def remind(context):
        seen.append((arta.origin(), context.job.data, context.job.callback))

    async def housekeeping(context):
        seen.append(arta.origin())

    queue = job_queue(remind)
    with arta.turn(ANA):
        queue.run_once(housekeeping, 0, **PATIENT)
        await eventually(lambda: seen)
        queue.run_once(remind, 0, data=7, **PATIENT)
    await shows(arta, "done")
    assert seen == [None, (ANA, 7, remind)]


async def test_its_error_fails_the_job_and_reaches_the_error_handler(arta, tg, job_queue):
    errors = asyncio.Queue()

    async def remind(context):
        raise KeyError

    tg.app.add_error_handler(lambda update, context: errors.put(context.error))
    with arta.turn(ANA):
        job_queue(remind).run_once(remind, 0, **PATIENT)
    assert isinstance(await asyncio.wait_for(errors.get(), 10), KeyError)
    assert (await shows(arta, "failed")).error == "KeyError"


async def test_a_stop_interrupts_it_and_runs_no_error_handler(arta, tg, job_queue, mocker):
    pause, on_error = Pause(), mocker.AsyncMock()

    async def remind(context):
        await pause()

    tg.app.add_error_handler(on_error)
    # A `first` that has passed by the time that the job is added would put it off for an hour.
    at_once = {"next_run_time": now(), "misfire_grace_time": None}
    with arta.turn(ANA):
        timer = job_queue(remind, stoppable=True).run_repeating(remind, 3600, job_kwargs=at_once)
    await pause.reached()
    assert (await arta.answer("stop all", ANA)).startswith("Stopped")
    await eventually(lambda: timer.removed)
    assert (tg.app.job_queue.jobs(), on_error.called) == ((), False)


async def test_it_is_scheduled_until_the_host_removes_it(arta, job_queue):
    async def remind(context):
        pass

    with arta.turn(ANA):
        timer = job_queue(remind).run_once(remind, 3600)
    assert is_near((await shows(arta, "scheduled")).due, now() + HOUR)
    timer.schedule_removal()
    await shows(arta, "cancelled")
