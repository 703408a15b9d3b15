"""The `arta` command."""

import io
import signal
import sys
from types import FrameType

from arta_core._operator import MissingExtra, needs_extra

__all__ = ["main"]

_LIBRARIES = (
    "aiohttp",
    "discord",
    "dotenv",
    "httpx",
    "prometheus_client",
    "pydantic",
    "pydantic_settings",
    "rich",
    "slack_bolt",
    "slack_sdk",
    "telegram",
    "typer",
)


def main() -> None:
    """Run the command line in `sys.argv`."""
    signal.signal(signal.SIGTERM, _interrupt)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A name may not fit the terminal's encoding.
    command = sys.argv[1] if sys.argv[1:2] in (["demo"], ["run"], ["check"]) else ""
    try:
        with needs_extra(f"arta {command}".strip(), "bot" if command else "cli", *_LIBRARIES):
            from arta_bot._cli import app

            app(prog_name="arta")
    except MissingExtra as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(0)


def _interrupt(number: int, frame: FrameType | None) -> None:
    """Treat SIGTERM as Ctrl-C, whose handler in asyncio cancels the work cleanly."""
    handler = signal.getsignal(signal.SIGINT)
    (handler if callable(handler) else signal.default_int_handler)(number, frame)
