from dataclasses import replace

import pytest

from arta_core import Origin
from tests.support import (
    ANA,
    ANA_IN_OPS,
    ANA_ON_DISCORD,
    BO,
    BO_IN_OPS,
    OLGA,
    PEOPLE,
    channels,
    speak,
)

HIDDEN = Origin("telegram:-1001", None, human="Admin", title="Ops")


@pytest.fixture
def busy(new_arta, clock):
    def make(**options):
        arta = new_arta(people=PEOPLE, operators=[OLGA.account], **options)
        for origin in (ANA, ANA_IN_OPS, ANA_ON_DISCORD, BO, BO_IN_OPS, HIDDEN):
            clock.now += 1
            with arta.turn(origin), arta.job(f"{origin.human} in {origin.channel}"):
                pass
        return arta

    return make


def labels(view):
    return [job.label for job in view.jobs]


async def test_in_private_a_person_sees_their_own(busy):
    view = await busy().elsewhere(ANA)
    assert channels(view) == ["discord:5001", "telegram:-1001"]
    assert labels(view) == ["Ana in discord:5001", "Ana in telegram:-1001", "Ana in telegram:10"]
    assert (view.here.instance_id, view.more, view.complete) == (ANA.instance_id, 0, True)


async def test_in_a_group_only_that_chat_and_topic_show(busy):
    arta = busy()
    view = await arta.elsewhere(ANA_IN_OPS)
    assert (channels(view), labels(view)) == ([], ["Ana in telegram:-1001"])
    assert not await arta.elsewhere(replace(ANA_IN_OPS, thread="7"))
    assert not await arta.in_channel(ANA.channel, ANA_IN_OPS)
    assert labels(await arta.talking_to(ANA.account, ANA_IN_OPS)) == ["Ana in telegram:-1001"]


async def test_private_says_who_reads_the_answer(busy):
    arta = busy()
    assert len((await arta.elsewhere(ANA_IN_OPS, private=True)).sessions) == 2
    assert channels(await arta.elsewhere(ANA, private=False)) == []
    assert channels(await arta.elsewhere(ANA_IN_OPS)) == []


async def test_searching_shows_a_stranger_nothing_of_others(busy):
    arta = busy()
    assert [s.human for s in (await arta.in_channel("telegram:-1001", BO)).sessions] == ["Bo"]
    view = await arta.talking_to(ANA.account, replace(BO, human="Ana"))
    assert (bool(view), view.more) == (False, 0)


async def test_an_operator_searches_everything_but_only_in_private(busy):
    arta = busy()
    assert not await arta.elsewhere(OLGA)
    assert [s.human for s in (await arta.in_channel("telegram:-1001", OLGA)).sessions] == [
        "Admin",
        "Bo",
        "Ana",
    ]
    assert len((await arta.talking_to("discord:900", OLGA)).sessions) == 3
    assert not await arta.in_channel("telegram:-1001", OLGA, private=False)
    assert "Bo" not in await arta.answer("all", OLGA, private=False)


async def test_a_link_makes_no_operator(busy):
    arta = busy()
    await arta.link(BO.account, OLGA.account)
    assert not await arta.talking_to(ANA.account, BO)
    assert await arta.answer("all", BO) == await arta.answer("help", BO)


async def test_a_hidden_sender_owns_nothing(busy):
    view = await busy().elsewhere(HIDDEN, private=True)
    assert (bool(view), view.here) == (False, None)
    assert view.as_text() == "Ask me in a private chat to see your other chats."


async def test_without_an_origin_it_says_that_it_cannot_tell(busy):
    arta = busy()
    view = await arta.elsewhere()
    assert (bool(view), view.complete) == (False, False)
    for text in (view.as_text(), await arta.answer(), await arta.elsewhere_tool()):
        assert "cannot tell" in text


async def test_visibility_all_shows_everything_anywhere(busy):
    arta = busy(visibility="all")
    view = await arta.elsewhere(BO_IN_OPS)
    assert (len(view.sessions), len(view.jobs)) == (5, 6)
    assert "Ana (discord:900) in Discord #general" in view.as_text()
    assert len((await arta.elsewhere()).sessions) == 6


async def test_a_view_holds_100_rows_with_running_work_first(new_arta, clock):
    arta = new_arta()
    with arta.turn(ANA_IN_OPS):
        for number in range(150):
            clock.now += 1
            speak(arta, Origin(f"c:{number}", ANA.account))
        for view in (await arta.elsewhere(ANA), await arta.everything(limit=500)):
            assert channels(view) == [ANA_IN_OPS.channel, *(f"c:{n}" for n in range(149, 50, -1))]
            assert view.more == 51
