"""Orders: changes that one process makes and every other process follows."""

from dataclasses import dataclass
from typing import TypeAlias

from arta_core._model.rows import JobRow, Row, SessionRow
from arta_core._model.status import Phase, is_live


@dataclass(frozen=True)
class Order:
    at: float

    def matches(self, row: Row) -> bool:
        """Tell whether the order is about *row*."""
        return False

    def reaches(self, row: Row) -> bool:
        """Tell whether another process follows the order for *row*: nothing has begun since."""
        began = row.since if isinstance(row, SessionRow) and row.since is not None else row.last
        return self.matches(row) and began <= self.at

    def covers(self, row: Row) -> bool:
        """Tell whether a stored row goes at once. Live work is left to its own process."""
        return self.reaches(row) and not is_live(row.phase)


@dataclass(frozen=True)
class Leave(Order):
    """End one session, once its turns have ended."""

    agent: str
    instance_id: str

    def matches(self, row: Row) -> bool:
        return isinstance(row, SessionRow) and (row.agent, row.id) == (self.agent, self.instance_id)


@dataclass(frozen=True)
class Drop(Order):
    """End the sessions in some chats. A *via* or an *account* narrows that to theirs."""

    channels: tuple[str, ...]
    via: str | None
    account: str | None

    def matches(self, row: Row) -> bool:
        return (
            isinstance(row, SessionRow)
            and row.channel in self.channels
            and self.via in (None, row.via)
            and self.account in (None, row.account)
        )


@dataclass(frozen=True)
class Forget(Order):
    """Drop all of an account's sessions and jobs that are not live."""

    account: str

    def matches(self, row: Row) -> bool:
        return row.account == self.account and not is_live(row.phase)


@dataclass(frozen=True)
class Move(Order):
    """Carry sessions and jobs over to a chat's new id."""

    old: str
    new: str

    def matches(self, row: Row) -> bool:
        return isinstance(row, SessionRow) and row.channel == self.old


@dataclass(frozen=True)
class Stop(Order):
    """Stop the turn or job with this handle."""

    handle: str


@dataclass(frozen=True)
class Start(Order):
    """A job has left its queue under *handle*, so its queued row and earlier outcomes go."""

    job_id: str
    handle: str

    def matches(self, row: Row) -> bool:
        if not isinstance(row, JobRow) or row.id != self.job_id or is_live(row.phase):
            return False
        return row.phase is Phase.QUEUED or row.handle != self.handle

    def reaches(self, row: Row) -> bool:
        if row.phase is Phase.QUEUED:  # Only a retry, which has `since`, can be newer than this.
            return self.matches(row) and (row.since is None or row.since <= self.at)
        return self.matches(row) and row.last <= self.at

    def covers(self, row: Row) -> bool:
        """An earlier try that still reads as live is a dead worker's, whose lease stands."""
        is_earlier_try = isinstance(row, JobRow) and row.id == self.job_id and row.started < self.at
        return is_earlier_try if is_live(row.phase) else self.reaches(row)


@dataclass(frozen=True)
class Requested(Order):
    """There are new requests for notices, under these names. The bots that owe them read them."""

    names: tuple[str, ...]


@dataclass(frozen=True)
class Withdrawn(Order):
    """The requests with these names are over, so nobody stores them again."""

    names: tuple[str, ...]


@dataclass(frozen=True)
class Link(Order):
    """This account has been linked, so no earlier Unlink of it holds."""

    account: str  # A digest, as this outlasts a `forget` by the account that it was linked to.


@dataclass(frozen=True)
class Unlink(Order):
    """This account has left its link. If the store loses that, whoever knows does it again."""

    account: str


@dataclass(frozen=True)
class Reset(Order):
    """The store may have come back empty, or from an old copy. It is never passed on."""


AnyOrder: TypeAlias = (
    Leave | Drop | Forget | Move | Stop | Start | Requested | Withdrawn | Link | Unlink
)
