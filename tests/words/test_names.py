"""A line, its button and its notice call one piece of work by one name."""

import asyncio
import cProfile
import pstats
import re
from contextvars import Context

import pytest

from arta_core._model.rows import work_in
from arta_core._model.status import Phase
from arta_core._words.answer import page_of, text_of
from arta_core._words.language import tags
from arta_core._words.lists import stop_labels, work_name, work_names
from arta_core._words.names import safe_name
from arta_core._words.notices import notice_text
from tests.support import ANA, ANA_IN_OPS, BO, adapter_for, units
from tests.words.scenes import NOW, Chat, group, job, reader, report, session, turn

QUEUED = {"status": "queued", "phase": Phase.QUEUED}
FAMILY = {"channel": "telegram:-2", "title": "Family"}


def lines(*rows, **fields):
    return text_of(report(*rows, **fields), 2000).splitlines()


def test_each_turn_of_a_chat_has_a_line_that_matches_its_button_and_its_notice():
    chat = session(
        turn("K7QX222", step="calling the model"),
        turn("M2PA222", **QUEUED),
        turn("ZZZZ222", "/export", last=NOW - 200),
    )
    works = work_in([chat])
    assert lines(chat) == [
        "Running",
        "• Telegram Ops: photo K7QX, calling the model, 2 min",
        "• Telegram Ops: /export, 2 min",
        "Coming up",
        "• Telegram Ops: photo M2PA, queued for 2 min",
    ]
    assert stop_labels(works, reader()) == ["Stop photo K7QX", "Stop photo M2PA", "Stop /export"]
    assert work_names(works, reader())[:2] == [
        "photo K7QX (Telegram Ops)",
        "photo M2PA (Telegram Ops)",
    ]
    answered = chat.showing(turn("K7QX222", status="idle", phase=Phase.ENDED, answered=NOW))
    notice = notice_text([answered], reader(), NOW, 2000, among=works)
    assert notice == "Answered: photo K7QX (Telegram Ops)"


def test_a_mark_does_not_depend_on_the_order_or_on_which_work_is_named():
    works = [job("AAAA222"), job("BBBB222", stoppable=False), job("CCCC222")]
    assert stop_labels(works[::-1], reader())[0] == "Stop Export CCCC"
    assert stop_labels(works[:1], reader(), among=works[:2]) == ["Stop Export AAAA"]
    assert work_name(works[0], reader(), among=works[:1]) == "Export (Telegram Ops)"


def test_handles_that_start_alike_show_as_much_as_tells_them_apart():
    works = [job("AAAAB22"), job("AAAAB23"), job("AAAAC22"), job("DDDD222")]
    marks = [label.split()[-1] for label in stop_labels(works, reader())]
    assert marks == ["AAAAB22", "AAAAB23", "AAAAC", "DDDD"]


def test_a_place_tells_work_apart_unless_it_can_get_a_button():
    works = [job("AAAA222", stoppable=False), job("BBBB222", stoppable=False, **FAMILY)]
    assert work_names(works, reader()) == ["Export (Telegram Ops)", "Export (Telegram Family)"]
    works[0] = works[0]._replace(stoppable=True)
    assert lines(*works)[1:] == [
        "• Export AAAA: 5 min (Telegram Ops)",
        "• Export BBBB: 5 min (Telegram Family)",
    ]


@pytest.mark.parametrize("tag", tags())
def test_labels_that_differ_only_past_the_end_of_a_button_are_marked_in_both_places(tag):
    who = reader(tag, button_width=30)
    works = [
        job(f"{c * 4}222", f"Export all invoices of the year 202{n}") for n, c in enumerate("AB")
    ]
    text = text_of(report(*works, reader=who), 2000)
    for label, mark in zip(stop_labels(works, who), ["AAAA", "BBBB"], strict=True):
        assert (mark in label, mark in text, units(label) <= 30) == (True, True, True)


def test_a_turn_that_can_be_stopped_has_a_line_beside_its_job_that_cannot():
    chat = session(turn("AAAA222", "/export", job="BBBB222"))
    assert lines(chat, job("BBBB222"))[1:] == ["• Export: 5 min (Telegram Ops)"]
    assert "• Telegram Ops: /export, 2 min" in lines(chat, job("BBBB222", stoppable=False))


def test_a_job_is_not_told_apart_from_the_turn_that_only_runs_it():
    rows = [session(turn("AAAA222", "Export", job="BBBB222")), job("BBBB222")]
    assert lines(*rows)[1:] == ["• Export: 5 min (Telegram Ops)"]
    assert stop_labels(rows[1:], reader(), among=work_in(rows)) == ["Stop Export"]


def test_a_turn_with_no_task_is_called_activity_only_where_a_button_or_nothing_else_names_it():
    def line(**fields):
        return lines(session(turn("AAAA222", "", **fields)))[1]

    assert line(step="thinking") == "• Telegram Ops: activity, thinking, 2 min"
    assert line(step="thinking", stoppable=False) == "• Telegram Ops: thinking, 2 min"
    assert line(stoppable=False) == "• Telegram Ops: activity, 2 min"


def test_a_failure_keeps_its_line_beside_a_message_that_is_queued():
    chat = session(status="failed", phase=Phase.FAILED)
    assert lines(chat._replace(turns=(turn("AAAA222", "/retry", **QUEUED),))) == [
        "Coming up",
        "• Telegram Ops: /retry, queued for 2 min",
        "Finished",
        "• Telegram Ops: photo failed, 2 min ago",
    ]


def test_other_peoples_work_shows_no_part_of_a_handle():
    theirs = {"account": BO.account, "human": "Bo"}
    chat = session(turn("AAAA222"), turn("BBBB222"), **theirs)
    text = "\n".join(lines(chat, job("CCCC222", **theirs), job("DDDD222", **theirs)))
    assert (text.count("•"), re.search("[A-D]{4}", text)) == (3, None)


def test_an_operators_command_stops_the_turn_that_its_line_names():
    chat = session(turn("AAAA222", "/export"), account=BO.account, human="Bo")
    chat = chat._replace(turns=(turn("BBBB222", **QUEUED), *chat.turns))
    page = page_of(report(chat, shows_handles=True), 1, 2000, "")
    assert page.endswith("Ops: /export, 2 min: /elsewhere stop AAAA222")


def test_a_strangers_text_is_cut_to_the_width_that_is_asked_for():
    assert safe_name("a" * 100, 60) == "a" * 59 + "…"


@pytest.mark.parametrize("chats", [1, 1000], ids=["in one chat", "in chats of one name"])
def test_naming_ten_times_the_work_takes_about_ten_times_the_calls(chats):
    def calls(count):
        works = [job(f"{n:07}", channel=f"telegram:-{10**9 + n % chats}") for n in range(count)]
        with cProfile.Profile() as profile:
            names, labels = work_names(works, reader()), stop_labels(works, reader())
            text_of(report(*works), 2000)
            notice_text(works, reader(), NOW, 2000)
        assert len(set(names)) == len(set(labels)) == count
        return pstats.Stats(profile).total_calls

    assert calls(1000) < 12 * calls(100)


async def test_the_buttons_of_a_real_answer_match_its_lines_and_the_list_to_stop_from(arta):
    adapter = adapter_for(arta, Chat(), stoppable=True)

    async def ask():
        return [await adapter.answer(args, ANA, private=True) for args in ("", "stop")]

    with adapter.turn(ANA_IN_OPS).running():
        queued = [adapter.turn(chat).queue() for chat in (ANA_IN_OPS, group(2, "Family"))]
        answer, choice = await asyncio.create_task(ask(), context=Context())  # Not as that turn.
    for drop in queued:
        drop()
    names = {button.label.removeprefix("Stop ") for button in answer.buttons}
    assert len(names) == 3
    assert set(re.findall(r": (text message \w+),", answer.text)) == names
    assert set(re.findall(r"• (text message \w+) ", choice.text)) == names
    assert set(choice.buttons) == set(answer.buttons)
    assert answer.text.count("queued for") == 2
