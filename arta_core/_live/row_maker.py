"""Turns this process's records into rows."""

import math
from itertools import islice

from arta_core._live.entries import Entry, Rest
from arta_core._live.jobs import expiry_of
from arta_core._live.sessions import Sessions
from arta_core._live.turns import rest_after
from arta_core._live.work import JobRecord, Turn
from arta_core._model import status
from arta_core._model.origin import UNKNOWN
from arta_core._model.rows import Contact, JobRow, Row, SessionRow, TurnRow
from arta_core._model.status import Phase

MAX_TURNS_LISTED = 8  # Of one session, so that a flood of messages cannot grow its row.


class RowMaker:
    """The caller holds the lock and passes the time."""

    def __init__(self, agent: str, sessions: Sessions, stall_after: float) -> None:
        self._agent, self._sessions, self.stall_after = agent, sessions, stall_after

    def of(self, record: Entry | JobRecord, now: float) -> Row:
        return self.session(record, now) if isinstance(record, Entry) else self.job(record, now)

    def session(self, entry: Entry, now: float) -> SessionRow:
        row = self._resting(entry, entry.rest)
        if entry.id not in self._sessions.turns:
            return row
        turns = (t for t in self._sessions.turns_of(entry, now) if t.has_begun or t.engaged)
        row = row._replace(turns=tuple(map(_reference, islice(turns, MAX_TURNS_LISTED))))
        shown = self._sessions.shown_turn(entry, now)
        return row if shown is None else self._unfinished(row, shown, now)

    def turn(self, turn: Turn, now: float) -> SessionRow:
        """Return the row that its session would have if *turn* were its only one.

        For a turn that has ended, that works only while the end is being announced.
        """
        entry = self._sessions.entries[turn.session_id]
        if not turn.has_ended:
            return self._unfinished(self._resting(entry, entry.rest), turn, now)
        row = self._resting(entry, rest_after(turn))
        return row._replace(task=turn.task or "", last=turn.last, answered=turn.answered)

    def stalls(self, work: Turn | JobRecord) -> float | None:
        """Return when *work* counts as stalled. A turn has the patience of its slowest job."""
        jobs = [work] if isinstance(work, JobRecord) else work.jobs
        patience = max((job.stall_after or self.stall_after for job in jobs), default=0)
        if isinstance(work, Turn):
            patience = max(patience, self.stall_after)
        return status.stalls_at(work.phase(), work.last, patience)

    def job(self, job: JobRecord, now: float) -> JobRow:
        origin, phase, stalls = job.origin, job.phase(), self.stalls(job)
        step, wait, error, note = job.step, None, job.error, None
        if job.has_ended:
            shown, note = job.outcome()
            if job.raised_step and job.failed:
                step, error = job.raised_step.label, error or job.raised_step.error
        else:
            shown = status.of_unfinished(phase, status.RUNNING)
            shown = status.as_of(shown, now, stalls, job.due if phase is Phase.QUEUED else None)
            if open_step := job.shown_step():
                step, wait = open_step.label, open_step if phase is Phase.WAITING else None
        is_timed = job.pace is not None and job.total is not None and phase is Phase.RUNNING
        estimate = job.pace.estimate(job.total or 0) if is_timed and job.pace else None
        finishes, known_until = estimate or (None, None)
        return JobRow(
            agent=self._agent,
            id=job.id,
            channel=job.channel,
            account=job.account,
            human=origin.human if origin else UNKNOWN,
            title=origin.title if origin else None,
            thread=origin.thread if origin else None,
            direct=origin is not None and origin.private,
            label=job.label,
            status=shown,
            phase=phase,
            done=job.done,
            total=job.total,
            step=step,
            error=error,
            started=job.started,
            last=job.last,
            stalls=stalls,
            expires=expiry_of(job, now),
            held=status.is_live(phase),
            since=None if wait is None else wait.began,
            inferred=wait is not None and wait.inferred,
            stopped=job.stop_asked and shown == status.CANCELLED,
            note=note,
            due=job.due,
            shared=job.shared,
            stoppable=job.stoppable,
            ticketed=job.ticketed,
            handle=job.handle,
            finishes=finishes,
            finishes_known_until=known_until,
        )

    def _resting(self, entry: Entry, rest: Rest) -> SessionRow:
        return SessionRow(
            agent=self._agent,
            id=entry.id,
            channel=entry.channel,
            account=entry.account,
            human=entry.human,
            title=entry.title,
            thread=entry.thread,
            via=entry.via,
            direct=entry.direct,
            task=entry.task,
            status=rest.status,
            phase=rest.phase,
            started=entry.started,
            last=entry.last,
            since=None,
            stalls=None,
            expires=_finite(entry.last + self._sessions.ttl),
            held=self._sessions.is_held(entry),
            step=rest.step,
            error=rest.error,
            inferred=rest.inferred,
            stopped=rest.stopped,
            answered=entry.answered,
            contact=entry.contact,
            job=rest.job,
        )

    def _unfinished(self, row: SessionRow, turn: Turn, now: float) -> SessionRow:
        phase, stalls, step = turn.phase(), self.stalls(turn), turn.shown_step()
        wait = step if phase is Phase.WAITING else None
        lasts = turn.forgotten_after if turn.has_begun else self._sessions.ttl
        return row._replace(
            task=turn.task or "",
            status=status.as_of(status.of_unfinished(phase, status.ACTIVE), now, stalls),
            phase=phase,
            last=turn.last,
            since=turn.started if wait is None else wait.began,
            stalls=stalls,
            expires=row.expires and max(row.expires, turn.last + lasts),
            held=row.held or not turn.has_begun,
            step=None if step is None else step.label,
            error=None,
            inferred=wait is not None and wait.inferred,
            stopped=False,
            answered=turn.answered,
            contact=Contact.OVERHEARD if turn.is_overheard() else Contact.HANDLED,
            job=_job_in(turn),
        )


def _reference(turn: Turn) -> TurnRow:
    return TurnRow(turn.handle, turn.task or "", turn.can_stop(), _job_in(turn))


def _job_in(turn: Turn) -> str | None:
    return next((job.id for job in turn.jobs if job.turn is turn), None)


def _finite(time: float) -> float | None:
    return None if time == math.inf else time
