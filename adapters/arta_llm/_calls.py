"""One call to a model, as a step in each attached Arta. No fault leaves this module."""

from collections.abc import Iterable

from arta_core import Arta
from arta_core._live.context import Step, begin_step
from arta_core._model.errors import Faults

LABEL = "calling the model"

# Pieces come in bursts, and a sign of life takes a lock and goes to the store. So a piece that
# comes within this many seconds of its work's last sign shares that one.
SAME_MOMENT = 0.05


class Observer:
    """One attachment of one Arta."""

    def __init__(self, arta: Arta) -> None:
        self.arta = arta
        self.faults = Faults("arta_llm", arta._registry.count_fault)
        self.now = arta._registry.now
        self.noting_a_piece = self.faults.contained("note a piece of a reply")


class Call:
    """It belongs to the work that made the request, whichever task or thread reads the reply."""

    __slots__ = ("_is_closed", "_steps", "faults", "is_awaited", "is_decoded")

    def __init__(self, steps: list[tuple[Step, Observer]]) -> None:
        self._steps = steps
        self.faults = steps[0][1].faults  # For a fault that is no one Arta's own.
        self.is_decoded = False  # The SDK makes pieces of the reply. Else the host reads bytes.
        self.is_awaited = False  # The host is waiting for the next piece.
        self._is_closed = False

    def piece_arrived(self) -> None:
        self.is_awaited = False
        for step, observer in self._steps:
            with observer.noting_a_piece:
                if observer.now() - step.work.last >= SAME_MOMENT:
                    step.sign_of_life()
        if self._is_closed:
            self.end()

    def response_closed(self) -> None:
        # An SDK closes the response before an error leaves its stream. So while a piece is
        # awaited, the end is left to whoever awaits it, or the error would be lost.
        self._is_closed = True
        if not self.is_awaited:
            self.end()

    def end(self, error: BaseException | None = None) -> None:
        """End it; a second call does nothing. A finalizer may call this."""
        steps, self._steps = self._steps, []
        for step, observer in steps:
            with observer.faults.contained("end a model call"):
                step.end(error)


def begin_call(observers: Iterable[Observer]) -> Call | None:
    """Begin a call, unless the running code is in no turn or job of any of the *observers*."""
    steps = []
    for observer in observers:
        with observer.faults.contained("begin a model call"):
            if step := begin_step(observer.arta._context, LABEL):
                steps.append((step, observer))
    return Call(steps) if steps else None
