"""Format version 2, pinned. Users' files hold it, so a change to what is here needs a new version.

A new optional field or a new order needs none: add it to the samples and to the golden file.
"""

import dataclasses
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from arta_core._model.orders import Drop
from arta_core._store import driver
from arta_core._store.driver import Listing
from tests.store.drivers.samples import JOB, OFFSET, ORDERS, PLAIN, RENEW, SESSION, VALUES, run_on
from tests.support import ANA, BO, channels, speak

GOLDEN = Path(__file__).with_name("version_2.sql")
NOW = 1_800_000_000.0


@pytest.fixture
def run(store, mocker):
    mocker.patch("arta_sqlite._transaction.time").time.return_value = NOW
    return run_on(store)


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


@pytest.mark.parametrize("rubbish", [b"\xff{", 7, "{}"])
async def test_a_row_that_cannot_be_read_is_skipped(connect, store, rubbish):
    async with connect() as writer:
        speak(writer, ANA, BO)
    store.sql("UPDATE rows SET data = ? WHERE key = (SELECT min(key) FROM rows)", rubbish)
    view = await connect().everything()
    assert (channels(view), view.complete) == ([BO.channel], True)


def test_an_unknown_order_is_skipped(run, store):
    run("writer", driver.Announce(ORDERS[:2], keep=60, longest=60))
    first = "(SELECT min(id) FROM orders)"
    store.sql(f"UPDATE orders SET data = ? WHERE id = {first}", '{"order": "dance", "at": 1}')
    (renewed,) = run("reader", RENEW)
    assert [type(order) for order in renewed.orders] == [Drop]


def test_the_log_keeps_only_the_newest_orders(run, mocker):
    mocker.patch("arta_sqlite._tables.MAX_ORDERS", 2)
    run("writer", driver.Announce(ORDERS, keep=60, longest=60))
    (renewed,) = run("reader", RENEW)
    assert [type(order) for order in renewed.orders] == [type(order) for order in ORDERS[-2:]]
