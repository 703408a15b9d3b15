"""Buttons. Each is a command typed in advance."""

import re
from collections.abc import Sequence

from arta_core._asking.asking import Asking
from arta_core._asking.pieces import Piece
from arta_core._model.platform import Button
from arta_core._model.status import Phase
from arta_core._words import lists as wording

_PREFIX = "arta:"
# A press can be forged, and so must not reach verbs like "forget", which no button offers.
_OFFERED = re.compile(r"stop [0-9A-Z]{1,16}|notify|all [0-9]{1,9}")


def button(asking: Asking, key: str, args: str) -> Button:
    return Button(asking.say(key), _PREFIX + args)


def stop_buttons(asking: Asking, pieces: Sequence[Piece], room: int) -> list[Button]:
    pieces = [piece for piece in pieces if piece.row.phase is not Phase.STOPPING][: max(room, 0)]
    labels = wording.stop_labels([piece.row for piece in pieces], asking.reader)
    return [
        Button(label, f"{_PREFIX}stop {piece.handle}")
        for label, piece in zip(labels, pieces, strict=True)
    ]


def command_in(data: object) -> str | None:
    """Return the arguments that a button's data stands for, or None if it is not ARTA's."""
    if not (isinstance(data, str) and data.startswith(_PREFIX)):
        return None
    args = data.removeprefix(_PREFIX)
    return args if _OFFERED.fullmatch(args) else "help"
