"""The ways in which a command ends early. Each is shown as one line."""

import sys

from arta_core._adapter_api import one_line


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
