"""Runs the blocks of docs/integrations.md."""

import asyncio
import json
import re
import tomllib
from types import SimpleNamespace

import pytest

import arta_llm
from arta_core import Arta, Origin
from arta_llm._libraries import LIBRARIES
from tests.docs.blocks import blocks, is_printed, run
from tests.llm.clients import CALLING, shown
from tests.llm.every_library import fail, outcome, search_tool
from tests.llm.fixtures import attach, attached, only_loopback, server  # noqa: F401
from tests.llm.server import refusal
from tests.llm.test_pydantic_ai import PydanticAi
from tests.support import ANA, ANA_IN_OPS, BO, ROOT, eventually, speak


@pytest.fixture
def agents(request, tmp_path):
    return PydanticAi(request.getfixturevalue("server"), tmp_path)


@pytest.fixture
def detaching(mocker):
    """Undo the attachment that a block makes."""
    attaching = mocker.spy(arta_llm, "attach")
    yield
    attaching.spy_return.detach()


@pytest.fixture
def answer(arta, agents, detaching):
    return run("# It can act.", arta=arta, model=agents.agent().model)["answer"]


def in_ops(arta):
    return arta.turn(ANA_IN_OPS, task="text message")


async def test_the_block_goes_with_the_newest_message_and_leaves_the_prefix_alone(
    arta, agents, answer
):
    speak(arta, ANA_IN_OPS)
    history = []
    for asker in (ANA, ANA, BO):
        agents.will_say("async")
        with arta.turn(asker):
            result = await answer("hi", history if asker is ANA else [])
        history = result.all_messages()
    first, second, bos = (json.loads(body)["messages"] for _, _, body in agents.server.requests)
    assert second[: len(first)] == first
    assert ["Telegram Ops" in each[-1]["content"] for each in (second, bos)] == [True, False]


async def test_the_answer_while_the_model_works(arta, agents, answer, clock):
    agents.will_say("async", gate := agents.server.gate())

    async def look():
        await eventually(gate.reached.is_set)
        clock.now += 12
        text = await arta.answer("", ANA)
        gate.open()
        return text

    looking = asyncio.create_task(look())
    with in_ops(arta):
        await answer("hi", [])
    assert is_printed(await looking)


async def test_the_answer_after_a_call_has_failed(arta, agents, answer, clock):
    agents.server.will_send(refusal(429))
    with in_ops(arta):
        await outcome(answer("hi", []))
    clock.now += 120
    assert is_printed(await arta.answer("", ANA))


async def test_naming_a_call_that_arta_does_not_see(arta):
    async def post(path, json):
        return shown(arta)

    names = run("my_client.post(", arta=arta, my_client=SimpleNamespace(post=post))
    with arta.turn(ANA):
        assert await names["complete"]({}) == ("active", CALLING, None)


async def test_the_answer_while_a_tool_runs(arta, agents, detaching, clock):
    run("arta_llm.attach(arta, tools={", arta=arta, arta_llm=arta_llm)
    seen = []

    async def look():
        clock.now += 8
        with arta.turn(ANA):
            seen.append(await arta.answer("", ANA))

    with in_ops(arta):
        await agents.use_tool("async", search_tool(look))
    assert is_printed(*seen)


@pytest.mark.usefixtures("attached")
async def test_the_answer_while_a_run_awaits_approval(arta, agents, clock):
    with in_ops(arta):
        await agents.use_tool("async", search_tool(fail), approval=True)
    clock.now += 120
    assert is_printed(await arta.answer("", ANA))


async def test_the_sample_block_is_real(clock):
    arta = Arta(clock=clock, people={"ana": [ANA.account, "discord:900"]})
    speak(arta, ANA_IN_OPS)
    clock.now += 260
    billing = Origin("discord:5002", "discord:900", title="#billing, Acme")
    async with arta.job("Export invoices", total=10, origin=billing, stoppable=True) as job:
        clock.now += 40
        job.progress(3, step="uploading")
        block = (await arta.elsewhere(ANA)).as_prompt()
    assert is_printed(re.sub(r'handle="\w+"', 'handle="K7QX2MP"', block))


async def test_a_shared_history_gets_nothing_private(arta):
    names = run("def awareness_for_a_shared_history(", arta=arta)
    speak(arta, ANA_IN_OPS)
    with arta.turn(ANA):
        assert "Ops" in (await arta.elsewhere()).as_prompt()
        assert "Ops" not in await names["awareness_for_a_shared_history"]()


async def test_the_tools_json_is_what_pydantic_ai_sends(arta, agents):
    agents.will_say("async")
    await agents.ask("async", tools=[arta.elsewhere_tool])
    (sent,) = json.loads(agents.server.requests[0][2])["tools"]
    sent["function"].pop("strict", None)
    assert [json.loads(block) for block in blocks("json") if "elsewhere_tool" in block] == [sent]


def test_the_oldest_versions_in_the_table_and_in_the_warnings_are_those_that_are_tested():
    environments = tomllib.loads((ROOT / "tests/environments/models.toml").read_text())
    pins = " ".join(pin for each in environments.values() for pin in each["install"])
    page = (ROOT / "docs/integrations.md").read_text().lower()
    for library in LIBRARIES:
        oldest = library.tested.split()[0]
        assert f"{library.name}=={oldest}" in pins
        name = library.name.removesuffix("-slim").removesuffix("-core")
        assert re.search(rf"^\|[^|]* {name}[ ,][^|]*\| {oldest} \|", page, re.MULTILINE), name
