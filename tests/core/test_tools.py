"""The tools with which a model acts. None reaches further than its person could."""

import copy
import re

import pytest

from arta_core import Arta
from tests.chat import Chat, Running
from tests.support import ANA, ANA_IN_OPS, BO, BO_IN_OPS, HOSTILE, OLGA, senders_rest, tasks


async def handles(arta):
    return re.findall(r'handle="(\w+)"', await arta.elsewhere_tool())


async def research(arta, origin=ANA_IN_OPS, **options):
    running = await Running(arta.job("Research", origin=origin, **{"stoppable": True} | options))
    running.handle = running.block._work.handle
    return running


async def test_a_model_is_told_of_work_asks_for_a_notice_and_stops_it(new_arta):
    arta = new_arta()
    chat, running = Chat(arta), await research(arta)
    async with arta.turn(ANA, stoppable=True):
        (handle,) = await handles(arta)
        assert "I will tell you" in await copy.deepcopy(arta.notify_tool)(handle)
        assert await arta.stop_tool(handle) == "Stopped Research (Telegram Ops)."
    assert (await running.result(), (await chat.notice())[1][:7]) == ("stopped", "Stopped")


async def test_the_prompt_has_the_askers_other_turns_in_this_chat_but_not_the_asking_one(arta):
    first = await Running(arta.turn(ANA, "first", stoppable=True))
    async with arta.turn(ANA, "second", stoppable=True):
        prompt, own = await arta.elsewhere_tool(), arta._asking()
        assert ("first" in prompt, "second" in prompt) == (True, False)
        assert (await arta.stop_tool(own)).startswith("Nothing was done")
        assert (await arta.stop_tool(*await handles(arta))).startswith("Stopped first")
    assert await first.result() == "stopped"


@pytest.mark.parametrize("asker", [BO, BO_IN_OPS, OLGA, ANA_IN_OPS])
@pytest.mark.parametrize("visibility", ["own", "all"])
async def test_no_argument_reaches_anothers_work_or_in_a_group_work_elsewhere(
    clock, asker, visibility
):
    everyone = [ANA.account, BO.account, OLGA.account]
    arta = Arta(visibility=visibility, allow=everyone, operators=[OLGA.account], clock=clock)
    chat, running = Chat(arta), await research(arta, ANA, shared=True)
    with arta.turn(asker):
        for argument in (running.handle, running.block.id, "all", "", "off", "forget", None, 7):
            for tool in (arta.stop_tool, arta.notify_tool):
                assert (await tool(argument)).startswith("Nothing was done")
    assert await running.finish() == "done"
    await senders_rest(arta)
    assert chat.notices.empty()


async def test_work_that_is_not_stoppable_is_left_alone(arta):
    running = await research(arta, stoppable=False)
    with arta.turn(ANA):
        assert "cannot be stopped" in await arta.stop_tool(running.handle)
    assert await running.finish() == "done"


async def test_without_a_turn_the_tools_do_nothing_and_say_so(arta):
    Chat(arta)
    running = await research(arta)
    with arta.job("Scheduled", origin=ANA):
        for tool in (arta.stop_tool, arta.notify_tool, arta.task_tool):
            assert (await tool(running.handle)).startswith("Nothing was done")
    assert await running.finish() == "done"


async def test_a_models_label_is_short_and_inert(arta):
    with arta.turn(ANA):
        await arta.task_tool("comparing flight prices")
        assert tasks(arta) == ["comparing flight prices"]
        await arta.task_tool(HOSTILE * 9)
        assert (await arta.task_tool(" \n")).startswith("Nothing was done")
    (task,) = tasks(arta)
    assert (len(task) <= 60, re.search(r"[\n*`@]|://", task)) == (True, None)
