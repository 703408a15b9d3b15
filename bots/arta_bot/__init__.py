"""The `arta` command."""

import sys

from arta_core._adapter_api import MissingExtra, needs_extra

__all__ = ["main"]


def main() -> None:
    """Run the command line in `sys.argv`."""
    command = sys.argv[1] if sys.argv[1:2] in (["demo"], ["run"], ["check"]) else ""
    libraries = (
        "typer",
        "rich",
        "pydantic",
        "pydantic_settings",
        "dotenv",
        "telegram",
        "discord",
        "aiohttp",
    )
    try:
        with needs_extra(f"arta {command}".strip(), "bot" if command else "cli", *libraries):
            from arta_bot._cli import app

            app(prog_name="arta")
    except MissingExtra as error:
        print(error, file=sys.stderr)
        sys.exit(2)
