"""google-genai in the shared suite, with the functions that it calls by itself."""

import pytest

from tests.llm.clients import CALLING, shown
from tests.llm.every_library import ArtasTools, Driver, ModelCalls, ToolCalls
from tests.llm.server import Answer
from tests.llm.wires import Gemini, Interactions, encoded
from tests.support import ANA, MARKER


class Models(Driver):
    wire, refused_as = Gemini(), "ClientError"

    def set_up(self):
        from google import genai

        self.client = genai.Client(api_key="none", http_options={"base_url": self.server.url})
        self.stack.callback(self.client.close)
        self.stack.push_async_callback(self.client.aio.aclose)

    def call(self, models, stream, tools=None):
        generate = models.generate_content_stream if stream else models.generate_content
        return generate(model="any", contents=MARKER, config={"tools": tools})

    def said(self, reply):
        return reply.candidates

    async def ask_async(self, stream, **options):
        reply = await self.call(self.client.aio.models, stream, **options)
        return [self.said(piece) async for piece in reply] if stream else self.said(reply)

    def ask_plain(self, stream, **options):
        reply = self.call(self.client.models, stream, **options)
        return list(map(self.said, reply)) if stream else self.said(reply)


class TestModels(ModelCalls):
    Driver = Models

    async def test_a_plain_function_is_a_step(self, arta, attach, driver):
        seen = []

        def search(query: str) -> str:
            """Search the web."""
            seen.append((query, shown(arta)))
            return "Nothing."

        attach(arta, tools=True)
        with arta.turn(ANA):
            await driver.use_tool("plain", search)
        assert seen == [(MARKER, ("active", "search", None))]


class TestFunctions(ToolCalls, ArtasTools):
    class Driver(Models):
        ways = ("async", "async stream")  # The plain client refuses an async function.


class TestInteractions(ModelCalls):
    class Driver(Models):
        wire, refused_as = Interactions(), "PermissionDeniedError"

        def set_up(self):
            super().set_up()
            if not hasattr(self.client, "interactions"):
                pytest.skip("this version has no Interactions API")

        async def ask_async(self, stream):
            reply = await self.client.aio.interactions.create(**self.request(stream))
            return [piece async for piece in reply] if stream else self.said(reply)

        def ask_plain(self, stream):
            reply = self.client.interactions.create(**self.request(stream))
            return list(reply) if stream else self.said(reply)

        def request(self, stream):
            return {"model": "any", "input": MARKER, "stream": stream}

        def said(self, reply):
            return reply.status, reply.steps

    async def test_a_failure_that_arrives_as_data_shows(self, arta, attached, driver):
        driver.server.will_send(Answer([encoded({**driver.wire.reply, "status": "failed"})]))
        with arta.turn(ANA):
            await driver.ask("async")
        assert shown(arta) == ("idle", CALLING, "ResponseFailed")
