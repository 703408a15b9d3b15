"""This process's running jobs and recent outcomes."""

from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import takewhile

from arta_core._entries import by_last
from arta_core._index import Index
from arta_core._origin import UNKNOWN, Origin
from arta_core._outbox import Outbox
from arta_core._rows import JobRow
from arta_core._sessions import Sessions

OUTCOME_TTL = 24 * 3600  # Long enough to ask the next morning.
MAX_OUTCOMES_PER_ACCOUNT = 20


@dataclass(eq=False, slots=True)
class JobRecord:
    id: str
    origin: Origin | None
    label: str
    total: float | None
    done: float | None = None
    step: str | None = None
    outcome: str | None = None  # None until it ends.
    error: str | None = None
    started: float = 0.0
    last: float = 0.0

    @property
    def account(self) -> str | None:
        return self.origin.account if self.origin else None

    @property
    def channel(self) -> str | None:
        return self.origin.channel if self.origin else None


class JobBook:
    """The table of jobs. The caller holds the registry's lock and passes the time."""

    def __init__(self, agent: str, sessions: Sessions, stall_after: float, limit: int) -> None:
        self._agent = agent
        self._sessions = sessions
        self._stall_after = stall_after
        self._limit = limit
        self.outbox: Outbox | None = None
        self.running: dict[str, JobRecord] = {}
        self.ended: OrderedDict[str, JobRecord] = OrderedDict()  # Oldest first.
        self.by_account = Index[JobRecord]()
        self.by_channel = Index[JobRecord]()

    def start(self, job: JobRecord, now: float) -> None:
        job.started = job.last = now
        self.running[job.id] = job
        self.by_account.add(job.account, job)
        self.by_channel.add(job.channel, job)
        if job.origin:
            self._sessions.pin(job.origin.instance_id, now)
        if self.outbox is not None:
            self.outbox.changed(job.id, new=True)

    def stir(self, job: JobRecord, now: float) -> None:
        job.last = now
        if self.outbox is not None:
            self.outbox.changed(job.id)

    def finish(self, job: JobRecord, outcome: str, error: str | None, now: float) -> None:
        if job.id not in self.running:  # It began before a fork, and is the parent's.
            return
        job.outcome, job.error = outcome, error
        self.stir(job, now)
        self.ended[job.id] = self.running.pop(job.id)
        if job.origin:
            self._sessions.unpin(job.origin.instance_id)
        if job.account:
            own = [other for other in self.by_account.get(job.account) if other.outcome]
            for other in sorted(own, key=by_last)[:-MAX_OUTCOMES_PER_ACCOUNT]:
                self.drop(other)
        if len(self.ended) > self._limit:
            self.drop(next(iter(self.ended.values())))

    def drop(self, job: JobRecord) -> None:
        """Forget an outcome."""
        del self.ended[job.id]
        self.by_account.remove(job.account, job)
        self.by_channel.remove(job.channel, job)
        if self.outbox is not None:
            self.outbox.dropped(job.id)

    def move(self, job: JobRecord, channel: str, now: float) -> None:
        if (before := job.origin) is None:
            return
        job.origin = replace(before, channel=channel)
        self.by_channel.remove(before.channel, job)
        self.by_channel.add(channel, job)
        if job.outcome is None:
            self._sessions.pin(job.origin.instance_id, now)
            self._sessions.unpin(before.instance_id)
        if self.outbox is not None:
            self.outbox.changed(job.id)

    def sweep(self, now: float, budget: int) -> bool:
        """Remove up to *budget* expired outcomes. Return whether none are left."""
        for _ in range(budget):
            oldest = next(iter(self.ended.values()), None)
            if oldest is None or self.is_live(oldest, now):
                return True
            self.drop(oldest)
        return False

    def get(self, job_id: str, now: float) -> JobRecord | None:
        job = self.running.get(job_id) or self.ended.get(job_id)
        return job if job is not None and self.is_live(job, now) else None

    def is_live(self, job: JobRecord, now: float) -> bool:
        return job.outcome is None or now - job.last < OUTCOME_TTL

    def outcomes(self, channel: str | None, now: float) -> Iterable[JobRecord]:
        """Return the outcomes, of one channel or all, starting with the newest."""
        if channel is None:
            return takewhile(lambda job: self.is_live(job, now), reversed(self.ended.values()))
        jobs = [job for job in self.by_channel.get(channel) if self.is_live(job, now)]
        return sorted((job for job in jobs if job.outcome), key=by_last, reverse=True)

    def row(self, job: JobRecord, now: float) -> JobRow:
        origin = job.origin
        stalls = job.last + self._stall_after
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
            status=job.outcome or ("stalled" if now >= stalls else "running"),
            done=job.done,
            total=job.total,
            step=job.step,
            error=job.error,
            started=job.started,
            last=job.last,
            stalls=None if job.outcome else stalls,
            expires=(job.last if job.outcome else now) + OUTCOME_TTL,
            held=job.outcome is None,
        )
