"""What a store has to do: a few storage calls, with no rule, thread or registry in them.

The core gathers the calls that are waiting and hands them to `Driver.run` as one *round*: one
round trip for Redis, one transaction for SQLite. Each call is a record, `Call[Reply]`.

A driver keeps five things, all within one namespace:

- *Leases.* A process is alive while its lease lasts.
- *Rows*, by key and by the process that wrote them. Several can have one session or job.
- *Orders*, in a log that every process follows.
- *Job keys*, each with one holder.
- *Values*: small texts by name, such as links and requests for notices.

Times in rows and orders are readings of this process's clock, which mean nothing to another
process: store them with the round's *offset* added, and take it off again when reading. Lengths
of time (`lease`, `keep`, `ttl`) are seconds from now on the store's own real clock.

Text may hold NUL or half of a surrogate pair, and a job's numbers may be of any size. They come
back as they were. `codec` spells rows and orders so. Whatever a driver cannot read, it skips.
"""

from abc import ABC, abstractmethod
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, NamedTuple, TypeVar, cast

from arta_core._model.errors import StoreUnavailable
from arta_core._model.orders import AnyOrder
from arta_core._model.rows import Contact, JobRow, Row
from arta_core._model.rows import JobKey as JobKey
from arta_core._model.rows import RowKey as RowKey
from arta_core._model.rows import SessionKey as SessionKey
from arta_core._model.rows import key_of as key_of
from arta_core._model.status import Phase, is_unfinished
from arta_core._store.backend import Value

TIMEOUT = 1.0  # Seconds that a driver waits for its store at a stretch; less than a question waits.
MAX_ORDERS = 10_000  # Kept for other processes to follow, and queued while the store is away.

Reply_co = TypeVar("Reply_co", covariant=True)


class StoreTrouble(StoreUnavailable):
    """The store did not do as asked.

    *reason* ends the sentence "the shared store ...". It is logged and shown, so it names the
    cause and holds no secret. *slow* is true if finding out took a timeout.
    """

    def __init__(self, reason: str, *, slow: bool = False) -> None:
        super().__init__(f"the shared store {reason}")
        self.reason, self.slow = reason, slow


class Client(NamedTuple):
    """Whom a driver works for."""

    namespace: str
    process: str  # Random, and new in each process.
    lease: float


class Driver(ABC):
    """One process's way to a store. Making one opens nothing.

    One thread at a time uses it, though not always the same one. A forked child makes a new
    driver, and never calls the one that it inherited.
    """

    @abstractmethod
    def run(self, calls: Sequence["Call[Any]"], offset: float) -> list[Any]:
        """Carry out *calls* in order, each all at once, and return their replies.

        Connect first if need be. Raise StoreTrouble if any call fails, and also, even for calls
        that only read, if the store would refuse a write: its leases then prove nothing. It does
        not matter how many calls of a failed round took effect.
        """

    @abstractmethod
    def listen(self) -> "Listener":
        """Return a new listener, which has opened nothing yet."""

    @abstractmethod
    def close(self) -> None:
        """Free the connection until the next `run`. It never raises."""


class Listener(ABC):
    """Waits for orders, on a thread and a connection of its own."""

    @abstractmethod
    def wait(self, after: str, seconds: float) -> bool:
        """Block until the log has an order after the cursor *after*, and tell whether it has.

        Notice one within half a second, and give up after *seconds*. May raise StoreTrouble.
        """

    @abstractmethod
    def interrupt(self) -> None:
        """From another thread, make this wait and any later one end within a second."""

    @abstractmethod
    def close(self) -> None:
        """Free the connection for good, on the thread that waited."""


class Call(Generic[Reply_co]):
    """Something for the driver to do. The core awaits it to have it run in the next round."""

    def __await__(self) -> Generator[list["Call[Any]"], list[Any], Reply_co]:
        (reply,) = yield [self]
        return cast(Reply_co, reply)


# Leases and the log of orders


class Renewed(NamedTuple):
    previous: int | None  # The number that the lease had. None if it had run out.
    time: float  # The store's clock, in seconds since the epoch.
    orders: list[AnyOrder]  # Other processes' orders, oldest first, read with an offset of zero.
    cursor: str  # Where in the log those end, also if there are none.
    more_orders: bool
    more_expired: bool  # There is more to clear away, so renew again at once.


@dataclass(frozen=True, slots=True)
class Renew(Call[Renewed]):
    """Extend this process's lease and job keys, clear away some expired data, and read orders.

    Attributes:
        number: To keep with the lease, so that the next renewal can tell that nothing was lost.
        keys: Job keys by holder. Each is extended, or taken again unless another holds it.
        after_outage: Others may have been unable to renew as well. So extend every lease by its
            own length, and bring back those that ran out, with the number 0. A lease is past
            bringing back once it was given up, or was found run out by an ordinary renewal:
            one without this flag, whose own lease had lasted.
        cursor: Read the orders after this. None: those of the last *age* seconds.
        limit: The most entries of the log to read.
    """

    number: int
    keys: Mapping[str, str]
    after_outage: bool
    cursor: str | None
    age: float
    limit: int


@dataclass(frozen=True, slots=True)
class Resign(Call[None]):
    """Give up this process's lease."""


@dataclass(frozen=True, slots=True)
class LeaseNumber(Call[int | None]):
    """Return the number of this process's lease, as `Renewed.previous` would, without a write."""


@dataclass(frozen=True, slots=True)
class Announce(Call[None]):
    """Add orders to the log, which holds the last MAX_ORDERS.

    A process that is cut off must find them for as long as it could hold a row that they are
    about. So keep them for *keep* seconds, and then while any present row lasts, up to *longest*.

    A Forget erases each order before it that names its account (`codec.mentions_of`), unless that
    is dated later or is a Forget itself.
    """

    orders: Sequence[AnyOrder]
    keep: float
    longest: float


# Rows


def is_slight(row: Row) -> bool:
    """Tell whether *row* says too little to take the place of a dead process's failure or wait."""
    if isinstance(row, JobRow):
        return False
    return row.contact is not Contact.HANDLED or row.phase is Phase.QUEUED


class Stored(NamedTuple):
    """One process's row, as it was written."""

    row: Row
    process: str
    alive: bool  # Whether that process has a lease. This process always counts as alive.
    version: object  # Anything by which the driver can later tell that the row is unchanged.


@dataclass(frozen=True, slots=True)
class Write(Call[None]):
    """Set and delete this process's rows.

    Attributes:
        rows: Each with the seconds to keep it. It also replaces any row of its key that is no
            newer (by `last`) and whose process is dead, which would pile up with each restart.
            One that `is_slight` replaces only those whose phase is ENDED.
        gone: The keys of which this process no longer has a row.
    """

    rows: Sequence[tuple[Row, float]]
    gone: Sequence[RowKey]


@dataclass(frozen=True, slots=True)
class Delete(Call[None]):
    """Delete rows of any process, each only if it is still as it was read."""

    rows: Sequence[Stored]


class Listing(NamedTuple):
    """The keys of all rows, or of those with one account or channel, or see `other_listings`.

    They are in the order of `status.rank`, highest first, each by the best of its rows.
    """

    by: Literal["all", "account", "channel", "handle", "shared"]
    value: str = ""

    @property
    def name(self) -> str:
        return "all" if self.by == "all" else f"{self.by}:{self.value}"


def other_listings(row: Row) -> list[Listing]:
    """Return where else *row* is listed: by its unfinished work's handles, and if it is shared."""
    if not isinstance(row, JobRow):
        return [Listing("handle", turn.handle) for turn in row.turns]
    listings = [Listing("shared", row.channel)] if row.shared and row.channel else []
    if row.handle and is_unfinished(row.phase):
        listings.append(Listing("handle", row.handle))
    return listings


class Found(NamedTuple):
    listed: list[Stored]  # Every row of each key in the ranges, in their order.
    more: int  # How many keys come after the ranges.
    named: list[Stored]  # Every row of each key in `Read.keys`.


@dataclass(frozen=True, slots=True)
class Read(Call[Found]):
    """Return a range of each listing, and the rows of some keys. Its cost is that of its reply.

    Attributes:
        others_only: Leave this process's rows out of the reply.
    """

    listings: Sequence[Listing] = ()
    keys: Sequence[RowKey] = ()
    offset: int = 0
    limit: int = 0
    others_only: bool = False


@dataclass(frozen=True, slots=True)
class Tidy(Call[bool]):
    """Make the first *count* places of a listing exact, so that pages skip and repeat nothing.

    Expired rows take no place, and the row of a dead process ranks as `row.interrupted()` does.
    Do a few milliseconds' work at most, and tell whether that was all.
    """

    listing: Listing
    count: int


# Job keys


@dataclass(frozen=True, slots=True)
class Claim(Call[bool]):
    """Take a job key, unless another holds it. Tell whether *holder* has it now.

    It lasts as long as this process's lease, so it is free by the time the job reads interrupted.
    """

    key: str
    holder: str


@dataclass(frozen=True, slots=True)
class Release(Call[None]):
    """Free job keys, given by holder, each only if that holder still has it."""

    keys: Mapping[str, str]


# Values


@dataclass(frozen=True, slots=True)
class Get(Call[list[str | None]]):
    """Return the text of each value, or None where it is missing or has expired."""

    names: Sequence[str]


@dataclass(frozen=True, slots=True)
class Swap(Call[Literal["done", "changed", "full"]]):
    """Set or delete the values in *new*, all or none.

    The reply is "changed" if a value in *seen* is no longer so. It is "full" if *new* would add
    a value with a `ttl` while its group (`backend.group_of`) has `backend.cap_of` those already.
    """

    seen: Mapping[str, str | None]
    new: Mapping[str, Value | None]


@dataclass(frozen=True, slots=True)
class GetGroup(Call[dict[str, str]]):
    """Return by name the unexpired values of a group that have a `ttl`, and read no others."""

    group: str
