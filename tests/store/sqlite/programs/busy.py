"""A process that uses the file as hard as it can, in the way that its second argument names."""

import asyncio
import itertools
import os
import sys
from pathlib import Path

from arta_core import AlreadyRunning, Arta, Origin
from arta_core._arta import flush
from arta_core._store.driver import Write
from arta_sqlite import SqliteStore
from arta_sqlite._driver import _HANDLERS

arta = Arta("agent", store=SqliteStore(sys.argv[1]))


def speak(numbers):
    for number in numbers:
        with arta.turn(Origin(f"c:{number}", f"a:{number}", title="t" * 100)):
            pass


async def stop_in_mid_write():
    """Store a link and ten rows. Then stop in a transaction that has already reached the disk."""
    await arta.link("a:1", "a:2")
    speak(range(10))
    await flush(arta)
    write = _HANDLERS[Write]

    def write_and_stop(tx, call):
        tx.run("PRAGMA cache_size = 1")
        write(tx, call)
        print("writing")
        input()

    _HANDLERS[Write] = write_and_stop
    speak(range(10, 500))
    await asyncio.Event().wait()


async def contend():
    """Win a key 20 times. A second holder would find the first one's folder, and fail."""
    print("ready")
    input()  # noqa: ASYNC250
    keys, wins = itertools.cycle("xy"), 0
    while wins < 20:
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
    print("linked", Path(f"{sys.argv[1]}-wal").exists())


if sys.argv[2] == "fork":
    fork()
else:
    asyncio.run(contend() if sys.argv[2] == "contend" else stop_in_mid_write())
