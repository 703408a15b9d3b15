"""What ARTA adds to a Discord message, on discord.py and on each of its forks.

The forks cannot be installed side by side, so each library runs in a process of its own. They take
turns, and report CPU time. The forks' environments are made under .venvs on the first run.
"""

import asyncio
import json
import subprocess
import sys
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, ExitStack
from importlib import import_module
from pathlib import Path
from typing import Any

import yarl

import arta_discord
from arta_core import Arta
from benchmarks.measuring import Figure, typical
from tests.stand_ins import DiscordStandIn

ROOT = Path(__file__).parent.parent
FORKS = {
    "py-cord": ("discord", ["py-cord"]),
    "nextcord": ("nextcord", ["nextcord", "setuptools<80"]),  # Before 3 it needs pkg_resources.
    "disnake": ("disnake", ["disnake"]),
}
# For each trial: whether the message mentions the bot, and the options of `attach`, if any.
TRIALS: dict[str, tuple[bool, dict[str, Any] | None]] = {
    "bare": (False, None),
    "tracked": (False, {}),
    "skipped": (False, {"track": arta_discord.is_addressed}),
    "bare mention": (True, None),
    "mention": (True, {"track": arta_discord.is_addressed}),
}
ROUNDS, PASSES, EVENTS_A_PASS = 201, 10, 10


async def figures() -> AsyncIterator[Figure]:
    commands = {"discord.py": (Path(sys.executable), "discord")}
    commands |= {name: (_environment(name), package) for name, (package, _) in FORKS.items()}
    took = measure(commands)
    own = took.pop("discord.py")
    for name, trial, bare in (
        ("Discord message, track=None", "tracked", "bare"),
        ("Discord message, is_addressed, not addressed", "skipped", "bare"),
        ("Discord message, is_addressed, a mention", "mention", "bare mention"),
    ):
        yield Figure(name, own[trial], "µs", ("without ARTA", own[bare]))
    beside = ("on discord.py", own["tracked"] - own["bare"])
    for name, fork in took.items():
        added = fork["tracked"] - fork["bare"]
        yield Figure(f"Added to a message on {name}", added, "µs", beside, at_most=1.5)


def measure(commands: dict[str, tuple[Path, str]]) -> dict[str, dict[str, float]]:
    """Return each trial's median µs, for each interpreter and the package that it is to use."""
    with ExitStack() as stack:
        workers: dict[str, Any] = {}
        for name, (python, package) in commands.items():
            command, pipe = [str(python), "-m", "benchmarks.discord", package], subprocess.PIPE
            worker = subprocess.Popen(command, cwd=ROOT, stdin=pipe, stdout=pipe, bufsize=0)
            workers[name] = stack.enter_context(worker)
        samples: list[dict[tuple[str, str], float]] = [{} for _ in range(ROUNDS + 1)]
        for one in samples:
            for name, worker in workers.items():
                worker.stdin.write(b"\n")
                one |= {(name, k): v for k, v in json.loads(worker.stdout.readline()).items()}
    took = typical(samples)
    return {name: {trial: took[name, trial] for trial in TRIALS} for name in commands}


def _environment(name: str) -> Path:
    home, uv = ROOT / ".venvs" / f"bench.{name}", Path(sys.executable).with_name("uv")
    python = home / "bin/python"
    if not python.exists():
        subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, home], check=True)
    install = ["pip", "install", "--quiet", "--python", str(python), "-e", ".", *FORKS[name][1]]
    subprocess.run([str(uv), *install], cwd=ROOT, check=True)
    return python


async def _work(library: Any) -> None:
    """Run one round of the trials for each line of input."""
    async with AsyncExitStack() as stack:
        server, arta = await stack.enter_async_context(DiscordStandIn()), Arta()
        library.http.Route.BASE = library.http.Route.base = server.api_url
        library.gateway.DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL(server.gateway_url)
        trials = {}
        for name, (mention, options) in TRIALS.items():
            client = await _connected(library, server, stack)
            if options is not None:
                arta_discord.attach(client, arta, publish=False, **options)
            text = f"<@{server.me['id']}> hello" if mention else "hello"
            trials[name] = (client, server.message(server.user(900, "Ana"), text, server.general))
        while await asyncio.to_thread(sys.stdin.readline):
            await _time(*trials["tracked"])  # Another process has had the processor's caches.
            took = {name: await _time(*trial) for name, trial in trials.items()}
            if [session.status for session in arta.query()] != ["idle"]:
                raise AssertionError("the messages were not tracked")
            print(json.dumps(took), flush=True)


async def _connected(library: Any, server: DiscordStandIn, stack: AsyncExitStack) -> Any:
    async def on_message(message: object) -> None:
        pass

    client = library.Client(intents=library.Intents.default(), guild_ready_timeout=0.05)
    client.event(on_message)
    await client.login(server.token)
    stack.push_async_callback(client.close)
    stack.callback(asyncio.create_task(client.connect()).cancel)
    await client.wait_until_ready()
    return client


async def _time(client: Any, data: object) -> float:
    parse, began = client._connection.parsers["MESSAGE_CREATE"], time.thread_time()
    for _ in range(PASSES):
        for _ in range(EVENTS_A_PASS):
            parse(data)
        await asyncio.sleep(0)
    await asyncio.sleep(0)  # The last turns end one pass after their listeners.
    return (time.thread_time() - began) / (PASSES * EVENTS_A_PASS) * 1e6


if __name__ == "__main__":
    asyncio.run(_work(import_module(sys.argv[1])))
