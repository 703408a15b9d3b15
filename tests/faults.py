"""Faults injected at ARTA's one boundary, so that no test names the code inside it."""

import sys
from contextlib import contextmanager
from unittest.mock import patch

from arta_core._model.errors import Boundary
from tests.support import MARKER


@contextmanager
def _at_first_call_in_each_step(act):
    """Call `act(step)` from the first Python function that a step calls."""

    kept = []  # Python 3.11 crashes if a finalizer frees the trace function that is being called.

    def enter(boundary):
        def trace(frame, event, argument):
            sys.settrace(None)
            if frame.f_code is not Boundary.__exit__.__code__:
                act(boundary.step)

        kept.append(trace)
        sys.settrace(trace)

    with patch.object(Boundary, "__enter__", enter):
        yield


@contextmanager
def steps_taken():
    """Collect the names of the steps that do something in the block."""
    steps = {}
    with _at_first_call_in_each_step(steps.setdefault):
        yield steps
    steps.pop("send notices", None)  # It runs on a timer, and so in some stories only.


def broken(step):
    def fail(taken):
        if taken == step:
            raise ZeroDivisionError(MARKER)

    return _at_first_call_in_each_step(fail)
