"""Child processes that a test starts, reads and ends."""

import asyncio
import os
import sys
from contextlib import suppress
from typing import NamedTuple


class Result(NamedTuple):
    status: int
    out: str
    err: str


class Children:
    def __init__(self, folder):
        self.folder = folder
        self._started = []

    async def start(self, *command, **env):
        child = await asyncio.create_subprocess_exec(
            *map(str, command),
            cwd=self.folder,
            env=os.environ | env,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        self._started.append(child)
        return child

    async def python(self, *args, **env):
        return await self.start(sys.executable, "-u", *args, **env)

    async def start_arta(self, *args, **env):
        return await self.python("-m", "arta_bot", *args, **env)

    async def arta(self, *args, **env):
        return await finished(await self.start_arta(*args, **env))

    async def end_all(self):
        for child in self._started:
            with suppress(ProcessLookupError):
                child.kill()
            await child.communicate()


async def finished(child, typed=None, patience=60):
    out, err = await asyncio.wait_for(child.communicate(typed and typed.encode()), patience)
    return Result(child.returncode, out.decode(), err.decode())


async def next_line(child):
    line = await asyncio.wait_for(child.stdout.readline(), 30)
    assert line, (await child.stderr.read()).decode()
    return line.decode().strip()


def assert_one_line(result, status, *words):
    """Check that a command ended with one line that holds *words*, after any INFO lines."""
    lines = [line for line in result.err.splitlines() if " INFO " not in line]
    assert (result.status, len(lines)) == (status, 1), result.err
    assert all(word in lines[0] for word in words), lines[0]
