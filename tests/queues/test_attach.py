"""The one line itself."""

import functools

import pytest
import rq
from apscheduler.job import Job
from apscheduler.schedulers.background import BackgroundScheduler
from celery import Celery
from redis import Redis

import arta_queues
from tests.chat import job_statuses
from tests.processes import finished
from tests.support import ANA


def report():
    pass


def other():
    pass


QUEUES = {
    "celery": lambda: Celery(broker="memory://", set_as_current=False),
    "rq": lambda: rq.Queue(connection=Redis("127.0.0.1", 1)),  # It never connects.
    "apscheduler": BackgroundScheduler,
}


@pytest.mark.parametrize("queue", [None, "default", [], Celery])
def test_an_unknown_kind_of_queue_is_named(arta, queue):
    with pytest.raises(
        TypeError, match=rf"^queue: expected a Celery app.*\.{type(queue).__name__}$"
    ):
        arta_queues.attach(queue, arta, tasks={report: "Report"})


@pytest.mark.parametrize(
    ("kind", "entry", "name"),
    [
        *((kind, 42, "42") for kind in QUEUES),
        *((kind, "", "''") for kind in QUEUES),
        ("celery", report, "report"),
        ("rq", "report", "'report'"),
        ("rq", lambda: None, "<lambda>"),
        ("rq", functools.partial(report), "partial"),
    ],
)
def test_an_entry_that_cannot_be_a_task_is_named(arta, kind, entry, name):
    queue = QUEUES[kind]()
    with pytest.raises((TypeError, ValueError), match=f"^tasks: .*{name}"):
        arta_queues.attach(queue, arta, tasks={"reports.build": "Report", entry: "Other"})
    assert not {"send_task", "add_job"} & set(vars(queue))


@pytest.mark.parametrize("kind", QUEUES)
@pytest.mark.parametrize("label", [None, 7, "", " "])
def test_a_bad_label_is_named_by_its_task(arta, kind, label):
    with pytest.raises((TypeError, ValueError), match=r"^tasks\['reports.build'\]: expected"):
        arta_queues.attach(QUEUES[kind](), arta, tasks={"reports.build": label})


@pytest.mark.parametrize(
    "bad", [{"tasks": {}}, {"tasks": [report]}, {"stoppable": 1}, {"notify": "yes"}, {"arta": None}]
)
def test_a_bad_argument_is_named(arta, bad):
    with pytest.raises((TypeError, ValueError), match=f"^{next(iter(bad))}: expected"):
        arta_queues.attach(BackgroundScheduler(), **{"arta": arta, "tasks": {report: "R"}} | bad)


def test_a_version_that_lacks_a_part_is_refused(arta, monkeypatch):
    monkeypatch.delattr(rq.Queue, "_enqueue_job")
    with pytest.raises(RuntimeError, match=r"cannot attach to RQ .*_enqueue_job"):
        arta_queues.attach(QUEUES["rq"](), arta, tasks={report: "Report"})


@pytest.mark.parametrize("kind", QUEUES)
def test_detach_leaves_the_library_as_it_was(arta, kind):
    def state():
        owners = (rq.Queue, rq.job.Job, *rq.Worker.__mro__[:-1], Job, queue)
        return [{k: v for k, v in vars(owner).items() if k != "_listeners"} for owner in owners]

    queue = QUEUES[kind]()
    before = state()
    attachments = [arta_queues.attach(queue, arta, tasks={f"a.{n}": "Report"}) for n in "bc"]
    assert state() != before
    for attachment in attachments * 2:
        attachment.detach()
    assert state() == before


async def test_a_second_call_gives_other_tasks_other_options(arta):
    scheduler = BackgroundScheduler()
    first = arta_queues.attach(scheduler, arta, tasks={report: "Report"}, stoppable=True)
    second = arta_queues.attach(scheduler, arta, tasks={other: "Other"})
    with arta.turn(ANA):
        for function in (report, other):
            scheduler.add_job(function, "interval", hours=1)
    assert (await arta.answer("stop", ANA)).startswith("Stopped Report")
    assert sorted(await job_statuses(arta)) == ["cancelled", "queued"]
    first.detach()
    second.detach()


def test_celerys_settings_can_be_made_after_the_attach(arta):
    app = QUEUES["celery"]()
    task = app.task(report, name="report", shared=False)
    arta_queues.attach(app, arta, tasks={"report": "Report"})
    app.conf.task_acks_late = True
    assert task.acks_late


async def test_it_imports_no_queue_but_the_hosts(children):
    program = (
        "import sys, arta_core, arta_queues, rq, redis\n"
        "queue = rq.Queue(connection=redis.Redis('127.0.0.1', 1))\n"
        "arta_queues.attach(queue, arta_core.Arta(), tasks={'a.b': 'Report'})\n"
        "print(sorted({'celery', 'apscheduler', 'telegram', 'rq'} & set(sys.modules)))"
    )
    result = await finished(await children.python("-c", program))
    assert result.out.strip() == "['rq']", result.err
