"""LangChain's models and LangGraph's agents in the shared suite, over the openai SDK."""

import asyncio

from tests.llm.clients import CALLING, shown
from tests.llm.every_library import (
    Approvals,
    ArtasTools,
    Driver,
    ModelCalls,
    ToolCalls,
    search_tool,
)
from tests.llm.wires import ChatCompletions
from tests.support import ANA, MARKER


class Models(Driver):
    wire, refused_as = ChatCompletions(), "PermissionDeniedError"

    def set_up(self):
        from langchain_openai import ChatOpenAI

        url = self.server.url
        self.model = ChatOpenAI(model="any", api_key="none", base_url=url, max_retries=0)
        self.stack.push_async_callback(self.model.root_async_client.close)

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


class TestModels(ModelCalls):
    Driver = Models


class TestAgents(ModelCalls, ToolCalls, Approvals, ArtasTools):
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
