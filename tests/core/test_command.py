import re
from dataclasses import replace

import pytest

from arta_core import Arta, Origin
from tests.support import (
    ANA,
    ANA_IN_OPS,
    ANA_ON_DISCORD,
    BO,
    OLGA,
    PEOPLE,
    channels,
    speak,
    statuses,
    tasks,
    units,
)


async def test_the_answer_as_a_whole(clock):
    arta = Arta(people=PEOPLE, clock=clock)
    with pytest.raises(TimeoutError), arta.job("Nightly backup", origin=ANA):
        raise TimeoutError
    clock.now += 3 * 3600 - 300
    speak(arta, ANA_IN_OPS, task="photo")
    clock.now += 180
    with arta.job("Export invoices", total=10, origin=ANA_ON_DISCORD) as job:
        job.progress(3, step="uploading")
        clock.now += 80
        with arta.turn(ANA, task="text message"):
            clock.now += 28
            with arta.turn(ANA_ON_DISCORD, task="text message"):
                clock.now += 12
                reply = await arta.answer("", ANA)
    assert reply.splitlines() == [
        "Running",
        "• Here: text message, 40 s",
        "• Discord #general: text message, 12 s",
        "• Export invoices: ▰▰▰▱▱▱▱▱▱▱ 3/10, uploading, 2 min (Discord #general)",
        "Finished",
        "• Nightly backup: failed (TimeoutError), 3 h ago (Telegram direct chat)",
        "Recent chats",
        "• Telegram Ops: photo, ended 5 min ago",
    ]


async def test_the_command_opens_a_session_but_is_no_turn(new_arta):
    arta = new_arta()
    await arta.answer("forget", BO)
    await arta.answer("help", ANA)
    assert (tasks(arta), statuses(arta)) == (["/elsewhere"], ["idle"])
    with arta.turn(ANA, task="photo"):
        arta.fail()
    assert (await arta.answer("", ANA)).startswith("Finished\n• Here: photo failed")
    assert (tasks(arta), statuses(arta)) == (["photo"], ["failed"])


async def test_a_group_answer_is_the_same_whatever_is_elsewhere(arta):
    before = await arta.answer("", ANA_IN_OPS)
    speak(arta, ANA)
    assert (
        before
        == await arta.answer("", ANA_IN_OPS)
        == "Ask me in a private chat to see your other chats."
    )


async def test_an_empty_answer_mentions_linking_only_with_a_shared_store(new_arta):
    arta = new_arta()
    reply = await arta.answer("", ANA)
    assert reply.startswith("I know of no work for you")
    assert ("link" in reply) == arta._backend.shared


@pytest.mark.parametrize("args", ["help", "HELP me", "all", "all 0", "forget it", "x" * 10**6])
async def test_anything_else_gets_the_usage_with_the_account_only_in_private(arta, args):
    private, group = await arta.answer(args, ANA), await arta.answer(args, ANA_IN_OPS)
    assert private == f"{group}\nYour account is telegram:10"
    assert "/elsewhere forget" in group


@pytest.mark.parametrize("limit", [400, 2000, 4096])
async def test_pages_skip_no_row_however_long_the_names(new_arta, limit):
    arta = new_arta(operators=[OLGA.account])
    speak(arta, OLGA)
    for number in range(45):
        origin = Origin(f"irc:{number}", f"irc:{number}", human="😀" * 128, title="😀" * 128)
        speak(arta, origin, task=f"n{number}. " + "😀" * 200)
    seen, page, reply = [], 0, "more"
    while "more" in reply:
        page += 1
        reply = await arta.answer(f"all {page}", OLGA, limit=limit)
        assert units(reply) <= limit
        seen += re.findall(r"n(\d+)\. ", reply)
    assert sorted(map(int, seen)) == list(range(45))
    assert "no chats or jobs" in await arta.answer("all 999999999", OLGA)


async def test_forget_drops_what_is_quiet_and_only_this_accounts(new_arta):
    arta = new_arta(people=PEOPLE)
    speak(arta, ANA, BO, ANA_ON_DISCORD)
    with arta.job("Finished", origin=ANA):
        pass
    with arta.turn(ANA_IN_OPS), arta.job("Running"):
        await arta.answer("Forget", ANA)
        view = await arta.everything()
    assert sorted(channels(view)) == ["discord:5001", "telegram:-1001", "telegram:11"]
    assert [job.label for job in view.jobs] == ["Running"]


async def test_two_topics_never_look_alike(arta):
    speak(arta, replace(ANA_IN_OPS, thread="7"), replace(ANA_IN_OPS, thread="8"))
    rows = (await arta.answer("", ANA)).splitlines()[1:]
    assert [row.partition(":")[0] for row in rows] == [
        "• Telegram Ops, topic 8",
        "• Telegram Ops, topic 7",
    ]
