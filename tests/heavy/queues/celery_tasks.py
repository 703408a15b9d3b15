"""A Celery app. The tests import it to send, and start workers on it."""

import os

from celery import Celery, signals
from celery.backends.base import Backend
from celery.exceptions import Ignore, Reject

import arta_queues
from tests.heavy.queues.bodies import BROKER, STORE, act, arta, next_step, note

# Celery sends the next try before it stores RETRY, which can so overwrite that try's result for
# good. No test asks for that state, and the tries still overlap as they do for users.
Backend.mark_as_retry = lambda *args, **kwargs: None


def new_app(backend=BROKER):
    app = Celery("tasks", broker=BROKER, backend=backend, set_as_current=False)
    app.conf.update(broker_connection_retry_on_startup=True, task_publish_retry=False)
    # A result that is freed after the tests' Redis has ended would wait minutes for it.
    app.conf.result_backend_transport_options = {"retry_policy": {"max_retries": 0}}

    def body(self, *earlier_results, key, plan):
        step = next_step(key, plan)
        if step.startswith("retry"):
            raise self.retry(countdown=float(step.removeprefix("retry") or 0))
        if step.startswith("overtaken"):  # As in "overtaken on threads then die".
            _, _, queue, _, ending = step.split()
            retry = self.retry(countdown=0, queue=queue, throw=False)
            act(key, "hold")
            act(key, ending)
            raise retry
        if step == "succeed and die":
            self.backend.process_cleanup = lambda: act(key, "die")
        if step == "reject":
            raise Reject(requeue=True)
        if step == "give up":
            self.update_state(state="FAILURE", meta={"exc_type": "KeyError", "exc_message": []})
            raise Ignore
        if step == "unserialisable":
            return object()
        if step == "hand on":
            return self.apply_async(
                kwargs={"key": f"{key}+", "plan": ["ok"]}, headers=self.request.headers
            ).id
        if step == "catch":
            try:
                act(key, "hold")
            except Exception as error:
                raise self.retry(exc=error, countdown=0) from error
        return act(key, step)

    for name, options in {
        "plain": {},
        "auto": {"autoretry_for": [Exception], "max_retries": 2, "default_retry_delay": 0},
        "late": {"acks_late": True, "reject_on_worker_lost": True},
        "unnamed": {},
    }.items():
        app.task(body, name=name, bind=True, shared=False, **options)
    return app


def attach(app, arta):
    tasks = {"plain": "Report", "auto": "Report", "late": "Report"}
    return arta_queues.attach(app, arta, tasks=tasks, stoppable=True, notify=True)


app = new_app(os.environ.get("TEST_RESULTS", BROKER))
if STORE:
    attach(app, arta)


@signals.task_failure.connect
def raise_the_alarm(kwargs, **_):
    note(kwargs.get("key"), "alarm")


@signals.task_postrun.connect
def note_end(kwargs, **_):
    note(f"{kwargs.get('key')}/ended", "try")


@signals.task_received.connect
def note_receipt(request, **_):
    note(request.kwargs.get("key"), "received")
