"""The registry: all that this process knows of its own work, behind one lock.

It takes work through its `lifecycle`, keeps it in `tables`, follows orders, and gives out rows.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import islice
from operator import attrgetter

from arta_core._live.lifecycle import Lifecycle
from arta_core._live.tables import Session
from arta_core._live.work import (
    IDLE,
    Outcome,
    Work,
    arrivals,
)
from arta_core._model import status
from arta_core._model.letters import new_handle
from arta_core._model.orders import (
    Drop,
    Forget,
    Leave,
    Move,
    Order,
    Requested,
    Start,
    Stop,
    Withdrawn,
)
from arta_core._model.origin import Origin
from arta_core._model.rows import Contact, JobKey, Page, Row, RowKey, Scope, SessionRow

MAX_TURNS_LISTED = 8  # Of one session, so that a flood of messages cannot grow its row.


class Registry(Lifecycle):
    # Sessions without a turn

    def register(self, instance_id: str, origin: Origin, task: str) -> SessionRow:
        """Start a session, or start it afresh, as one whose status the host sets."""
        with self.lock as now:
            tables = self.tables
            session = tables.session(instance_id, now) or tables.open(instance_id, origin, "", now)
            session.started = now
            tables.register(session)
            tables.describe(session, origin)
            self.update(instance_id, task, status.ACTIVE)
            return self.session_row(session, now)

    def update(self, instance_id: str, task: str | None, text: str) -> bool:
        with self.lock as now:
            if (session := self.tables.session(instance_id, now)) is None:
                return False
            if task is not None and (turn := session.shown_turn(now)):
                turn.label = task
            session.contact, session.answered = Contact.HANDLED, None
            session.handled, task = True, session.task if task is None else task
            # The host's status is only text, whatever it spells.
            counted_as = text if text in (status.ACTIVE, status.IDLE) else status.OTHER
            self.tables.show(session, task, Outcome(text), now, counted_as)
            self.tables.touch(session)
            return True

    def open_session(self, origin: Origin, task: str) -> None:
        """Open the session of *origin*, unless it is there."""
        with self.lock as now:
            if self.tables.session(origin.instance_id, now) is None:
                self.tables.open(origin.instance_id, origin, task, now)

    def retitle(self, channel: str, thread: str | None, title: str | None) -> None:
        with self.lock:
            for session in self.tables.sessions_in.get(channel):
                if session.thread == thread and session.title != title:
                    session.title = title
                    self.tables.touch(session)
            for job in self.tables.jobs_in.get(channel):
                if job.origin and job.origin.thread == thread and job.origin.title != title:
                    job.origin = replace(job.origin, title=title)
                    self.tables.touch(job)

    def note_language(self, origin: Origin) -> None:
        with self.lock as now:
            if origin.language and (session := self.tables.session(origin.instance_id, now)):
                session.language = origin.language

    def end_inferred_wait(self, origin: Origin) -> None:
        with self.lock as now:
            session = self.tables.session(origin.instance_id, now)
            if session is not None and session.outcome.inferred:
                self.tables.show(session, session.task, IDLE, now, IDLE.status)
                self.tables.touch(session)

    # Orders, and chats that move

    def follow(self, order: Order, *, from_elsewhere: bool = False) -> bool:
        """Carry out an order, and tell whether it met a session, or work to stop.

        One from another process comes late, so newer activity outlasts it.
        """
        with self.lock as now:
            met = self._follow(order, order.reaches if from_elsewhere else order.matches, now)
        for listener in list(self.order_listeners):
            listener(order)
        return met

    def _follow(self, order: Order, goes: Callable[[Row], bool], now: float) -> bool:
        tables = self.tables
        sessions: Iterable[Session] = ()
        jobs: Iterable[Work] = ()
        match order:
            case Stop():
                work = self.tables.by_handle.get(order.handle)
                return work is not None and self.stop(work)
            case Move() if order.old != order.new:
                self._move(order, now)
            case Requested():
                tables.last_request = next(arrivals)
            case Withdrawn():
                tables.check_spared_soon()
                for job in filter(None, map(tables.requests.get, order.names)):
                    tables.set_request(job, None)
            case Start():
                jobs = list(filter(None, [tables.jobs.get(order.job_id)]))
            case Leave():
                sessions = filter(None, [tables.sessions.get(order.instance_id)])
            case Forget(account=account) | Drop(account=str(account)):
                sessions, jobs = tables.sessions_of.get(account), tables.jobs_of.get(account)
            case Drop():
                channels = set(order.channels)
                sessions = [each for one in channels for each in tables.sessions_in.get(one)]
                jobs = [each for one in channels for each in tables.jobs_in.get(one)]
        for job in jobs:
            # Its next try may start elsewhere before this one has left its block.
            is_retried = isinstance(order, Start) and (job.requeued or math.inf) <= order.at
            if is_retried or goes(self.row(job, now)):
                if isinstance(order, Start) and job.request and not job.request_is_stored:
                    tables.handed_over.append(job.request)
                self._drop_job(job, now)
            elif job.request and job.started <= order.at and job.request.is_ended_by(order):
                tables.set_request(job, None)
        going = [session for session in sessions if goes(self.row(session, now))]
        met = any(tables.is_present(session, now) for session in going)
        for session in going:
            if any(session.unfinished(now)):
                session.leaving = True
            else:
                tables.drop_session(session)
        return met

    def _move(self, order: Move, now: float) -> None:
        tables = self.tables
        present = [one for one in tables.sessions_in.get(order.old) if tables.is_present(one, now)]
        for job in tables.jobs_in.get(order.old):
            assert job.origin is not None
            if runs := job in tables.running_jobs:
                tables.uncount_job(job)
            tables.unindex_channel(job)
            job.origin = replace(job.origin, channel=order.new)
            job.request = job.request and job.request.moved(order)
            tables.index_channel(job)
            tables.touch(job)
            if runs:
                tables.count_job(job, now)
        for session in present:
            turns, session.turns = session.turns or {}, None
            moved = tables.move(session, order.new)
            for turn in turns:
                turn.origin = turn.origin and replace(turn.origin, channel=order.new)
                turn.session = moved
            if turns:
                moved.turns = turns | (moved.turns or {})
            tables.work_ended(moved)
        for session in tables.sessions_in.get(order.old):  # These have expired.
            tables.drop_session(session)

    def move_to_thread(self, turn: Work, thread: str | None) -> bool:
        """Carry a turn, its jobs and its outcome over to another thread of its chat.

        Return whether the session that it leaves is gone.
        """
        with self.lock as now:
            tables, before = self.tables, turn.origin
            if turn.phase is None or before is None or before.thread == thread:
                return False
            old: Session = turn.session
            if old.registered or not tables.is_present(old, now):
                return False
            turn.origin = origin = replace(before, thread=thread, title=old.title)
            for job in tables.jobs_of.get(before.account or ""):
                if job.origin is before or job.turn is turn or job.id == turn.last_job:
                    self._move_job_to_thread(job, old.id, thread, now)
            new = tables.session(origin.instance_id, now)
            turn.opened_session = new is None
            new = new or tables.open(origin.instance_id, origin, turn.label or "", now)
            new.leaving |= old.leaving and turn.opened_session
            if turn.outcome is None:
                self._unseat(turn)
                self._seat(turn, new)
                # Like any turn, it takes the place of what was there before it.
                is_spent = turn.engaged and old.last <= turn.started
            else:
                is_spent = self._move_outcome(turn, new, now)
            turn.turns_before = None if turn.turns_before is None else new.turn_count
            if tables.sessions.get(old.id) is not old:  # The new one has pushed it out.
                return True
            if is_spent:
                old.contact = Contact.ONLY_ASKED
                tables.show(old, old.task, IDLE, now, IDLE.status)
            is_empty = old.contact is Contact.ONLY_ASKED and not (old.ended or tables.is_held(old))
            is_gone = not old.turns and (is_empty or old.leaving)
            (tables.drop_session if is_gone else tables.work_ended)(old)
            return is_gone

    def _move_outcome(self, turn: Work, new: Session, now: float) -> bool:
        """Move an ended turn. Return whether it was still what its old session showed."""
        tables, old, outcome = self.tables, turn.session, turn.outcome
        is_kept = turn in old.ended
        tables.forget_outcome(turn)
        turn.session = new
        if is_kept:
            tables.keep_outcome(turn)
        tables.touch(new)
        if outcome is None or outcome is not old.outcome or turn.turns_before != old.turn_count:
            return False
        if turn.opened_session or new.last <= turn.last:
            new.contact, new.answered, new.handled = old.contact, old.answered, old.handled
            tables.show(new, old.task, outcome, now, outcome.status)
        return True

    def _move_job_to_thread(self, job: Work, old_id: str, thread: str | None, now: float) -> None:
        if job.origin is None or job.origin.instance_id != old_id:
            return
        if runs := job in self.tables.running_jobs:
            self.tables.uncount_job(job)
        job.origin = replace(job.origin, thread=thread)
        self.tables.touch(job)
        if runs:
            self.tables.count_job(job, now)
        if self.tables.paused_jobs.get(old_id) is job:
            self.tables.paused_jobs[job.origin.instance_id] = self.tables.paused_jobs.pop(old_id)

    # Rows

    def session_rows(self, channel: str | None = None) -> list[SessionRow]:
        """Return the sessions, of one channel or all, in order of first registration."""
        with self.lock as now:
            tables = self.tables
            found = tables.sessions.values() if channel is None else tables.sessions_in.get(channel)
            present = (session for session in found if tables.is_present(session, now))
            return [self.session_row(s, now) for s in sorted(present, key=attrgetter("position"))]

    def select(self, scope: Scope, here: str | None, offset: int, limit: int) -> Page:
        """Return all rows of a scope that names accounts; of any other, one page in order."""
        with self.lock as now:
            tables = self.tables
            session = None if here is None else tables.session(here, now)
            asking: list[Row] = [] if session is None else [self.session_row(session, now)]
            if scope.accounts is None:
                records, more = tables.page(scope.channel, offset, limit, now)
                return Page([self.row(record, now) for record in records], more, asking)
            found: list[Session | Work] = []
            for account in sorted(scope.accounts):  # Of two with one time, the later shows first.
                found += [
                    *tables.sessions_of.get(account)[::-1],
                    *tables.jobs_of.get(account)[::-1],
                ]
            shared = tables.shared_in.get(scope.shared_in or "")[::-1]
            found += (job for job in shared if job.account not in scope.accounts)
            rows = (self.row(record, now) for record in found if tables.is_present(record, now))
            return Page([row for row in rows if scope.admits(row)], 0, asking)

    def rows(self, keys: Iterable[RowKey]) -> list[Row]:
        with self.lock as now:
            records = (
                self.tables.job(key.id, now)
                if isinstance(key, JobKey)
                else self.tables.session(key.id, now)
                for key in keys
                if isinstance(key, JobKey) or key.agent == self.agent
            )
            return [self.row(record, now) for record in records if record is not None]

    def row_by_handle(self, handle: str | None) -> Row | None:
        """Return the row of the unfinished work with this handle."""
        with self.lock as now:
            work = self.unfinished(handle)
            return None if work is None else self.row(work, now)

    def unfinished(self, handle: str | None) -> Work | None:
        work = self.tables.by_handle.get(handle or "")
        if work is None or work.is_over(self.now()):
            return None
        return work if work.job is None or self.tables.jobs.get(work.id) is work else None

    def handle_of(self, work: Work) -> str:
        with self.lock:
            if work.handle is None:
                work.handle = new_handle()
                if work.outcome is None:
                    self.tables.by_handle[work.handle] = work
            return work.handle

    def row(self, record: Session | Work, now: float) -> Row:
        """Return the row of a session or a job, or a session's as if it had only this turn."""
        if isinstance(record, Session):
            return self.session_row(record, now)
        if record.job is not None:
            return record.job_row(self.agent, now, self.stall_after)
        return self.session_row(record.session, now).showing(record.turn_row(now, self.stall_after))

    def session_row(self, session: Session, now: float) -> SessionRow:
        ttl, outcome = self.tables.ttl, session.outcome
        row = SessionRow(
            agent=self.agent,
            id=session.id,
            channel=session.channel,
            account=session.account,
            human=session.human,
            title=session.title,
            thread=session.thread,
            via=session.via,
            direct=session.direct,
            task=session.task,
            status=outcome.status,
            phase=outcome.phase,
            started=session.started,
            last=session.last,
            since=outcome.since,
            stalls=None,
            expires=None if ttl == math.inf else session.last + ttl,
            held=self.tables.is_held(session),
            step=outcome.step,
            error=outcome.error,
            inferred=outcome.inferred,
            stopped=outcome.stopped,
            answered=session.answered,
            contact=session.contact,
            job=outcome.job,
            ended=tuple([turn.turn_row(now, self.stall_after) for turn in session.ended]),
            cut_short=outcome.cut_short,
            erred=outcome.erred,
            unhandled=not session.handled,
        )
        return self._with_turns(row, session, now) if session.turns else row

    def _with_turns(self, row: SessionRow, session: Session, now: float) -> SessionRow:
        turns = [turn for turn in session.unfinished(now) if turn.engaged or not turn.is_queued]
        # A flood of messages must not hide the one that is at work, which a person may ask about.
        older = (turn for turn in turns[MAX_TURNS_LISTED:] if not turn.is_queued)
        listed = [*turns[:MAX_TURNS_LISTED], *islice(older, MAX_TURNS_LISTED)]
        for turn in listed:
            self.handle_of(turn)
        ended = row.ended
        if (shown := session.shown_turn(now)) is not None:
            lasts = self.tables.ttl if shown.is_queued else shown.forgotten_after
            row = row.showing(shown.turn_row(now, self.stall_after))._replace(
                expires=row.expires and max(row.expires, shown.last + lasts),
                held=row.held or shown.is_queued,
                contact=Contact.OVERHEARD if shown.is_overheard else Contact.HANDLED,
            )
        return row._replace(
            turns=tuple([turn.turn_row(now, self.stall_after) for turn in listed]),
            ended=ended,
            unhandled=row.unhandled and not any(turn.handled for turn in turns),
        )

    # Other reads

    def language_of(self, origin: Origin) -> str | None:
        """Return the language that *origin* gives, or else the one last seen in its session."""
        session = self.tables.sessions.get(origin.instance_id)
        return origin.language or (session and session.language) or None

    def has_live_work(self) -> bool:
        return bool(self.tables.turns or self.tables.running_jobs)

    def count_fault(self) -> None:
        self.faults += 1

    def stats(self) -> dict[str, object]:
        """Return what `Arta.stats` does. Quiet sessions are counted without being read."""
        swept = False
        while not swept:  # A little at a time, so that other threads get the lock.
            with self.lock as now:
                swept = self.lock.sweep(now, 1000)
        with self.lock as now:
            tables = self.tables
            sessions = Counter(tables.counts)
            for session in tables.busy:
                if tables.sessions.get(session.id) is session and (turn := session.shown_turn(now)):
                    sessions[session.counted_as] -= 1
                    sessions[turn.turn_row(now, self.stall_after).status] += 1
            unfinished = (*tables.queued.jobs, *tables.running_jobs)
            jobs = tables.outcome_counts + Counter(
                self.row(job, now).status for job in unfinished if tables.is_present(job, now)
            )
            return {
                "sessions": {name: sessions[name] for name in (*status.OF_SESSIONS, status.OTHER)},
                "jobs": {name: jobs[name] for name in status.OF_JOBS},
                "turns": dict(self._turn_counts),
                "faults": self.faults,
            }
