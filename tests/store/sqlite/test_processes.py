"""Real processes that share one file, and a disk that fails them."""

import os
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from arta_core import AlreadyRunning, Origin
from arta_core._arta import flush
from arta_core._store.driver import Claim, StoreTrouble
from tests.processes import finished, next_line
from tests.store.drivers.samples import run_on
from tests.store.sqlite.harness import contents
from tests.support import ANA, BO, channels, eventually, speak

BUSY, CHAT = (Path(__file__).parent / "programs" / name for name in ("busy.py", "chat.py"))


async def seen_by(arta, account):
    return sorted(channels(await arta.elsewhere(Origin("c:here", account, private=True))))


async def tell(process, line):
    process.stdin.write(f"{line}\n".encode())
    return await next_line(process)


@pytest.mark.parametrize("family", ["alone", "with a child"])
async def test_a_kill_in_mid_write_loses_only_that_write(children, store, connect, family):
    writer = await children.python("-W", "ignore", BUSY, store.path, "stop_in_mid_write", family)
    assert await next_line(writer) == "writing"
    os.kill(writer.pid, signal.SIGKILL)
    arta = connect()
    await eventually(lambda: writer.returncode)
    assert await seen_by(arta, "a:1") == ["c:1", "c:2"]
    assert (store.count_rows(), store.sql("PRAGMA integrity_check")) == (10, [("ok",)])
    writer.stdin.close()  # That ends the child.


async def test_a_bot_that_zips_its_folder_loses_no_write_and_no_key(children, store, connect):
    bot = await children.python(BUSY, store.path, "zip_and_go_on")
    assert await next_line(bot) == "zipped"
    async with connect() as visitor:
        speak(visitor, Origin("c:2", "a:2"))
    assert await tell(bot, "") == "linked"
    with pytest.raises(AlreadyRunning):
        await connect().job("Again", key="k").__aenter__()
    bot.kill()
    await bot.wait()
    assert await seen_by(connect(), "a:1") == ["c:2"]


async def test_a_bot_that_zips_its_folder_in_mid_write_keeps_all_others_out(
    children, store, mocker
):
    writer = await children.python(BUSY, store.path, "stop_in_mid_write")
    assert await next_line(writer) == "writing"
    # A program that got in would take the journal for a dead process's, and undo the write.
    db = store.enter_context(closing(sqlite3.connect(store.path, timeout=0)))
    with pytest.raises(sqlite3.OperationalError, match="locked"):
        db.execute("SELECT * FROM rows")
    mocker.patch("arta_sqlite._file.TIMEOUT", 0)
    with pytest.raises(StoreTrouble, match="locked"):
        run_on(store)("rival", Claim("k", "j"))
    assert await finished(writer, "\n") == (0, "", "")
    assert (store.count_rows(), store.sql("PRAGMA integrity_check")) == (500, [("ok",)])


async def test_four_processes_that_contend_for_keys_never_hold_one_together(children, store):
    rivals = [await children.python(BUSY, store.path, "contend") for _ in range(4)]
    assert [await next_line(rival) for rival in rivals] == ["ready"] * 4
    for rival in rivals:
        rival.stdin.write(b"go\n")
    assert [await finished(rival) for rival in rivals] == [(0, "", "")] * 4
    assert store.sql("SELECT * FROM job_keys") == []


async def test_a_forked_child_keeps_writing_after_its_parent_has_closed_the_file(
    children, store, connect
):
    result = await finished(await children.python("-W", "ignore", BUSY, store.path, "fork"))
    assert result == (0, "linked\n", "")
    assert await seen_by(connect(), "a:3") == ["c:3", "c:4"]
    assert store.sql("PRAGMA integrity_check") == [("ok",)]


async def test_on_a_full_disk_chat_goes_on_and_nothing_is_lost(children, store, connect):
    async with connect() as before:
        speak(before, BO)
    bot = await children.python(CHAT, store.path)
    assert await tell(bot, "hello") == "hello, running, True"
    assert await tell(bot, "fill the disk") == "fill the disk, running, False"
    assert await tell(bot, "free the disk") == "free the disk, running, True"
    loss, recovery = (await finished(bot, "\n")).err.splitlines()
    assert ("disk may be full" in loss, recovery) == (True, "the shared store is back")
    view = await connect().everything()
    assert [session.task for session in view.sessions] == ["free the disk", "text message"]


@pytest.mark.parametrize("has_file", [False, True])
async def test_in_a_read_only_folder_chat_goes_on_until_it_is_writable(children, store, has_file):
    folder = store.path.parent
    if has_file:
        store.another_program()
        (folder / "arta.db-journal").chmod(0o400)  # As if it were another user's.
    before = contents(folder)
    folder.chmod(0o555)
    bot = await children.python(CHAT, folder / "arta.db", "unprivileged")
    assert await tell(bot, "hello") == "hello, running, False"
    assert contents(folder) == before
    folder.chmod(0o777)
    assert await tell(bot, "again") == "again, running, True"
    assert "is read-only" in (await finished(bot, "\n")).err


async def test_while_another_process_locks_the_file_no_work_is_interrupted(
    children, store, connect
):
    (lock, unlock), reader = store.outage("hanging"), connect()
    bot = await children.python(CHAT, store.path)
    assert await tell(bot, "hello") == "hello, running, True"
    await flush(reader)
    lock()
    assert await tell(bot, "locked") == "locked, running, False"
    unlock()
    assert [job.status for job in (await reader.elsewhere(ANA)).jobs] == ["running"]
    assert "is locked by another program" in (await finished(bot, "\n")).err
    assert (await reader.elsewhere(ANA)).sessions[0].task == "locked"
