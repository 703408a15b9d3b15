"""How sessions and jobs are put into words for people."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from arta_core._origin import UNKNOWN
from arta_core._rows import JobRow, Row, SessionRow, is_running
from arta_core._text import clip, inert, one_line, units

ASK_IN_PRIVATE = "Ask me in a private chat to see your other chats."
INCOMPLETE = "This may be incomplete: the shared store did not answer."
NO_ASKER = "I cannot tell who is asking, so I cannot say what is going on elsewhere."
NOTHING_ELSEWHERE = "I am not doing anything for you in other chats."
NOTHING_FOUND = "No chats or jobs match."
NOTHING_ELSE = "I am not doing anything in other chats."

WIDTH = 200  # For one label. A name gets half, so that no row can fill a reply.
_NARROWER = (WIDTH, 100, 60, 40, 24)
_UNITS = ((86400, "d"), (3600, "h"), (60, "min"))


class Report(NamedTuple):
    """A view's rows, and what wording needs to know about the question."""

    rows: Sequence[Row]
    here: SessionRow | None
    more: int
    now: float
    agent: str
    own: frozenset[str]  # The reader's accounts. Rows of others name their owner.
    caveats: tuple[str, ...]  # Why the rows may not be all there is.
    when_empty: str

    def without_rows(self) -> str:
        """Return what to say for no rows. Where there is a caveat, that is never "nothing"."""
        return "\n".join(self.caveats) or self.when_empty


class Cells(NamedTuple):
    agent: str
    chat: str
    who: str
    what: str
    status: str
    age: str


def duration(seconds: float) -> str:
    size, unit = next(((size, unit) for size, unit in _UNITS if seconds >= size), (1, "s"))
    return f"{int(max(seconds, 0) // size)} {unit}"


def safe_name(text: str, width: int = WIDTH) -> str:
    return clip(inert(text), width // 2)


def safe_label(text: str, width: int = WIDTH) -> str:
    return clip(one_line(text), width)


def place(row: Row, width: int = WIDTH) -> str:
    """Return where a row is, like "Discord #general"."""
    if row.channel is None:
        return "no chat"
    platform, _, chat = row.channel.partition(":")
    title = row.title or ""
    if platform == "discord" and title.startswith("#"):
        name = "#" + safe_name(title[1:], width)  # The sign is Discord's, not the namer's.
    elif not (name := safe_name(title, width)):
        name = "direct chat" if row.direct else chat and f"chat {safe_name(chat, width)}"
    topic = "" if row.thread is None else f", topic {safe_name(row.thread, width)}"
    return f"{safe_name(platform, width).capitalize()} {name}".strip() + topic


def who(human: str, account: str | None, width: int = WIDTH) -> str:
    """Return a name with its account, since anyone can take any name."""
    name = "" if human == UNKNOWN else safe_name(human, width)
    if account is None:
        return name
    return f"{name} ({safe_name(account)})" if name else safe_name(account)


def progress(job: JobRow) -> str:
    done, total = (None if n is None else f"{n:.10g}" for n in (job.done, job.total))
    return f"{done or 0}/{total}" if total else f"{done} done" if done else ""


def state(row: Row, now: float, width: int = WIDTH) -> str:
    """Return a row's status with its time, like "running for 12 s"."""
    age = duration(now - row.last)
    if is_running(row) and row.status == "stalled":
        return f"stalled, no sign of life for {age}"
    if is_running(row):
        return f"running for {duration(now - _moment(row))}"
    if row.status == "idle":
        return f"{age} ago"
    cause = f" ({safe_label(row.error, width)})" if isinstance(row, JobRow) and row.error else ""
    return f"{safe_label(row.status, width)}{cause}, {age} ago"


def fit(
    items: Sequence[Callable[[], str]], more: int, limit: int, head: str = "", tail: str = ""
) -> str:
    """Join as many *items* as fit between *head* and *tail*, and count the rest as "more"."""

    def ending(shown: int) -> list[str]:
        left_out = more + len(items) - shown
        return [line for line in (f"and {left_out} more" if left_out else "", tail) if line]

    lines = [head] if head else []
    used, shown = sum(units(line) + 1 for line in lines), 0
    for item in items:
        line = item()
        used += units(line) + 1
        if used + sum(units(end) + 1 for end in ending(shown + 1)) - 1 > limit:
            break
        lines.append(line)
        shown += 1
    return "\n".join(lines + ending(shown))


def text_of(report: Report, limit: int, hint: str = "") -> str:
    """Return the answer to "what are you doing elsewhere?". *hint* follows an empty one."""
    tail = "\n".join(report.caveats)
    if not (report.rows or report.more or tail):
        tail = f"{report.when_empty} {hint}".strip()
    head = ""
    if report.here is not None and report.here.status in ("active", "stalled", "failed"):
        head = f"Here: {_activity(report.here, report.now, WIDTH)}"
    items = _items(report, limit)
    text = fit(items, report.more, limit, head, tail)
    return clip(text if units(text) <= limit else fit(items, report.more, limit, "", tail), limit)


def page_size(limit: int) -> int:
    """Return how many rows of any length a page can hold."""
    return max(1, min(limit // 200, 20))


def page_of(report: Report, page: int, limit: int, next_command: str) -> str:
    """Return one page of everything. Long rows are shortened, so that none is left out."""
    title = f"Everything, page {page}"
    tail = [f"and {report.more} more: {next_command}"] if report.more else []
    tail += report.caveats
    if not report.rows and not tail:
        return clip(f"{title}: no chats or jobs.", limit)
    frame = units("\n".join([title, *tail, *_headings(report)]))
    room = max((limit - frame) // max(len(report.rows), 1) - 1, 1)
    return clip("\n".join([title, *(item() for item in _items(report, room)), *tail]), limit)


def cells(row: Row, now: float) -> Cells:
    """Return a row for a table."""
    status = safe_label(row.status)
    if isinstance(row, JobRow):
        parts = [safe_label(row.label), progress(row), safe_label(row.step or "")]
        what = ", ".join(filter(None, parts))
        status += f" ({safe_label(row.error)})" if row.error else ""
    else:
        what = safe_label(row.task)
    age = duration(now - _moment(row))
    return Cells(safe_name(row.agent), place(row), who(row.human, row.account), what, status, age)


def _moment(row: Row) -> float:
    """Return when running work began, or when other work was last heard of."""
    if isinstance(row, JobRow):
        return row.started if is_running(row) else row.last
    return row.last if row.since is None else row.since


def _headings(report: Report) -> tuple[str, str, str]:
    if all(row.account in report.own for row in report.rows):
        return "Running for you", "Your other chats", "Finished"
    return "Running", "Chats", "Finished"


def _items(report: Report, room: int) -> list[Callable[[], str]]:
    """Return a function for each row's line, so that rows that are cut cost nothing."""

    def item(row: Row, heading: str) -> Callable[[], str]:
        return lambda: heading + _line(row, report, room)

    jobs = [row for row in report.rows if isinstance(row, JobRow)]
    sections: list[Sequence[Row]] = [
        [job for job in jobs if is_running(job)],
        [row for row in report.rows if isinstance(row, SessionRow)],
        [job for job in jobs if not is_running(job)],
    ]
    return [
        item(row, "" if position else f"{heading}\n")
        for heading, rows in zip(_headings(report), sections, strict=True)
        for position, row in enumerate(rows)
    ]


def _line(row: Row, report: Report, room: int) -> str:
    for width in _NARROWER:
        where = place(row, width)
        if row.account not in report.own and (owner := who(row.human, row.account, width)):
            where = f"{owner} in {where}"
        if row.agent != report.agent:
            where += f", agent {safe_name(row.agent, width)}"
        if isinstance(row, JobRow):
            line = f"• {_job(row, report.now, width)} ({where})"
        else:
            line = f"• {where}: {_activity(row, report.now, width)}"
        if units(line) <= room:
            break
    return clip(line, room)


def _activity(row: SessionRow, now: float, width: int) -> str:
    return ", ".join(filter(None, [safe_label(row.task, width), state(row, now, width)]))


def _job(job: JobRow, now: float, width: int) -> str:
    status = duration(now - job.started) if job.status == "running" else state(job, now, width)
    details = [progress(job), safe_label(job.step or "", width)] if is_running(job) else []
    return f"{safe_label(job.label, width)}: {', '.join(filter(None, [*details, status]))}"
