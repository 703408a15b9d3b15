import re
from contextlib import suppress
from dataclasses import replace

import pytest

from arta_core import Arta, Origin, Stopped
from arta_core._words.table import cells_of
from tests.support import ANA, ANA_IN_OPS, BO, BO_IN_OPS, OLGA, adapter_for, speak, units
from tests.words.scenes import PEOPLE, Chat, after, channel, group

NOTHING = "I know of no work for you elsewhere."


@pytest.fixture
def arta(clock):
    return Arta(people=PEOPLE, operators=[OLGA.account], clock=clock)


async def lines(arta, origin=ANA):
    return (await arta.elsewhere(origin)).as_text().splitlines()


async def prompt(arta):
    return (await arta.elsewhere(ANA)).as_prompt()


async def test_every_section_in_its_order(arta, clock):
    adapter = adapter_for(arta, Chat())
    with arta.job("Nightly backup", origin=ANA) as backup:
        backup.set_outcome("done", "412 files")
    clock.now += 3 * 3600 - 20 * 60
    with adapter.turn(ANA_IN_OPS).running():
        adapter.sent(answers=True)
    clock.now += 14 * 60
    with arta.job("Deploy api", origin=channel(1, "#ops, Acme")), arta.waiting("your approval"):
        clock.now += 60
        with suppress(TimeoutError), arta.turn(channel(2, "#general, Acme"), "/export"):
            raise TimeoutError
        clock.now += 300 - 12 - 108
        with arta.job("Export invoices", total=10, origin=channel(3, "#billing, Acme")) as export:
            for done in range(4):
                export.progress(done, step="uploading")
                clock.now += 36 * (done < 3)
            with arta.turn(group(2, "Family"), "text message"), arta.step("calling the model"):
                clock.now += 12
                arta.job("Daily digest", origin=ANA).set_queued(after(clock, 7190))
                text, block = await lines(arta), await prompt(arta)
    assert text == [
        "Waiting for you",
        "• Deploy api: your approval, 6 min (Discord #ops, Acme)",
        "Running",
        "• Export invoices: ▰▰▰▱▱▱▱▱▱▱ 3/10, uploading, about 4 min left (Discord #billing, Acme)",
        "• Telegram Family: text message, calling the model, 12 s",
        "Coming up",
        "• Daily digest: due in 2 h (Telegram direct chat)",
        "Finished",
        "• Discord #general, Acme: /export failed (TimeoutError), 5 min ago",
        "• Nightly backup: done, 412 files, 3 h ago (Telegram direct chat)",
        "Recent chats",
        "• Telegram Ops: answered 20 min ago",
    ]
    for fact in [
        'reason="your approval" for="6 min" needs="this person"',
        'time_left="about 4 min"',
        'step="calling the model" for="12 s"',
        'due_in="2 h"',
        'error="TimeoutError"',
        'note="412 files"',
        'answered="20 min ago"',
    ]:
        assert fact in block


async def test_what_is_cut_is_the_least_important_and_not_the_last_section(arta, clock):
    with arta.turn(ANA_IN_OPS, "/export"):
        arta.fail()
    clock.now += 60
    for number in range(30):
        arta.job(f"Digest {30 - number}", origin=ANA).set_queued(after(clock, 3600 * (30 - number)))
        speak(arta, group(number))
    assert (await arta.elsewhere(ANA)).as_text(132).splitlines() == [
        "Coming up",
        "• Digest 1: due in 1 h (Telegram direct chat)",
        "Finished",
        "• Telegram Ops: /export failed, 1 min ago",
        "and 59 more",
    ]


async def test_a_turn_that_only_runs_a_job_has_no_line_while_it_runs_or_after(arta):
    with suppress(KeyError), arta.turn(ANA_IN_OPS, "/export"), arta.job("Export"):
        assert await lines(arta) == ["Running", "• Export: 0 s (Telegram Ops)"]
        assert "session" not in await prompt(arta)
        raise KeyError
    assert await lines(arta) == ["Finished", "• Export: failed (KeyError), 0 s ago (Telegram Ops)"]


async def test_a_turn_that_fails_after_its_job_is_done_has_its_own_line(arta):
    with suppress(KeyError), arta.turn(ANA_IN_OPS, "/export"):
        with arta.job("Export"):
            pass
        raise KeyError
    assert (await lines(arta))[1:] == [
        "• Telegram Ops: /export failed (KeyError), 0 s ago",
        "• Export: done, 0 s ago (Telegram Ops)",
    ]


async def test_a_chat_that_saw_only_the_command_is_not_said_or_counted(arta):
    await arta.answer("", ANA_IN_OPS)
    view = await arta.elsewhere(ANA)
    assert (len(view.sessions), view.as_text(), view.as_prompt()) == (1, NOTHING, "")
    with arta.turn(ANA):
        assert await arta.elsewhere_tool() == NOTHING


async def test_an_answer_a_silence_and_chatter_each_read_differently(arta, clock):
    adapter = adapter_for(arta, platform := Chat())
    answered, silent, chatter = group(1, "A"), group(2, "B"), group(3, "C")
    with adapter.turn(answered).running():
        adapter.sent(answers=True)
    platform.chatter |= {answered, chatter}
    for origin in (answered, silent, chatter):
        clock.now += 60
        with adapter.turn(origin).running():
            pass
    assert (await lines(arta))[1:] == [
        "• Telegram C: text message, not addressed to me, 0 s ago",
        "• Telegram B: text message, ended 1 min ago",
        "• Telegram A: answered 3 min ago",
    ]


async def test_a_caught_error_shows_its_step_and_its_class(arta):
    with arta.turn(ANA_IN_OPS, "/ask"), suppress(OSError), arta.step("calling the model"):
        raise OSError
    assert await lines(arta) == [
        "Finished",
        "• Telegram Ops: /ask, calling the model failed (OSError), 0 s ago",
    ]
    assert 'step="calling the model" error="OSError"' in await prompt(arta)


async def test_work_reads_stopping_until_it_has_stopped(arta):
    with suppress(Stopped), arta.job("Export", origin=ANA_IN_OPS, stoppable=True) as job:
        await arta.stop(job.id)
        assert await lines(arta) == ["Running", "• Export: stopping (Telegram Ops)"]
        job.progress(1)
    assert await lines(arta) == ["Finished", "• Export: stopped, 0 s ago (Telegram Ops)"]


async def test_a_stall_is_as_long_as_the_silence(arta, clock):
    with arta.turn(ANA_IN_OPS, "photo"):
        clock.now += 100
        with arta.step("thinking"):
            clock.now += 1800
            text, block = await lines(arta), await prompt(arta)
    assert text[1] == "• Telegram Ops: photo, thinking, stalled, no sign of life for 30 min"
    assert 'silent_for="30 min"' in block


async def test_an_inferred_wait_does_not_claim_to_be_for_the_reader(arta):
    adapter = adapter_for(arta, Chat())
    with adapter.turn(ANA_IN_OPS).running(), adapter.waiting():
        assert await lines(arta) == ["Waiting", "• Telegram Ops: text message, 0 s"]
        assert "needs=" not in await prompt(arta)


async def test_time_left_goes_when_progress_dries_up(arta, clock):
    with arta.job("Export", total=100, origin=ANA) as job:
        for done in range(5):
            clock.now += 10
            job.progress(done)
        assert "4/100, about 16 min left" in (await lines(arta))[1]
        clock.now += 30
        assert "4/100, 1 min" in (await lines(arta))[1]


async def test_time_in_a_queue_counts_from_when_it_was_due_and_is_not_running_time(arta, clock):
    job = arta.job("Export", origin=ANA_IN_OPS)
    job.set_queued(after(clock, 3600))
    clock.now += 3720
    assert await lines(arta) == ["Coming up", "• Export: queued for 2 min (Telegram Ops)"]
    async with job:
        clock.now += 5
        assert await lines(arta) == ["Running", "• Export: 5 s (Telegram Ops)"]


async def test_progress_goes_with_the_end(arta):
    with arta.job("Deploy", origin=ANA_IN_OPS) as job:
        job.progress(2, 3, "rolling out")
    view = await arta.elsewhere(ANA)
    assert view.as_text() == "Finished\n• Deploy: done, 0 s ago (Telegram Ops)"
    assert "rolling" not in view.as_prompt()
    assert cells_of(view._report().rows, 0)[0].what == "Deploy"


async def test_a_job_in_no_chat_has_no_place(arta):
    with arta.job("Backup"):
        assert (await arta.everything()).as_text() == "Running\n• Backup: 0 s"


@pytest.mark.parametrize("status", ["on a break", "waiting", "stalled", "interrupted"])
async def test_a_status_of_the_hosts_own_is_only_text(clock, status):
    arta = Arta(visibility="all", clock=clock)
    arta.register("one", channel="irc:#ops", human="unknown", task="triage")
    arta.update("one", status=status)
    heading, line = await lines(arta)
    assert (heading, line.partition(": ")[2]) == ("Recent chats", f"triage, {status}, 0 s ago")


async def test_a_message_queued_in_this_very_chat_shows(arta, clock):
    still_queued = adapter_for(arta, Chat()).turn(ANA).queue()
    clock.now += 5
    assert await lines(arta) == [
        "Coming up",
        "• Here: text message, queued for 5 s",
        "That is all I know of.",
    ]
    assert 'status="queued" for="5 s" chat="this chat"' in await prompt(arta)
    still_queued()


async def test_a_wait_in_this_very_group_shows_beside_the_hint(arta):
    with arta.turn(ANA_IN_OPS, "/deploy"):
        arta.set_waiting("your approval")
    assert await lines(arta, ANA_IN_OPS) == [
        "Waiting for you",
        "• Here: /deploy, your approval, 0 s",
        "Ask me in a private chat to see your other chats.",
    ]


async def test_other_peoples_shared_jobs_come_last_with_only_a_name(arta):
    with arta.job("Mine", origin=ANA_IN_OPS):
        pass
    with arta.job("Deploy", origin=BO_IN_OPS, shared=True), arta.waiting("a secret"):
        assert (await lines(arta, ANA_IN_OPS))[:-1] == [
            "Finished",
            "• Mine: done, 0 s ago (Telegram Ops)",
            "Other people's work",
            "• Deploy: waiting for 0 s (Bo in Telegram Ops)",
        ]


async def test_an_operators_page_has_the_command_that_stops_each_job_however_long(arta):
    origin = replace(BO_IN_OPS, title="😀" * 128)
    with arta.job("😀" * 200, origin=origin, stoppable=True), arta.job("Not this"):
        with arta._context.outside_work():  # A stop never takes the job that it is asked in.
            owners_list = await arta.answer("stop", BO)
        page = await arta.answer("all", OLGA, limit=400)
    assert units(page) <= 400
    (command,) = re.findall("/elsewhere stop .+", page)
    assert owners_list.endswith(command)


async def test_only_operators_get_handles(clock):
    arta = Arta(visibility="all", allow=[ANA.account], clock=clock)
    with arta.job("Export", origin=BO_IN_OPS, stoppable=True):
        assert "stop" not in await arta.answer("all", ANA)


@pytest.mark.parametrize(
    ("origins", "places"),
    [
        (
            [channel(115001, "#general, Acme"), channel(225001, "#general, Acme")],
            ["Discord #general, Acme, id 115001", "Discord #general, Acme, id 225001"],
        ),
        (
            [group(1000000123, "Ops"), group(1000000456, "Ops"), group(7, "Family")],
            ["Telegram Ops, id …0123", "Telegram Ops, id …0456", "Telegram Family"],
        ),
        (
            [group(1, "Ops / Bugs", thread="7"), group(1, "Ops", thread="8")],
            ["Telegram Ops / Bugs", "Telegram Ops, topic 8"],
        ),
        (
            [group(1, "Ops / Bugs", thread="7"), group(1, "Ops / Bugs", thread="8")],
            ["Telegram Ops / Bugs, id 7", "Telegram Ops / Bugs, id 8"],
        ),
        (
            [replace(ANA, thread="7", title="Trip"), replace(ANA, thread="8")],
            ["Telegram direct chat / Trip", "Telegram direct chat, topic 8"],
        ),
        (
            [replace(ANA, via="telegram:1"), replace(ANA, via="telegram:2")],
            ["Telegram direct chat, id 1", "Telegram direct chat, id 2"],
        ),
        (
            [Origin("slack:T/C", "slack:T/U", title="#ops", thread="1712345678.000100")],
            ["Slack #ops, thread"],
        ),
        ([group(1, "#tag")], ["Telegram \N{FULLWIDTH NUMBER SIGN}tag"]),
    ],
)
async def test_no_two_places_read_alike(arta, origins, places):
    speak(arta, *origins)
    shown = [line[2:].partition(": ")[0] for line in (await lines(arta))[1:]]
    assert sorted(shown) == sorted(places)
    block = await prompt(arta)
    assert all(f'chat="{place}"' in block for place in places)


async def test_a_chat_of_the_readers_own_platform_is_a_link_but_not_for_a_model(arta):
    adapter_for(arta, Chat("discord", links=True))
    speak(arta, channel(1, "#ops thread, Acme"), channel(2, None, private=True), ANA_IN_OPS)
    view = await arta.elsewhere(channel(3, None, private=True))
    places = {line[2:].partition(": ")[0] for line in view.as_text().splitlines()[1:]}
    assert places == {"<#1>", "Discord direct chat", "Telegram Ops"}
    assert 'chat="Discord #ops thread, Acme"' in view.as_prompt()
    assert "<#" not in await arta.answer("", ANA)


async def test_a_platform_that_cannot_name_a_chat_does_not_fail_the_host(
    arta, mocker, expect_faults
):
    platform = Chat("telegram")
    mocker.patch.object(platform, "chat_link", side_effect=KeyError)
    adapter_for(arta, platform)
    speak(arta, ANA_IN_OPS)
    assert "Telegram Ops" in (await arta.elsewhere(ANA)).as_text()
