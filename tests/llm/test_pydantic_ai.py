"""pydantic-ai in the shared suite, over the openai SDK, and with a model of no SDK's."""

import asyncio

import pytest

from tests.llm.clients import CALLING, shown
from tests.llm.every_library import (
    Approvals,
    ArtasTools,
    Driver,
    ModelCalls,
    ToolCalls,
    outcome,
    search_tool,
)
from tests.llm.wires import ChatCompletions
from tests.support import ANA, MARKER, Pause, eventually


class PydanticAi(Driver):
    wire, refused_as = ChatCompletions(), "PermissionDeniedError"
    ways = ("async", "async stream", "plain")

    def set_up(self):
        import pydantic_ai.models.openai  # It takes seconds, which a test's waits must not count.

        self.library = pydantic_ai

    def agent(self, tools=(), approval=False, model=None, **options):
        from openai import AsyncOpenAI
        from pydantic_ai.models.openai import OpenAIChatModel
        from pydantic_ai.providers.openai import OpenAIProvider

        # A connection cannot outlive its loop, and `run_sync` has one of its own.
        headers = {"connection": "close"}
        client = AsyncOpenAI(
            api_key="none", base_url=self.server.url, max_retries=0, default_headers=headers
        )
        if approval:
            tools = [self.library.Tool(tool, requires_approval=True) for tool in tools]
        return self.library.Agent(
            model or OpenAIChatModel("any", provider=OpenAIProvider(openai_client=client)),
            tools=tools,
            output_type=[str, self.library.DeferredToolRequests],
            **options,
        )

    async def ask_async(self, stream, **options):
        if not stream:
            return (await self.agent(**options).run(MARKER)).output
        async with self.agent(**options).run_stream(MARKER) as result:
            return await result.get_output()

    def ask_plain(self, stream, **options):
        with asyncio.Runner():
            return self.agent(**options).run_sync(MARKER).output


class TestPydanticAi(ModelCalls, ToolCalls, Approvals, ArtasTools):
    Driver = PydanticAi

    async def test_a_retry_is_no_failure(self, arta, attached, driver):
        @arta.step("searching")
        async def again():
            raise driver.library.ModelRetry(MARKER)

        driver.will_call("async")
        with arta.turn(ANA):
            async with driver.agent([search_tool(again)]).iter(MARKER) as run:
                async for _ in run:
                    assert shown(arta) == ("active", None, None)
                    driver.will_say("async")

    async def test_an_approval_has_the_tools_label(self, arta, attach, driver):
        attach(arta, tools={"search": "searching"})
        with arta.turn(ANA):
            await self.ask_first(driver, "async")
        assert [session.step for session in arta.query()] == ["searching"]

    async def test_a_streamed_run_that_speaks_and_then_asks_waits(self, arta, attached, driver):
        answer = driver.wire.calls(True, "search")
        answer.parts.insert(2, driver.wire.piece)
        driver.server.will_send(answer)
        with arta.turn(ANA):
            output = await driver.ask("async stream", tools=[search_tool(Pause())], approval=True)
        assert (len(output.approvals), shown(arta)[0]) == (1, "waiting")

    async def test_a_model_of_any_class_is_seen(self, arta, attached, driver, clock):
        from pydantic_ai.models.function import FunctionModel

        class Later(FunctionModel):  # As one that is imported after the attach.
            async def request(self, *args):
                raise KeyError

        first, second = Pause(), Pause()

        async def pieces(messages, info):
            yield "a"
            await first()
            yield "b"
            await second()

        model = Later(stream_function=pieces)
        with arta.turn(ANA):
            asking = asyncio.create_task(driver.ask("async stream", model=model))
            await first.reached()
            clock.now += 301
            first.release()
            await eventually(lambda: shown(arta) == ("active", CALLING, None))
            second.release()
            assert await asking == "ab"
            await outcome(driver.ask("async", model=model))
        assert shown(arta) == ("idle", CALLING, "KeyError")

    async def test_the_hosts_own_error_in_a_stream_is_not_the_models(self, arta, attached, driver):
        driver.will_say("stream", driver.server.gate())
        with arta.turn(ANA), pytest.raises(KeyError):
            async with driver.agent().run_stream(MARKER):
                raise KeyError
        assert shown(arta) == ("idle", None, None)
