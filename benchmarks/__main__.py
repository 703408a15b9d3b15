"""Print each figure beside its comparison. `python -m benchmarks turns` runs one group."""

import asyncio
import platform
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from importlib.metadata import version
from multiprocessing import get_context

GROUPS = (
    "turns",
    "telegram",
    "discord",
    "models",
    "scale",
    "store",
    "sqlite",
    "latency",
    "deadlines",
    "command",
    "acting",
    "queues",
)
PACKAGES = (
    "python-telegram-bot",
    "discord.py",
    "redis",
    "sentry-sdk",
    "opentelemetry-sdk",
    "aiogram",
    "pyTelegramBotAPI",
)


def main(groups: list[str]) -> int:
    print(f"Python {platform.python_version()} on {platform.machine()}")
    print(", ".join(f"{name} {version(name)}" for name in PACKAGES))
    missed = 0
    for group in groups:
        print(f"\n{group.capitalize()}", flush=True)
        # In one process, what a group leaves behind lengthens the next one's garbage collections.
        with ProcessPoolExecutor(1, get_context("fork")) as process:
            missed += process.submit(run, group).result()
    print(f"\n{missed} missed")
    return 1 if missed else 0


def run(group: str) -> int:
    """Print a group's figures, and return how many of them miss their target."""

    async def measure() -> int:
        missed = 0
        async for figure in import_module(f"benchmarks.{group}").figures():
            print(f"  {figure}", flush=True)
            missed += figure.missed
        return missed

    return asyncio.run(measure())


if not set(sys.argv[1:]) <= set(GROUPS):
    sys.exit(f"expected any of: {' '.join(GROUPS)}")
sys.exit(main(sys.argv[1:] or list(GROUPS)))
