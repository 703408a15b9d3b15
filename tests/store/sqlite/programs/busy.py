"""A process that uses the file as hard as it can, in the way that its second argument names."""

import asyncio
import itertools
import os
import shutil
import signal
import sys
import threading
from pathlib import Path

from arta_core import AlreadyRunning, Arta, Origin
from arta_core._arta import flush
from arta_core._store.driver import Write
from arta_sqlite import SqliteStore
from arta_sqlite._store import _ONE_AT_A_TIME

arta = Arta("agent", store=SqliteStore(sys.argv[1]))
resumed = threading.Event()


def speak(numbers):
    for number in numbers:
        with arta.turn(Origin(f"c:{number}", f"a:{number}", title="t" * 100)):
            pass


def stop_in_the_next_write():
    """Stop in a transaction that has reached the disk, and zip the folder there."""
    write = _ONE_AT_A_TIME[Write]

    def write_and_stop(tx, call):
        _ONE_AT_A_TIME[Write] = write
        tx.run("PRAGMA cache_size = 1")
        write(tx, call)
        zip_the_folder()
        print("writing")
        input()
        resumed.set()

    _ONE_AT_A_TIME[Write] = write_and_stop


def zip_the_folder():
    shutil.make_archive("backup", "zip", Path(sys.argv[1]).parent)


async def stop_in_mid_write():
    """Store a link and ten rows, and stop in the middle of more."""
    await arta.link("a:1", "a:2")
    speak(range(10))
    await flush(arta)
    if sys.argv[3:] == ["with a child"] and not os.fork():
        signal.alarm(30)  # In case the test fails before it ends the input.
        os.read(0, 1)
        os._exit(0)
    stop_in_the_next_write()
    speak(range(10, 500))
    await asyncio.to_thread(resumed.wait)
    await flush(arta)


async def zip_and_go_on():
    """Zip the folder, let another process come and go, and then take a key and make a link."""
    await flush(arta)
    zip_the_folder()
    print("zipped")
    input()  # noqa: ASYNC250
    async with arta.job("Export", key="k"):
        await arta.link("a:1", "a:2")
        print("linked")
        input()  # noqa: ASYNC250


async def contend():
    """Win a key 10 times. A second holder would find the first one's folder, and fail."""
    print("ready")
    input()  # noqa: ASYNC250
    keys, wins = itertools.cycle("xy"), 0
    while wins < 10:
        key = next(keys)
        try:
            async with arta.job("Export", key=key):
                os.mkdir(key)
                await flush(arta)
                os.rmdir(key)
                wins += 1
        except AlreadyRunning:
            pass


async def leave():
    async with arta:
        pass


def fork():
    """Fork while the store's thread writes. The child goes on after the parent has ended."""
    asyncio.run(arta.link("a:1", "a:2"))
    speak(range(2000))
    parent_ended, held_by_parent = os.pipe()
    child_connected, held_by_child = os.pipe()
    if os.fork():
        os.close(held_by_child)
        os.read(child_connected, 1)
        asyncio.run(leave())
        return
    os.close(held_by_parent)
    asyncio.run(flush(arta))
    os.close(held_by_child)
    os.read(parent_ended, 1)
    asyncio.run(arta.link("a:3", "a:4"))
    print("linked")


if sys.argv[2] == "fork":
    fork()
else:
    asyncio.run(globals()[sys.argv[2]]())
