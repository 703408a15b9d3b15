"""The mutable records behind a session and its turns. There are many, so they are small."""

from collections import OrderedDict
from collections.abc import Iterator
from operator import attrgetter

from arta_core._origin import Origin

by_last = attrgetter("last")


class Entry:
    """A session. `task`, `status` and `last` are what it shows while no turn runs."""

    __slots__ = (
        "account",
        "channel",
        "direct",
        "human",
        "id",
        "last",
        "leaving",
        "newest",
        "position",
        "queue",
        "registered",
        "started",
        "status",
        "task",
        "thread",
        "title",
        "via",
    )

    queue: "OrderedDict[Entry, None]"  # The one that it stands in.

    def __init__(
        self, instance_id: str, origin: Origin, task: str, now: float, position: int
    ) -> None:
        self.id = instance_id
        self.position = position
        self.channel = origin.channel
        self.account = origin.account
        self.human = origin.human
        self.title = origin.title
        self.thread = origin.thread
        self.via = origin.via
        self.direct = origin.private
        self.task = task
        self.status = "idle"
        self.started = self.last = now
        self.registered = False
        self.leaving = False  # It goes when its turns have ended.
        self.newest: Running | None = None  # Its turns are a chain that starts here.

    def turns(self) -> Iterator["Running"]:
        """Yield its turns, starting with the newest."""
        turn = self.newest
        while turn is not None:
            yield turn
            turn = turn.older

    def adopt_turns(self, other: "Entry") -> None:
        """Take over the turns of *other*, as older than its own."""
        for turn in other.turns():
            turn.entry = self
        if self.newest is None:
            self.newest = other.newest
        elif other.newest is not None:
            *_, oldest = self.turns()
            oldest.older, other.newest.newer = other.newest, oldest
        other.newest = None

    def unchain(self, turn: "Running") -> None:
        older, newer = turn.older, None if self.newest is turn else turn.newer
        if newer is None:
            self.newest = older
        else:
            newer.older = older
        if older is not None:
            older.newer = newer
        turn.older = turn.newer = None  # A task may keep an ended turn, and must keep no others.


class Running:
    """A turn, as the table sees it. `entry` is None unless it runs."""

    __slots__ = ("entry", "failed", "last", "newer", "older", "origin", "since", "task")

    entry: Entry | None
    failed: bool
    last: float
    newer: "Running | None"  # Set only for a turn that is not the newest.
    older: "Running | None"
    origin: Origin
    since: float
    task: str | None
