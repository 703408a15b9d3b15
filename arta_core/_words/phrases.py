"""What is said of one row, like "calling the model, 12 s"."""

from typing import NamedTuple

from arta_core._model import status
from arta_core._model.rows import UNLABELLED, JobRow, Row, SessionRow
from arta_core._model.status import Phase
from arta_core._words.language import Language
from arta_core._words.names import WIDTH, label_in, safe_label
from arta_core._words.report import (
    Outcome,
    due_in,
    is_overheard,
    is_stalled,
    is_waiting,
    may_have_left_its_queue,
    moment,
    outcome_of,
    step_of,
    time_left,
)

_BAR_CELLS = 10
_IN_ENGLISH = {
    Outcome.FAILED: "its last step failed",
    Outcome.DONE_WITH_ERROR: "its last step failed",
    Outcome.STOPPED: "stopped",
    Outcome.CUT_SHORT: "cut short",
    Outcome.ERRED: "ended after an error",
    Outcome.ANSWERED: "answered",
    Outcome.ENDED: "ended",
}


def beyond_status(row: Row) -> str:
    """Return what its status leaves unsaid of how *row* ended, for a model or a terminal."""
    outcome = outcome_of(row)
    return "" if outcome is None or outcome == row.status else _IN_ENGLISH.get(outcome, "")


class Phrases(NamedTuple):
    language: Language
    now: float
    width: int = WIDTH
    under_heading: bool = True  # A heading has said that the work runs or waits.

    def of_job(self, job: JobRow) -> str:
        say, join = self.language.say, self.language.join
        if status.is_unfinished(job.phase) or is_waiting(job):
            return join([self._progress_bar(job), self.label(step_of(job)), self._state(job)])
        outcome = outcome_of(job)
        end = say(f"outcome.{outcome}") if outcome else safe_label(job.status, self.width)
        return join([self._with_error(end, job), *self.ending_details(job), self._ago(job)])

    def of_session(self, row: SessionRow, task: str) -> str:
        """Return what is said of a session. *task* is its turn's name, as on the turn's button."""
        return self.language.join(self._session(row, task))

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

    def _progress_bar(self, job: JobRow) -> str:
        progress = self.progress(job)
        if not (progress and job.total):
            return progress
        full = int(min(job.done or 0, job.total) / job.total * _BAR_CELLS)
        return f"{'▰' * full}{'▱' * (_BAR_CELLS - full)} {progress}"

    def _session(self, row: SessionRow, task: str) -> list[str]:
        say, step, outcome = self.language.say, self.label(step_of(row)), outcome_of(row)
        time = self._ago(row) if row.phase in (Phase.ENDED, Phase.FAILED) else self._state(row)
        # Beside a step, "activity" says nothing, unless a button bears that name.
        before_step = "" if task == self.label(UNLABELLED) and not row.stoppable else task
        match outcome:
            case Outcome.FAILED if step:
                failed = say("turn.step_failed", step=step)
                return [before_step, self._with_error(failed, row), time]
            case Outcome.ANSWERED:
                # The chat is news enough, beside a mere kind of message like "photo".
                is_plain = is_overheard(row) or not row.task or row.task in self.language.labels
                answered = say("turn.answered", time=self._since(row.answered or row.last))
                return ["" if is_plain else task, answered]
            case Outcome.ENDED:
                return [task, say("turn.ended", time=self._since(row.last))]
            case None if row.phase is not Phase.ENDED:
                return [before_step, step, time] if step else [task, time]
            case None if row.status != status.IDLE:
                return [task, safe_label(row.status, self.width), time]
            case None:
                return [task, say("turn.overheard") if is_overheard(row) else "", time]
            case _:
                return [self._with_error(say(f"turn.{outcome}", task=task), row), time]

    def _state(self, row: Row) -> str:
        """Return the time of work that has not ended, with its status if no heading gives that."""
        language, time = self.language, self._since(moment(row))
        if (due := due_in(row, self.now)) is not None:
            return language.say("state.due", time=language.time_until(due))
        if may_have_left_its_queue(row, self.now):
            return language.say("state.unstarted", time=time)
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
