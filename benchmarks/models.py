"""What arta_llm adds to a call and to a piece of a stream, through each library over loopback.

The server only copies prepared bytes, so nearly all of the time without ARTA is the library's own.
The libraries are large, so they get an environment of their own, and each gets a process.
"""

import asyncio
import itertools
import json
import os
import re
import subprocess
import sys
import time
import tomllib
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, suppress
from dataclasses import astuple, replace
from functools import partial
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

import arta_llm
from arta_core import Arta
from arta_llm import _calls
from benchmarks.measuring import Figure, direct_chat
from benchmarks.model_clients import CLIENTS, Use

ROOT = Path(__file__).parent.parent
AT_MOST = 0.05
CALLS, PIECES = 10, 200
ROUNDS, SECONDS = 201, 20  # For one figure, whichever comes first.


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
    _run(uv, "venv", "-q", "--clear", "--python", sys.executable, home)
    _run(uv, "pip", "install", "-q", "--python", python, "-e", ".", "pytest", *newest["install"])
    return python


def _run(*command: str | Path) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


async def _measure(name: str) -> AsyncIterator[Figure]:
    wire = getattr(import_module("tests.llm.wires"), CLIENTS[name].wire)()
    async with await asyncio.start_server(partial(_serve, wire), "127.0.0.1") as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        # Whatever a library meant for another host would come to this server, and go no further.
        os.environ.update(HTTP_PROXY=url, HTTPS_PROXY=url, NO_PROXY="127.0.0.1")
        title, client = f"{name} {version(name)}, added to", CLIENTS[name]
        yield await _added(f"{title} {client.call}", Arta(), name, url, stream=False)
        if not client.streams:
            return
        yield await _added(f"{title} a piece of a stream", Arta(), name, url, stream=True)
        # Over loopback, most pieces come so soon after another that they share its sign of life.
        # By this clock none does, as with a slow model. The wait between its pieces is not counted.
        slow = Arta(clock=partial(next, itertools.count(time.time(), _calls.SAME_MOMENT * 1.1)))
        figure = await _added(f"{title} a piece after a pause", slow, name, url, stream=True)
        yield replace(figure, at_most=None)


async def _added(title: str, arta: Arta, name: str, url: str, *, stream: bool) -> Figure:
    """The difference is far below the noise of one trial, so take the median of many pairs."""
    client = CLIENTS[name]

    async def microseconds(*, attached: bool) -> float:
        async with AsyncExitStack() as sample:
            # After a change to a class, Python optimises its code anew. So both sides change
            # the classes, and both have a trial that does not count.
            attachment = arta_llm.attach(arta)
            sample.callback(attachment.detach)
            if not attached:
                attachment.detach()
            use = shared or await client.connect(url, sample)
            with arta.turn(direct_chat(1)):
                with patch.object(_calls, "Call", wraps=_calls.Call) as calls:
                    pieces = await use(stream)
                if calls.called != attached or (stream and pieces < PIECES):
                    raise AssertionError("the call is wrong or unseen, so its speed means nothing")
                await trial(use)
                return await trial(use)

    async def trial(use: Use) -> float:
        began = time.perf_counter()
        for _ in range(1 if stream else CALLS):
            await use(stream)
        return (time.perf_counter() - began) / (PIECES if stream else CALLS) * 1e6

    bare, added = list[float](), list[float]()
    async with AsyncExitStack() as stack:
        shared = await client.connect(url, stack) if client.outlasts_a_detach else None
        deadline = time.monotonic() + SECONDS
        while len(bare) < ROUNDS and time.monotonic() < deadline:
            order = (False, True) if len(bare) % 2 else (True, False)
            took = {attached: await microseconds(attached=attached) for attached in order}
            bare.append(took[False])
            added.append(took[True] - took[False])
    return Figure(title, median(added), "µs", ("without ARTA", median(bare)), at_most=AT_MOST)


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
