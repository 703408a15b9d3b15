"""ollama in the shared suite."""

from tests.llm.clients import CALLING, shown
from tests.llm.every_library import ASKING, Driver, ModelCalls
from tests.llm.server import Answer
from tests.llm.wires import Ollama
from tests.support import ANA


class TestOllama(ModelCalls):
    class Driver(Driver):
        wire, refused_as = Ollama(), "ResponseError"

        def set_up(self):
            import ollama

            self.plain = ollama.Client(self.server.url)
            self.client = ollama.AsyncClient(self.server.url)
            self.stack.callback(self.plain._client.close)
            self.stack.push_async_callback(self.client._client.aclose)

        async def ask_async(self, stream):
            reply = await self.client.chat("any", ASKING, stream=stream)
            return type(reply), [piece async for piece in reply] if stream else reply

        def ask_plain(self, stream):
            reply = self.plain.chat("any", ASKING, stream=stream)
            return type(reply), list(reply) if stream else reply

    async def test_closing_a_stream_ends_its_step_and_its_request(self, arta, attached, driver):
        driver.will_say("stream", driver.server.gate())
        with arta.turn(ANA):
            stream = await driver.client.chat("any", ASKING, stream=True)
            await anext(stream)
            assert shown(arta) == ("active", CALLING, None)
            await stream.aclose()
            assert shown(arta) == ("active", None, None)
        assert driver.client._client._transport._pool.connections == []

    async def test_a_download_is_no_call_to_a_model(self, arta, attached, driver, labels):
        driver.server.will_send(Answer([b'{"status": "success"}']))
        with arta.turn(ANA):
            assert (await driver.client.pull("any")).status == "success"
        assert labels() == []
