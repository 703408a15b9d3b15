"""Work: a turn or a job. Both have one life: queued, running, waiting, stopping, ended."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from itertools import count, pairwise
from typing import Any, NamedTuple, Protocol

from arta_core._model import status
from arta_core._model.origin import UNKNOWN, Origin
from arta_core._model.requests import Request
from arta_core._model.rows import JobRow, TurnRow
from arta_core._model.status import Phase
from arta_core._model.tickets import JobSpec
from arta_core._runtime import Loop

arrivals = count()  # The order in which this process has met work, and commands.

OUTCOME_TTL = 24 * 3600  # Long enough to ask the next morning. A queued job is kept as long.


@dataclass(eq=False, slots=True)
class OpenStep:
    """A step or a wait that has begun. A wait's label is its reason."""

    label: str | None
    waits: bool = False
    inferred: bool = False  # ARTA saw the wait by itself.
    began: float = 0.0


class RaisedStep(NamedTuple):
    label: str | None
    error: str
    began: float
    beside: tuple[OpenStep, ...]  # Those that were open when it raised.


class Interruptible(Protocol):
    """A block of stoppable work, in some task."""

    def interrupt(self) -> None: ...


class Tail(Enum):
    """What can keep work unfinished after its handlers have ended."""

    WRITER = "a task that goes on writing to the turn's chat"
    EDITS = "one short task after another that writes there"
    REPLY = "a reply that the platform is waiting for"
    CALL = "a call in an executor, which counts only after a stop"
    LINGERING = "a task or a thread that a stop has not ended"


class Outcome(NamedTuple):
    """How work has ended, and so what a session shows while no turn runs. Rows have the same."""

    status: str = status.IDLE
    phase: Phase = Phase.ENDED
    step: str | None = None
    error: str | None = None
    since: float | None = None
    inferred: bool = False
    stopped: bool = False
    cut_short: bool = False
    erred: bool = False
    job: str | None = None


IDLE = Outcome()  # Most turns end with this one.
FORGOTTEN = Outcome(status.INTERRUPTED, Phase.FAILED)  # Silent for so long that ARTA has let go.


@dataclass(eq=False, slots=True, weakref_slot=True, repr=False)
class Work:
    """It lasts from the first hold on it until the last hold and the last tail have gone.

    The registry changes it, under its lock.
    """

    origin: Origin | None
    label: str | None  # For a turn, None takes its session's.
    stoppable: bool
    phase: Phase | None = None  # None until it is queued or begins.
    outcome: Outcome | None = None
    holds: int = 0
    started: float = 0.0
    last: float = 0.0  # Its last sign of life, or its end.
    forgotten_after: float = math.inf  # Seconds of silence.
    handle: str | None = None  # A turn gets one when it is first seen from outside.
    arrival: int = field(default_factory=arrivals.__next__)
    loop: Loop | None = None  # The one that it began on, if there are subscribers.
    steps: tuple[OpenStep, ...] = ()  # Oldest first.
    pause: OpenStep | None = None  # The one among them that the next step ends.
    interrupts: tuple[Interruptible, ...] = ()
    # Each with when it is given up on.
    tails: dict[object, tuple[Tail, float]] = field(default_factory=dict)
    told_stall: float | None = None  # The `last` of the stall that has been news already.

    # What decides its outcome
    stop_asked: bool = False
    failed: bool = False
    cut_short: bool = False  # By a stop or a cancellation.
    lingered: bool = False  # Something that it started has outlasted ARTA's patience with its stop.
    error: str | None = None  # The class of the exception that failed it.
    raised_step: RaisedStep | None = None  # If the step that ended last raised.

    # Of a turn
    session: Any = None
    jobs: dict["Work", None] = field(default_factory=dict)  # That run in it, whoever owns them.
    event_id: object = None
    engaged: bool = True  # The event is for the bot, or the host acted on it. Else it is overheard.
    deliberate: bool = True  # The sender surely acted. Else it may be another person's doing.
    handled: bool = True  # A handler of the host's has taken the event.
    opened_session: bool = False
    answered: float | None = None
    logged: str | None = None  # It logged an error: the exception's class, or "".
    refused: str | None = None  # The class of the error with which its last send was refused.
    left_waiting: OpenStep | None = None
    last_job: str | None = None
    turns_before: int | None = None  # Its session's count of turns when its handlers ended.
    may_resume: bool = True  # Once it has ended, a task that writes to its chat brings it back.
    resumed: bool = False
    fell_silent: bool = False  # ARTA has let go of a task of its, which may still be at work.

    # Of a job
    job: JobSpec | None = None
    turn: "Work | None" = None  # Its owner's turn that it was made or begun in.
    around: "Work | None" = None  # The turn that it runs inside, which may be another person's.
    done: float | None = None
    total: float | None = None
    step: str | None = None
    pace: "Pace | None" = None
    due: float | None = None
    ticketed: bool = False
    dies_with_process: bool = False  # Its queue is in this process's memory.
    requeued: float | None = None  # When it was sent back to its queue.
    planned: str = status.DONE  # By `set_outcome`.
    note: str | None = None
    failure_note: str | None = None
    request: Request | None = None  # For `notify=True`, until the notice has been sent.
    request_is_stored: bool = False
    on_end: Callable[[], None] | None = None

    @classmethod
    def of_job(cls, spec: JobSpec) -> "Work":
        work = cls(spec.origin, spec.label, spec.stoppable)
        work.job, work.total = spec, spec.total
        return work

    @property
    def id(self) -> str:
        """What a request for a notice knows it by."""
        return self.job.id if self.job else self.handle or ""

    @property
    def account(self) -> str | None:
        return self.origin.account if self.origin else None

    @property
    def channel(self) -> str | None:
        return self.origin.channel if self.origin else None

    @property
    def is_queued(self) -> bool:
        return self.phase is Phase.QUEUED

    @property
    def has_begun(self) -> bool:
        """Tell whether a turn has ever run."""
        return self.forgotten_after < math.inf

    @property
    def is_overheard(self) -> bool:
        return not (self.engaged or self.failed or self.raised_step or self.logged is not None)

    def is_over(self, now: float) -> bool:
        return self.outcome is not None or now - self.last >= self.forgotten_after

    def is_open(self, now: float) -> bool:
        """Tell whether the host's code in it still runs as its person. A tail does not."""
        return self.holds > 0 and self.outcome is None and now - self.last < self.forgotten_after

    def can_stop(self) -> bool:
        if not self.stoppable or self.outcome is not None:
            return False
        has_handlers = self.job is not None or self.holds > 0 or self.stop_asked
        return has_handlers and all(job.stoppable for job in list(self.jobs))

    def fail(self, error: str | None = None) -> None:
        if self.outcome is None or self.outcome is FORGOTTEN:
            self.failed, self.error = True, error or self.error

    def live_phase(self) -> Phase:
        if self.stop_asked:
            return Phase.STOPPING
        for step in self.steps:
            if step.waits:
                return Phase.WAITING
        return Phase.RUNNING

    def stalls(self, stall_after: float) -> float | None:
        """Return when it counts as stalled. A turn has the patience of its slowest job."""
        if self.phase is not Phase.RUNNING:
            return None
        if self.job is not None:
            return self.last + (self.job.stall_after or stall_after)
        if not self.holds and Tail.REPLY not in self.tails:
            return None  # ARTA only guesses that those tasks are its work.
        patience = (job.job.stall_after or 0 for job in self.jobs if job.job)
        return self.last + max([stall_after, *patience])

    def expires(self, now: float) -> float:
        """Return when a job leaves every answer."""
        if self.outcome is not None:
            return self.last + OUTCOME_TTL
        return (max(self.last, self.due or self.last) if self.is_queued else now) + OUTCOME_TTL

    # Outcomes

    def outcome_of_turn(self) -> Outcome:
        """Return what ARTA has seen of a turn. It cannot know that the work is done."""
        raised, wait, job = self.raised_step, self.left_waiting or self.pause, self.last_job
        step, error = (raised.label, raised.error) if raised else (None, None)
        trouble = self.refused if self.logged is None else self.logged or self.refused or ""
        if self.failed:
            return Outcome(status.FAILED, Phase.FAILED, step, self.error or error, job=job)
        if self.stop_asked and not self.lingered:
            return Outcome(stopped=True, job=job)
        if self.stop_asked or (self.cut_short and not error):
            return Outcome(phase=Phase.FAILED, cut_short=True, job=job)
        if wait is not None and not wait.inferred:
            since = self.pause.began if self.pause else None
            return Outcome(status.WAITING, Phase.LEFT_WAITING, wait.label, since=since)
        outcome = IDLE if job is None else Outcome(job=job)
        if error or trouble is not None:
            error = error or trouble or None
            outcome = Outcome(status.IDLE, Phase.FAILED, step, error, erred=not raised, job=job)
        if wait is not None:  # A conversation stays open after an error, which is the greater news.
            return outcome._replace(
                status=status.WAITING, phase=Phase.LEFT_WAITING, inferred=True, job=None
            )
        return outcome

    def outcome_of_job(self) -> Outcome:
        raised = self.raised_step
        step, error = (raised.label, raised.error) if raised else (self.step, None)
        if self.failed:
            return Outcome(status.FAILED, Phase.FAILED, step, self.error or error)
        if self.cut_short:
            stopped = self.stop_asked and not self.lingered
            return Outcome(status.CANCELLED, step=self.step, stopped=stopped)
        if self.pause is not None and self.planned == status.DONE:
            wait = self.pause
            return Outcome(status.WAITING, Phase.LEFT_WAITING, wait.label, since=wait.began)
        stopped = self.stop_asked and self.planned == status.CANCELLED
        return Outcome(self.planned, step=step, error=error, stopped=stopped)

    # Rows

    def turn_row(self, now: float, stall_after: float) -> TurnRow:
        handle, task = self.handle or "", self.label or ""
        if self.outcome is not None:
            ending = self.outcome._asdict()
            return TurnRow(handle, task, False, last=self.last, answered=self.answered, **ending)
        phase, stalls, step = self.phase or Phase.QUEUED, self.stalls(stall_after), self._step()
        wait = step if phase is Phase.WAITING else None
        return TurnRow(
            handle,
            task,
            self.can_stop(),
            next((job.id for job in self.jobs if job.turn is self), None),
            last=self.last,
            status=status.as_of(status.of_unfinished(phase, status.ACTIVE), now, stalls),
            phase=phase,
            since=self.started if wait is None else wait.began,
            stalls=stalls,
            step=None if step is None else step.label,
            inferred=wait is not None and wait.inferred,
            answered=self.answered,
        )

    def job_row(self, agent: str, now: float, stall_after: float) -> JobRow:
        assert self.job is not None
        origin, stalls = self.origin, self.stalls(stall_after)
        state = self.outcome or self._state_of_job(now, stalls)
        is_timed = self.total is not None and state.phase is Phase.RUNNING
        estimate = self.pace.estimate(self.total or 0) if is_timed and self.pace else None
        finishes, known_until = estimate or (None, None)
        note = self.failure_note if self.failed else None if self.cut_short else self.note
        return JobRow(
            agent=agent,
            id=self.job.id,
            channel=self.channel,
            account=self.account,
            human=origin.human if origin else UNKNOWN,
            title=origin.title if origin else None,
            thread=origin.thread if origin else None,
            direct=origin is not None and origin.private,
            label=self.job.label,
            status=state.status,
            phase=state.phase,
            done=self.done,
            total=self.total,
            step=state.step,
            error=state.error,
            started=self.started,
            last=self.last,
            stalls=stalls,
            expires=self.expires(now),
            held=status.is_live(state.phase) or (self.is_queued and self.dies_with_process),
            since=state.since,
            inferred=state.inferred,
            stopped=state.stopped,
            note=note if self.outcome else None,
            due=self.due,
            shared=self.job.shared,
            stoppable=self.stoppable,
            ticketed=self.ticketed,
            handle=self.handle,
            finishes=finishes,
            finishes_known_until=known_until,
        )

    def _state_of_job(self, now: float, stalls: float | None) -> Outcome:
        if self.phase is None or self.is_queued:
            shown = status.as_of(status.QUEUED, now, None, self.due)
            return Outcome(shown, Phase.QUEUED, since=self.requeued)
        shown = status.as_of(status.of_unfinished(self.phase, status.RUNNING), now, stalls)
        if (step := self._step()) is None:
            return Outcome(shown, self.phase, self.step)
        if self.phase is Phase.WAITING:
            return Outcome(shown, self.phase, step.label, since=step.began, inferred=step.inferred)
        return Outcome(shown, self.phase, step.label)

    def _step(self) -> OpenStep | None:
        """Return the newest open wait, else the newest open step."""
        return max(reversed(self.steps), key=lambda step: step.waits, default=None)


STRETCHES = 3  # The latest ones, whose rates must agree.
MAX_SPREAD = 2.0  # The fastest stretch's rate, divided by the slowest's.
MIN_STRETCH = 1.0  # Seconds, or a tenth of the time so far, so that a long job's jitter evens out.


class Pace:
    """When a job will be done, once its progress is steady enough to say."""

    def __init__(self, now: float, done: float) -> None:
        self._began = now
        self._latest = (now, done)
        self._marks = deque([self._latest], maxlen=STRETCHES + 1)

    def note(self, now: float, done: float) -> None:
        if done == self._latest[1]:
            return
        self._latest = (now, done)
        if now - self._marks[-1][0] >= max(MIN_STRETCH, (now - self._began) / 10):
            self._marks.append(self._latest)

    def estimate(self, total: float) -> tuple[float, float] | None:
        """Return when *total* is reached, and until when that holds without new progress."""
        rates = [(d2 - d1) / (t2 - t1) for (t1, d1), (t2, d2) in pairwise(self._marks)]
        if len(rates) < STRETCHES or min(rates) <= 0 or max(rates) > MAX_SPREAD * min(rates):
            return None
        (began, first), (marked, last) = self._marks[0], self._marks[-1]
        reported, done = self._latest
        if not last <= done < total:
            return None
        finishes = reported + (total - done) * (marked - began) / (last - first)
        return finishes, min(finishes, reported + MAX_SPREAD * (marked - began) / STRETCHES)
