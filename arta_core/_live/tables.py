"""The registry's sessions and jobs: their indexes, caps, expiry and pages.

The caller holds the registry's lock and passes the time. Reads skip what has expired and change
nothing; `sweep` removes it a little at a time.
"""

import heapq
import math
from collections import Counter, OrderedDict
from collections.abc import Callable, Container, Iterable, Iterator
from itertools import count, islice, takewhile
from operator import attrgetter, itemgetter
from typing import Generic, TypeAlias, TypeVar

from arta_core._live.work import IDLE, Outcome, Work
from arta_core._model.origin import Origin
from arta_core._model.requests import MAX_PER_ACCOUNT as MAX_REQUESTS_PER_ACCOUNT
from arta_core._model.requests import Request
from arta_core._model.rows import Contact
from arta_core._model.status import URGENCY, Phase

Record = TypeVar("Record")

MAX_SESSIONS_PER_ACCOUNT = 200  # So that one person cannot push everyone else out.
MAX_OUTCOMES_PER_ACCOUNT = 20
MAX_QUEUED_PER_ACCOUNT = 100
MAX_OUTCOMES_PER_SESSION = 2  # Enough to cover the moment in which a notice is asked for.
MAX_EXCESS = 100_000  # Outcomes that are past a cap, while the store cannot say which are owed.
_SLOW_SWEEP_EVERY = 60  # Seconds, for what expires in no order and so has to be read whole.
_FEW = 8
_ONLY_ASKED = Contact.ONLY_ASKED  # An enum is slow to look into.


class Index(Generic[Record]):
    """A look-up from one key to many records, in the order added. None is no key."""

    def __init__(self) -> None:
        # Most keys have one record or a few, and a dict around those would cost 220 bytes.
        self._held: dict[str, Record | tuple[Record, ...] | dict[Record, None]] = {}

    def add(self, key: str | None, record: Record) -> int:
        """Add *record*, and return how many its key has now."""
        if key is None:
            return 0
        held = self._held.setdefault(key, record)
        if held is record:
            return 1
        if isinstance(held, dict):
            held[record] = None
            return len(held)
        records = (*self.get(key), record)
        self._held[key] = records if len(records) <= _FEW else dict.fromkeys(records)
        return len(records)

    def remove(self, key: str | None, record: Record) -> None:
        if key is None:
            return
        held = self._held[key]
        if held is record:
            del self._held[key]
        elif isinstance(held, dict) and len(held) > _FEW:
            del held[record]
        else:
            rest = tuple(other for other in self.get(key) if other is not record)
            self._held[key] = rest if len(rest) > 1 else rest[0]

    def get(self, key: str) -> tuple[Record, ...]:
        held = self._held.get(key, ())
        return tuple(held) if isinstance(held, tuple | dict) else (held,)

    def count(self, key: str) -> int:
        held = self._held.get(key, ())
        return len(held) if isinstance(held, tuple | dict) else 1


class Session:
    """One account in one chat. There are many, so it is small, and does not keep its origin."""

    __slots__ = (
        "account", "answered", "channel", "contact", "counted_as", "direct", "ended", "handled",
        "human", "id", "language", "last", "leaving", "outcome", "position", "registered",
        "started", "task", "thread", "title", "turn_count", "turns", "via",
    )  # fmt: skip

    def __init__(self, id: str, position: int, origin: Origin, task: str, now: float) -> None:
        self.id = id
        self.position = position  # In the order of first registration.
        self.channel = origin.channel
        self.account = origin.account
        self.human = origin.human
        self.title = origin.title
        self.thread = origin.thread
        self.via = origin.via
        self.direct = origin.private
        self.language = origin.language  # The last one seen.
        self.task = task
        self.started = self.last = now
        self.outcome = IDLE
        self.counted_as = IDLE.status
        self.contact: Contact = _ONLY_ASKED
        self.answered: float | None = None
        self.turns: dict[Work, None] | None = None  # The unfinished ones, oldest first.
        self.ended: tuple[Work, ...] = ()  # Those that had a handle, from the newest.
        self.turn_count = 0  # Of those that have left their outcome in it.
        self.registered = self.handled = False
        self.leaving = False  # It goes once its turns have ended.

    def unfinished(self, now: float) -> Iterator[Work]:
        """Yield its unfinished turns, starting with the newest."""
        return (turn for turn in reversed(self.turns or {}) if not turn.is_over(now))

    def shown_turn(self, now: float) -> Work | None:
        """Return the turn that it shows: the newest that runs, else the first in the queue.

        A message that is only overheard hides no other turn, and in the queue not even a failure.
        """
        overheard = queued = None
        for turn in self.unfinished(now) if self.turns else ():
            if not turn.is_queued and (turn.engaged or turn.steps):
                return turn
            if not turn.is_queued:
                overheard = turn
            elif turn.engaged or (queued is None and self.outcome.phase is Phase.ENDED):
                queued = turn
        return overheard or queued


class _Shelf:
    """Jobs that do not run, oldest first, with a cap for each account and one for all."""

    def __init__(self, per_account: int, in_all: int) -> None:
        self._per_account, self._in_all = per_account, in_all
        self.jobs: OrderedDict[Work, None] = OrderedDict()
        self._by_account = Index[Work]()

    def add(self, job: Work) -> Work | None:
        """Return the job that has to make room, if any."""
        self.jobs[job] = None
        if self._by_account.add(job.account, job) > self._per_account:
            return self._by_account.get(job.account or "")[0]
        return next(iter(self.jobs)) if len(self.jobs) > self._in_all else None

    def discard(self, job: Work) -> None:
        if job in self.jobs:
            del self.jobs[job]
            self._by_account.remove(job.account, job)


Ranked: TypeAlias = tuple[tuple[int, float], Session | Work]
_by_rank = itemgetter(0)


class Tables:
    def __init__(self, ttl: float, limit: int) -> None:
        self.ttl, self._limit = ttl, limit
        self.sessions: dict[str, Session] = {}
        self.sessions_of, self.sessions_in = Index[Session](), Index[Session]()
        # From the longest quiet. One that reaches the front while it has work cannot be dropped,
        # and leaves the list until that ends, so that no search for the oldest meets it again.
        self._recent: OrderedDict[Session, None] = OrderedDict()
        self.registered: OrderedDict[Session, None] = OrderedDict()  # These never expire.
        self._positions = count()
        self.counts = Counter[str]()  # By status, as if no turn ran.

        self.jobs: dict[str, Work] = {}
        self.jobs_of, self.jobs_in, self.shared_in = Index[Work](), Index[Work](), Index[Work]()
        self.running_jobs: dict[Work, None] = {}
        self.job_counts = Counter[str]()  # Of those, by their session, which may not be open.
        self.queued = _Shelf(MAX_QUEUED_PER_ACCOUNT, limit)
        self._outcomes = _Shelf(MAX_OUTCOMES_PER_ACCOUNT, limit)
        self.outcome_counts = Counter[str]()
        self.requests: dict[str, Work] = {}  # Jobs with `notify=True`, by their request's name.
        self._requests_of = Index[Work]()
        self.handed_over: list[Request] = []  # Not stored yet, of jobs that others have taken.

        self.by_handle: dict[str, Work] = {}  # Unfinished work.
        self.paused_jobs: dict[str, Work] = {}  # That ended awaiting approval, by their session.
        self.turns: dict[Work, None] = {}  # The unfinished ones.
        self.attention: dict[Session | Work, None] = {}  # What has failed, or was left waiting.
        # Outcomes past a cap. Each goes once the backend has found that no notice of it is owed.
        self.excess: dict[Work, None] = {}
        self._spared: dict[Work, None] = {}
        self._swept_slowly = -math.inf
        self.last_request = -1  # The last that any process has made, in the order of arrivals.

        # With a store, the ids of the rows that it has yet to hear about, each with whether it has
        # never had that row. So many changes make one write, and a row that comes and goes while
        # the store is away leaves nothing behind.
        self.dirty_sessions: dict[str, bool] = {}
        self.dirty_jobs: dict[str, bool] = {}
        self.on_dirty: Callable[[], None] | None = None
        self.on_excess: Callable[[], object] = lambda: None

    def touch(self, record: Session | Work, *, new: bool = False) -> None:
        """Note that the row of a session or a job has changed."""
        if self.on_dirty is not None:
            dirty = self.dirty_sessions if isinstance(record, Session) else self.dirty_jobs
            dirty.setdefault(record.id, new)
            self.on_dirty()

    def _touch_gone(self, record: Session | Work) -> None:
        dirty = self.dirty_sessions if isinstance(record, Session) else self.dirty_jobs
        if dirty.get(record.id):
            del dirty[record.id]
        elif self.on_dirty is not None:
            self.touch(record)

    # Sessions

    def session(self, instance_id: str, now: float) -> Session | None:
        session = self.sessions.get(instance_id)
        if session is None or now - session.last < self.ttl:
            return session
        is_at_work = session.turns and any(session.unfinished(now))
        return session if is_at_work or self.is_held(session) else None

    @property
    def busy(self) -> dict[Session, None]:
        """The sessions that have an unfinished turn."""
        return dict.fromkeys(turn.session for turn in self.turns)

    def is_held(self, session: Session) -> bool:
        """Tell whether a session outlives `idle_ttl` for as long as this process lives."""
        return session.registered or session.id in self.job_counts

    def open(self, instance_id: str, origin: Origin, task: str, now: float) -> Session:
        """Add a session, in the place of any expired one with its id."""
        if instance_id in self.sessions:
            self.drop_session(self.sessions[instance_id])
        session = Session(instance_id, next(self._positions), origin, task, now)
        self.sessions[instance_id] = session
        self.counts[session.counted_as] += 1
        self._index(session)
        self._trim()  # Before it joins the list, so that it is not the one to go.
        self._recent[session] = None
        self.touch(session, new=True)
        return session

    def register(self, session: Session) -> None:
        self._recent.pop(session, None)
        session.registered, self.registered[session] = True, None

    def describe(self, session: Session, origin: Origin) -> None:
        """Take over what *origin* says of a session, and call off its leaving."""
        session.human, session.title, session.direct = origin.human, origin.title, origin.private
        session.language, session.leaving = origin.language or session.language, False
        if not session.registered:  # Then its id says the rest.
            return
        session.thread, session.via = origin.thread, origin.via
        if session.channel != origin.channel or session.account != origin.account:
            self._unindex(session)
            session.channel, session.account = origin.channel, origin.account
            self._index(session)

    def show(
        self, session: Session, task: str, outcome: Outcome, now: float, counted_as: str
    ) -> None:
        """Set what a session shows from now on while no turn runs, and make it the most recent."""
        if outcome is not session.outcome:
            self.counts[session.counted_as] -= 1
            self.counts[counted_as] += 1
            session.counted_as = counted_as
            if outcome.phase is Phase.ENDED:
                self.attention.pop(session, None)
            else:
                self.attention[session] = None
        session.task, session.outcome, session.last = task, outcome, now
        recent = self.registered if session.registered else self._recent
        recent[session] = None
        recent.move_to_end(session)

    def work_ended(self, session: Session) -> None:
        """Let expiry and the cap have a session that its work kept from them."""
        recent = self.registered if session.registered else self._recent
        if session not in recent:  # Its place is near the front.
            older = list(takewhile(lambda other: other.last < session.last, recent))
            recent[session] = None
            for each in (session, *reversed(older)):
                recent.move_to_end(each, last=False)
        self.touch(session)
        if len(self.sessions) > self._limit:
            self._trim()

    def drop_session(self, session: Session) -> None:
        del self.sessions[session.id]
        self.counts[session.counted_as] -= 1
        self._unindex(session)
        (self.registered if session.registered else self._recent).pop(session, None)
        self.attention.pop(session, None)
        for turn in session.ended:
            self.forget_outcome(turn)
        self._touch_gone(session)

    def move(self, session: Session, channel: str) -> Session:
        """Give a session a new channel, and with it a new id unless the host chose the id.

        Return the session that now stands for it.
        """
        origin = Origin(channel, session.account, thread=session.thread, via=session.via)
        if not session.registered:
            if existing := self.sessions.get(origin.instance_id):  # They have spoken there already.
                self.drop_session(session)
                return existing
            self._touch_gone(session)
            self.sessions[origin.instance_id] = self.sessions.pop(session.id)
            session.id = origin.instance_id
        self.sessions_in.remove(session.channel, session)
        session.channel = channel
        self.sessions_in.add(channel, session)
        return session

    def _index(self, session: Session) -> None:
        self.sessions_in.add(session.channel, session)
        excess = self.sessions_of.add(session.account, session) - MAX_SESSIONS_PER_ACCOUNT
        if excess > 0:
            own = self.sessions_of.get(session.account or "")
            quiet = [other for other in own if other is not session and not self._has_work(other)]
            for other in sorted(quiet, key=attrgetter("last"))[:excess]:
                self.drop_session(other)

    def _unindex(self, session: Session) -> None:
        self.sessions_of.remove(session.account, session)
        self.sessions_in.remove(session.channel, session)

    def _has_work(self, session: Session) -> bool:
        return bool(session.turns) or session.id in self.job_counts

    def _trim(self) -> None:
        while len(self.sessions) > self._limit and (self._recent or self.registered):
            oldest, registered = next(iter(self._recent), None), next(iter(self.registered), None)
            if registered is not None and (oldest is None or registered.last < oldest.last):
                oldest = registered
            assert oldest is not None
            self._drop_unless_at_work(oldest)

    def _drop_unless_at_work(self, session: Session) -> None:
        if self._has_work(session):
            del (self.registered if session.registered else self._recent)[session]
        else:
            self.drop_session(session)

    # Jobs

    def job(self, job_id: str, now: float) -> Work | None:
        job = self.jobs.get(job_id)
        return job if job is not None and now < job.expires(now) else None

    def add_job(self, job: Work) -> None:
        """Add a job, which `file` then puts in its place. No other here has its id."""
        self.jobs[job.id] = job
        self.jobs_of.add(job.account, job)
        self.index_channel(job)
        self.touch(job, new=True)

    def file(self, job: Work, now: float) -> None:
        """Put a job where its phase belongs."""
        self._unfile(job)
        self.touch(job)
        if job.outcome is not None:
            self.outcome_counts[job.outcome.status] += 1
            if job.outcome.phase is not Phase.ENDED:
                self.attention[job] = None
            if oldest := self._outcomes.add(job):
                self._outcomes.discard(oldest)
                self._push_out(oldest)
        elif job.is_queued:
            if oldest := self.queued.add(job):
                self.drop_job(oldest)
        else:
            self.running_jobs[job] = None
            self.count_job(job, now)

    def count_job(self, job: Work, now: float) -> None:
        """Keep a job's session, present or future, while the job runs."""
        if job.origin is not None:
            instance_id = job.origin.instance_id
            if session := self.session(instance_id, now):
                self.touch(session)
            elif instance_id in self.sessions:  # The job would bring it back.
                self.drop_session(self.sessions[instance_id])
            self.job_counts[instance_id] += 1

    def uncount_job(self, job: Work) -> Session | None:
        """Return its session, if no other job keeps that."""
        if job.origin is None:
            return None
        if others := self.job_counts.pop(job.origin.instance_id) - 1:
            self.job_counts[job.origin.instance_id] = others
        return None if others else self.sessions.get(job.origin.instance_id)

    def drop_job(self, job: Work) -> None:
        if job.outcome is not None and job not in self.queued.jobs and job not in self.running_jobs:
            self.outcome_counts[job.outcome.status] -= 1
        self._unfile(job)
        self.set_request(job, None)
        del self.jobs[job.id]
        if self.by_handle.get(job.handle or "") is job:
            del self.by_handle[job.handle or ""]
        if job.origin and self.paused_jobs.get(job.origin.instance_id) is job:
            del self.paused_jobs[job.origin.instance_id]
        self.jobs_of.remove(job.account, job)
        self.unindex_channel(job)
        self._touch_gone(job)

    def set_request(self, job: Work, request: Request | None) -> bool:
        """Give a job its request for a notice, or none. Return False past the account's cap."""
        if job.request is not None and self.requests.get(job.request.name) is job:
            del self.requests[job.request.name]
            self._requests_of.remove(job.account, job)
        job.request = None
        if request is not None:
            if self._requests_of.count(request.owner) >= MAX_REQUESTS_PER_ACCOUNT:
                return False
            job.request, self.requests[request.name] = request, job
            self._requests_of.add(job.account, job)
            job.request_is_stored = False
        return True

    def index_channel(self, job: Work) -> None:
        self.jobs_in.add(job.channel, job)
        self.shared_in.add(job.channel if job.job and job.job.shared else None, job)

    def unindex_channel(self, job: Work) -> None:
        self.jobs_in.remove(job.channel, job)
        self.shared_in.remove(job.channel if job.job and job.job.shared else None, job)

    def _unfile(self, job: Work) -> None:
        self.queued.discard(job)
        self._outcomes.discard(job)
        self.attention.pop(job, None)
        self.excess.pop(job, None)
        self._spared.pop(job, None)
        if job in self.running_jobs:
            del self.running_jobs[job]
            if session := self.uncount_job(job):
                self.work_ended(session)

    # Outcomes that a notice may be owed about

    def keep_outcome(self, turn: Work) -> None:
        """Keep how a turn has ended with its session, where a notice finds it by its handle."""
        session = turn.session
        session.ended = (turn, *session.ended)
        if len(session.ended) > MAX_OUTCOMES_PER_SESSION:
            self._push_out(session.ended[MAX_OUTCOMES_PER_SESSION])

    def drop_unless_owed(self, session: Session, turn: Work) -> None:
        """Drop a session as its last turn ends, once no notice is owed of that turn."""
        if turn.handle is None or self.last_request < turn.arrival:
            self.drop_session(session)
        else:
            session.leaving = True
            self.work_ended(session)
            self._push_out(turn)

    def drop_excess(self, checked: Iterable[Work], owed: Container[str]) -> None:
        """Drop those of *checked* whose id is not in *owed*. The rest are checked again later."""
        for work in checked:
            if work not in self.excess:
                continue
            if work.id in owed or work.request is not None:
                self._spared[work] = self.excess.pop(work)
            else:
                self._drop_outcome(work)

    def check_spared_soon(self) -> None:
        if self._spared:
            self._swept_slowly = -math.inf

    def _push_out(self, work: Work) -> None:
        if work.account is None:
            self._drop_outcome(work)
            return
        self.excess[work] = None
        if len(self.excess) + len(self._spared) > MAX_EXCESS:
            self._drop_outcome(next(iter(self.excess)))
        self.on_excess()

    def _drop_outcome(self, work: Work) -> None:
        if work.job is not None:
            self.drop_job(work)
            return
        session: Session = work.session
        was_last = session.ended[:1] == (work,)
        self.forget_outcome(work)
        if (
            was_last
            and session.leaving
            and not session.turns
            and self.sessions.get(session.id) is session
        ):
            self.drop_session(session)

    def forget_outcome(self, turn: Work) -> None:
        self.excess.pop(turn, None)
        self._spared.pop(turn, None)
        session: Session = turn.session
        session.ended = tuple(other for other in session.ended if other is not turn)
        if self.sessions.get(session.id) is session:
            self.touch(session)

    # Expiry

    def sweep(self, now: float, budget: int) -> bool:
        """Remove up to *budget* expired sessions and outcomes. Return whether none are left."""
        if now - self._swept_slowly >= _SLOW_SWEEP_EVERY:
            self._swept_slowly = now
            for job in [*self.queued.jobs, *self._spared]:
                if now >= job.expires(now):
                    self._drop_outcome(job)
            if self._spared:
                self.excess, self._spared = self.excess | self._spared, {}
                self.on_excess()
        for _ in range(budget):
            session, job_ = next(iter(self._recent), None), next(iter(self._outcomes.jobs), None)
            if session is not None and now - session.last >= self.ttl:
                self._drop_unless_at_work(session)
            elif job_ is not None and now >= job_.expires(now):
                self.drop_job(job_)
            else:
                return True
        return False

    # Pages

    def page(
        self, channel: str | None, offset: int, limit: int, now: float
    ) -> tuple[list[Session | Work], int]:
        """Return a page of one channel or of all, and how many records come after it."""
        runs: list[Iterable[Ranked]]
        if channel is None:
            total = len(self.sessions) + len(self.jobs)
            runs = self._runs(now) if offset < total else []
        else:
            records: list[Session | Work] = [*self.jobs_in.get(channel)]
            records += self.sessions_in.get(channel)
            total, runs = len(records), [self._sorted(records, now)]
        in_order = heapq.merge(*runs, key=_by_rank, reverse=True)
        found = [record for _, record in islice(in_order, min(offset, total), offset + limit + 1)]
        return found[:limit], total - offset - limit if len(found) > limit else 0

    def _runs(self, now: float) -> list[Iterable[Ranked]]:
        """Return all records as runs in order of rank, so that a page reads few quiet ones."""
        at_work = filter(None, map(self.sessions.get, self.job_counts))
        late = (work for work in (*self.excess, *self._spared) if work.job)
        first = dict.fromkeys([*self.running_jobs, *self.busy, *at_work, *self.attention, *late])

        def rest_of(oldest_first: "OrderedDict[Record, None]") -> Iterator[Ranked]:
            ranked = (self._rank(r, now) for r in reversed(oldest_first) if r not in first)  # type: ignore[arg-type]
            return filter(None, takewhile(bool, ranked))  # The first that has expired ends it.

        return [
            self._sorted(first, now),
            filter(None, (self._rank(job, now) for job in reversed(self.queued.jobs))),
            rest_of(self._recent),
            rest_of(self.registered),
            rest_of(self._outcomes.jobs),
        ]

    def _sorted(self, records: Iterable[Session | Work], now: float) -> list[Ranked]:
        ranked = filter(None, (self._rank(record, now) for record in records))
        return sorted(ranked, key=_by_rank)[::-1]  # Of two with the same time, the later is first.

    def _rank(self, record: Session | Work, now: float) -> Ranked | None:
        """Return what `status.rank` would for its row, with the record; None if it has expired."""
        if not self.is_present(record, now):
            return None
        shown = record.shown_turn(now) or record if isinstance(record, Session) else record
        phase = shown.outcome.phase if shown.outcome else shown.phase
        return (URGENCY[phase or Phase.QUEUED], shown.last), record

    def is_present(self, record: Session | Work, now: float) -> bool:
        if isinstance(record, Session):
            return self.session(record.id, now) is record
        return now < record.expires(now)
