"""`arta demo`: the real bot and the real libraries, against the stand-ins."""

import asyncio
import os

from arta_bot._demo._chat import chat_freely
from arta_bot._demo._script import play_script

__all__ = ["run_demo"]


def run_demo(*, chat: bool) -> None:
    os.environ["no_proxy"] = "*"  # The stand-ins are not behind the user's proxy.
    asyncio.run(chat_freely() if chat else play_script())
