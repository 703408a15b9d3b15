import pickle
import re

import pytest

from arta_core._model.status import Phase
from arta_core._words.answer import text_of
from arta_core._words.prompt import prompt_of
from arta_core._words.view import view_of
from tests.support import ANA, ANA_IN_OPS, BO
from tests.words.scenes import job, report, session, turn


def handles(prompt):
    return re.findall(r'handle="(\w+)" stoppable="(\w+)"', prompt)


def test_each_piece_of_the_askers_unfinished_work_has_its_handle_and_nothing_else_has():
    rows = [
        session(turn("AAAAAAA"), turn("BBBBBBB", stoppable=False)),
        job("CCCCCCC", status="queued", phase=Phase.QUEUED),
        job("DDDDDDD", status="done", phase=Phase.ENDED),
        job("EEEEEEE", account=BO.account),
        session(turn("FFFFFFF"), id="other", account=BO.account),
        job("GGGGGGG", account=None),
    ]
    prompt = prompt_of(report(*rows), 4000)
    assert handles(prompt) == [("AAAAAAA", "yes"), ("BBBBBBB", "no"), ("CCCCCCC", "yes")]
    assert not re.search("[D-G]{4}", prompt)


def test_the_asking_turn_is_left_out_but_not_the_others_of_its_chat():
    here = session(turn("AAAAAAA", "text message"), turn("BBBBBBB", "/research"))
    view = view_of(report(here=here, asking="AAAAAAA"), 0, complete=True)
    for each in (view, pickle.loads(pickle.dumps(view))):
        assert each.as_prompt().splitlines()[2:-1] == [
            'session task="/research" status="active" for="2 min" chat="this chat" '
            'handle="BBBBBBB" stoppable="yes" updated="2 min ago"'
        ]
        assert each.as_text() == "Running\n• Here: /research, 2 min\nThat is all I know of."


def test_the_asking_turn_alone_is_no_work():
    alone = report(here=session(turn("AAAAAAA")), asking="AAAAAAA")
    assert prompt_of(alone, 1500) == ""
    assert text_of(alone, 2000) == "I know of no work for you elsewhere."


def test_a_job_of_the_asking_turn_is_work():
    here = session(turn("AAAAAAA", job="BBBBBBB"))
    prompt = prompt_of(report(job("BBBBBBB"), here=here, asking="AAAAAAA"), 1500)
    assert handles(prompt) == [("BBBBBBB", "yes")]


@pytest.mark.parametrize("jobs", [0, 50])
async def test_in_a_group_it_says_that_other_chats_are_not_shown(arta, jobs):
    for number in range(jobs):
        arta.job(f"Export {number}", origin=ANA_IN_OPS).set_queued()
    with arta.turn(ANA_IN_OPS):
        for prompt in ((await arta.elsewhere()).as_prompt(200), await arta.elsewhere_tool()):
            assert "note: Other chats are not shown here" in prompt
    assert "note:" not in (await arta.elsewhere(ANA)).as_prompt()
