"""A bot with one running job. For each line of its input it chats, and says what it can see."""

import asyncio
import ctypes
import os
import resource
import sys

from arta_core import Arta, Origin
from arta_sqlite import SqliteStore

ana = Origin("telegram:10", "telegram:10", private=True)
arta = Arta("agent", store=SqliteStore(sys.argv[1]))


def limit_files_to(size):
    """As on a full disk, writes then fail, and for this process alone."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.getrlimit(resource.RLIMIT_FSIZE)[1]))


async def main():
    with arta.job("Export", origin=ana):
        while line := (await asyncio.to_thread(sys.stdin.readline)).strip():
            if line == "fill the disk":
                limit_files_to(0)
            elif line == "free the disk":
                limit_files_to(resource.RLIM_INFINITY)
            with arta.turn(Origin("telegram:-1", ana.account), task=line):
                pass
            view = await arta.elsewhere(ana)
            print(view.sessions[0].task, view.jobs[0].status, view.complete, sep=", ")


def heed_modes():
    """Give up root's power to write in spite of a mode. It can still read the source anywhere."""
    version_3, dac_override = 0x20080522, 1 << 1
    libc, header, sets = ctypes.CDLL(None), (ctypes.c_uint * 2)(version_3), (ctypes.c_uint * 6)()
    assert libc.capget(header, sets) == 0
    sets[0] &= ~dac_override  # The effective ones.
    sets[1] &= ~dac_override  # The permitted ones.
    assert libc.capset(header, sets) == 0


if sys.argv[2:] == ["unprivileged"] and os.getuid() == 0:
    heed_modes()
asyncio.run(main())
