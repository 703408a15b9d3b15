"""A platform with links and buttons, and work in every state, for the tests of wording."""

from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime

from arta_core import Origin
from arta_core._model.rows import JobRow, SessionRow, TurnRow
from arta_core._model.status import Phase
from arta_core._words.language import Reader, language_of
from arta_core._words.report import Report
from tests.support import ANA, Irc, adapter_for

PEOPLE = {"ana": ["telegram:10", "discord:900", "slack:T/U"]}


class Chat(Irc):
    """Its events are origins. Those in `chatter` are not addressed to the bot."""

    def __init__(self, name="telegram", *, links=False, reply_limit=2000, button_width=40):
        self.name, self.links, self.chatter = name, links, set()
        self.reply_limit, self.button_width = reply_limit, button_width

    def label(self, event):
        return "text message"

    def is_addressed(self, event):
        return event not in self.chatter

    def max_buttons(self):
        return 5

    def chat_link(self, channel, reader):
        return f"<#{channel.partition(':')[2]}>" if self.links else None


def group(number, title=None, **fields):
    return Origin(f"telegram:-{number}", ANA.account, human="Ana", title=title, **fields)


def channel(number, title, **fields):
    return Origin(f"discord:{number}", "discord:900", human="Ana", title=title, **fields)


def after(clock, seconds):
    return datetime.fromtimestamp(clock.now + seconds, UTC)


@contextmanager
def every_state(arta, clock, word):
    """Give Ana work in each state. All names and labels that are not ARTA's own are *word*."""
    platform = Chat()
    adapter = adapter_for(arta, platform)
    places = (group(number, word) for number in range(100, 200))

    def new_job(**options):
        return arta.job(word, origin=options.pop("origin", None) or next(places), **options)

    with adapter.turn(replace(ANA, thread="7")).running():
        adapter.sent(answers=True)
    platform.chatter.add(overheard := channel(1, f"#{word} thread, {word}"))
    with adapter.turn(overheard).running():
        pass
    with arta.turn(channel(2, "group chat"), "photo"):
        arta.set_waiting(word)
    with arta.turn(group(3, f"business chat with {word}"), "voice message"):
        arta.fail()
    with arta.turn(group(4), "sticker"), suppress(OSError), arta.step("calling the model"):
        raise OSError
    with new_job() as cancelled:
        cancelled.set_outcome("cancelled", word)
    with new_job() as failed:
        failed.progress(step=word)
        failed.fail()
    new_job().set_queued()
    new_job().set_queued(after(clock, 7200))
    with (
        new_job(total=5000, stoppable=True) as steady,
        new_job(stall_after=1, stoppable=True) as silent,
    ):
        silent.progress(2.5)
        for done in (1000, 1100, 1200, 1300, 1400):
            clock.now += 2
            steady.progress(done)
        with arta.turn(channel(5, "thread")):
            yield


# Rows as a store gives them, for states that take a crash, a restart or a logger to reach.

NOW = 1000.0
_PLACE = {
    "agent": "arta",
    "channel": "telegram:-1001",
    "account": ANA.account,
    "human": "Ana",
    "title": "Ops",
    "thread": None,
    "direct": False,
    "started": NOW - 300,
    "last": NOW - 120,
    "stalls": None,
    "expires": None,
    "held": False,
}


def turn(handle, task="photo", *, stoppable=True, job=None, **fields):
    fields = {"last": NOW - 120, "since": NOW - 120} | fields
    return TurnRow(handle, task, stoppable, job, **fields)


def session(*turns, **fields):
    """Return a session that shows the first of *turns*, or one whose photo has simply ended."""
    idle = {"task": "photo", "status": "idle", "phase": Phase.ENDED, "since": None}
    row = SessionRow(**{"id": "ops", "via": None} | _PLACE | idle | fields)
    return row.showing(turns[0])._replace(turns=turns) if turns else row


def job(handle, label="Export", **fields):
    running = {"status": "running", "phase": Phase.RUNNING, "stoppable": True}
    unset = dict.fromkeys(["done", "total", "step", "error"])
    return JobRow(id=handle, handle=handle, label=label, **_PLACE | unset | running | fields)


def reader(tag="en", **platform):
    return Reader(language_of(tag), Chat(**platform), origin=ANA)


def report(*rows, **fields):
    own = frozenset({ANA.account})
    return Report(rows, None, 0, NOW, "arta", own, (), "empty.for_you", reader())._replace(**fields)
