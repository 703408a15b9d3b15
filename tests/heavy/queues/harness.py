"""Real workers, and a person who sends them tasks."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace

from tests.chat import Chat
from tests.support import ROOT, eventually

PATIENCE = 45  # The first test of each worker waits for it to start.


class Worker:
    def __init__(self, command, log, **env):
        self._command, self._log, self._env, self._read = command, log, env, 0

    def __enter__(self):
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-u", "-m", *self._command],
                cwd=ROOT,
                env=os.environ | self._env,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        return self

    def __exit__(self, *exc_info):
        self.kill()

    def kill(self):
        if self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def output(self):
        """Return what it has logged in this test."""
        return self._log.read_text()[self._read :]

    def take_output(self):
        news = self.output()
        self._read += len(news)
        return news

    async def says(self, text):
        await eventually(lambda: text in self.output(), PATIENCE)


class Person:
    def __init__(self, arta, broker, origin):
        self.arta, self.origin, self._redis = arta, origin, broker.client
        self.account = self.key = origin.account
        self._chat = Chat(arta, via=origin.via)

    def turn(self):
        """She sends from a group, and asks and stops in private."""
        return self.arta.turn(replace(self.origin, channel="telegram:-1001", private=False))

    async def jobs(self):
        """An answer that the store was too slow for has only this process's jobs."""

        async def whole_view():
            view = await self.arta.elsewhere(self.origin)
            return [view] if view.complete else []

        (view,) = await eventually(whole_view, PATIENCE)
        return view.jobs

    async def sees(self, *statuses):
        """Wait until her jobs have these statuses, and return the first."""
        seen = []

        async def is_so():
            seen[:] = await self.jobs()
            return sorted(job.status for job in seen) == sorted(statuses)

        try:
            await eventually(is_so, PATIENCE)
        except TimeoutError:
            raise AssertionError(f"expected {statuses}, and saw {seen}") from None
        return seen[0] if seen else None

    async def stop(self):
        return await self.arta.answer("stop all", self.origin)

    async def notice(self):
        _, text = await asyncio.wait_for(self._chat.notices.get(), PATIENCE)
        return text.removeprefix("Ana:\n")

    async def is_told_only(self, word):
        """Check that one notice comes, and that none is still to come."""
        notice = await self.notice()
        assert (notice.partition(":")[0], notice.count("Report")) == (word, 1), notice

        async def owes_none():
            return not await self.arta._backend.group(f"notice/{self.origin.via}")

        await eventually(owes_none)
        assert self._chat.notices.empty()

    def runs(self, key=None):
        return [json.loads(run) for run in self._redis.lrange(f"runs:{key or self.key}", 0, -1)]

    def ran_as(self, key=None):
        return [run["account"] for run in self.runs(key)]

    async def has_run(self, times=1, key=None):
        await eventually(lambda: len(self.runs(key)) >= times, PATIENCE)
        return self.runs(key)[times - 1]

    def notes(self, key=None):
        return [note.decode() for note in self._redis.lrange(f"notes:{key or self.key}", 0, -1)]

    def release(self, key=None):
        self._redis.rpush(f"go:{key or self.key}", 1)
