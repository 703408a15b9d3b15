"""What ARTA's other packages need beyond the public names. It may change in any release."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from arta_core import _turns
from arta_core._arta import Arta
from arta_core._attachment import override
from arta_core._checks import identifier, seconds
from arta_core._clock import Clock
from arta_core._command import REFUSAL, Asking
from arta_core._extras import MissingExtra, needs_extra
from arta_core._faults import Boundary, Gates
from arta_core._job_book import OUTCOME_TTL
from arta_core._origin import Origin, trusted_origin
from arta_core._registry import Change, Registry
from arta_core._rows import JobRow, Page, Removal, Row, Scope, SessionRow, as_of
from arta_core._store import MAX_EXPIRING_VALUES, TOO_MANY_VALUES, Backend, Store, Value, within
from arta_core._text import head, one_line, units
from arta_core._turns import Turn
from arta_core._view import View
from arta_core._wording import Cells, cells

__all__ = [
    "MAX_EXPIRING_VALUES",
    "OUTCOME_TTL",
    "REFUSAL",
    "TOO_MANY_VALUES",
    "Backend",
    "Boundary",
    "Change",
    "Clock",
    "Gates",
    "JobRow",
    "MissingExtra",
    "Page",
    "Registry",
    "Removal",
    "Row",
    "Scope",
    "SessionRow",
    "Store",
    "Turn",
    "Value",
    "answer",
    "as_of",
    "current_turn",
    "drop_sessions",
    "flush",
    "head",
    "hold_until_done",
    "identifier",
    "move_channel",
    "needs_extra",
    "no_origin",
    "note_platform",
    "one_line",
    "override",
    "registry_of",
    "seconds",
    "table",
    "trusted_origin",
    "units",
    "within",
]


def note_platform(undo: ExitStack, arta: Arta, platform: str) -> None:
    """Tell the command, until *undo* closes, that *platform* is served: it may suggest linking."""
    arta._command.platforms.append(platform)
    undo.callback(arta._command.platforms.remove, platform)


@contextmanager
def no_origin(arta: Arta) -> Iterator[None]:
    """Keep the current origin from the tasks and timers that the block starts."""
    token = arta._registry.current.set(None)
    try:
        yield
    finally:
        arta._registry.current.reset(token)


def current_turn(arta: Arta) -> Turn | None:
    return _turns.current_turn(arta._registry)


def hold_until_done(turn: Turn, task: "asyncio.Future[Any]", boundary: Boundary) -> None:
    """Keep *turn* running until a handler's *task* has ended, however it ends."""

    def release(_: object) -> None:
        try:
            turn.release()
        except Exception as error:
            boundary.report("end a turn", error)

    turn.hold()
    task.add_done_callback(release)


def registry_of(arta: Arta) -> Registry:
    """Return what a `Turn` is made from. An adapter's own origins and labels need no checks."""
    return arta._registry


async def answer(
    arta: Arta, name: str, args: str, origin: Origin, *, private: bool, limit: int
) -> str:
    """As `Arta.answer`, for a command that goes by *name*."""
    return await arta._command.answer(args, Asking(origin, private, limit, name))


def drop_sessions(
    arta: Arta, channels: Iterable[str], *, via: str | None, account: str | None = None
) -> None:
    """End one bot's sessions in *channels*: those of *account*, or everyone's."""
    if channels := tuple(channels):
        now = arta._registry.now()
        arta._remove(Removal(now, account=account, channels=channels, via=via))


def move_channel(arta: Arta, old: str, new: str) -> None:
    """Carry sessions and jobs over to a channel's new id."""
    arta._remove(Removal(arta._registry.now(), channels=(old,), moved_to=new))


async def flush(arta: Arta) -> None:
    """Wait until the store has every change so far, or raise StoreUnavailable."""
    await arta._backend.flush()


def table(view: View) -> list[Cells]:
    """Return a view's rows as inert cells."""
    return [cells(row, view._report.now) for row in view._report.rows]
