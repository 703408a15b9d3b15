"""The life of work: queueing, beginning, signs of life, steps, waits, stopping and the end."""

from functools import partial

from arta_core._live.changes import WAITS, Changes
from arta_core._live.jobs import Jobs
from arta_core._live.lock import Lock
from arta_core._live.pace import Pace
from arta_core._live.turns import Turns
from arta_core._live.work import JobRecord, OpenStep, RaisedStep, Turn, Work, discard, with_item
from arta_core._model.errors import Ending
from arta_core._model.status import Phase


class Lives:
    """Each method takes the lock. Those that end something are safe in a finalizer."""

    def __init__(self, lock: Lock, changes: Changes, turns: Turns, jobs: Jobs) -> None:
        self._lock, self._announce = lock, changes.announce
        self._turns, self._jobs = turns, jobs

    def queue(self, work: Work) -> None:
        """Show *work* as queued. A turn is then held, until a `release`."""
        with self._lock as now:
            if not (work.is_queued or work.has_begun):
                work.started = work.last = now
                if isinstance(work, Turn):
                    self._turns.queue(work, now)
                elif isinstance(work, JobRecord):
                    self._jobs.queue(work, now)
                work.is_queued = True
            work.holds += 1

    def hold(self, work: Work) -> None:
        """Keep *work* running until a matching `release`. The first hold begins it."""
        with self._lock as now:
            if not (work.has_begun or work.has_ended):
                work.started = work.last = now
                if isinstance(work, Turn):
                    self._turns.begin(work, now)
                elif isinstance(work, JobRecord):
                    self._jobs.begin(work, now)
                    self._sign(work.turn, now)
                    self._turn_changed(work.around, now)
                work.has_begun = True
            work.holds += 1

    def release(self, work: Work) -> None:
        with self._lock as now:
            if self._lock.depth > 1:
                self._lock.postpone(partial(self._release, work))
            else:
                self._release(work, now)

    def sign_of_life(self, work: Work) -> None:
        with self._lock as now:
            self._sign(work, now)

    def relabel(self, turn: Turn, task: str) -> None:
        with self._lock as now:
            turn.task, turn.engaged = task, True
            self._sign(turn, now)

    def sent(self, work: Work, *, answers: bool) -> None:
        """Note that the host has sent or edited a message; with *answers*, in the turn's chat."""
        with self._lock as now:
            if (turn := work if isinstance(work, Turn) else work.turn) is not None:
                turn.engaged = True
                turn.answered = now if answers else turn.answered
            self._sign(work, now)

    def progress(
        self, job: JobRecord, done: float | None, total: float | None, step: str | None
    ) -> None:
        with self._lock as now:
            if job.has_ended:
                return
            job.done = job.done if done is None else done
            job.total = job.total if total is None else total
            job.step = job.step if step is None else step
            if job.pace is not None and done is not None:
                job.pace.note(now, done)
            self._sign(job, now)

    def begin_step(self, work: Work, step: OpenStep) -> None:
        with self._lock as now:
            step.began, was_running = now, work.phase() is Phase.RUNNING
            work.steps = with_item(work.steps, step)
            self._sign(work, now)
            if step.waits and was_running and isinstance(work, Turn | JobRecord):
                self._announce(WAITS, work)

    def end_step(self, work: Work, step: OpenStep, ending: Ending, error: str) -> None:
        """End a step. *error* is the class of what it raised, if anything."""
        with self._lock:
            self._lock.postpone(partial(self._end_step, work, step, ending, error))

    def stop(self, work: Work) -> bool:
        """Ask running work to stop. Return False if it cannot be."""
        with self._lock as now:
            if not (work.has_begun and work.can_stop()) or work.is_over(now):
                return False
            # The turn first, so that its jobs leave their interruption to it.
            own = [job for job in work.jobs if job.turn is work] if isinstance(work, Turn) else []
            for each in (work, *own):
                each.stop_asked = True
                if isinstance(each, JobRecord):
                    self._jobs.changed(each)
                for block in list(each.interruptible):
                    block.interrupt()
            self._turn_changed(work, now)
            return True

    def _release(self, work: Work, now: float) -> None:
        work.holds -= 1
        if work.holds or work.has_ended:
            return
        if isinstance(work, Turn):
            self._turns.end(work, now)
        elif isinstance(work, JobRecord):
            turn, around = work.turn, work.around
            self._jobs.end(work, now)
            self._sign(turn, now)
            self._turn_changed(around, now)
            if around is not None and around.stop_asked and not work.stoppable:
                self.stop(around)  # This job has begun just in time to hold the stop up.

    def _end_step(self, work: Work, step: OpenStep, ending: Ending, error: str, now: float) -> None:
        if step not in work.steps or work.has_ended:
            return
        discard(work.steps, step)
        if not step.waits:
            work.raised_step = _raised_after(work, step, ending, error)
        elif isinstance(work, JobRecord):
            work.pace = Pace(now, work.done or 0)  # A person's time says nothing of the job's.
        self._sign(work, now)

    def _sign(self, work: Work | None, now: float) -> None:
        """Note that *work* is alive. So then is a job's turn."""
        if work is None or work.is_over(now):
            return
        if isinstance(work, JobRecord) and work.id in self._jobs.running:
            work.last = now
            self._jobs.changed(work)
            self._sign(work.turn, now)
        elif isinstance(work, Turn) and work.has_begun:
            work.last = now
            self._turns.changed(work)

    def _turn_changed(self, work: Work | None, now: float) -> None:
        if isinstance(work, Turn) and not work.is_over(now):
            self._turns.row_changed(work)


def _raised_after(work: Work, step: OpenStep, ending: Ending, error: str) -> RaisedStep | None:
    """Return the error that *work* is left with, now that *step* has ended."""
    earlier = work.raised_step
    if ending is Ending.FAILURE:
        if earlier and earlier.error == error and earlier.began >= step.began:
            return earlier  # It is the same error on its way out, and the inner step says more.
        return RaisedStep(step.label, error, step.began, tuple(work.steps))
    if ending is Ending.CUT_SHORT and earlier and step in earlier.beside:
        return earlier  # As when a task group cancels the other tools: that mends nothing.
    return None
