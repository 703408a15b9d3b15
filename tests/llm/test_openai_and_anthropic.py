"""The two SDKs in the shared suite, and the failures that the Responses API sends as data."""

import pytest

from tests.llm.clients import CALLING, REQUEST, shown
from tests.llm.every_library import Driver, ModelCalls, is_stream
from tests.llm.server import Answer
from tests.llm.wires import ChatCompletions, Messages, Responses, encoded
from tests.support import ANA, MARKER


class Chat(Driver):
    wire, refused_as, request = ChatCompletions(), "PermissionDeniedError", REQUEST

    def classes(self):
        import openai

        return openai.OpenAI, openai.AsyncOpenAI

    def api(self, client):
        return client.chat.completions

    def set_up(self):
        options = {"api_key": "none", "base_url": self.server.url, "max_retries": 0}
        self.plain, self.client = (make(**options) for make in self.classes())
        self.stack.callback(self.plain.close)
        self.stack.push_async_callback(self.client.close)

    async def ask_async(self, stream):
        reply = await self.api(self.client).create(**self.request, stream=stream)
        return [piece async for piece in reply] if stream else reply

    def ask_plain(self, stream):
        reply = self.api(self.plain).create(**self.request, stream=stream)
        return list(reply) if stream else reply


class TestChatCompletions(ModelCalls):
    Driver = Chat

    @pytest.mark.parametrize(
        "reply",
        [{"error": {"message": MARKER}}, Chat.wire.completion({}, "error")],
        ids=["an error", "a reason"],
    )
    async def test_a_gateways_error_with_status_200_is_a_failure(
        self, arta, attached, driver, reply
    ):
        driver.server.will_send(Answer([encoded(reply)]))
        with arta.turn(ANA):
            await driver.ask("async")
        assert shown(arta) == ("idle", CALLING, "ResponseFailed")


class TestAnthropic(ModelCalls):
    class Driver(Chat):
        wire = Messages()

        def classes(self):
            import anthropic

            return anthropic.Anthropic, anthropic.AsyncAnthropic

        def api(self, client):
            return client.messages


class TestResponses(ModelCalls):
    class Driver(Chat):
        wire, request = Responses(), {"model": "any", "input": MARKER}

        def set_up(self):
            super().set_up()
            if not hasattr(self.client, "responses"):
                pytest.skip("this version has no Responses API")

        def api(self, client):
            return client.responses

    async def test_a_failure_that_arrives_as_data_shows(self, arta, attached, driver, way):
        wire = driver.wire
        answers = [Answer([encoded(wire.failed)])]
        if is_stream(way):
            answers = [wire.stream(*wire.opening, end) for end in (wire.error, wire.error_event)]
        for answer in answers:
            driver.server.will_send(answer)
            with arta.turn(ANA):
                assert MARKER in repr(await driver.ask(way))
            assert shown(arta) == ("idle", CALLING, "ResponseFailed")

    async def test_it_shows_in_a_raw_response_too(self, arta, attached, driver):
        driver.server.will_send(Answer([encoded(driver.wire.failed)]))
        with arta.turn(ANA):
            await driver.client.responses.with_raw_response.create(**driver.request)
        assert shown(arta) == ("idle", CALLING, "ResponseFailed")
