"""RQ, with its forking worker."""

import os
import signal
from datetime import UTC, datetime, timedelta
from importlib import import_module

import pytest
import rq
from rq import Callback, Queue, Retry
from rq.command import send_stop_job_command

from tests.heavy.queues.harness import PATIENCE
from tests.redis_server import free_port
from tests.support import MARKER, eventually

MODULE = "tests.heavy.queues.rq_tasks"
# Plain `rq worker` gets to ARTA only when a forked child imports the task.
both_ways = pytest.mark.parametrize("kind", ["preloaded", "plain"])


@pytest.fixture
def tasks(broker):
    return import_module(MODULE)


@pytest.fixture
def start(workers, broker):
    def start(name, *options, **env):
        alarm = ["--exception-handler", f"{MODULE}.raise_the_alarm"] if name != "plain" else []
        command = ["rq.cli", "worker", "--url", broker.url, "--with-scheduler", *alarm, *options]
        return workers(f"rq-{name}", *command, f"rq-{name}", **env)

    return start


@pytest.fixture
def kind():
    return "preloaded"


@pytest.fixture
def worker(start, kind, shared_redis):
    return start(
        kind, *(["-c", MODULE] if kind == "preloaded" else []), TEST_STORE=shared_redis.url
    )


@pytest.fixture
def new_queue(tasks, broker, bot):
    attachments = []

    def attached(name):
        queue = Queue(f"rq-{name}", connection=broker.client)
        attachments.append(tasks.attach(queue, bot))
        return queue

    yield attached
    for attachment in reversed(attachments):
        attachment.detach()


@pytest.fixture
def queue(new_queue, kind, worker):
    return new_queue(kind)


@pytest.fixture
def send(queue, tasks, ana):
    def send(*plan, function=tasks.report, key=None, after=None, **options):
        with ana.turn():
            if after is not None:
                when = timedelta(seconds=after)
                return queue.enqueue_in(when, function, key or ana.key, plan, **options)
            return queue.enqueue(function, key or ana.key, plan, **options)

    return send


async def status_of(job):
    ended = ("finished", "failed", "canceled", "stopped")
    await eventually(lambda: job.get_status() in ended, PATIENCE)
    return job.get_status()


@both_ways
async def test_a_job_is_its_senders_to_its_end(send, ana):
    job = send("hold")
    await ana.sees("running")
    ana.release()
    await ana.is_told_only("Done")
    await ana.sees("done")
    assert (job.return_value(refresh=True), ana.ran_as()) == (f"result of {ana.key}", [ana.account])


@both_ways
@pytest.mark.parametrize(
    ("plan", "word", "error"),
    [(["raise", "raise", "ok"], "Done", None), (["raise"], "Failed", "KeyError")],
)
async def test_a_try_that_is_repeated_is_no_news(send, ana, plan, word, error):
    send(*plan, retry=Retry(max=2))
    await ana.is_told_only(word)
    assert ((await ana.sees(word.lower())).error, ana.ran_as()) == (error, [ana.account] * 3)


async def test_a_retry_shows_when_it_is_due(send, ana):
    send("raise", retry=Retry(max=1, interval=3600))
    await ana.has_run()
    job = await ana.sees("scheduled")
    assert 3500 < (job.due - datetime.now(UTC)).total_seconds() <= 3602


@pytest.mark.skipif(not hasattr(rq.Worker, "handle_job_retry"), reason="it is new in RQ 2.1")
@pytest.mark.parametrize(("last", "word"), [("ok", "Done"), ("ask for retry", "Failed")])
async def test_a_job_that_returns_a_retry(send, ana, last, word):
    send("ask for retry", last)
    await ana.is_told_only(word)
    assert len(ana.runs()) == 2


@pytest.mark.skipif(not hasattr(rq, "Repeat"), reason="it is new in RQ 2.3")
async def test_a_job_that_repeats_shows_its_next_run(send, ana):
    send("ok", repeat=rq.Repeat(times=2, interval=[0, 3600]))
    await ana.has_run(2)
    await ana.sees("scheduled")


async def test_a_scheduled_job_runs_when_it_is_due(send, ana):
    send("ok", after=1)
    assert (await ana.jobs())[0].due is not None
    await ana.is_told_only("Done")


async def test_a_job_that_depends_on_anothers_is_its_own_senders(send, queue, tasks, ana):
    first = send("hold")
    nobodys = queue.enqueue(tasks.report, f"{ana.key}+", ["ok"], depends_on=first)
    send("ok", key=f"{ana.key}++", depends_on=first)
    await ana.sees("running", "queued")
    ana.release()
    await status_of(nobodys)
    await ana.sees("done", "done")
    assert ana.ran_as(f"{ana.key}+") == [None]


@pytest.mark.parametrize("function", ["report", "async_report"])
async def test_a_timeout_is_a_failure(send, ana, tasks, function):
    step = "hold" if function == "report" else "ok"
    send(step, function=getattr(tasks, function), job_timeout=1)
    await ana.is_told_only("Failed")
    assert (await ana.sees("failed")).error == "JobTimeoutException"


@both_ways
async def test_a_job_that_rq_is_told_to_stop_is_cancelled(send, ana, broker):
    job = send("hold", retry=Retry(max=2))
    await ana.sees("running")
    send_stop_job_command(broker.client, job.id)
    await ana.is_told_only("Cancelled")
    await ana.sees("cancelled")


@pytest.mark.parametrize(("retry", "word"), [(None, "Failed"), (Retry(max=1), "Done")])
async def test_a_child_that_is_killed(send, ana, retry, word):
    send("hold", "ok", retry=retry)
    await ana.sees("running")
    os.kill((await ana.has_run())["pid"], signal.SIGKILL)
    await ana.is_told_only(word)
    await ana.sees(word.lower())


async def test_to_cancel_a_job_that_runs_does_not_end_it(send, ana):
    job = send("hold")
    await ana.sees("running")
    job.cancel()
    ana.release()
    await ana.is_told_only("Done")


@both_ways
@pytest.mark.parametrize("when", ["running", "scheduled"])
async def test_a_stopped_job_is_not_retried_and_is_no_failure(send, ana, queue, when):
    options = {"retry": Retry(max=2), "on_failure": Callback(f"{MODULE}.raise_the_alarm")}
    job = send("hold", after=3600 if when == "scheduled" else None, **options)
    with ana.turn():
        dependent = queue.enqueue(print, depends_on=job)
    await ana.sees(when)
    await ana.stop()
    if when == "scheduled":
        queue.scheduled_job_registry.schedule(job, datetime.now(UTC))
    assert await status_of(job) == "canceled"
    await ana.sees("cancelled")
    assert (len(ana.runs()), ana.notes()) == (when == "running", [])
    assert job not in queue.failed_job_registry
    assert job.id not in queue.started_job_registry.get_job_ids()
    assert dependent.get_status() == "deferred"


async def test_a_failed_job_that_is_requeued_is_the_same_persons(send, ana):
    job = send("raise", "ok")
    assert await status_of(job) == "failed"
    job.refresh()
    job.requeue()
    await ana.sees("failed", "done")
    assert ana.ran_as() == [ana.account] * 2


async def test_a_job_of_the_hosts_own_survives_the_childs_exit(queue, tasks, ana):
    await status_of(queue.enqueue(tasks.with_a_job_of_its_own, ana.origin))
    assert [job.status for job in await ana.jobs()] == ["done"]


async def test_a_timeout_around_asyncio_run_fails_a_job_of_the_hosts_own(queue, tasks, ana):
    queue.enqueue(tasks.with_an_async_job_of_its_own, ana.origin, job_timeout=1)
    assert (await ana.sees("failed")).error == "JobTimeoutException"


async def test_a_damaged_ticket_costs_one_warning(send, ana, worker):
    job = send("ok", after=3600)
    job.meta["arta_ticket"] = MARKER
    job.save_meta()
    Queue(job.origin, connection=job.connection)._enqueue_job(job)
    assert (await status_of(job), ana.ran_as()) == ("finished", [None])
    output = worker.output()
    assert (output.count("ticket is damaged"), MARKER in output) == (1, False)


async def test_a_store_that_hangs_uses_up_none_of_a_jobs_time(
    start, new_queue, tasks, ana, redis_server
):
    start("frozen", "-c", MODULE, TEST_STORE=redis_server.url)
    redis_server.freeze()
    with ana.turn():
        job = new_queue("frozen").enqueue(tasks.report, ana.key, ["ok"], job_timeout=1)
    assert (await status_of(job), ana.ran_as()) == ("finished", [ana.account])


PLANS = [(["ok"], 0), (["raise"], 0), (["raise", "ok"], 2), (["raise"], 2), (["die", "ok"], 1)]


@pytest.mark.parametrize("other", ["attached", "no arta", "store away"])
async def test_jobs_run_as_they_do_without_arta(
    tasks, start, new_queue, worker, broker, ana, other
):
    start("bare")
    if other == "store away":
        start("away", "-c", MODULE, TEST_STORE=f"redis://127.0.0.1:{free_port()}/0")

    async def outcomes(queue, side):
        found = []
        for number, (plan, retries) in enumerate(PLANS):
            key = f"{ana.key}/{side}/{number}"
            with ana.turn():
                job = queue.enqueue(tasks.report, key, plan, retry=retries and Retry(retries))
            status = await status_of(job)
            result = str(job.return_value(refresh=True)).replace(key, "")
            found.append((status, result, len(ana.runs(key)), ana.notes(key)))
        return found

    expected = await outcomes(Queue("rq-bare", connection=broker.client), "without")
    name = {"attached": "preloaded", "no arta": "bare", "store away": "away"}[other]
    assert await outcomes(new_queue(name), "with") == expected
    assert [runs for _, _, runs, _ in expected] == [1, 1, 2, 3, 2]
