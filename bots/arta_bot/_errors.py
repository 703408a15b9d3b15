"""The ways in which a command ends early. Each is shown as one line."""

import sys
from collections.abc import Awaitable
from typing import TypeVar

from arta_core._operator import MissingExtra, one_line

T = TypeVar("T")


class Failure(Exception):
    """Something failed while running."""

    exit_status = 1

    def report(self) -> int:
        """Print the line, and return the exit status."""
        print(f"arta: {one_line(str(self))}", file=sys.stderr)
        return self.exit_status


class BadSetting(Failure):
    """The settings or the usage must change first."""

    exit_status = 2


class Outage(Failure):
    """A platform cannot be heard now, and may be later. `arta run` waits for that.

    Args:
        pause: The seconds that the platform asked us to stay away.
        recurs_within: For how many seconds a success does not yet prove that it is over.
    """

    def __init__(
        self,
        platform: str,
        problem: str,
        cure: str = "",
        *,
        pause: float = 0,
        recurs_within: float = 0,
    ) -> None:
        super().__init__(f"{platform}: {problem}; {cure}" if cure else f"{platform}: {problem}")
        self.problem, self.cure = problem, cure
        self.pause, self.recurs_within = pause, recurs_within


class Unreachable(Outage):
    """The usual outage. One such shows as many different errors, so only the first is logged."""


def warn(text: str) -> None:
    print(f"arta: warning: {one_line(text)}", file=sys.stderr)


async def explained(subject: str, work: Awaitable[T]) -> T:
    """Turn an unforeseen error into a Failure, without its text, which could hold a token."""
    try:
        return await work
    except (Failure, MissingExtra):
        raise
    except Exception as error:
        raise Failure(
            f"{subject}: an unexpected {type(error).__name__}; "
            "check the ARTA_*_URL settings and any proxy variables"
        ) from None
