"""claude-agent-sdk in the shared suite, with its own CLI, and a client that serves two people."""

import asyncio
import json
import re

import pytest

from arta_core import Stopped
from tests.llm.clients import CALLING, reached, shown
from tests.llm.every_library import (
    APPROVAL,
    Driver,
    ModelCalls,
    ToolCalls,
    by_person,
    fail,
    search_tool,
)
from tests.llm.fixtures import claude_environment
from tests.llm.server import PATIENCE, refusal
from tests.llm.wires import Messages
from tests.support import ANA, BO, MARKER, Pause, eventually

WAY = "async stream"  # The CLI always streams.


@pytest.fixture(autouse=True)
def _patience(monkeypatch):
    monkeypatch.setattr("arta_llm._libraries.claude_agent_sdk._WINDS_UP", PATIENCE)


class Claude(Driver):
    refused_as, tool_failed_as = "ResultError", "ToolError"
    ways, prefix = (WAY,), "mcp__host__"

    def set_up(self):
        import claude_agent_sdk

        self.library, self.wire, self.server.aside = claude_agent_sdk, Messages(), self.aside

    def aside(self, path, body):
        """The CLI also asks for titles and counts tokens. Only the agent's requests have tools."""
        request = json.loads(body)
        if not request.get("tools") or "count_tokens" in path:
            return refusal(403)
        return None

    def options(self, tools=(), **options):
        def handing_over(function):
            async def handler(arguments):
                return {"content": [{"type": "text", "text": await function(**arguments)}]}

            return self.library.tool(function.__name__, "Search.", {"query": str})(handler)

        tools = [handing_over(tool) for tool in tools or [search_tool(fail)]]
        if "can_use_tool" not in options:
            options["allowed_tools"] = [f"{self.prefix}search"]
        return self.library.ClaudeAgentOptions(
            tools=[],  # None of its own, which would use this machine.
            mcp_servers={"host": self.library.create_sdk_mcp_server("host", tools=tools)},
            cwd=self.folder,
            env=claude_environment(self.server.url, self.folder),
            setting_sources=[],
            include_partial_messages=True,
            **options,
        )

    def client(self, **options):
        return self.library.ClaudeSDKClient(self.options(**options))

    async def reply_of(self, client):
        await client.query(MARKER)
        *_, result = [message async for message in client.receive_response()]
        return result.is_error, result.result

    async def ask_async(self, stream, **options):
        async with self.client(**options) as client:
            return await self.reply_of(client)

    async def query(self, **options):
        async def prompts():
            yield {"type": "user", "message": {"role": "user", "content": MARKER}}

        messages = self.library.query(prompt=prompts(), options=self.options(**options))
        return [message async for message in messages][-1].result

    def requests(self):
        return [re.sub(r"toolu_\d+|cch=\w+", "ID", request) for request in super().requests()]


class TestClaudeAgentSdk(ModelCalls, ToolCalls):
    Driver = Claude

    async def test_the_query_function_is_seen_too(self, arta, attached, driver, labels):
        seen = []

        async def look():
            seen.append(arta.origin())

        driver.will_call(WAY)
        driver.will_say(WAY)
        with arta.turn(ANA):
            assert await driver.query(tools=[search_tool(look)]) == MARKER
        assert (seen, labels()) == ([ANA], [CALLING, "using a tool", CALLING])

    async def test_a_shared_clients_tools_run_as_whoever_asked(self, arta, attached, driver):
        seen = []

        async def look():
            seen.append(arta.origin())

        async def use(client):
            driver.will_call(WAY)
            driver.will_say(WAY)
            await driver.reply_of(client)

        with arta.turn(ANA):
            async with driver.client(tools=[search_tool(look)]) as client:
                await use(client)
                with arta.turn(BO):
                    await use(client)
                    driver.will_refuse()
                    await driver.reply_of(client)
                assert by_person(arta) == {"Ana": (None, None), "Bo": (CALLING, "ResultError")}
                with arta._context.outside_work():
                    await use(client)
        assert seen == [ANA, BO, None]

    @pytest.mark.parametrize("mixes", [False, True], ids=["in turn", "mixed"])
    async def test_a_prompt_that_comes_during_anothers_run(self, arta, attached, driver, mixes):
        """The CLI adds it to that run if a tool is used meanwhile. Nobody can tell whose it is."""
        seen, gate = [], driver.server.gate()

        async def look():
            seen.append(arta.origin())

        driver.will_call(WAY) if mixes else driver.will_say(WAY)
        driver.server.answers[0].parts.insert(1, gate)
        driver.will_call(WAY)
        driver.will_say(WAY)
        async with driver.client(tools=[search_tool(look)]) as client:
            with arta.turn(ANA):
                await client.query(MARKER)
                await reached(gate)
                await eventually(lambda: shown(arta)[1] == CALLING)
                with arta.turn(BO):
                    await client.query(MARKER)
                    await client.set_permission_mode("default")  # So the prompt has been read.
                    gate.open()
                    while len(seen) < 1 + mixes:
                        async for _ in client.receive_response():
                            pass
        assert seen == ([ANA, None] if mixes else [BO])

    async def test_a_person_who_is_asked_is_waited_for(self, arta, attached, driver, notices):
        pause = Pause()

        async def can_use_tool(*args):
            await pause()
            return driver.library.PermissionResultAllow()

        async def has_status(status):
            return [job.status for job in (await arta.elsewhere(ANA)).jobs] == [status]

        tool = search_tool(lambda: eventually(lambda: has_status("running")))
        async with arta.job("Research", origin=ANA, notify=True):
            using = asyncio.create_task(driver.use_tool(WAY, tool, can_use_tool=can_use_tool))
            await eventually(lambda: notices, 60)
            assert (await has_status("waiting"), APPROVAL in notices[0]) == (True, True)
            pause.release()
            await using
        assert await has_status("done")

    async def test_a_rule_that_answers_at_once_is_no_wait(self, arta, attached, driver, mocker):
        async def can_use_tool(*args):
            await asyncio.sleep(0)
            return driver.library.PermissionResultAllow()

        mocker.patch("arta_llm._libraries.claude_agent_sdk._A_PERSON_DECIDES", 60)
        waiting = mocker.spy(type(arta), "waiting")
        with arta.turn(ANA):
            await driver.use_tool(WAY, search_tool(fail), can_use_tool=can_use_tool)
        assert (waiting.call_count, len(driver.server.requests)) == (0, 2)

    @pytest.mark.parametrize("when", ["at once", "reading", "busy elsewhere"])
    async def test_a_stop_ends_the_run_and_leaves_the_client_fit(
        self, arta, attached, driver, when
    ):
        ran, gate, asked = [], driver.server.gate(), asyncio.Event()
        job = arta.job("Research", origin=ANA, stoppable=True)

        async def note():
            ran.append(True)

        def aside(path, body):
            if other := driver.aside(path, body):
                return other
            if b"Bo asks" in body:
                return driver.wire.says(True)
            answer = driver.wire.calls(True, f"{driver.prefix}search")
            answer.parts.insert(1, gate)
            return answer

        async def work():
            async with job:
                await client.query(MARKER)
                asked.set()
                async for _ in client.receive_response():
                    if when == "busy elsewhere":
                        await Pause()()

        driver.server.aside = aside
        async with driver.client(tools=[search_tool(note)]) as client:
            working = asyncio.create_task(work())
            await (asked.wait() if when == "at once" else reached(gate))
            await arta.stop(job.id)
            with pytest.raises(Stopped):
                await working
            with arta.turn(BO):
                await client.query("Bo asks")
                gate.open()
                *_, result = [message async for message in client.receive_response()]
        assert (result.is_error, result.result, ran) == (False, MARKER, [])
        assert shown(arta) == ("idle", None, None)

    async def test_a_stop_ends_the_query_functions_run(self, arta, attached, driver, mocker):
        interrupt = mocker.spy(driver.library._internal.query.Query, "interrupt")
        driver.will_say(WAY, gate := driver.server.gate())
        await self.stopped(arta, driver.query(), reached(gate))
        assert interrupt.call_count  # A subprocess that only loses its input goes on.

    async def test_the_hosts_own_interruption_is_no_failure(self, arta, attached, driver):
        driver.will_say(WAY, gate := driver.server.gate())
        with arta.turn(ANA):
            async with driver.client() as client:
                replying = asyncio.create_task(driver.reply_of(client))
                await reached(gate)
                await client.interrupt()
                await replying
        assert shown(arta) == ("idle", None, None)
