"""LangChain's models and LangGraph's agents in the shared suite, over the openai SDK."""

import asyncio
import itertools
from contextlib import suppress

import pytest

from arta_core import Stopped
from tests.llm.clients import CALLING, shown
from tests.llm.every_library import (
    Approvals,
    ArtasTools,
    Driver,
    ModelCalls,
    Suite,
    ToolCalls,
    search_tool,
)
from tests.llm.wires import ChatCompletions
from tests.support import ANA, MARKER, Pause


class Models(Driver):
    wire, refused_as = ChatCompletions(), "PermissionDeniedError"

    def set_up(self):
        from langchain_openai import ChatOpenAI
        from openai import DefaultAsyncHttpxClient

        # Older versions keep one client for each address, and a later test may get this port.
        client = DefaultAsyncHttpxClient()
        self.stack.push_async_callback(client.aclose)
        where = {"base_url": self.server.url, "http_async_client": client}
        self.model = ChatOpenAI(model="any", api_key="none", max_retries=0, **where)

    async def ask_async(self, stream):
        if stream:
            return [piece.content async for piece in self.model.astream(MARKER)]
        return (await self.model.ainvoke(MARKER)).content

    def ask_plain(self, stream):
        if stream:
            return [piece.content for piece in self.model.stream(MARKER)]
        return self.model.invoke(MARKER).content


class Agents(Models):
    request, thread = {"messages": [MARKER]}, {"configurable": {"thread_id": "1"}}

    def set_up(self):
        super().set_up()
        self.agent()  # Its imports take seconds, which a test's waits must not count.

    def agent(self, tools=(), approval=False):
        from langchain.agents import create_agent
        from langchain.agents.middleware import HumanInTheLoopMiddleware
        from langgraph.checkpoint.memory import InMemorySaver

        asking = [HumanInTheLoopMiddleware({"search": True})] if approval else []
        return create_agent(self.model, tools, middleware=asking, checkpointer=InMemorySaver())

    async def ask_async(self, stream, **options):
        agent = self.agent(**options)
        if stream:
            pieces = agent.astream(self.request, self.thread, stream_mode="messages")
            return [piece.content async for piece, _ in pieces]
        return (await agent.ainvoke(self.request, self.thread))["messages"][-1].content

    def ask_plain(self, stream, tools=(), **options):
        def search(query: str) -> str:
            """Search the web."""
            return asyncio.run(tools[0](query))

        agent = self.agent([search] if tools else [], **options)
        if stream:
            pieces = agent.stream(self.request, self.thread, stream_mode="messages")
            return [piece.content for piece, _ in pieces]
        return agent.invoke(self.request, self.thread)["messages"][-1].content


class LostStops(Suite):
    """In Python 3.11, the `wait_for` in langchain-openai can drop a cancellation."""

    @pytest.mark.parametrize("result", range(3), ids=["the headers", "a piece", "the end"])
    async def test_a_stop_that_comes_with_a_result_ends_the_stream(
        self, arta, attached, driver, monkeypatch, result
    ):
        if not hasattr(driver.model, "stream_chunk_timeout"):
            pytest.skip("this version does not use wait_for")
        pause, waits, wire = Pause(), itertools.count(), driver.wire

        async def wait_for(awaitable, timeout):  # noqa: ASYNC109
            try:
                return await awaitable
            finally:
                if timeout == driver.model.stream_chunk_timeout and next(waits) == result:
                    with suppress(asyncio.CancelledError):
                        await pause()

        gate = driver.server.gate()
        parts = [[gate], [wire.piece, gate], [wire.piece, wire.closing[-1]]]
        driver.server.will_send(wire.stream(*parts[result]))
        monkeypatch.setattr(asyncio, "wait_for", wait_for)
        await self.stopped(arta, driver.ask("async stream"), pause.reached())


class TestModels(ModelCalls, LostStops):
    Driver = Models

    async def test_a_stop_spares_a_stream_that_is_shielded_or_cleans_up(
        self, arta, attached, driver
    ):
        job, said = arta.job("Research", origin=ANA, stoppable=True), []
        cancelled, has_begun = asyncio.Event(), asyncio.Event()

        async def read(stream):
            await cancelled.wait()
            said.append("".join([piece.content async for piece in stream]))

        async def work():
            async with job:
                await anext(stream := driver.model.astream(MARKER))
                reading = asyncio.create_task(read(stream))
                has_begun.set()
                try:
                    await asyncio.shield(reading)
                finally:
                    cancelled.set()
                    await reading
                    await read(driver.model.astream(MARKER))

        driver.will_say("stream")
        driver.will_say("stream")
        working = asyncio.create_task(work())
        await has_begun.wait()
        await arta.stop(job.id)
        with pytest.raises(Stopped):
            await working
        assert said == [MARKER] * 2


class TestAgents(ModelCalls, LostStops, ToolCalls, Approvals, ArtasTools):
    Driver = Agents

    async def test_a_step_around_an_interrupt_waits_and_then_goes_on(self, arta, attached, driver):
        from langgraph.types import Command, interrupt

        @arta.step("deploying")
        async def ask_first():
            interrupt(MARKER)

        agent = driver.agent([search_tool(ask_first)])
        driver.will_call("async")
        with arta.turn(ANA):
            await agent.ainvoke(driver.request, driver.thread)
        assert shown(arta) == ("waiting", "your approval", None)
        driver.will_say("async")
        with arta.turn(ANA):
            await agent.ainvoke(Command(resume=True), driver.thread)
        assert shown(arta) == ("idle", None, None)

    async def test_a_tool_that_handles_its_error_has_still_failed(self, arta, attached):
        from langchain_core.tools import StructuredTool, ToolException

        def search(query: str) -> str:
            """Search the web."""
            raise ToolException(MARKER)

        tool = StructuredTool.from_function(search, handle_tool_error=True)
        with arta.turn(ANA):
            tool.invoke({"type": "tool_call", "id": "1", "name": "search", "args": {"query": "a"}})
        assert shown(arta) == ("idle", "using a tool", "ToolError")

    async def test_a_model_of_no_known_sdk_is_seen(self, arta, attached, driver, clock, way):
        from langchain_core.language_models.fake_chat_models import GenericFakeChatModel

        seen = []

        class Slow(GenericFakeChatModel):
            def _generate(self, *args, **kwargs):
                seen.append(shown(arta))
                return super()._generate(*args, **kwargs)

            def _stream(self, messages, stop=None, run_manager=None, **kwargs):
                for piece in super()._stream(messages):
                    clock.now += 200
                    yield piece
                    seen.append(shown(arta))

        driver.model = Slow(messages=iter(["one two"]))
        with arta.turn(ANA):
            await driver.ask(way)
        assert set(seen) == {("active", CALLING, None)}

    async def test_a_call_between_two_pieces_is_one_of_its_own(
        self, arta, attached, driver, labels
    ):
        driver.will_say("stream")
        driver.will_say("whole")
        with arta.turn(ANA):
            stream = driver.model.astream(MARKER)
            await anext(stream)
            await driver.model.ainvoke(MARKER)
            await stream.aclose()
        assert labels() == [CALLING] * 2
