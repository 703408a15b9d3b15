"""What is at the path, and what becomes of it."""

import os
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from arta_core import AlreadyRunning, Arta, Origin, StoreUnavailable
from arta_core._arta import flush
from arta_core._store.driver import StoreTrouble
from arta_sqlite import SqliteStore, _file
from tests.store.drivers.samples import RENEW, run_on
from tests.store.sqlite.harness import contents
from tests.support import ANA, ANA_IN_OPS, BO, channels, eventually, speak

PAGE = 4096


def another_programs_database(path):
    path.unlink()
    with closing(sqlite3.connect(path)) as db:
        db.execute("CREATE TABLE customers (name)")


def of_a_newer_arta(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 3")


def with_a_bad_last_page(path):
    path.write_bytes(path.read_bytes()[:-PAGE] + b"\xff" * PAGE)


SPOILT = {
    "text": (lambda path: path.write_text("My notes\n" * 100), "not a file of ARTA's"),
    "one byte": (lambda path: path.write_text("\n"), "not a file of ARTA's"),
    "foreign": (another_programs_database, "not a file of ARTA's"),
    "newer": (of_a_newer_arta, "newer format"),
    "cut short": (lambda path: os.truncate(path, 3 * PAGE), "is damaged"),
    "bad page": (with_a_bad_last_page, "is damaged"),
}


@pytest.fixture
async def filled(connect, store):
    """A file with Bo's chat in it, which no program has open."""
    async with connect() as arta:
        speak(arta, BO)
    return store.path


@pytest.mark.parametrize("kind", SPOILT)
async def test_a_file_that_cannot_be_used_is_named_and_left_alone(connect, filled, caplog, kind):
    (spoil, cause), backup = SPOILT[kind], filled.read_bytes()
    spoil(filled)
    os.utime(filled, (0, 0))
    before, arta = contents(filled.parent), connect()
    async with arta:
        speak(arta, ANA_IN_OPS)
        view = await arta.elsewhere(ANA)
        with pytest.raises(StoreUnavailable, match=cause):
            await arta.link(ANA.account, BO.account)
    assert (channels(view), view.complete) == ([ANA_IN_OPS.channel], False)
    assert cause in caplog.records[0].message
    assert str(filled) in caplog.records[0].message
    assert contents(filled.parent) == before
    filled.write_bytes(backup)
    assert channels(await arta.everything()) == [ANA_IN_OPS.channel, BO.channel]


async def test_damage_in_a_file_too_large_to_check_is_named_once_it_is_met(connect, store, mocker):
    mocker.patch("arta_sqlite._file._LARGEST_TO_CHECK", 0)
    store.another_program().close()
    ((page,),) = store.sql("SELECT rootpage FROM sqlite_master WHERE name = 'places_by_rank'")
    data = bytearray(store.path.read_bytes())
    data[(page - 1) * PAGE] = 0xFF
    store.path.write_bytes(data)
    arta = connect()
    await flush(arta)
    assert not (await arta.elsewhere(ANA)).complete
    with pytest.raises(StoreUnavailable, match="is damaged"):
        await arta.link(ANA.account, BO.account)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (Path.mkdir, "not a regular file"),
        (os.mkfifo, "not a regular file"),
        (lambda path: path.parent.rmdir(), "folder that does not exist"),
    ],
)
async def test_a_path_that_can_hold_no_file_is_named(connect, store, make, cause):
    make(store.path)
    with pytest.raises(StoreUnavailable, match=cause):
        await connect().link(ANA.account, BO.account)


async def test_a_disk_without_room_is_named(connect, filled, mocker, caplog):
    mocker.patch.object(_file, "_SETTINGS", (*_file._SETTINGS, "max_page_count = 1"))
    arta = connect()
    speak(arta, *(Origin(f"c:{n}", None) for n in range(100)))
    assert not (await arta.everything()).complete
    assert "is on a disk that is full" in caplog.text


@pytest.mark.parametrize("path", ["", ":memory:", "redis://:secret@host", "a\0b", None, b"arta.db"])
def test_what_is_no_path_is_refused(path):
    with pytest.raises((TypeError, ValueError), match=r"^path: expected") as refusal:
        SqliteStore(path)
    assert "secret" not in str(refusal.value)


async def test_a_relative_path_is_fixed_at_once_and_the_file_made_at_first_use(store, monkeypatch):
    folder, name = store.path.parent, "what? #1 100%.db"
    monkeypatch.chdir(folder)
    arta = Arta(store=SqliteStore(name))
    monkeypatch.chdir(folder.parent)
    assert contents(folder) == {}
    async with arta:
        speak(arta, ANA)
    assert sorted(contents(folder)) == [name, f"{name}-journal"]


@pytest.mark.parametrize("exists", [False, True])
async def test_the_file_and_its_journal_are_their_owners_alone(connect, store, exists):
    if exists:
        store.path.touch(0o644)
    await flush(arta := connect())
    assert [path.stat().st_mode & 0o777 for path in store.path.parent.iterdir()] == [0o600] * 2
    assert (await arta.everything()).complete


async def test_a_file_that_is_deleted_is_made_again_with_the_live_work(connect, store):
    arta = connect()
    async with arta.job("Export", key="k", origin=ANA):
        await flush(arta)
        store.path.unlink()
        await flush(arta)
        assert [job.status for job in (await connect().elsewhere(ANA)).jobs] == ["running"]
        with pytest.raises(AlreadyRunning):
            await connect().job("Again", key="k").__aenter__()


async def test_a_copy_of_the_one_file_holds_everything_while_the_bot_runs(connect, store, tmp_path):
    arta = connect()
    speak(arta, BO)
    await arta.link(ANA.account, BO.account)
    await flush(arta)
    assert store.sql("PRAGMA journal_mode") == [("delete",)]  # SQLite's word for: no log.
    async with Arta("agent", store=SqliteStore(shutil.copy(store.path, tmp_path))) as restored:
        assert channels(await restored.elsewhere(ANA)) == [BO.channel]


async def test_a_file_that_another_program_gave_a_log_loses_it_again(connect, store, filled):
    assert store.sql("PRAGMA journal_mode = WAL") == [("wal",)]
    assert channels(await connect().everything()) == [BO.channel]
    assert store.sql("PRAGMA journal_mode") == [("delete",)]


def test_closing_the_file_leaves_the_hosts_own_connection_its_lock(store, mocker):
    mocker.patch("arta_sqlite._file.TIMEOUT", 0)
    store.another_program().execute("BEGIN IMMEDIATE")
    for _ in range(2):  # Each opens the file, and closes it.
        with pytest.raises(StoreTrouble, match="locked"):
            run_on(store)("me", RENEW)


async def test_a_turn_does_not_touch_the_file(connect, store, mocker):
    (lock, unlock), arta = store.outage("hanging"), connect()
    await flush(arta)
    mocker.patch("arta_sqlite._file.TIMEOUT", 3600)  # A turn that waited would never end.
    lock()
    speak(arta, ANA, BO)
    unlock()
    await flush(arta)
    assert store.count_rows() == 2


async def test_an_outage_longer_than_a_lease_frees_no_job_key(connect, store):
    (begin, end), holder, rival = store.outage("gone"), connect(), connect()
    async with holder.job("Export", key="k", origin=ANA):
        await flush(holder)
        begin()
        assert not (await rival.elsewhere(ANA)).complete
        store.sql("UPDATE leases SET expires = ?", time.time())
        store.sql("UPDATE job_keys SET expires = ?", time.time())
        end()
        assert [job.status for job in (await rival.elsewhere(ANA)).jobs] == ["running"]
        with pytest.raises(AlreadyRunning):
            await rival.job("Again", key="k").__aenter__()


async def test_what_has_expired_leaves_the_file_whatever_its_namespace(connect, store):
    async with connect("retired") as gone:
        await gone.answer("link", ANA)
        await gone.answer("forget", BO)
        speak(gone, ANA)
    tables = ("rows", "orders", "named_values")
    for table in tables:
        assert store.sql(f"UPDATE {table} SET expires = 0") == []
        assert store.sql(f"SELECT 1 FROM {table}")
    arta = connect()
    await flush(arta)
    await eventually(lambda: not any(store.sql(f"SELECT 1 FROM {t}") for t in (*tables, "places")))
