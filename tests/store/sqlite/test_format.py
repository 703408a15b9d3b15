"""Format version 1, pinned. Users' files hold it, so a change to what is here needs a new version.

A new optional field or a new order needs none: add it to the samples and to the golden file.
"""

import dataclasses
import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import get_args

import pytest

from arta_core._model.orders import AnyOrder, Drop, Forget, Leave, Look, Move, Start, Stop
from arta_core._model.rows import Contact, JobRow, SessionRow, TurnRow
from arta_core._model.status import Phase
from arta_core._store import driver
from arta_core._store.backend import Value
from arta_core._store.driver import Client, Listing
from arta_sqlite._driver import SqliteDriver
from arta_sqlite._format import FIELDS
from tests.support import ANA, BO, ROOT, channels, speak

GOLDEN = Path(__file__).with_name("version_1.sql")
NOW, OFFSET = 1_800_000_000.0, 1_799_999_000.0

COMMON = {
    "agent": "agent",
    "account": "telegram:10",
    "channel": "telegram:-1001",
    "human": "Añя",
    "title": "Ops",
    "thread": "7",
    "direct": False,
    "started": 900.0,
    "last": 990.5,
    "stalls": None,
    "expires": 4600.0,
    "held": True,
    "since": 950.0,
    "step": "your approval",
    "status": "waiting",
    "phase": Phase.WAITING,
    "error": "KeyError",
    "inferred": True,
    "stopped": True,
}
SESSION = SessionRow(
    **COMMON,
    id="chat",
    via="telegram:777",
    task="photo",
    answered=960.0,
    job="j1",
    contact=Contact.OVERHEARD,
    turns=(TurnRow("T1", "photo", True, "j1"),),
)
JOB = JobRow(
    **COMMON | {"last": 995.0, "stalls": 1295.0},
    id="j1",
    label="Export",
    done=3,
    total=10.5,
    note="412 files",
    due=800.0,
    shared=True,
    stoppable=True,
    ticketed=True,
    handle="J1",
    finishes=1200.0,
    finishes_known_until=1100.0,
)
PLAIN = SessionRow(
    *("agent", "plain", "c", None, "unknown", None, None, None, True, "idle", "idle", Phase.ENDED),
    *(1.0, 2.0, None, None, None, False),
)
ORDERS = [
    Leave(1.0, "agent", "chat"),
    Drop(2.0, ("c:1", "c:2"), "telegram:777", None),
    Forget(3.0, "telegram:11"),
    Move(4.0, "c:1", "c:2"),
    Stop(5.0, "T1"),
    Start(6.0, "j1", "J1"),
    Look(7.0, "group/1"),
]
VALUES = {"link:telegram:10": Value('["telegram:10"]'), "group/1": Value("text", 300)}
RENEW = driver.Renew(1, {}, after_outage=False, cursor="0", age=0, limit=100)


@pytest.fixture
def run(store, mocker):
    mocker.patch("arta_sqlite._transaction.time").time.return_value = NOW

    def run(process, *calls):
        with closing(SqliteDriver(store.path, Client("agent", process, 15))) as opened:
            return opened.run(calls, OFFSET)

    return run


def dump_of(path):
    """Return the file as SQL, with its texts spelt out."""

    def readable(blob):
        return f"CAST('{bytes.fromhex(blob[1]).decode()}' AS BLOB)"

    with closing(sqlite3.connect(path)) as db:
        pragmas = [
            f"PRAGMA {name} = {db.execute(f'PRAGMA {name}').fetchone()[0]};"
            for name in ("application_id", "user_version", "journal_mode")
        ]
        lines = [re.sub(r"X'(\w*)'", readable, line) for line in db.iterdump()]
    # Versions of Python differ in where they put the last id, and of SQLite in how they print.
    kept = [line for line in lines if "sqlite_sequence" not in line]
    shortest = re.sub(r"\d\.\d+e\+\d+", lambda number: str(float(number[0])), "\n".join(kept))
    return "\n".join([*pragmas, shortest, ""])


def test_what_is_written_is_the_golden_file(run, store):
    run(
        "writer",
        RENEW,
        driver.Write([(SESSION, 3600), (JOB, 7200), (PLAIN, 60)], []),
        driver.Announce(ORDERS, keep=3600, longest=86400),
        driver.Claim("hash", "j1"),
        driver.Swap({}, VALUES),
    )
    assert dump_of(store.path) == GOLDEN.read_text(encoding="utf-8")


def test_the_golden_file_reads_as_what_was_written(run, store):
    with closing(sqlite3.connect(store.path)) as db:
        db.executescript(GOLDEN.read_text(encoding="utf-8"))
    renewed, found, claimed, texts, group = run(
        "reader",
        RENEW,
        driver.Read([Listing("all")], limit=10),
        driver.Claim("hash", "another"),
        driver.Get(list(VALUES)),
        driver.GetGroup("group"),
    )
    assert [(one.row, one.alive) for one in found.listed] == [
        (row, True) for row in (JOB, SESSION, PLAIN)
    ]
    assert [dataclasses.replace(one, at=one.at - OFFSET) for one in renewed.orders] == ORDERS
    assert (claimed, texts, group) == (False, ['["telegram:10"]', "text"], {"group/1": "text"})


@pytest.mark.parametrize("kind", [SessionRow, JobRow, TurnRow, *get_args(AnyOrder)])
def test_every_field_is_stored_and_documented(kind):
    names = getattr(kind, "_fields", None) or [field.name for field in dataclasses.fields(kind)]
    assert set(FIELDS[kind]) == set(names)
    page = (ROOT / "docs" / "store-format.md").read_text().partition("## SQLite")[2]
    assert [name for name in names if f"`{name}`" not in page] == []


async def rewrite_anas_row(connect, store, change):
    async with connect() as writer:
        speak(writer, ANA, BO)
    row_id, data = store.sql("SELECT id, data FROM rows ORDER BY key")[0]
    store.sql("UPDATE rows SET data = ? WHERE id = ?", change(json.loads(data)), row_id)
    return await connect().everything()


async def test_an_unknown_field_is_ignored(connect, store):
    view = await rewrite_anas_row(connect, store, lambda row: json.dumps(row | {"mood": [1]}))
    assert channels(view) == [BO.channel, ANA.channel]


@pytest.mark.parametrize(
    "change",
    [
        lambda row: b"\xff{",
        lambda row: 7,
        lambda row: "[]",
        lambda row: "{}",
        lambda row: "[" * 100_000,
        lambda row: json.dumps(row | {"task": 7}),
        lambda row: json.dumps(row | {"last": 1e300}),
        lambda row: json.dumps(row | {"phase": "dreaming"}),
        lambda row: json.dumps(row | {"turns": [{"handle": "T1"}]}),
    ],
)
async def test_a_row_that_cannot_be_read_is_skipped(connect, store, change):
    view = await rewrite_anas_row(connect, store, change)
    assert (channels(view), view.complete) == ([BO.channel], True)


def test_an_unknown_order_is_skipped(run, store):
    run("writer", driver.Announce(ORDERS[:2], keep=60, longest=60))
    first = "(SELECT min(id) FROM orders)"
    store.sql(f"UPDATE orders SET data = ? WHERE id = {first}", '{"order": "dance", "at": 1}')
    (renewed,) = run("reader", RENEW)
    assert [type(order) for order in renewed.orders] == [Drop]


def test_the_log_keeps_only_the_newest_orders(run, mocker):
    mocker.patch("arta_sqlite._orders.MAX_ORDERS", 2)
    run("writer", driver.Announce(ORDERS, keep=60, longest=60))
    (renewed,) = run("reader", RENEW)
    assert [type(order) for order in renewed.orders] == [type(order) for order in ORDERS[-2:]]
