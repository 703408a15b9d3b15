"""What is said of one row, like "calling the model, 12 s"."""

from typing import NamedTuple

from arta_core._model import status
from arta_core._model.rows import UNLABELLED, JobRow, Row, SessionRow
from arta_core._model.status import Phase
from arta_core._words.language import Language
from arta_core._words.names import WIDTH, label_in, safe_label
from arta_core._words.report import (
    due_in,
    is_overheard,
    is_stalled,
    is_waiting,
    moment,
    step_of,
    time_left,
)

_BAR_CELLS = 10
_OUTCOMES = {
    status.DONE: "outcome.done",
    status.FAILED: "outcome.failed",
    status.CANCELLED: "outcome.cancelled",
    status.INTERRUPTED: "outcome.interrupted",
}


class Phrases(NamedTuple):
    language: Language
    now: float
    width: int = WIDTH
    under_heading: bool = True  # A heading has said that the work runs or waits.

    def of(self, row: Row) -> str:
        parts = self._job(row) if isinstance(row, JobRow) else self._session(row)
        return self.language.join(parts)

    def label(self, text: str | None) -> str:
        return label_in(self.language, text, self.width)

    def progress(self, job: JobRow) -> str:
        """Return how far live work has come, like "3/10"."""
        if not status.is_live(job.phase) or not (job.total or job.done):
            return ""
        done = self.language.number(job.done or 0)
        if not job.total:
            return self.language.say("progress.so_far", done=done)
        return self.language.say("progress.of", done=done, total=self.language.number(job.total))

    def ending_details(self, row: Row) -> list[str]:
        """Return the host's note on work that has ended, and the step where it failed."""
        note = safe_label(row.note or "", self.width) if isinstance(row, JobRow) else ""
        step = self.label(step_of(row))
        return [note, step and self.language.say("state.last_step", step=step)]

    def _job(self, job: JobRow) -> list[str]:
        if status.is_unfinished(job.phase):
            return [self._progress_bar(job), self.label(step_of(job)), self._state(job)]
        key = "outcome.stopped" if job.stopped else _OUTCOMES.get(job.status)
        outcome = self.language.say(key) if key else safe_label(job.status, self.width)
        return [self._with_error(outcome, job), *self.ending_details(job), self._ago(job)]

    def _progress_bar(self, job: JobRow) -> str:
        progress = self.progress(job)
        if not (progress and job.total):
            return progress
        full = int(min(job.done or 0, job.total) / job.total * _BAR_CELLS)
        return f"{'▰' * full}{'▱' * (_BAR_CELLS - full)} {progress}"

    def _session(self, row: SessionRow) -> list[str]:
        say, task, step = self.language.say, self.label(row.task), self.label(step_of(row))
        # A kind of message, like "photo", is worth saying only when nothing better is known.
        named_task = "" if row.task in self.language.labels else task
        context, subject = (named_task, step) if step else ("", task or self.label(UNLABELLED))
        if row.status == status.INTERRUPTED and row.phase is Phase.FAILED:
            return [say("turn.interrupted", task=task or subject), self._ago(row)]
        if row.phase is Phase.FAILED or row.error:
            time = self._state(row) if is_waiting(row) else self._ago(row)
            return [context, self._with_error(say("turn.failed", task=subject), row), time]
        if row.phase is not Phase.ENDED:
            return [context, step or task, self._state(row)]
        if row.stopped:
            return [say("turn.stopped", task=subject), self._ago(row)]
        if row.status != status.IDLE:
            return [task, safe_label(row.status, self.width), self._ago(row)]
        if row.answered is not None:
            answered = say("turn.answered", time=self._since(row.answered))
            return ["" if is_overheard(row) else named_task, answered]
        return [task, say("turn.overheard") if is_overheard(row) else "", self._ago(row)]

    def _state(self, row: Row) -> str:
        """Return the time of work that has not ended, with its status if no heading gives that."""
        language, time = self.language, self._since(moment(row))
        if (due := due_in(row, self.now)) is not None:
            return language.say("state.due", time=language.time_until(due))
        if row.phase is Phase.QUEUED:
            return language.say("state.queued", time=time)
        if row.phase is Phase.STOPPING:
            return language.say("state.stopping")
        if is_stalled(row):
            return language.say("state.stalled", time=self._since(row.last))
        if (left := time_left(row, self.now)) is not None:
            return language.say("state.time_left", time=language.time_until(left))
        if self.under_heading:
            return time
        if is_waiting(row):
            return language.say("state.waiting", time=time)
        return language.say("state.running", time=time)

    def _with_error(self, what: str, row: Row) -> str:
        if not row.error:
            return what
        return self.language.say("state.error", what=what, error=safe_label(row.error, self.width))

    def _ago(self, row: Row) -> str:
        return self.language.say("state.ago", time=self._since(row.last))

    def _since(self, then: float) -> str:
        return self.language.duration(self.now - then)
