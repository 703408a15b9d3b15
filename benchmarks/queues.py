"""What arta_queues adds to sending and to running an empty task, beside Sentry's integrations.

The broker and ARTA's store are a real Redis on loopback. Sentry patches a whole process, so each
contestant has its own, and they take turns. It has its default settings, and sends nothing.
A Celery task is run by the worker's own tracer, from a message that was really sent. An RQ job is
run by RQ's forking worker.
"""

import logging
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from importlib.metadata import version
from multiprocessing import get_context
from statistics import median
from typing import Any

import celery
import redis
import rq
import sentry_sdk
from sentry_sdk.integrations.celery import CeleryIntegration
from sentry_sdk.integrations.rq import RqIntegration
from sentry_sdk.transport import Transport

import arta_queues
from arta_core import Arta
from arta_redis import RedisStore
from benchmarks.measuring import Figure, direct_chat
from tests.redis_server import RedisServer

ROUNDS, PEOPLE = 9, 1000
COUNTS = {"celery": 50, "rq": 10}
CONTESTANTS = ("bare", "ARTA", "Sentry")


def task() -> None:
    pass


class Nowhere(Transport):
    def capture_envelope(self, envelope: object) -> None:
        pass


class Contestant:
    """One process's queue."""

    def __init__(self, library: str, name: str, url: str) -> None:
        logging.disable(logging.INFO)
        if name == "Sentry":
            integration = CeleryIntegration() if library == "celery" else RqIntegration()
            sentry_sdk.init(
                transport=Nowhere, default_integrations=False, integrations=[integration]
            )
        self._is_attached = name == "ARTA"
        self._arta = Arta(library, store=RedisStore(url) if self._is_attached else None)
        self._send: Callable[[], object]
        self._run: Callable[[], object]
        (self._use_celery if library == "celery" else self._use_rq)(name, url)

    def _attach(self, queue: object) -> None:
        if self._is_attached:
            arta_queues.attach(queue, self._arta, tasks={task: "Report"}, stoppable=True)

    def _use_celery(self, name: str, url: str) -> None:
        app, messages = celery.Celery(name, broker=url), []
        registered = app.task(task, name="task", queue=name, lazy=False)
        self._attach(app)
        app.WorkController(pool="solo")
        trace = celery.app.trace.build_tracer("task", registered, app=app)

        def keep(headers: dict[str, Any], **_: object) -> None:
            messages.append(headers)

        def run() -> None:
            for headers in messages:
                if trace(headers["id"], (), {}, headers).info is not None:
                    raise AssertionError("the task failed, so its speed means nothing")
            messages.clear()

        celery.signals.after_task_publish.connect(keep, weak=False)
        self._send, self._run = registered.delay, run

    def _use_rq(self, name: str, url: str) -> None:
        queue = rq.Queue(name, connection=redis.Redis.from_url(url))
        self._attach(queue)
        self._send = lambda: queue.enqueue(task)

        def run() -> None:
            worker: Any = rq.Worker([queue], connection=queue.connection)
            worker.register_birth()
            while job := worker.dequeue_job_and_maintain_ttl(None):
                worker.execute_job(*job)
            worker.register_death()
            if queue.failed_job_registry.count:
                raise AssertionError("a job failed, so its speed means nothing")

        self._run = run

    def round(self, count: int) -> tuple[float, float]:
        """Return the seconds to send *count* tasks, each in a turn, and then to run them."""
        people = [direct_chat(number % PEOPLE) for number in range(count)]
        began = time.perf_counter()
        for person in people:
            with self._arta.turn(person):
                self._send()
        sending = time.perf_counter() - began
        self._arta.flush()
        if self._is_attached and self._arta.stats()["jobs"]["queued"] < count:
            raise AssertionError("the tasks were not seen")
        began = time.perf_counter()
        self._run()
        return sending, time.perf_counter() - began


_own: list[Contestant] = []


def _set_up(library: str, name: str, url: str) -> None:
    _own.append(Contestant(library, name, url))


def _round(count: int) -> tuple[float, float]:
    return _own[0].round(count)


def _process(library: str, name: str, url: str) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, get_context("fork"), _set_up, (library, name, url))


async def figures() -> AsyncIterator[Figure]:
    for library, count in COUNTS.items():
        with RedisServer() as server, ExitStack() as stack:
            processes = [stack.enter_context(_process(library, n, server.url)) for n in CONTESTANTS]
            rounds = [
                [process.submit(_round, count).result() for process in processes]
                for _ in range(ROUNDS + 1)
            ][1:]  # The first warms up.
        for part, doing in enumerate(("sending", "running")):
            bare, arta, sentry = (
                median(each[who][part] for each in rounds) / count * 1e6 for who in range(3)
            )
            name = f"{library} {version(library)}, {doing} a task"
            yield Figure(name, arta, "µs", ("without ARTA", bare))
            yield Figure(name, arta, "µs", ("with Sentry's integration", sentry))

    took = {}
    for count in (1000, 10_000):
        with RedisServer() as server, _process("celery", "ARTA", server.url) as process:
            process.submit(_round, 100).result()
            took[count] = sum(process.submit(_round, count).result())
    beside = ("1,000", took[1000])
    yield Figure("10,000 Celery tasks, sent and run", took[10_000], "s", beside, at_most=12)
