"""The sender's side of Celery and RQ. tests/heavy/queues has the workers."""

import sys
import threading
import uuid
from datetime import UTC, datetime, timedelta

import pytest
import rq
from celery import Celery, signals
from kombu.exceptions import EncodeError

import arta_queues
from arta_core import Arta
from arta_redis import RedisStore
from tests.chat import Chat, job_statuses
from tests.faults import broken, steps_taken
from tests.support import ANA, BO, MARKER, eventually

IN_AN_HOUR = timedelta(hours=1)


def report(*args):
    return "result"


def unnamed(*args):
    pass


class Reports:
    def build(self):
        pass


@pytest.fixture
def clock():
    return None  # The queues go by the real time.


@pytest.fixture
def app(arta):
    with Celery(broker="memory://", set_as_current=False) as app:
        for function in (report, unnamed):
            app.task(function, name=function.__name__, shared=False)
        arta_queues.attach(app, arta, tasks={report: "Report"}, notify=True)
        yield app


@pytest.fixture
def published():
    messages = []

    def keep(headers, **_):
        messages.append(headers)

    signals.after_task_publish.connect(keep)
    yield messages
    signals.after_task_publish.disconnect(keep)


@pytest.fixture
def queue(arta, shared_redis):
    queue = rq.Queue(uuid.uuid4().hex, connection=shared_redis.client)
    tasks = {report: "Report", Reports.build: "Method"}
    attachment = arta_queues.attach(queue, arta, tasks=tasks, notify=True)
    yield queue
    attachment.detach()


async def the_job(arta, origin=ANA):
    (job,) = (await arta.elsewhere(origin)).jobs
    return job


def is_in_an_hour(due):
    return abs(due - datetime.now(UTC) - IN_AN_HOUR) < timedelta(minutes=1)


@pytest.mark.parametrize(
    "send",
    [
        lambda app: app.tasks["report"].delay(),
        lambda app: app.send_task("report"),
        lambda app: app.send_task(name="report", headers=None),
        lambda app: app.signature("report").delay(),
    ],
)
async def test_a_celery_task_is_queued_however_it_is_sent(arta, app, send):
    with arta.turn(ANA):
        send(app)
    assert await job_statuses(arta) == ["queued"]


@pytest.mark.parametrize(
    "when",
    [
        lambda: {"countdown": 3600},
        lambda: {"eta": datetime.now(UTC) + IN_AN_HOUR},
        lambda: {"eta": datetime.now(UTC).replace(tzinfo=None) + IN_AN_HOUR},
        lambda: {"eta": (datetime.now(UTC) + IN_AN_HOUR).isoformat()},
    ],
)
async def test_a_celery_task_is_scheduled_for_its_eta(arta, app, when):
    with arta.turn(ANA):
        app.tasks["report"].apply_async(**when())
    job = await the_job(arta)
    assert (job.status, is_in_an_hour(job.due)) == ("scheduled", True)


async def test_a_task_that_a_job_sends_is_that_persons(arta, app):
    with arta.turn(ANA), arta.job("For Bo", origin=BO):
        app.send_task("report")
    assert (await job_statuses(arta), sorted(await job_statuses(arta, BO))) == (
        [],
        ["done", "queued"],
    )


async def test_only_a_named_task_and_those_before_it_carry_anything(arta, app, published):
    own, followed = {"trace": "1"}, app.signature("unnamed") | app.signature("report")
    with arta.turn(ANA):
        app.send_task("unnamed", headers=own, link=app.signature("unnamed"))
        app.send_task("report", headers=own)
        followed.delay()
    app.send_task("report")
    ours = [[key for key in headers if key.startswith("arta")] for headers in published]
    assert ours == [[], ["arta_ticket"], ["arta_owner"], []]
    assert (own, published[1]["trace"], "arta" in repr(dict(followed))) == (
        {"trace": "1"},
        "1",
        False,
    )


async def test_a_publish_that_fails_is_a_failed_job_and_the_hosts_error(arta, app):
    chat = Chat(arta)
    with arta.turn(ANA), pytest.raises(EncodeError):
        app.tasks["report"].delay(object())
    job = await the_job(arta)
    assert (job.status, job.error) == ("failed", "EncodeError")
    assert (await chat.notice())[1].startswith("Failed: Report")


async def test_a_task_that_runs_in_the_caller_is_a_part_of_its_work(arta, app, shared_redis):
    app.conf.task_always_eager = True
    queue = rq.Queue(uuid.uuid4().hex, connection=shared_redis.client, is_async=False)
    attachment = arta_queues.attach(queue, arta, tasks={report: "Report"})
    with arta.turn(ANA):
        results = [app.tasks["report"].delay().get(), queue.enqueue(report).return_value()]
    attachment.detach()
    assert (results, await job_statuses(arta)) == (["result"] * 2, [])


@pytest.mark.parametrize(
    ("send", "status"),
    [
        (lambda queue: queue.enqueue(report), "queued"),
        (lambda queue: queue.enqueue(f"{__name__}.report"), "queued"),
        (lambda queue: queue.enqueue(Reports().build), "queued"),
        (lambda queue: queue.enqueue_job(queue.create_job(report)), "queued"),
        (lambda queue: queue.enqueue_many([queue.prepare_data(report)])[0], "queued"),
        (lambda queue: queue.enqueue(report, depends_on=queue.enqueue(unnamed)), "queued"),
        (lambda queue: rq.Queue(queue.name, connection=queue.connection).enqueue(report), "queued"),
        (lambda queue: queue.enqueue_in(IN_AN_HOUR, report), "scheduled"),
        (lambda queue: queue.enqueue_at(datetime.now() + IN_AN_HOUR, report), "scheduled"),
    ],
)
async def test_an_rq_job_is_queued_however_it_is_sent(arta, queue, send, status):
    with arta.turn(ANA):
        sent = send(queue)
    job = await the_job(arta)
    assert (job.status, job.due is None or is_in_an_hour(job.due)) == (status, True)
    assert arta.job_from(sent.get_meta()["arta_ticket"]).id == job.id


async def test_other_rq_jobs_are_left_alone(arta, queue):
    elsewhere = rq.Queue(uuid.uuid4().hex, connection=queue.connection)
    with arta.turn(ANA):
        jobs = [queue.enqueue(unnamed), elsewhere.enqueue(report)]
        queue.create_job(report)
    jobs.append(queue.enqueue(report))
    assert ([job.get_meta() for job in jobs], await job_statuses(arta)) == ([{}] * 3, [])


async def test_meta_that_the_host_shares_or_hands_on_gives_nobody_anothers_job(arta, queue):
    shared = {"colour": "red"}
    with arta.turn(ANA):
        anas = queue.enqueue(report, meta=shared)
    with arta.turn(BO):
        bos = queue.enqueue(report, meta=anas.meta)
    assert arta.job_from(bos.meta["arta_ticket"]).id == (await the_job(arta, BO)).id
    assert queue.enqueue(report, meta=anas.meta).get_meta() == shared == {"colour": "red"}


@pytest.mark.parametrize("how", ["cancel", "delete"])
async def test_an_rq_job_that_the_host_takes_back_is_cancelled(arta, queue, how):
    chat = Chat(arta)
    with arta.turn(ANA):
        job = queue.enqueue(report)
    getattr(queue.fetch_job(job.id), how)()
    assert (await chat.notice())[1].startswith("Cancelled: Report")
    assert await job_statuses(arta) == ["cancelled"]


@pytest.mark.parametrize("how", ["empty", "delete"])
async def test_the_jobs_of_an_rq_queue_that_is_emptied_are_cancelled(arta, queue, how):
    chat = Chat(arta)
    with arta.turn(ANA):
        queue.enqueue(report)
        queue.enqueue(unnamed, meta={"colour": "red"})
        queue.connection.hset(queue.enqueue(unnamed).key, "meta", "unreadable")
        queue.enqueue(unnamed)
        queue.enqueue_in(IN_AN_HOUR, report)  # RQ keeps this one.
    assert getattr(queue, how)() == (4 if how == "empty" else None)
    assert (await chat.notice())[1].startswith("Cancelled: Report")
    assert sorted(await job_statuses(arta)) == ["cancelled", "scheduled"]


@pytest.mark.parametrize("then", ["it ends and is deleted", "another is sent"])
async def test_but_not_one_that_a_worker_takes_just_then(arta, queue, mocker, then):
    def take_first(script):
        queue.pop_job_id()
        if then == "another is sent":
            queue.enqueue(unnamed)
        else:
            queue.connection.delete(job.key)
        return register_script(script)

    with arta.turn(ANA):
        job = queue.enqueue(report)
    register_script = queue.connection.register_script
    mocker.patch.object(queue.connection, "register_script", take_first)
    queue.empty()
    assert (queue.count, await job_statuses(arta)) == (0, ["queued"])


async def test_an_rq_job_that_the_host_moves_is_the_same_job(arta, queue):
    with arta.turn(ANA):
        job = queue.enqueue_in(IN_AN_HOUR * 5, report)
    with arta.turn(BO):
        queue.schedule_job(job, datetime.now(UTC) + IN_AN_HOUR)

    async def has_moved():
        return is_in_an_hour((await the_job(arta)).due)

    await eventually(has_moved)
    assert await job_statuses(arta, BO) == []


async def test_an_rq_job_that_is_sent_anew_is_one_new_job_of_the_same_person(arta, queue):
    with arta.turn(ANA):
        job = queue.enqueue(report)
    await arta.stop((await the_job(arta)).id)
    job.cancel()
    with arta.turn(BO):
        queue.enqueue_job(job)
    assert sorted(await job_statuses(arta)) == ["cancelled", "queued"]
    with arta.job_from(job.get_meta()["arta_ticket"]):
        assert arta.origin() == ANA


async def test_an_enqueue_that_fails_is_a_failed_job_and_the_hosts_error(arta, queue):
    with arta.turn(ANA), pytest.raises(TypeError, match="pickle"):
        queue.enqueue(report, threading.Lock())
    job = await the_job(arta)
    assert (job.status, job.error) == ("failed", "TypeError")


async def test_no_argument_reaches_the_store_or_the_log(app, queue, redis_server, caplog):
    async with Arta("agent", store=RedisStore(redis_server.url)) as arta:
        attachments = [arta_queues.attach(q, arta, tasks={report: "Report"}) for q in (app, queue)]
        with arta.turn(ANA):
            app.tasks["report"].delay(MARKER)
            ticket = queue.enqueue(report, MARKER).meta["arta_ticket"]
        view = await arta.elsewhere(ANA)
        for attachment in attachments:
            attachment.detach()
    client = redis_server.client
    client.config_set("rdbcompression", "no")
    stored = b"".join(client.dump(key) or b"" for key in client.scan_iter())
    assert (len(view.jobs), b"Report" in stored) == (2, True)
    assert MARKER not in f"{stored}{caplog.text}{vars(arta.job_from(ticket))}{view.as_dict()}"


async def test_sending_does_not_wait_for_a_store_that_hangs(app, queue, redis_server):
    calls = set()

    def send():
        sys.setprofile(lambda frame, *_: calls.add(frame.f_code.co_name))
        with arta.turn(ANA):
            app.send_task("report")
            queue.enqueue(report)

    async with Arta("agent", store=RedisStore(redis_server.url)) as arta:
        attachments = [arta_queues.attach(q, arta, tasks={report: "Report"}) for q in (app, queue)]
        redis_server.freeze()
        sender = threading.Thread(target=send)
        sender.start()
        sender.join()
        redis_server.thaw()
        for attachment in attachments:
            attachment.detach()
        assert calls & {"set_queued", "result", "flush_sync"} == {"set_queued"}
        assert arta.stats()["jobs"]["queued"] == 2


async def test_a_fault_in_arta_keeps_no_task_from_being_sent(
    arta, app, queue, published, expect_faults
):
    def send():
        with arta.turn(ANA):
            app.send_task("report", countdown=5)
            queue.enqueue(report)
            queue.enqueue_in(IN_AN_HOUR, report)

    with steps_taken() as steps:
        send()
    for step in steps:
        with broken(step):
            send()
    sent = (len(published), len(queue), len(queue.scheduled_job_registry))
    assert (sent, len(steps) >= 3) == ((len(steps) + 1,) * 3, True)
