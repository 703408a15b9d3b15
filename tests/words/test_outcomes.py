"""Each way to end has its line, its notice, and its form for a model and for a terminal."""

import pickle
import re

import pytest

from arta_core._model.status import Phase
from arta_core._words.answer import text_of
from arta_core._words.language import tags
from arta_core._words.notices import notice_text
from arta_core._words.table import cells_of
from arta_core._words.view import view_of
from tests.words.scenes import NOW, job, reader, report, session, turn

RAISED = {"step": "calling the model", "error": "KeyError"}
# Each row, with its line, its notice, a part of its line in the prompt, and its cell in a table.
OUTCOMES = {
    "failed": (
        session(status="failed", phase=Phase.FAILED, error="KeyError", answered=NOW - 130),
        "Telegram Ops: photo failed (KeyError), 2 min ago",
        "Failed: photo (Telegram Ops), KeyError",
        'status="failed"',
        "",
    ),
    "ended on a step that raised": (
        session(phase=Phase.FAILED, **RAISED),
        "Telegram Ops: photo, calling the model failed (KeyError), 2 min ago",
        "Failed: photo (Telegram Ops), KeyError, last step: calling the model",
        'status="idle" outcome="its last step failed" step="calling the model" error="KeyError"',
        "its last step failed",
    ),
    "stopped": (
        session(stopped=True, answered=NOW - 130),
        "Telegram Ops: photo stopped, 2 min ago",
        "Stopped: photo (Telegram Ops)",
        'status="stopped"',
        "stopped",
    ),
    "cut short": (
        session(phase=Phase.FAILED, cut_short=True, answered=NOW - 130),
        "Telegram Ops: photo cut short, 2 min ago",
        "Cut short: photo (Telegram Ops)",
        'outcome="cut short"',
        "cut short",
    ),
    "logged an error": (
        session(phase=Phase.FAILED, erred=True, error="KeyError", answered=NOW - 130),
        "Telegram Ops: photo ended after an error (KeyError), 2 min ago",
        "Ended after an error: photo (Telegram Ops), KeyError",
        'outcome="ended after an error" error="KeyError"',
        "ended after an error",
    ),
    "logged an error, and left a conversation open": (
        session(status="waiting", phase=Phase.LEFT_WAITING, inferred=True, erred=True),
        "Telegram Ops: photo ended after an error, 2 min",
        "Ended after an error: photo (Telegram Ops)",
        'status="waiting" outcome="ended after an error"',
        "ended after an error",
    ),
    "answered": (
        session(answered=NOW - 130),
        "Telegram Ops: answered 2 min ago",
        "Answered: photo (Telegram Ops)",
        'status="idle" answered="2 min ago" outcome="answered"',
        "answered",
    ),
    "ended": (
        session(),
        "Telegram Ops: photo, ended 2 min ago",
        "Ended: photo (Telegram Ops)",
        'status="idle" outcome="ended"',
        "ended",
    ),
    "lost": (
        session(turn("AAAAAAA")).interrupted(),
        "Telegram Ops: photo interrupted, 2 min ago",
        "Lost contact: photo (Telegram Ops). I will tell you if I hear how it ends.",
        'status="interrupted"',
        "",
    ),
    "a job that is done": (
        job("AAAAAAA", status="done", phase=Phase.ENDED, step="uploading"),
        "Export: done, 2 min ago (Telegram Ops)",
        "Done: Export (Telegram Ops)",
        'status="done" chat=',
        "",
    ),
    "a job that is done after its step raised": (
        job("AAAAAAA", status="done", phase=Phase.ENDED, **RAISED),
        "Export: done, but with an error (KeyError), last step: calling the model, 2 min ago "
        "(Telegram Ops)",
        "Done, but with an error: Export (Telegram Ops), KeyError, last step: calling the model",
        'status="done" outcome="its last step failed" step="calling the model" error="KeyError"',
        "its last step failed",
    ),
    "a job that is cancelled after its step raised": (
        job("AAAAAAA", status="cancelled", phase=Phase.ENDED, **RAISED),
        "Export: cancelled (KeyError), last step: calling the model, 2 min ago (Telegram Ops)",
        "Cancelled: Export (Telegram Ops), KeyError, last step: calling the model",
        'status="cancelled" step="calling the model" error="KeyError"',
        "",
    ),
    "a job that ended awaiting approval": (
        job("AAAAAAA", status="waiting", phase=Phase.LEFT_WAITING, step="your approval"),
        "Export: your approval, 2 min (Telegram Ops)",
        "Waiting for you: Export (Telegram Ops), your approval",
        'status="waiting" reason="your approval" for="2 min" needs="this person"',
        "",
    ),
}
ROWS = [row for row, *_ in OUTCOMES.values()]


@pytest.mark.parametrize("name", OUTCOMES)
def test_an_outcome_reads_the_same_everywhere(name):
    row, line, notice, in_prompt, cell = OUTCOMES[name]
    view = pickle.loads(pickle.dumps(view_of(report(row), 0, complete=True)))
    assert view.as_text().splitlines()[1:] == [f"• {line}"]
    assert notice_text([row], reader(), NOW, 2000) == notice
    assert in_prompt in view.as_prompt()
    assert "handle=" not in view.as_prompt()
    assert cells_of([row], NOW)[0].outcome == cell


@pytest.mark.parametrize("tag", tags())
def test_each_outcome_has_words_of_its_own_in_every_language(tag):
    rows = [row._replace(error="KeyError", step=None) if row.error else row for row in ROWS]
    del rows[5], rows[1]  # These differ from others only in a wait and in a step.
    rows += [row._replace(error=None) for row in rows if row.error and row.label == "photo"]
    assert len({text_of(report(row, reader=reader(tag)), 2000) for row in rows}) == len(rows)
    assert len({notice_text([row], reader(tag), NOW, 2000) for row in rows}) == len(rows)


@pytest.mark.parametrize("tag", tags())
def test_no_turn_is_called_done_in_any_language(tag):
    done = reader(tag).say("notice.done", work="").strip()
    for row in (row for row in ROWS if row.label == "photo"):
        assert not notice_text([row], reader(tag), NOW, 2000).lstrip("\u200f").startswith(done)


@pytest.mark.parametrize("tag", tags())
def test_a_place_has_a_capital_only_at_the_start_of_a_line(tag):
    direct = {"direct": True, "title": None}
    rows = job("AAAAAAA", **direct), session(**direct)
    _, of_job, _, of_chat = text_of(report(*rows, reader=reader(tag)), 2000).splitlines()
    in_brackets = re.search(r"[(\uff08]\W*(.+)", of_job)[1]
    assert in_brackets.startswith("Telegram") or not in_brackets[0].isupper()
    assert not of_chat[2].islower()


def test_a_notice_tells_only_the_latest_of_work_that_it_is_given_twice():
    running = job("AAAAAAA")
    done = running._replace(status="done", phase=Phase.ENDED, last=NOW)
    works = [done, running.interrupted(), session(), session()]
    assert notice_text(works, reader(), NOW, 2000).splitlines() == [
        "Done: Export (Telegram Ops)",
        "Ended: photo (Telegram Ops)",
    ]


@pytest.mark.parametrize("end", [{"stopped": True}, {"cut_short": True, "phase": Phase.FAILED}])
def test_a_job_that_was_done_does_not_hide_that_its_turn_never_finished(end):
    done = job("AAAAAAA", status="done", phase=Phase.ENDED)
    cancelled = done._replace(status="cancelled", stopped="stopped" in end)
    assert "photo" in text_of(report(done, session(job=done.id, **end)), 2000)
    assert "photo" not in text_of(report(cancelled, session(job=done.id, **end)), 2000)


def test_a_retry_is_queued_from_when_it_was_due():
    retry = job("AAAAAAA", status="queued", phase=Phase.QUEUED, since=NOW - 200, due=NOW - 5)
    assert "queued for 5 s" in text_of(report(retry), 2000)
    assert "queued for 3 min" in text_of(report(retry._replace(due=None)), 2000)
