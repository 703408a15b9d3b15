"""What arta_llm adds to a call and to a piece of a stream, through each library over loopback.

The server only copies prepared bytes, so nearly all of the time without ARTA is the library's own.
Times are this process's CPU time, which a busy machine changes little. Where a library does most
of its work in a subprocess, the time without ARTA is by the clock.

The libraries are large, so they get an environment of their own, and each gets a process.
"""

import asyncio
import gc
import itertools
import json
import math
import os
import re
import subprocess
import sys
import time
import tomllib
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, ExitStack, contextmanager, suppress
from dataclasses import astuple, dataclass
from functools import partial
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple
from unittest.mock import patch

import arta_llm
from arta_core import Arta
from arta_llm import _calls
from benchmarks.measuring import Figure, direct_chat
from benchmarks.model_clients import CLIENTS, Client, Use

ROOT = Path(__file__).parent.parent
AT_MOST = 0.05
PIECES = 200
# Seconds. A short trial seldom meets a change in the machine's speed. Before it, Python needs a
# dozen calls or so to optimise the code that an attach has changed.
TRIAL, WARM_UP = 0.01, 0.03
LEAST_PAIRS = 15
# A figure is measured until it is this precise, or for SECONDS. If it may then still be on either
# side of its limit, that goes on.
PRECISE, SECONDS, SECONDS_IN_DOUBT = 0.01, 5, 30


async def figures() -> AsyncIterator[Figure]:
    python = _environment()
    for name in CLIENTS:
        for fields in map(json.loads, _run(python, "-m", __name__, name).splitlines()):
            yield Figure(*fields)


def _environment() -> Path:
    """Return a Python that has the libraries which the tests call the newest."""
    home, uv = ROOT / ".venvs/benchmarks", Path(sys.executable).with_name("uv")
    newest = tomllib.loads((ROOT / "tests/environments/models.toml").read_text())["newest"]
    python = home / "bin/python"
    _run(uv, "venv", "-q", "--allow-existing", "--python", sys.executable, home)
    _run(uv, "pip", "install", "-qU", "--python", python, "-e", ".", "pytest", *newest["install"])
    return python


def _run(*command: str | Path) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


async def _measure(name: str) -> AsyncIterator[Figure]:
    client = CLIENTS[name]
    wire = getattr(import_module("tests.llm.wires"), client.wire)()
    async with await asyncio.start_server(partial(_serve, wire), "127.0.0.1") as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        # Whatever a library meant for another host would come to this server, and go no further.
        os.environ.update(HTTP_PROXY=url, HTTPS_PROXY=url, NO_PROXY="127.0.0.1")
        title, trials = f"{name} {version(name)}, added to", partial(_Trials, client, url)
        yield await _added(f"{title} {client.call}", trials(Arta(), stream=False), AT_MOST)
        if not client.streams:
            return
        yield await _added(f"{title} a piece of a stream", trials(Arta(), stream=True), AT_MOST)
        # Over loopback, most pieces come so soon after another that they share its sign of life.
        # By this clock none does, as with a slow model. The wait between its pieces is not counted.
        slow = Arta(clock=partial(next, itertools.count(time.time(), _calls.SAME_MOMENT * 1.1)))
        yield await _added(f"{title} a piece after a pause", trials(slow, stream=True), None)


async def _added(title: str, trials: "_Trials", at_most: float | None) -> Figure:
    """The difference is far below the noise of one trial, so take the median of many pairs."""
    shares, bare, began = list[float](), list[float](), math.inf
    async with AsyncExitStack() as connection:
        async for added, without in trials.pairs(connection):
            began = min(began, time.monotonic())
            shares.append(added / without)
            bare.append(without)
            if len(shares) >= LEAST_PAIRS and _is_enough(shares, time.monotonic() - began, at_most):
                break
    (low, high), without = _bounds_of_median(shares), median(bare)
    beside = ("without ARTA", without)
    return Figure(title, median(shares) * without, "µs", beside, at_most, margin=(high - low) / 2)


def _is_enough(shares: list[float], seconds: float, at_most: float | None) -> bool:
    if at_most is None:
        return True
    low, high = _bounds_of_median(shares)
    if low <= at_most <= high:
        return seconds > SECONDS_IN_DOUBT
    return seconds > SECONDS or high - low < PRECISE


def _bounds_of_median(values: list[float]) -> tuple[float, float]:
    """Return its 99% confidence interval, which holds for any distribution."""
    outside = max(0, int(len(values) / 2 - 1.29 * math.sqrt(len(values))) - 1)
    ordered = sorted(values)
    return ordered[outside], ordered[-1 - outside]


@dataclass
class _Trials:
    client: Client
    url: str
    arta: Arta
    stream: bool

    async def pairs(self, connection: AsyncExitStack) -> AsyncIterator[tuple[float, float]]:
        """Yield the microseconds that ARTA adds to a call or a piece, and those without it."""
        while True:
            uses = await self._connect(connection)
            for number in range(self.client.pairs_a_connection):
                order = (False, True) if number % 2 else (True, False)
                took = {side: await self._time(uses[side], attached=side) for side in order}
                yield took[True].cpu - took[False].cpu, self._whole(took[False])
            await connection.aclose()

    def _whole(self, took: "_Took") -> float:
        return took.wall if self.client.has_subprocess else took.cpu

    async def _connect(self, stack: AsyncExitStack) -> dict[bool, Use]:
        """Return a way to make the call for each side, and check that ARTA sees only one."""
        uses = dict.fromkeys((False, True), await self.client.connect(self.url, stack))
        if self.client.is_hooked_as_it_connects:
            stack.callback(arta_llm.attach(self.arta).detach)
            uses[True] = await self.client.connect(self.url, stack)
        for attached, use in uses.items():
            with self._turn(attached), patch.object(_calls, "Call", wraps=_calls.Call) as calls:
                pieces = await use(self.stream)
            if calls.called != attached or (self.stream and pieces < PIECES):
                raise AssertionError("the call is wrong or unseen, so its speed means nothing")
        return uses

    @contextmanager
    def _turn(self, attached: bool) -> Iterator[None]:
        with ExitStack() as stack:
            if not self.client.is_hooked_as_it_connects:
                # After a change to a class, Python optimises its code anew. So both sides change
                # the classes, and both have a trial that does not count.
                attachment = arta_llm.attach(self.arta)
                stack.callback(attachment.detach)
                if not attached:
                    attachment.detach()
                gc.collect(0)  # Or that garbage would be charged to the calls.
            stack.enter_context(self.arta.turn(direct_chat(1)))
            yield

    async def _time(self, use: Use, *, attached: bool) -> "_Took":
        with self._turn(attached):
            await self._trial(use, WARM_UP)
            return await self._trial(use, TRIAL)

    async def _trial(self, use: Use, seconds: float) -> "_Took":
        """Return the median of a few calls, so that one which was preempted does not count."""
        took, scale = list[_Took](), 1e6 / (PIECES if self.stream else 1)
        while sum(self._whole(each) for each in took) < seconds * scale:
            cpu, wall = time.process_time(), time.perf_counter()
            await use(self.stream)
            took.append(
                _Took((time.process_time() - cpu) * scale, (time.perf_counter() - wall) * scale)
            )
        return _Took(*map(median, zip(*took, strict=True)))


class _Took(NamedTuple):
    cpu: float
    wall: float


async def _serve(wire: Any, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    whole, calls = _response(wire.says(False)), b""
    short, long = (_response(wire.says(True, *[wire.piece] * n)) for n in (0, PIECES - 1))
    if hasattr(wire, "calls"):
        calls = _response(wire.calls(False, "search"))
    with suppress(asyncio.IncompleteReadError, asyncio.CancelledError, ConnectionError):
        while length := re.search(
            rb"(?i)content-length: (\d+)", head := await reader.readuntil(b"\r\n\r\n")
        ):
            body = await reader.readexactly(int(length[1]))
            if b'"search"' in body and b'"tool_call_id"' not in body:
                writer.write(calls)
            elif b"stream" in head.partition(b"\r")[0] or re.search(rb'"stream": ?true', body):
                writer.write(long if b"at length" in body else short)
            else:
                writer.write(whole)
    writer.close()


def _response(answer: Any) -> bytes:
    kind = answer.headers["content-type"]
    head = f"HTTP/1.1 200 OK\r\ncontent-type: {kind}\r\ntransfer-encoding: chunked\r\n\r\n"
    chunks = [*filter(None, answer.parts), b""]
    return head.encode() + b"".join(b"%x\r\n%b\r\n" % (len(chunk), chunk) for chunk in chunks)


async def _print(name: str) -> None:
    async for figure in _measure(name):
        print(json.dumps(astuple(figure)))


if __name__ == "__main__":
    offline = import_module("tests.llm.fixtures").offline(os.environ)
    os.environ.clear()
    os.environ.update(offline)
    asyncio.run(_print(sys.argv[1]))
