"""`arta ps` and `arta stop`: an operator sees and stops anyone's work in the shared store."""

import asyncio
import json
from collections.abc import Sequence
from contextlib import nullcontext

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from arta_bot._errors import BadSetting, Failure
from arta_bot._settings import Settings
from arta_core import Arta, _operator
from arta_core._operator import SHORT_ID, Cells, Filter, Found, Result, Work, one_line

_PATIENCE = 5.0  # Seconds to wait for stopped work to end.
_REFRESH = 1.0
_UNWRAPPED = 2000  # Columns, for a pipe: one row must stay on one line there.
_BAR_CELLS = 10
_COLOURS = {
    "active": "green",
    "running": "green",
    "queued": "cyan",
    "scheduled": "cyan",
    "waiting": "yellow",
    "stopping": "yellow",
    "stalled": "bold red",
    "failed": "red",
    "interrupted": "red",
    "idle": "dim",
    "done": "dim",
    "cancelled": "dim",
}


async def show(
    settings: Settings, wanted: Filter, limit: int, *, as_json: bool = False, watch: bool = False
) -> None:
    console = Console()
    if not console.is_terminal:
        console.width = _UNWRAPPED
    in_place = watch and console.is_terminal and not as_json
    async with settings.new_shared_arta(must_exist=True) as arta:
        if not as_json:  # An empty list may only mean that the bot uses another namespace.
            heading = Text(one_line(f"Store: {settings.describe_store()}"), "dim")
            console.print(heading, soft_wrap=True)
        with Live(console=console, auto_refresh=False) if in_place else nullcontext() as live:
            while True:
                found = await _operator.find(arta, wanted, limit)
                if as_json:
                    print(json.dumps(_operator.as_view(arta, found).as_dict()), flush=True)
                elif live is None:
                    console.print(_as_text(arta, found, wanted, console))
                else:
                    live.update(_as_text(arta, found, wanted, console), refresh=True)
                if not watch:
                    return
                await asyncio.sleep(_REFRESH)


async def stop(settings: Settings, name: str) -> None:
    """Stop the job whose id is or starts with *name*, or the turn with that handle."""
    if not 0 < len(name) <= _operator.MAX_ID:
        raise BadSetting("JOB_ID: expected an id from `arta ps`")
    async with settings.new_shared_arta(must_exist=True) as arta:
        match await _operator.named(arta, name):
            case [work]:
                print(await _stop(arta, work))
            case []:
                store = settings.describe_store()
                raise Failure(f"no unfinished work has the id {name} in {store}; see `arta ps`")
            case several:
                ids = ", ".join(work.id for work in several)
                raise Failure(f"several jobs have an id that starts so: {ids}")


async def _stop(arta: Arta, work: Work) -> str:
    """Return the line for work that has ended by this stop, or raise Failure."""
    what = work.description
    match await _operator.stop(arta, work, _PATIENCE):
        case Result.STOPPED, _:
            return f"Cancelled {what}, which was queued." if work.is_queued else f"Stopped {what}."
        case Result.STOPPING | Result.LINGERING, _:
            raise Failure(f"{what} was asked to stop, and has not ended yet; see `arta ps`")
        case Result.REFUSED, None:
            raise Failure(f"{what} goes on: its program did not mark it stoppable")
        case Result.REFUSED, status:
            raise Failure(f"{what} has ended already: {status}")
        case Result.TOO_LATE, status:
            raise Failure(f"{what} ended, but not by this stop: {status or 'see `arta ps`'}")
        case _:
            raise Failure(f"{what} is no longer heard from, so how it ended is not known")


def _as_text(arta: Arta, found: Found, wanted: Filter, console: Console) -> RenderableType:
    if not found.rows:
        return Text(_nothing_found(wanted))
    table = _table(_operator.as_cells(arta, found), console)
    if not found.more:
        return table
    count = f"{found.more:,}" if found.counted else f"at least {found.more:,}"
    return Group(table, Text(f"and {count} more; see --limit and the filters in --help", "dim"))


def _nothing_found(wanted: Filter) -> str:
    if wanted.statuses - _COLOURS.keys():  # It is no error, as a host can set any status.
        return f"No chats or jobs match. ARTA's own statuses are {', '.join(sorted(_COLOURS))}."
    return "No chats or jobs match." if any(wanted) else "No chats or jobs."


def _table(rows: Sequence[Cells], console: Console) -> Table:
    """Each cell is a Text, so that a name is never read as Rich's markup."""
    columns = {
        "Agent": [Text(row.agent) for row in rows],
        "Chat": [Text(row.chat) for row in rows],
        "Who": [Text(row.who) for row in rows],
        "Task or job": [_work(row, console) for row in rows],
        "Status": [_status(row) for row in rows],
        "Age": [Text(row.age) for row in rows],
        "Id": [_ids(row, console) for row in rows],
    }
    if console.is_terminal and len({row.agent for row in rows}) == 1:
        del columns["Agent"]  # The others need its room.
    if not any(columns["Id"]):
        del columns["Id"]
    table = Table(box=None, pad_edge=False)
    for heading in columns:
        table.add_column(heading, overflow="fold", no_wrap=heading in ("Age", "Id"))
    for cells in zip(*columns.values(), strict=True):
        table.add_row(*cells)
    return table


def _work(row: Cells, console: Console) -> Text:
    if row.share_done is None:
        return Text(row.what)
    full, empty = "#-" if console.options.ascii_only else "▰▱"
    bar = (full * int(row.share_done * _BAR_CELLS)).ljust(_BAR_CELLS, empty)
    return Text.assemble(row.what, " ", (bar, _COLOURS.get(row.status, "")))


def _status(row: Cells) -> Text:
    error = f" ({row.error})" if row.error else ""
    outcome = f", {row.outcome}" if row.outcome else ""
    return Text.assemble((row.status, _COLOURS.get(row.status, "")), outcome, (error, "red"))


def _ids(row: Cells, console: Console) -> Text:
    if console.is_terminal:
        return Text("\n".join(each[:SHORT_ID] for each in row.ids))
    return Text(" ".join(row.ids))
