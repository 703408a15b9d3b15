"""This process's sessions and the turns running in them: expiry, caps and indexes."""

import math
from collections import Counter, OrderedDict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count, takewhile

from arta_core._entries import Entry, Running, by_last
from arta_core._index import Index
from arta_core._origin import Origin
from arta_core._outbox import Outbox
from arta_core._rows import UNLABELLED, SessionRow

MAX_PER_ACCOUNT = 200  # So that one person cannot push everyone else out.


class Sessions:
    """The table of sessions. The caller holds the registry's lock and passes the time.

    Reads skip what has expired and change nothing; `sweep` removes it a little at a time.
    """

    def __init__(
        self, agent: str, idle_ttl: float | None, stall_after: float, max_sessions: int
    ) -> None:
        self._agent = agent
        self._ttl = math.inf if idle_ttl is None else idle_ttl
        self._stall_after = stall_after
        self._max = max_sessions
        self._overfull = False  # Past the cap, because all that could go had running work.
        self.outbox: Outbox | None = None

        self.entries: dict[str, Entry] = {}
        self._positions = count()  # The order of first registration.
        self.by_account = Index[Entry]()
        self.by_channel = Index[Entry]()
        # Each entry is in one of these three. The queues run from the longest quiet. An entry
        # that reaches the front but may not be dropped is spared, so that it is not met again.
        self._opened: OrderedDict[Entry, None] = OrderedDict()
        self._registered: OrderedDict[Entry, None] = OrderedDict()
        self._spared: OrderedDict[Entry, None] = OrderedDict()

        self.turns: OrderedDict[Running, None] = OrderedDict()  # From the longest silent.
        self._pins = Counter[str]()  # Running jobs, by the id of their session.

    # Turns. `begin` and `end` run for every message, so their usual case makes no other call.

    def begin(self, turn: Running, now: float) -> None:
        origin = turn.origin
        entry = self.entries.get(origin.instance_id)
        if entry is None or (now - entry.last >= self._ttl and not self.is_live(entry, now)):
            entry = self.open(origin, UNLABELLED if turn.task is None else turn.task, now)
        else:
            if entry.registered:
                self._relocate(entry, origin)
            entry.human = origin.human
            entry.title = origin.title
            entry.direct = origin.private
            entry.leaving = False
            if self.outbox is not None:
                self.outbox.changed(entry.id)
        if turn.task is None:
            turn.task = (self._newest_turn(entry, now) or entry).task
        turn.since = turn.last = now
        turn.older = older = entry.newest
        if older is not None:
            older.newer = turn
        entry.newest = turn
        turn.entry = entry
        self.turns[turn] = None

    def end(self, turn: Running, now: float) -> None:
        """End *turn*. One that has been silent for too long leaves no trace."""
        entry = turn.entry
        if entry is None:
            return
        turn.entry = None
        del self.turns[turn]
        if entry.newest is turn and turn.older is None:
            entry.newest = None
        else:
            entry.unchain(turn)
        if entry.queue is self._spared:
            self._unspare(entry)
        if now - turn.last < self._ttl:
            entry.task = turn.task or ""
            if not entry.registered:
                entry.status = "failed" if turn.failed else "idle"
            entry.last = now
            entry.queue.move_to_end(entry)
        if self.outbox is not None:
            self.outbox.changed(entry.id)
        if entry.leaving and entry.newest is None:
            self.drop(entry)
        elif self._overfull:
            self._trim()

    def is_running(self, turn: Running, now: float) -> bool:
        return turn.entry is not None and now - turn.last < self._ttl

    def stir(self, turn: Running, now: float, task: str | None = None) -> None:
        """Record a sign of life."""
        if turn.entry is not None and self.is_running(turn, now):
            turn.last = now
            if task is not None:
                turn.task = task
            self.turns.move_to_end(turn)
            self._changed(turn.entry)

    def pin(self, instance_id: str, now: float) -> None:
        """Keep a session, present or future, while a job of its runs."""
        if entry := self.entries.get(instance_id):
            if self.is_live(entry, now):
                self._changed(entry)
            else:
                self.drop(entry)  # Else the pin would bring it back.
        self._pins[instance_id] += 1

    def unpin(self, instance_id: str) -> None:
        self._pins[instance_id] -= 1
        if not self._pins[instance_id]:
            del self._pins[instance_id]
            if entry := self.entries.get(instance_id):
                self._unspare(entry)
                self._changed(entry)
                self._trim()

    # Changes

    def open(self, origin: Origin, task: str, now: float, instance_id: str | None = None) -> Entry:
        """Add a session, in the place of any expired one with its id."""
        entry = Entry(instance_id or origin.instance_id, origin, task, now, next(self._positions))
        if entry.id in self.entries:
            self.drop(self.entries[entry.id])
        self.by_channel.add(entry.channel, entry)
        if self.by_account.add(entry.account, entry) > MAX_PER_ACCOUNT:
            self._trim_account(entry)
        self.entries[entry.id] = entry
        self._trim()  # Before it joins a queue, so that it is not the one to go.
        entry.queue = self._opened
        entry.queue[entry] = None
        if self.outbox is not None:
            self.outbox.changed(entry.id, new=True)
        return entry

    def register(self, instance_id: str, origin: Origin, task: str, now: float) -> Entry:
        entry = self.get(instance_id, now) or self.open(origin, task, now, instance_id)
        entry.registered, entry.leaving = True, False
        self._requeue(entry, self._registered)
        self._relocate(entry, origin)
        entry.human, entry.title, entry.direct = origin.human, origin.title, origin.private
        entry.started = now
        self.update(entry, task, "active", now)
        return entry

    def update(self, entry: Entry, task: str | None, status: str, now: float) -> None:
        if task is not None:
            entry.task = task
            if turn := self._newest_turn(entry, now):
                turn.task = task
        self._unspare(entry)
        entry.status, entry.last = status, now
        entry.queue.move_to_end(entry)
        self._changed(entry)

    def leave(self, entry: Entry, now: float) -> None:
        """Drop a session, at once or when its running turns have ended."""
        if self._newest_turn(entry, now):
            entry.leaving = True
        else:
            self.drop(entry)

    def drop(self, entry: Entry) -> None:
        del self.entries[entry.id]
        self.by_account.remove(entry.account, entry)
        self.by_channel.remove(entry.channel, entry)
        del entry.queue[entry]
        while (turn := entry.newest) is not None:  # Only forgotten ones can be left.
            entry.unchain(turn)
            turn.entry = None
            del self.turns[turn]
        if self.outbox is not None:
            self.outbox.dropped(entry.id)

    def move(self, entry: Entry, channel: str) -> None:
        """Give a session a new channel, and with it a new id unless the host chose the id."""
        origin = Origin(channel, entry.account, thread=entry.thread, via=entry.via)
        for turn in entry.turns():
            turn.origin = replace(turn.origin, channel=channel)
        if entry.registered:
            self._relocate(entry, origin)
            self._changed(entry)
        elif twin := self.entries.get(origin.instance_id):  # They have spoken there already.
            twin.adopt_turns(entry)
            self.drop(entry)
            self._changed(twin)
        else:
            if self.outbox is not None:
                self.outbox.dropped(entry.id)
            del self.entries[entry.id]
            entry.id = origin.instance_id
            self.entries[entry.id] = entry
            self._relocate(entry, origin)
            self._changed(entry)

    def sweep(self, now: float, budget: int) -> bool:
        """Remove up to *budget* expired turns and sessions. Return whether none are left."""
        for _ in range(budget):
            turn = next(iter(self.turns), None)
            entry = next(iter(self._opened), None)
            if turn is not None and not self.is_running(turn, now):
                self.end(turn, now)
            elif entry is not None and now - entry.last >= self._ttl:
                self._drop_or_spare(entry)
            else:
                return True
        return False

    # Reads

    def get(self, instance_id: str, now: float) -> Entry | None:
        entry = self.entries.get(instance_id)
        return entry if entry is not None and self.is_live(entry, now) else None

    def is_live(self, entry: Entry, now: float) -> bool:
        if now - entry.last < self._ttl or self.is_held(entry):
            return True
        return self._newest_turn(entry, now) is not None

    def has_registered(self) -> bool:
        return bool(self._registered)

    def is_held(self, entry: Entry) -> bool:
        return entry.registered or entry.id in self._pins

    def row(self, entry: Entry, now: float) -> SessionRow:
        task, status, last, since, stalls = entry.task, entry.status, entry.last, None, None
        if turn := self._newest_turn(entry, now):
            task, since, stalls = turn.task or "", turn.since, turn.last + self._stall_after
            status = "stalled" if now >= stalls else "active"
            last = max(last, turn.last)
        expires = None if self._ttl == math.inf else last + self._ttl
        return SessionRow(
            self._agent,
            entry.id,
            entry.channel,
            entry.account,
            entry.human,
            entry.title,
            entry.thread,
            entry.via,
            entry.direct,
            task,
            status,
            entry.started,
            last,
            since,
            stalls,
            expires,
            self.is_held(entry),
        )

    def running(self, channel: str | None, now: float) -> dict[Entry, float]:
        """Return the sessions with a running turn, of one channel or all, and their last signs."""
        turns = takewhile(lambda turn: self.is_running(turn, now), reversed(self.turns))
        found: dict[Entry, float] = {}
        for turn in turns:
            if turn.entry is not None and channel in (None, turn.entry.channel):
                found.setdefault(turn.entry, max(turn.last, turn.entry.last))
        return found

    def by_recency(self, channel: str | None, now: float) -> list[Iterable[Entry]]:
        """Return the live sessions, of one channel or all, as runs that start with the newest."""
        if channel is not None:
            return [self._live_newest_first(self.by_channel.get(channel), now)]
        fresh = takewhile(lambda entry: now - entry.last < self._ttl, reversed(self._opened))
        # A pinned session can be older than expired ones that are still in its queue.
        pinned = (self.entries.get(instance_id) for instance_id in self._pins)
        overdue = [e for e in pinned if e and e.queue is self._opened and now - e.last >= self._ttl]
        rest = self._live_newest_first([*self._spared, *overdue], now)
        return [fresh, reversed(self._registered), rest]

    def held_ids(self) -> Iterator[str]:
        """Yield the sessions that outlive `idle_ttl`, which a store must be told to keep."""
        if self._ttl == math.inf:
            yield from self.entries
        else:
            yield from (entry.id for entry in (*self._registered, *self._spared))
            yield from (instance_id for instance_id in self._pins if instance_id in self.entries)

    # Upkeep

    def _live_newest_first(self, entries: Iterable[Entry], now: float) -> list[Entry]:
        # As `is_live` without a call for each of many. Those with a turn are listed by `running`.
        ttl, pins = self._ttl, self._pins
        live = [e for e in entries if now - e.last < ttl or e.registered or e.id in pins]
        return sorted(live, key=by_last)[::-1]

    def _newest_turn(self, entry: Entry, now: float) -> Running | None:
        if entry.newest is None:
            return None
        return next((turn for turn in entry.turns() if self.is_running(turn, now)), None)

    def _changed(self, entry: Entry) -> None:
        if self.outbox is not None:
            self.outbox.changed(entry.id)

    def _relocate(self, entry: Entry, origin: Origin) -> None:
        entry.thread, entry.via = origin.thread, origin.via
        if entry.channel != origin.channel:
            self.by_channel.remove(entry.channel, entry)
            entry.channel = origin.channel
            self.by_channel.add(entry.channel, entry)
        if entry.account != origin.account:
            self.by_account.remove(entry.account, entry)
            entry.account = origin.account
            if self.by_account.add(entry.account, entry) > MAX_PER_ACCOUNT:
                self._trim_account(entry)

    def _requeue(self, entry: Entry, queue: OrderedDict[Entry, None]) -> None:
        del entry.queue[entry]
        entry.queue = queue
        queue[entry] = None

    def _unspare(self, entry: Entry) -> None:
        if entry.queue is self._spared:
            queue = self._registered if entry.registered else self._opened
            older = list(takewhile(lambda other: other.last < entry.last, queue))
            self._requeue(entry, queue)
            for each in (entry, *reversed(older)):  # Back in its place, near the front.
                queue.move_to_end(each, last=False)

    def _is_busy(self, entry: Entry) -> bool:
        return entry.newest is not None or entry.id in self._pins

    def _drop_or_spare(self, entry: Entry) -> None:
        if self._is_busy(entry):
            self._requeue(entry, self._spared)
        else:
            self.drop(entry)

    def _trim(self) -> None:
        self._overfull = False
        while len(self.entries) > self._max:
            oldest = next(iter(self._opened), None)
            if self._registered:
                rival = next(iter(self._registered))
                if oldest is None or rival.last < oldest.last:
                    oldest = rival
            if oldest is None:
                self._overfull = True
                return
            self._drop_or_spare(oldest)

    def _trim_account(self, newcomer: Entry) -> None:
        own = self.by_account.get(newcomer.account or "")
        quiet = [entry for entry in own if entry is not newcomer and not self._is_busy(entry)]
        for entry in sorted(quiet, key=by_last)[: len(own) - MAX_PER_ACCOUNT]:
            self.drop(entry)
