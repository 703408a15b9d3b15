"""The message that tells a person that their work has ended, has stalled or needs them."""

from collections.abc import Sequence

from arta_core._model import status
from arta_core._model.rows import JobRow, Row
from arta_core._words.language import Reader
from arta_core._words.lists import Frame, Line, work_names
from arta_core._words.names import safe_label
from arta_core._words.phrases import Phrases
from arta_core._words.report import Outcome, is_stalled, is_waiting, outcome_of, worth_saying
from arta_core._words.text import clip

_ROOM_FOR_COUNT = 30  # For "and 12 more".


def notice_text(
    works: Sequence[Row], reader: Reader, now: float, limit: int, among: Sequence[Row] = ()
) -> str:
    """Return one message with a line for each piece of work, the most urgent first.

    *among* is the reader's other work, from which these are told apart.
    """
    works = sorted(worth_saying(_latest_of_each(works)), key=status.rank, reverse=True)
    room = limit if len(works) == 1 else max(limit - _ROOM_FOR_COUNT, 1)
    named = zip(works, work_names(works, reader, among), strict=True)
    lines = (Line(clip(_line(work, name, reader, now), room)) for work, name in named)
    return clip(Frame(reader.language).fit(lines, len(works), limit), limit)


def _latest_of_each(works: Sequence[Row]) -> list[Row]:
    latest = {
        work.id if isinstance(work, JobRow) else (work.agent, work.id, work.handle): work
        for work in sorted(works, key=lambda work: work.last)
    }
    return list(latest.values())


def _line(work: Row, name: str, reader: Reader, now: float) -> str:
    language, phrases = reader.language, Phrases(reader.language, now)
    details = [safe_label(work.error or "")]
    outcome = outcome_of(work)
    if is_waiting(work) and not (work.inferred and outcome):  # An error is more news than a guess.
        news = "notice.waiting" if work.inferred else "notice.waiting_for_you"
        details.append(phrases.label(work.step))
    elif is_stalled(work):
        news = "notice.stalled"
        details.append(language.say("notice.silent", time=language.duration(now - work.last)))
    elif status.is_unfinished(work.phase):
        news = "notice.unfinished"  # It has moved on since the notice fell due.
    else:
        news = f"notice.{outcome or Outcome.ENDED}"
        details += phrases.ending_details(work)
    return language.say(news, work=language.join([name, *details]))
