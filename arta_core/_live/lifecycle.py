"""The life of work: how a turn or a job is queued, begins, changes, stops and ends."""

import asyncio
import math
import threading
from collections import deque
from collections.abc import Callable
from functools import partial
from itertools import islice

from arta_core import _runtime
from arta_core._live.tables import Session, Tables
from arta_core._live.work import (
    FORGOTTEN,
    IDLE,
    OpenStep,
    Outcome,
    Pace,
    RaisedStep,
    Tail,
    Work,
)
from arta_core._model import status
from arta_core._model.errors import Ending
from arta_core._model.letters import new_handle
from arta_core._model.orders import Order
from arta_core._model.rows import UNLABELLED, Contact
from arta_core._model.status import Phase

# A silent turn is forgotten in the end, as a handler can wait for ever. But a short `idle_ttl`
# must not cut off one that is only slow.
MIN_SILENCE = 3600
# There is no background task, so expired records are removed by whoever takes the lock. When much
# expires at once, each removes only this many.
SWEEP_BUDGET = 50
SWEEP_EVERY = 1.0

_QUEUED, _RUNNING, _ENDED = Phase.QUEUED, Phase.RUNNING, Phase.ENDED  # Enums are slow to look into.
_HANDLED = Contact.HANDLED
_NEVER_RAN = Outcome(phase=Phase.FAILED, cut_short=True)
_AFTER_OVERHEARING = {
    Contact.HANDLED: Contact.OVERHEARD,
    Contact.OVERHEARD: Contact.OVERHEARD,
    Contact.ONLY_OVERHEARD: Contact.ONLY_OVERHEARD,
    Contact.ONLY_ASKED: Contact.ONLY_OVERHEARD,
}


class Lock:
    """`with lock as now` gives the time, and sweeps. One thread may take it more than once."""

    def __init__(self, now: Callable[[], float]) -> None:
        self._now, self._lock, self.depth = now, threading.RLock(), 0
        self._postponed: deque[Callable[[float], None]] = deque()
        self._sweep_at = -math.inf
        # Each takes the time and a budget, and returns whether it has removed all that expired.
        self.sweeps: list[Callable[[float, int], bool]] = []
        _runtime.hold_during_fork(self._lock)

    def __enter__(self) -> float:
        self._lock.acquire()
        self.depth += 1
        try:
            now = self._now()
            if now >= self._sweep_at and self.depth == 1:
                self._sweep_at = now + SWEEP_EVERY if self.sweep(now, SWEEP_BUDGET) else now
        except BaseException:
            self.__exit__(None, None, None)
            raise
        return now

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        try:
            while self._postponed and self.depth == 1:
                self._postponed.popleft()(self._now())
        finally:
            self.depth -= 1
            self._lock.release()

    def sweep(self, now: float, budget: int) -> bool:
        return all([sweep(now, budget) for sweep in self.sweeps])  # noqa: C419

    def postpone(self, change: Callable[[float], None]) -> None:
        """Make a change when this thread, which holds the lock, is about to let go of it.

        The garbage collector can end abandoned work at any point, even in a loop over a table. A
        `depth` above 1 is the sign of that.
        """
        self._postponed.append(change)


class Lifecycle:
    """The registry's base. Each public method takes the lock.

    Those that end something are safe in a finalizer.
    """

    def __init__(
        self,
        agent: str,
        clock: _runtime.Clock,
        idle_ttl: float | None,
        stall_after: float,
        max_sessions: int,
    ) -> None:
        self.agent, self.clock, self.now = agent, clock, clock.now
        self.idle_ttl, self.stall_after = idle_ttl, stall_after
        self.tables = Tables(idle_ttl or math.inf, max_sessions)
        self.lock = Lock(clock.now)
        self.lock.sweeps += [self._sweep, self.tables.sweep]
        self.faults = 0
        # Listeners only take notes. News is a stall, a wait or an end, of a job or of a turn that
        # has failed or has a handle. It comes under the lock.
        self.news_listeners: list[Callable[[Work], object]] = []
        self.order_listeners: list[Callable[[Order], object]] = []
        self._forgotten_after = max(self.tables.ttl, MIN_SILENCE)
        self._find_forgotten_at = -math.inf  # That reads all turns, so not at each step of a sweep.
        self._with_tails: dict[Work, None] = {}
        self._turn_counts = {"done": 0, "failed": 0, "stopped": 0}
        _runtime.after_fork(self._disown)

    # The life of work

    def queue(self, work: Work) -> None:
        """Show *work* as queued. A turn is then held, until a `release`."""
        with self.lock as now:
            if work.job is not None:
                if (earlier := self.tables.jobs.get(work.id)) is None or earlier.is_queued:
                    self._add_job(work, _QUEUED, now)
                return
            if work.phase is None:
                self._add_turn(work, _QUEUED, now)
            work.holds += 1

    def hold(self, work: Work) -> None:
        """Keep *work* running until a matching `release`. The first hold begins it."""
        with self.lock as now:
            work.holds += 1
            if work.job is not None:
                self._begin_job(work, now)
            elif work.phase is None or work.phase is _QUEUED:
                self._add_turn(work, _RUNNING, now)
                work.forgotten_after = self._forgotten_after

    def release(self, work: Work) -> None:
        with self.lock as now:
            if self.lock.depth > 1:
                self.lock.postpone(partial(self._release, work))
            else:
                self._release(work, now)

    def sign_of_life(self, work: Work) -> None:
        with self.lock as now:
            self._sign(work, now)

    def relabel(self, turn: Work, task: str) -> None:
        with self.lock as now:
            turn.label, turn.engaged, turn.handled = task, True, True
            self._sign(turn, now)

    def sent(self, work: Work, *, answers: bool) -> None:
        """Note that the host has sent or edited a message; with *answers*, in the turn's chat."""
        with self.lock as now:
            if (turn := work.turn if work.job else work) is not None and turn.outcome is None:
                turn.engaged, turn.handled, turn.refused = True, True, None
                turn.answered = now if answers else turn.answered
            self._sign(work, now)
            if answers and turn is not None and turn.tails:
                self._drop_tail(turn, Tail.REPLY, now)

    def answered_from_outside(self, turn: Work) -> None:
        with self.lock as now:
            has_ended = turn.outcome is not None
            if turn.phase is not None and (not has_ended or self._resume(turn, now)):
                turn.engaged, turn.handled, turn.refused, turn.answered = True, True, None, now
                self._sign(turn, now)
                if has_ended:
                    self._end_turn(turn, now)

    def forbid_stop(self, turn: Work) -> None:
        with self.lock:
            turn.stoppable = turn.stop_asked
            self._touch(turn)

    def progress(
        self, job: Work, done: float | None, total: float | None, step: str | None
    ) -> None:
        with self.lock as now:
            if job.outcome is None:
                job.done = job.done if done is None else done
                job.total = job.total if total is None else total
                job.step = job.step if step is None else step
                if job.pace is not None and done is not None:
                    job.pace.note(now, done)
                self._sign(job, now)

    def begin_step(self, work: Work, step: OpenStep, *, is_pause: bool = False) -> None:
        with self.lock as now:
            step.began, work.handled = now, True
            work.steps = (*_without(work.steps, work.pause), step)
            work.pause = step if is_pause else None
            self._steps_changed(work, now)

    def end_step(self, work: Work, step: OpenStep, ending: Ending | None, error: str) -> None:
        """End a step. *error* is the class of what it raised. With no *ending*, it never was."""
        with self.lock as now:
            if self.lock.depth > 1:
                self.lock.postpone(partial(self._end_step, work, step, ending, error))
            else:
                self._end_step(work, step, ending, error, now)

    def stop(self, work: Work) -> bool:
        """Ask work to stop. Return False if it cannot be. A queued job is not the registry's to."""
        with self.lock as now:
            if work.phase is None or work.is_over(now) or not work.can_stop():
                return False
            if work.is_queued:
                if work.job is None:
                    work.stop_asked = work.engaged = True
                    self._end_turn(work, now)
                return work.job is None
            # The turn first, so that its jobs leave their interruption to it.
            for each in (work, *(job for job in work.jobs if job.turn is work)):
                each.stop_asked, each.phase = True, Phase.STOPPING
                self._touch(each)
                for block in each.interrupts:
                    block.interrupt()
            return True

    def abandon(self, turn: Work) -> None:
        """End an unfinished turn, and leave no trace of it in its session."""
        with self.lock as now:
            if turn.phase is not None and turn.outcome is None:
                self._end_turn(turn, now, leaves_trace=False)

    def cut_short(self, via: str, *, with_handlers: bool) -> None:
        """End the turns of a bot that shuts down: those that only tails keep, or all of them."""
        with self.lock as now:
            for turn in list(self.tables.turns):
                if turn.origin and turn.origin.via == via and (with_handlers or not turn.holds):
                    turn.cut_short = turn.lingered = True
                    self._end(turn, now)

    def cut_jobs_short(self, via: str) -> None:
        """End a bot's running jobs, whose threads the process is leaving behind."""
        with self.lock as now:
            for job in [job for job in self.tables.jobs.values() if job.holds]:
                if job.origin and job.origin.via == via and job.outcome is None:
                    job.cut_short = job.lingered = True
                    self._end_job(job, now)

    def end_unstarted(self, job: Work) -> None:
        """Record the end of a job that has not run here, in the place of its queued self."""
        with self.lock as now:
            earlier = self.tables.jobs.get(job.id)
            if earlier is not None and earlier.is_queued:
                earlier.stop_asked = job.stop_asked
            started = job.started or (earlier.started if earlier else now)
            self._add_job(job, _QUEUED, now)
            job.started = started
            self._end_job(job, now)

    def drop_job(self, job: Work) -> None:
        """Forget a job, with no outcome and no news."""
        with self.lock as now:
            if self.tables.jobs.get(job.id) is job:
                self._drop_job(job, now)

    # Tails

    def add_tail(self, work: Work, key: object, tail: Tail, seconds: float) -> bool:
        """Keep *work* unfinished until `drop_tail`, or for *seconds*. A turn may so run again."""
        with self.lock as now:
            if work.phase is None or (work.outcome is not None and not self._resume(work, now)):
                return False
            work.tails[key] = (tail, now + seconds)
            self._with_tails[work] = None
            return True

    def drop_tail(self, work: Work, key: object) -> None:
        with self.lock:
            self.lock.postpone(partial(self._drop_tail, work, key))

    def _drop_tail(self, work: Work, key: object, now: float) -> None:
        if key in work.tails:
            del work.tails[key]
            if not (work.holds or work.tails):
                self._end(work, now)
        elif work.outcome is FORGOTTEN and isinstance(key, asyncio.Future) and key.done():
            self._end_after_all(work, now)

    def _resume(self, turn: Work, now: float) -> bool:
        is_recent = turn.may_resume and now - turn.last < self.stall_after
        if turn.job or not is_recent or not self.tables.is_present(turn.session, now):
            return False
        self.tables.forget_outcome(turn)
        turn.outcome, turn.phase, turn.last, turn.resumed = None, _RUNNING, now, True
        self._seat(turn, turn.session)
        if turn.handle is not None:
            self.tables.by_handle[turn.handle] = turn
        return True

    def _keep_tails(self, work: Work, now: float) -> bool:
        """Choose the tails that count, now that its last handler has ended. Tell whether any do."""
        work.turns_before = work.session.turn_count if work.session else None
        if work.stop_asked and (work.cut_short or work.job is None):
            lingering = (Tail.LINGERING, now + self.stall_after)
            work.tails = {
                k: lingering for k, (tail, _) in work.tails.items() if tail is not Tail.REPLY
            }
        else:
            is_over = work.failed or work.cut_short
            kept = (Tail.WRITER,) if is_over else (Tail.WRITER, Tail.REPLY)
            work.tails = {
                key: each
                for key, each in work.tails.items()
                if each[0] in kept and not _is_ending(key)
            }
        return bool(work.tails)

    # Beginnings and ends

    def _add_turn(self, turn: Work, phase: Phase, now: float) -> None:
        """Give *turn* its place in its session, which is opened if need be."""
        turn.started = turn.last = now
        was_queued, turn.phase = turn.phase is not None, phase
        tables, origin = self.tables, turn.origin
        assert origin is not None
        if was_queued:
            tables.touch(turn.session)
            return
        if session := tables.session(origin.instance_id, now):
            tables.describe(session, origin)
        else:
            task = UNLABELLED if turn.label is None else turn.label
            session, turn.opened_session = tables.open(origin.instance_id, origin, task, now), True
        if turn.label is None:
            shown = session.shown_turn(now)
            turn.label = session.task if shown is None else shown.label
        if self.tables.paused_jobs and turn.engaged:
            self._end_pause_of_job(session.id)
        self._seat(turn, session)

    def _seat(self, turn: Work, session: Session) -> None:
        turn.session = session
        if session.turns is None:
            session.turns = {}
        session.turns[turn] = self.tables.turns[turn] = None
        self.tables.touch(session)

    def _unseat(self, turn: Work) -> None:
        session = turn.session
        del session.turns[turn], self.tables.turns[turn]
        if not session.turns:
            session.turns = None

    def _add_job(self, job: Work, phase: Phase, now: float) -> None:
        request = None
        if (earlier := self.tables.jobs.get(job.id)) is not None:
            request = earlier.request if earlier.outcome is None else None
            self._drop_job(earlier, now)
        job.started = job.last = now
        job.phase, job.handle = phase, job.handle or new_handle()
        self.tables.by_handle[job.handle] = job
        self.tables.add_job(job)
        self.tables.set_request(job, request)
        self.tables.file(job, now)

    def _begin_job(self, job: Work, now: float) -> None:
        self._add_job(job, _RUNNING, now)
        job.pace = Pace(now, job.done or 0)
        if job.around is not None:
            job.around.jobs[job] = None
            self._touch(job.around)
        if job.turn is not None:
            job.turn.last_job, job.turn.engaged, job.turn.handled = job.id, True, True
            self._sign(job.turn, now)

    def _release(self, work: Work, now: float) -> None:
        work.holds -= 1
        if work.outcome is FORGOTTEN and not work.holds:
            self._end_after_all(work, now)
        if work.holds or work.outcome is not None:
            return
        if work.tails and self._keep_tails(work, now):
            work.steps = () if work.pause is None else (work.pause,)
            self._steps_changed(work, now)
        else:
            self._end(work, now)

    def _end_after_all(self, turn: Work, now: float) -> None:
        """Tell whoever has heard that contact with a turn is lost how it has ended."""
        turn.outcome, turn.last = turn.outcome_of_turn(), now
        if turn.fell_silent and self.tables.is_present(turn.session, now):
            turn.resumed = True  # It has left a trace before, which this one replaces.
            self._leave_trace(turn, turn.session, turn.outcome, now)
        self.tables.touch(turn.session)
        self._tell(turn)

    def _end(self, work: Work, now: float) -> None:
        if work.job is None:
            has_run = work.phase is not _QUEUED and now - work.last < work.forgotten_after
            self._end_turn(work, now, leaves_trace=has_run)
        elif work.requeued is None or work.stop_asked:
            self._end_job(work, now)
        else:
            self._leave_turn(work, now)
            work.phase, work.steps, work.done, work.step = _QUEUED, (), None, None
            work.started = work.last = now
            self.tables.file(work, now)

    def _end_turn(self, turn: Work, now: float, *, leaves_trace: bool = True) -> None:
        tables = self.tables
        session: Session = turn.session
        if leaves_trace:
            outcome = turn.outcome_of_turn()
            turn.outcome = FORGOTTEN if turn.fell_silent else outcome
        else:
            outcome = turn.outcome = FORGOTTEN if turn.is_over(now) else _NEVER_RAN
        turn.phase, turn.last = _ENDED, now
        self._unseat(turn)
        if outcome is not IDLE:
            turn.may_resume &= not (turn.failed or outcome.stopped or outcome.cut_short)
        if turn.handle is not None or self._with_tails:
            self._unlist(turn)
        if tables.sessions.get(session.id) is not session:
            return
        if leaves_trace:
            self._leave_trace(turn, session, outcome, now)
            turn.turns_before = session.turn_count
        if turn.handle is not None:
            tables.keep_outcome(turn)
        if turn.handle is not None or turn.failed:
            self._tell(turn)
        proves_nothing = turn.opened_session and not (turn.deliberate and turn.has_begun)
        if not session.turns and (
            session.leaving or (proves_nothing and session.contact is not _HANDLED)
        ):
            tables.drop_unless_owed(session, turn)
        else:
            tables.work_ended(session)

    def _leave_trace(self, turn: Work, session: Session, outcome: Outcome, now: float) -> None:
        if not turn.resumed:
            kind = "failed" if turn.failed else "stopped" if turn.stop_asked else "done"
            self._turn_counts[kind] += 1
        session.handled |= turn.handled
        # Later turns that it has outlived have answered its wait, and may have greater news.
        yields = turn.turns_before is not None and turn.turns_before < session.turn_count
        if yields and (outcome.phase is Phase.LEFT_WAITING or session.outcome.phase is not _ENDED):
            return
        if turn.engaged or not turn.is_overheard:
            session.contact, session.answered = _HANDLED, turn.answered
            session.turn_count += 1
        elif session.outcome.phase is not _ENDED or not turn.deliberate:
            return  # A failure or a wait stays in place, with its task and time, in any process.
        else:
            session.contact = _AFTER_OVERHEARING[session.contact]
        if session.registered:
            self.tables.show(session, turn.label or "", session.outcome, now, session.counted_as)
        else:
            self.tables.show(session, turn.label or "", outcome, now, outcome.status)

    def _end_job(self, job: Work, now: float) -> None:
        job.outcome, job.phase, job.last = job.outcome_of_job(), _ENDED, now
        self._unlist(job)
        self._leave_turn(job, now)
        if job.outcome.phase is Phase.LEFT_WAITING and job.origin is not None:
            self._end_pause_of_job(job.origin.instance_id)
            self.tables.paused_jobs[job.origin.instance_id] = job
        self.tables.file(job, now)
        self._tell(job)

    def _end_pause_of_job(self, instance_id: str) -> None:
        """Its person has written again, and whatever comes of that is new work."""
        job = self.tables.paused_jobs.pop(instance_id, None)
        if job is not None and self.tables.jobs.get(job.id) is job:
            self.tables.drop_job(job)

    def _leave_turn(self, job: Work, now: float) -> None:
        turn, around, on_end = job.turn, job.around, job.on_end
        job.turn = job.around = job.pace = job.on_end = None
        self._sign(turn, now)
        if around is not None:
            around.jobs.pop(job, None)
            self._touch(around)
            if around.stop_asked and not job.stoppable:
                self.stop(around)  # This job has begun just in time to hold the stop up.
        if on_end is not None:
            on_end()

    def _drop_job(self, job: Work, now: float) -> None:
        """Forget a job. If it is unfinished, something else now stands for it."""
        if job.outcome is None:
            job.outcome, job.phase = Outcome(status.CANCELLED), _ENDED
            self._unlist(job)
            self._leave_turn(job, now)
        self.tables.drop_job(job)

    def _unlist(self, work: Work) -> None:
        if self.tables.by_handle.get(work.handle or "") is work:
            del self.tables.by_handle[work.handle or ""]
        if work in self._with_tails:
            del self._with_tails[work]
            work.tails = {}

    # Changes of unfinished work

    def _end_step(
        self, work: Work, step: OpenStep, ending: Ending | None, error: str, now: float
    ) -> None:
        if step not in work.steps or work.outcome is not None:
            return
        work.steps = _without(work.steps, step)
        if step.waits and work.job is not None:
            work.pace = Pace(now, work.done or 0)  # A person's time says nothing of the job's.
        elif not step.waits and ending is not None:
            work.raised_step = _raised_after(work, step, ending, error)
        self._steps_changed(work, now)

    def _steps_changed(self, work: Work, now: float) -> None:
        if work.phase is not None and status.is_live(work.phase):
            before, work.phase = work.phase, work.live_phase()
            self._sign(work, now)
            if before is _RUNNING and work.phase is Phase.WAITING:
                self._tell(work)

    def _sign(self, work: Work | None, now: float) -> None:
        """Note that *work* is alive. So then is a job's turn."""
        if work is None or work.phase is None or work.phase is _QUEUED or work.is_over(now):
            return
        work.last = now
        if work.job is None:
            self.tables.touch(work.session)
        else:
            self.tables.touch(work)
            self._sign(work.turn, now)

    def _touch(self, work: Work) -> None:
        if work.phase is not None and work.outcome is None:
            self.tables.touch(work if work.job else work.session)

    def _tell(self, work: Work) -> None:
        for listener in self.news_listeners:
            listener(work)

    def tell_of_stalls(self) -> None:
        """A stall is no event, so whoever waits for one calls this from time to time."""
        with self.lock as now:
            turns = (turn for turn in self.tables.turns if now - turn.last >= self.stall_after)
            for work in [*turns, *self.tables.running_jobs]:
                stalls = None if work.told_stall == work.last else work.stalls(self.stall_after)
                if stalls is not None and stalls <= now and not work.is_over(now):
                    work.told_stall = work.last
                    self._tell(work)

    def _sweep(self, now: float, budget: int) -> bool:
        """Give up on tails, and end up to *budget* forgotten turns. Tell whether none are left."""
        for work in list(self._with_tails):
            for key, (tail, until) in list(work.tails.items()):
                if now >= until:
                    work.lingered |= tail is Tail.LINGERING
                    work.fell_silent = tail is Tail.WRITER and not work.holds
                    work.may_resume = False
                    self._drop_tail(work, key, now)
            if not work.tails:
                self._with_tails.pop(work, None)
        if now < self._find_forgotten_at:
            return True
        silent = (turn for turn in self.tables.turns if now - turn.last >= turn.forgotten_after)
        forgotten = list(islice(silent, budget))
        for turn in forgotten:
            self._end_turn(turn, now, leaves_trace=False)
        if len(forgotten) < budget:
            self._find_forgotten_at = now + SWEEP_EVERY
        return len(forgotten) < budget

    def _disown(self) -> None:
        """In a forked child, forget the parent's unfinished work, and tell nobody."""
        with self.lock as now:
            tables, listeners = self.tables, self.news_listeners
            self.news_listeners, tables.on_dirty = [], None
            for job in list(tables.jobs.values()):
                job.on_end = None
                tables.set_request(job, None)
                if job.outcome is None:
                    self._drop_job(job, now)
            for turn in list(tables.turns):
                self._end_turn(turn, now, leaves_trace=False)
            tables.dirty_sessions.clear()
            tables.dirty_jobs.clear()
            tables.handed_over.clear()
            self.news_listeners = listeners


def _is_ending(tail: object) -> bool:
    """Tell a task that the handler has cancelled, or seen the end of, and so has dealt with."""
    return isinstance(tail, asyncio.Future) and (
        tail.done() or getattr(tail, "cancelling", int)() > 0
    )


def _without(steps: tuple[OpenStep, ...], step: OpenStep | None) -> tuple[OpenStep, ...]:
    if step not in steps:
        return steps
    at = steps.index(step)
    return steps[:at] + steps[at + 1 :]


def _raised_after(work: Work, step: OpenStep, ending: Ending, error: str) -> RaisedStep | None:
    """Return the error that *work* is left with, now that *step* has ended."""
    earlier = work.raised_step
    if ending is Ending.FAILURE:
        if earlier and earlier.error == error and earlier.began >= step.began:
            return earlier  # It is the same error on its way out, and the inner step says more.
        return RaisedStep(step.label, error, step.began, work.steps)
    if ending is Ending.CUT_SHORT and earlier and step in earlier.beside:
        return earlier  # As when a task group cancels the other tools: that mends nothing.
    return None
