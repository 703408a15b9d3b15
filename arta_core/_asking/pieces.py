"""Pieces of unfinished work, which a person can stop or ask to be told about."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from arta_core._model.rows import JobRow, Row
from arta_core._model.status import is_unfinished
from arta_core._words import lists as wording
from arta_core._words.language import Reader


class Piece(NamedTuple):
    """One turn or job. For a turn, *row* is its session with the turn's task."""

    handle: str
    row: Row
    stoppable: bool
    job: str | None = None  # For a turn, the id of a job that runs in it.

    @property
    def label(self) -> str:
        return self.row.label if isinstance(self.row, JobRow) else self.row.task


def pieces_in(rows: Iterable[Row]) -> list[Piece]:
    pieces = []
    for row in rows:
        if not isinstance(row, JobRow):
            pieces += [
                Piece(turn.handle, row.showing(turn), turn.stoppable, turn.job)
                for turn in row.turns
            ]
        elif row.handle and is_unfinished(row.phase):
            pieces.append(Piece(row.handle, row, row.stoppable))
    return pieces


def said_once(pieces: Iterable[Piece]) -> list[Piece]:
    """Leave out each turn that runs a job which is among *pieces* itself."""
    pieces = list(pieces)
    job_ids = {piece.row.id for piece in pieces if isinstance(piece.row, JobRow)}
    return [piece for piece in pieces if piece.job not in job_ids]


def stoppable(pieces: Iterable[Piece]) -> list[Piece]:
    return said_once(piece for piece in pieces if piece.stoppable)


def names_of(pieces: Sequence[Piece], reader: Reader) -> list[str]:
    return wording.work_names([piece.row for piece in pieces], reader)
