"""Celery, with real workers."""

import asyncio
import os
import signal
from datetime import UTC, datetime, timedelta
from importlib import import_module

import pytest
from celery import chord, signals

from tests.heavy.queues.harness import PATIENCE
from tests.redis_server import free_port
from tests.support import MARKER, eventually

only_prefork = pytest.mark.parametrize("pool", ["prefork"])


@pytest.fixture
def tasks(broker):
    return import_module("tests.heavy.queues.celery_tasks")


@pytest.fixture
def start(workers):
    def start(name, pool="prefork", **env):
        command = ["celery", "-A", "tests.heavy.queues.celery_tasks", "worker", "-c", "2"]
        options = ["-P", pool, "-Q", name, "-n", name, "--without-gossip", "--without-mingle"]
        return workers(name, *command, *options, **env)

    return start


@pytest.fixture(params=["prefork", "threads"])
def pool(request):
    return request.param


@pytest.fixture
def worker(start, pool, shared_redis):
    return start(pool, pool, TEST_STORE=shared_redis.url)


@pytest.fixture
def app(tasks, bot):
    with tasks.new_app() as app:
        tasks.attach(app, bot)
        yield app


@pytest.fixture
def task(app, ana, pool, worker):
    def signature(name, *plan, key=None, queue=pool):
        return app.tasks[name].s(key=key or ana.key, plan=plan).set(queue=queue)

    return signature


@pytest.fixture
def send(task, ana):
    def send(name, *plan, key=None, **options):
        with ana.turn():
            return task(name, *plan, key=key).apply_async(**options)

    return send


async def state_of(result):
    await eventually(result.ready, PATIENCE)
    return result.state


async def tell(name, command, argument):
    """Wait until the worker of that name has carried out a command."""
    options = {"destination": [f"celery@{name}"], "reply": True, "timeout": PATIENCE}
    assert await asyncio.to_thread(command, argument, **options)


async def stays_done(send, ana):
    """The worker's main process cancels a second job, after any word of its own on the first."""
    send("plain", "ok", key=f"{ana.key}+", expires=datetime.now(UTC) - timedelta(seconds=1))
    await ana.is_told_only("Cancelled")
    await ana.sees("done", "cancelled")


async def test_a_task_is_its_senders_job_to_its_end(send, ana):
    result = send("plain", "hold")
    await ana.has_run()

    async def shows_progress():
        return (await ana.sees("running")).done == 1

    await eventually(shows_progress)
    ana.release()
    assert (await ana.sees("done")).label == "Report"
    await ana.is_told_only("Done")
    assert (result.get(), ana.ran_as()) == (f"result of {ana.key}", [ana.account])


@pytest.mark.parametrize(
    ("step", "error"), [("raise", "KeyError"), ("unserialisable", "EncodeError"), ("give up", None)]
)
async def test_a_failure(send, ana, step, error):
    send("plain", step)
    assert (await ana.sees("failed")).error == error
    await ana.is_told_only("Failed")


async def test_a_task_that_is_not_named_or_has_no_sender_is_left_alone(send, task, ana):
    results = [send("unnamed", "ok"), task("plain", "ok").delay()]
    assert [await state_of(result) for result in results] == ["SUCCESS"] * 2
    assert (ana.ran_as(), list(await ana.jobs())) == ([None, None], [])


@pytest.mark.parametrize(
    ("name", "plan", "word"),
    [
        ("plain", ["retry", "retry", "ok"], "Done"),
        ("auto", ["raise", "raise", "ok"], "Done"),
        ("auto", ["raise", "raise", "raise"], "Failed"),
        ("late", ["reject", "reject", "ok"], "Done"),
    ],
)
async def test_a_try_that_is_repeated_is_no_news(send, ana, name, plan, word):
    send(name, *plan)
    await ana.is_told_only(word)
    await ana.sees(word.lower())
    assert ana.ran_as() == [ana.account] * 3


@pytest.mark.parametrize(
    ("pool", "ending"),
    [("threads", "ok"), ("prefork", "ok"), ("prefork", "raise"), ("prefork", "die")],
)
async def test_a_try_that_ends_after_the_next_one_changes_nothing(
    start, send, ana, worker, shared_redis, ending
):
    start("threads", "threads", TEST_STORE=shared_redis.url)
    send("plain", f"overtaken on threads then {ending}", "ok")
    await ana.is_told_only("Done")
    ana.release()
    if ending == "die":
        await worker.says("WorkerLostError")
    else:
        await eventually(lambda: ana.notes(f"{ana.key}/ended") == ["try"] * 2, PATIENCE)
    await stays_done(send, ana)


@only_prefork
async def test_nor_does_a_child_that_dies_after_its_task_has_succeeded(send, ana, worker):
    result = send("plain", "succeed and die")
    await ana.is_told_only("Done")
    await worker.says("WorkerLostError")
    await stays_done(send, ana)
    assert result.state == "SUCCESS"


async def test_a_retry_shows_when_it_is_due(send, ana):
    send("plain", "retry3600")
    await ana.has_run()
    job = await ana.sees("scheduled")
    assert 3500 < (job.due - datetime.now(UTC)).total_seconds() <= 3602


async def test_a_task_with_an_eta_is_scheduled_and_then_runs(send, ana):
    eta = datetime.now(UTC) + timedelta(seconds=2)
    send("plain", "ok", eta=eta)
    (job,) = await ana.jobs()
    assert abs((job.due - eta).total_seconds()) < 1
    assert (await ana.sees("done")).started >= eta - timedelta(seconds=1)


async def test_each_named_task_of_a_chain_is_the_senders(task, ana):
    chain = task("unnamed", "ok") | task("plain", "ok") | task("unnamed", "ok") | task("late", "ok")
    with ana.turn():
        chain.delay()
    await ana.sees("done", "done")
    assert ana.ran_as() == [None, ana.account, None, ana.account]


async def test_a_chain_that_breaks_leaves_nothing_queued(task, ana):
    with ana.turn():
        (task("plain", "raise") | task("plain", "ok")).delay()
    await ana.is_told_only("Failed")
    await ana.sees("failed")


async def test_the_body_of_a_chord_is_the_senders(task, ana, app):
    with ana.turn():
        chord([task("unnamed", "ok"), task("unnamed", "ok")], task("plain", "ok"), app=app).delay()
    await ana.is_told_only("Done")
    assert ana.ran_as() == [None, None, ana.account]


@only_prefork
async def test_so_it_is_on_a_result_backend_that_polls(
    tasks, start, bot, ana, shared_redis, tmp_path, pool
):
    start("polling", TEST_STORE=shared_redis.url, TEST_RESULTS=f"file://{tmp_path}")
    with tasks.new_app(f"file://{tmp_path}") as app, ana.turn():
        tasks.attach(app, bot)
        first, body = (
            app.tasks[name].s(key=ana.key, plan=["ok"]).set(queue="polling")
            for name in ("unnamed", "plain")
        )
        chord([first, first.clone()], body, app=app).delay()
    await ana.is_told_only("Done")


async def test_a_task_that_hands_its_headers_on_sends_another_job(send, ana, app, pool):
    send("plain", "hand on")
    await ana.sees("done", "queued")  # No worker has the default queue.


@pytest.mark.parametrize("why", ["revoked", "expired"])
async def test_a_task_that_the_worker_discards_is_cancelled(send, ana, app, why):
    if why == "expired":
        result = send("plain", "ok", expires=datetime.now(UTC) - timedelta(seconds=1))
    else:
        result = send("plain", "ok", countdown=3600)
        await eventually(lambda: "received" in ana.notes(), PATIENCE)
        result.revoke()
    await ana.sees("cancelled")
    await ana.is_told_only("Cancelled")
    assert ana.runs() == []


async def test_a_revoke_does_not_end_a_task_that_runs(send, ana, app, pool):
    result = send("plain", "hold")
    await ana.has_run()
    await ana.sees("running")
    await tell(pool, app.control.revoke, result.id)
    ana.release()
    await ana.is_told_only("Done")


@pytest.mark.parametrize("pool", ["threads"])
async def test_nor_one_that_a_pool_of_threads_has_taken(send, ana, app):
    keys = [f"{ana.key}/{number}" for number in range(3)]
    *_, waiting = (send("plain", "hold", key=key) for key in keys)
    await ana.sees("running", "running", "queued")
    await eventually(lambda: ana.notes(keys[2]), PATIENCE)
    await tell("threads", app.control.revoke, waiting.id)
    shown = sorted(job.status for job in await ana.jobs())
    for key in keys:
        ana.release(key)
    await ana.sees("done", "done", "done")
    assert (shown, len(ana.runs(keys[2]))) == (["queued", "running", "running"], 1)


@only_prefork
@pytest.mark.parametrize("how", ["SIGTERM", "SIGKILL"])
async def test_a_task_that_is_terminated_is_cancelled(send, ana, how):
    result = send("plain", "hold")
    await ana.sees("running")
    result.revoke(terminate=True, signal=how)
    await ana.is_told_only("Cancelled")
    await ana.sees("cancelled")


@only_prefork
@pytest.mark.parametrize(
    ("step", "limit", "error"),
    [
        ("hold", {"soft_time_limit": 1}, "SoftTimeLimitExceeded"),
        ("hold", {"time_limit": 1}, "TimeLimitExceeded"),
        ("die", {}, "WorkerLostError"),
        ("exit", {}, "WorkerLostError"),
    ],
)
async def test_a_timeout_or_a_dead_child_is_a_failure(send, ana, step, limit, error):
    send("plain", step, **limit)
    await ana.is_told_only("Failed")
    assert (await ana.sees("failed")).error == error


@only_prefork
async def test_a_redelivery_takes_over_within_the_dead_childs_lease(send, ana):
    result = send("late", "hold", "ok")
    await ana.sees("running")
    os.kill((await ana.has_run())["pid"], signal.SIGKILL)
    await ana.is_told_only("Done")
    await ana.sees("done")
    assert (await state_of(result), ana.ran_as()) == ("SUCCESS", [ana.account] * 2)


@only_prefork
async def test_a_whole_worker_that_is_killed_is_lost_contact(start, send, ana, shared_redis):
    doomed = start("doomed", TEST_STORE=shared_redis.url, TEST_LEASE="1")
    send("plain", "hold", queue="doomed")
    await ana.sees("running")
    doomed.kill()
    await ana.sees("interrupted")
    assert (await ana.notice()).startswith("Lost contact")


@pytest.mark.parametrize(("name", "step"), [("plain", "hold"), ("auto", "hold"), ("late", "catch")])
async def test_a_stopped_task_is_not_retried_and_is_no_failure(send, ana, name, step):
    result = send(name, step)
    await ana.has_run()
    await ana.sees("running")
    await ana.stop()
    await ana.sees("cancelled")
    assert await state_of(result) == "REVOKED"
    assert (len(ana.runs()), ana.notes()) == (1, ["received"])


async def test_a_task_that_is_stopped_in_the_queue_never_runs_nor_does_its_chain(
    task, ana, app, pool
):
    first = task("auto", "ok", queue=ana.key)
    with ana.turn():
        result = (first | task("plain", "ok")).delay().parent
    assert (await ana.stop()).startswith("Stopped")
    await tell(pool, app.control.add_consumer, ana.key)
    assert await state_of(result) == "REVOKED"
    await ana.sees("cancelled")
    assert (ana.runs(), ana.notes()) == ([], ["received"])


@only_prefork
async def test_a_damaged_ticket_costs_one_warning(send, ana, worker):
    def damage(headers, **_):
        headers["arta_ticket"] = headers["arta_ticket"][:40] + MARKER

    signals.before_task_publish.connect(damage)
    try:
        result = send("plain", "retry", "ok")
    finally:
        signals.before_task_publish.disconnect(damage)
    assert (await state_of(result), ana.ran_as()) == ("SUCCESS", [None, None])
    output = worker.output()
    assert (output.count("ticket is damaged") in (1, 2), MARKER in output) == (True, False)


@only_prefork
async def test_a_task_runs_as_its_owner_while_the_store_hangs(start, send, ana, redis_server):
    start("frozen", TEST_STORE=redis_server.url)
    redis_server.freeze()
    result = send("plain", "retry", "ok", queue="frozen")
    assert (await state_of(result), ana.ran_as()) == ("SUCCESS", [ana.account] * 2)


PLANS = [
    ("plain", "ok"),
    ("plain", "raise"),
    ("plain", "retry", "ok"),
    ("auto", "raise"),
    ("late", "reject", "ok"),
    ("late", "die", "ok"),
]


@only_prefork
@pytest.mark.parametrize("other", ["attached", "no arta", "store away"])
async def test_tasks_run_as_they_do_without_arta(tasks, start, app, worker, ana, other):
    start("bare")
    if other == "store away":
        start("away", TEST_STORE=f"redis://127.0.0.1:{free_port()}/0")

    async def outcome(app, queue, number, name, *plan):
        key = f"{ana.key}/{id(app)}/{number}"
        with ana.turn():
            result = app.tasks[name].apply_async(kwargs={"key": key, "plan": plan}, queue=queue)
        state = await state_of(result)
        return state, repr(result.result).replace(key, ""), len(ana.runs(key))

    queue = {"attached": "prefork", "no arta": "bare", "store away": "away"}[other]
    with tasks.new_app() as plain_app:
        expected, found = await asyncio.gather(
            *(
                asyncio.gather(*(outcome(*where, n, *plan) for n, plan in enumerate(PLANS)))
                for where in [(plain_app, "bare"), (app, queue)]
            )
        )
    assert found == expected
    assert [runs for *_, runs in found] == [1, 1, 2, 3, 2, 2]
