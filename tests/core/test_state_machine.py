"""The registry against a plain model that scans everything at every step."""

import asyncio
import contextvars
from dataclasses import dataclass

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from arta_core import Arta, Origin
from tests.support import Clock

TTL, STALL, CAP, DAY = 100, 30, 4, 86400
ACCOUNTS = ["a:1", "a:2", "a:3"]
origins = st.builds(Origin, st.sampled_from(["c:1", "c:2", "c:3"]), st.sampled_from(ACCOUNTS))
picks = st.integers(0, 100)


@dataclass(eq=False)
class Work:
    origin: Origin
    label: str
    last: float
    status: str = "idle"
    real: object = None
    context: object = None

    def enter(self, real):
        self.real, self.context = real, contextvars.Context()
        self.context.run(real.__enter__)
        return self

    def exit(self, fails):
        self.context.run(self.real.__exit__, KeyError if fails else None, None, None)


class Machine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.clock, self.loop = Clock(), asyncio.new_event_loop()
        self.arta = Arta(idle_ttl=TTL, stall_after=STALL, max_sessions=CAP, clock=self.clock)
        self.sessions, self.turns, self.jobs, self.outcomes = {}, [], [], []
        self.people = {account: {account} for account in ACCOUNTS}

    def teardown(self):
        self.loop.close()

    def step(self):
        self.clock.now += 1  # No two events at one time, so "longest quiet" has one meaning.
        self.expire()
        return self.clock.now

    def running(self, origin):
        return [t for t in self.turns if t.origin == origin and self.clock.now - t.last < TTL]

    def is_busy(self, origin):
        return self.running(origin) or any(job.origin == origin for job in self.jobs)

    def expire(self):
        now = self.clock.now
        self.sessions = {
            o: s for o, s in self.sessions.items() if now - s.last < TTL or self.is_busy(o)
        }
        self.outcomes = [job for job in self.outcomes if now - job.last < DAY][-CAP:]
        quiet = sorted(
            (s for o, s in self.sessions.items() if not self.is_busy(o)), key=lambda s: s.last
        )
        for session in quiet[: max(len(self.sessions) - CAP, 0)]:
            del self.sessions[session.origin]

    @rule(origin=origins, label=st.sampled_from("xyz"))
    def begin_turn(self, origin, label):
        now = self.step()
        self.sessions.setdefault(origin, Work(origin, label, now))
        self.turns.append(Work(origin, label, now).enter(self.arta.turn(origin, label)))

    @precondition(lambda self: self.turns)
    @rule(pick=picks, fails=st.booleans())
    def end_turn(self, pick, fails):
        now, turn = self.step(), self.turns.pop(pick % len(self.turns))
        turn.exit(fails)
        if now - turn.last < TTL:
            self.sessions[turn.origin] = Work(
                turn.origin, turn.label, now, "failed" if fails else "idle"
            )

    @rule(origin=origins)
    def begin_job(self, origin):
        self.jobs.append(
            Work(origin, "job", self.step()).enter(self.arta.job("job", origin=origin))
        )

    @precondition(lambda self: self.jobs)
    @rule(pick=picks, fails=st.booleans())
    def end_job(self, pick, fails):
        now, job = self.step(), self.jobs.pop(pick % len(self.jobs))
        job.exit(fails)
        self.outcomes.append(Work(job.origin, "job", now, "failed" if fails else "done"))

    @rule(seconds=st.sampled_from([STALL, TTL - 10, TTL, DAY]))
    def wait(self, seconds):
        self.clock.now += seconds

    @rule(one=st.sampled_from(ACCOUNTS), other=st.sampled_from(ACCOUNTS))
    def link(self, one, other):
        self.loop.run_until_complete(self.arta.link(one, other))
        person = self.people[one] | self.people[other]
        self.people |= dict.fromkeys(person, person)

    @rule(account=st.sampled_from(ACCOUNTS))
    def forget(self, account):
        self.step()
        self.loop.run_until_complete(self.arta.answer("forget", Origin("c:0", account)))
        self.people = {a: {a} if a == account else p - {account} for a, p in self.people.items()}
        self.sessions = {
            o: s for o, s in self.sessions.items() if o.account != account or self.running(o)
        }
        self.outcomes = [job for job in self.outcomes if job.origin.account != account]

    def status_of(self, work, running):
        return "stalled" if self.clock.now - work.last >= STALL else running

    @invariant()
    def every_view_agrees(self):
        self.expire()
        sessions = [
            (
                o.account,
                o.channel,
                *(
                    (t[-1].label, self.status_of(t[-1], "active"))
                    if (t := self.running(o))
                    else (s.label, s.status)
                ),
            )
            for o, s in self.sessions.items()
        ]
        jobs = [(job.origin.account, self.status_of(job, "running")) for job in self.jobs]
        jobs += [(job.origin.account, job.status) for job in self.outcomes]
        questions = [
            (self.arta.elsewhere(Origin("c:0", a, private=True)), p) for a, p in self.people.items()
        ]
        for question, person in [*questions, (self.arta.everything(), ACCOUNTS)]:
            view = self.loop.run_until_complete(question)
            assert sorted(
                (s.account, s.channel, s.task, s.status) for s in view.sessions
            ) == sorted(s for s in sessions if s[0] in person)
            assert sorted((j.account, j.status) for j in view.jobs) == sorted(
                j for j in jobs if j[0] in person
            )


TestRegistry = Machine.TestCase
TestRegistry.settings = settings(derandomize=True, deadline=None, database=None, max_examples=120)
