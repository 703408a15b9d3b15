"""litellm in the shared suite: over the openai SDK, with its own HTTP client, and for Responses."""

import asyncio
import gc

import pytest

from tests.llm.clients import CALLING, shown
from tests.llm.every_library import ASKING, Driver, ModelCalls, outcome
from tests.llm.server import Answer, refusal
from tests.llm.wires import ChatCompletions, Gemini, Messages, Ollama, Responses, encoded
from tests.support import ANA, MARKER, eventually


class Completions(Driver):
    wire, model, refused_as = ChatCompletions(), "openai/any", "PermissionDeniedError"

    def set_up(self):
        import litellm

        litellm.suppress_debug_info = True
        litellm.in_memory_llm_clients_cache.flush_cache()  # Each test has a loop of its own.
        self.library, self.functions = litellm, self.functions_of(litellm)
        self.stack.push_async_callback(litellm.close_litellm_async_clients)
        self.stack.push_async_callback(self.end_its_tasks)

    async def end_its_tasks(self):
        """Its logging worker can miss one cancellation, and would then keep the loop open."""
        while tasks := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=0.1)

    def functions_of(self, litellm):
        return litellm.completion, litellm.acompletion

    def request(self):
        return {"messages": ASKING, "max_retries": 0}

    def call(self, is_async, **options):
        where = {"model": self.model, "api_base": self.server.url, "api_key": "none"}
        return self.functions[is_async](**where | self.request() | options)

    def said(self, reply):
        return reply.model_dump(include={"choices", "output", "delta", "type"}, warnings=False)

    async def ask_async(self, stream, **options):
        reply = await self.call(True, stream=stream, **options)
        return type(reply), [self.said(each) async for each in reply] if stream else self.said(
            reply
        )

    def ask_plain(self, stream, **options):
        reply = self.call(False, stream=stream, **options)
        return type(reply), list(map(self.said, reply)) if stream else self.said(reply)

    def is_own_report(self, report):
        # It keeps its sessions and its logging worker from one test's loop to the next.
        return report["message"].startswith("Unclosed") or "LoggingWorker" in repr(report)


class TestOverTheOpenaiSdk(ModelCalls):
    Driver = Completions


class TestWithItsOwnClient(ModelCalls):
    class Driver(Completions):
        wire, model, refused_as = Messages(), "anthropic/any", "AuthenticationError"

        def will_refuse(self):
            self.server.will_send(refusal(401))

    @pytest.mark.parametrize(
        ("model", "wire"),
        [
            ("groq/any", ChatCompletions()),
            ("openrouter/any", ChatCompletions()),
            ("deepseek/any", ChatCompletions()),
            ("gemini/any", Gemini()),
            ("ollama_chat/any", Ollama()),
        ],
    )
    async def test_other_providers_are_seen(
        self, arta, attach, driver, model, wire, labels, monkeypatch
    ):
        def aside(path, body):  # It asks Ollama about the model.
            return Answer([b"{}"]) if path.endswith("/api/show") else None

        monkeypatch.setenv("OLLAMA_API_BASE", driver.server.url)
        attach(arta)
        driver.model, driver.wire, driver.server.aside = model, wire, aside
        with arta.turn(ANA):
            driver.will_say("async stream")
            assert MARKER in repr(await driver.ask("async stream"))
            driver.will_refuse()
            kind, _, _ = await outcome(driver.ask("async"))
        assert (shown(arta), labels()) == (("idle", CALLING, kind.__name__), [CALLING] * 2)

    @pytest.mark.parametrize(
        ("function", "arguments"),
        [
            ("aembedding", {"model": "mistral/any", "input": [MARKER]}),
            ("aimage_generation", {"model": "openai/dall-e-3", "prompt": MARKER}),
            ("aspeech", {"model": "openai/tts-1", "input": MARKER, "voice": "alloy"}),
        ],
    )
    async def test_other_kinds_of_call_are_one_step(
        self, arta, attached, driver, labels, function, arguments
    ):
        where = {"api_base": driver.server.url, "api_key": "none", "max_retries": 0}
        driver.will_refuse()
        with arta.turn(ANA):
            await outcome(getattr(driver.library, function)(**arguments, **where))
        assert (shown(arta), labels()) == (("idle", CALLING, "AuthenticationError"), [CALLING])

    async def test_a_name_imported_before_the_attach_is_covered(self, arta, attach, driver):
        from litellm import acompletion

        attach(arta)
        driver.functions = None, acompletion
        driver.will_refuse()
        with arta.turn(ANA):
            await outcome(driver.ask("async"))
        assert shown(arta) == ("idle", CALLING, "AuthenticationError")

    async def test_a_routers_fallback_leaves_no_error(self, arta, attached, driver, labels):
        deployment = {"model": driver.model, "api_base": driver.server.url, "api_key": "none"}
        models = [{"model_name": name, "litellm_params": deployment} for name in "ab"]
        router = driver.library.Router(models, fallbacks=[{"a": ["b"]}], num_retries=0)
        driver.will_refuse()
        driver.will_say("async")
        with arta.turn(ANA):
            await router.acompletion("a", ASKING)
        router.discard()
        assert (shown(arta), labels()) == (("idle", None, None), [CALLING] * 2)

    async def test_a_stream_that_the_host_lets_go_of_ends(self, arta, attached, driver):
        def has_ended():
            gc.collect()
            return shown(arta) == ("active", None, None)

        driver.will_say("stream", driver.server.gate())
        with arta.turn(ANA):
            stream = await driver.call(True, stream=True)
            await anext(stream)
            assert shown(arta) == ("active", CALLING, None)
            del stream
            await eventually(has_ended)

    async def test_a_stream_that_runs_at_the_detach_leaves_no_step(self, arta, attached, driver):
        driver.will_say("stream")
        with arta.turn(ANA):
            stream = await driver.call(True, stream=True)
            attached.detach()
            assert MARKER in repr([piece async for piece in stream])
            assert shown(arta) == ("active", None, None)


class TestResponses(ModelCalls):
    class Driver(TestWithItsOwnClient.Driver):
        wire, model = Responses(), "openai/any"

        def functions_of(self, litellm):
            # Of a model that it does not know, it would fake a stream from a whole reply.
            known = {"litellm_provider": "openai", "supports_native_streaming": True}
            litellm.register_model({self.model: known})
            return litellm.responses, litellm.aresponses

        def request(self):
            return {"input": MARKER}

    async def test_a_failure_that_arrives_as_data_shows(self, arta, attached, driver):
        driver.server.will_send(Answer([encoded(driver.wire.failed)]))
        with arta.turn(ANA):
            await outcome(driver.ask("async"))
        assert shown(arta) == ("idle", CALLING, "ResponseFailed")

    async def test_a_provider_without_that_api_is_one_step(
        self, arta, attached, driver, labels, way
    ):
        driver.model, driver.wire = "anthropic/any", Messages()
        driver.will_say(way)
        with arta.turn(ANA):
            assert MARKER in repr(await driver.ask(way))
            assert (shown(arta), labels()) == (("active", None, None), [CALLING])
