"""openai-agents in the shared suite."""

import asyncio

from tests.llm.clients import shown
from tests.llm.every_library import Approvals, ArtasTools, Driver, ModelCalls, ToolCalls
from tests.llm.server import Answer
from tests.llm.wires import ChatCompletions, Responses, encoded
from tests.support import ANA, MARKER


class Agents(Driver):
    wire, refused_as = ChatCompletions(), "PermissionDeniedError"
    ways = ("async", "async stream", "plain")

    def set_up(self):
        import agents

        agents.set_tracing_disabled(True)  # It would send each run to OpenAI.
        self.library = agents

    def client(self):
        from openai import AsyncOpenAI

        # A connection cannot outlive its loop, and `run_sync` has one of its own.
        headers = {"connection": "close"}
        return AsyncOpenAI(
            api_key="none", base_url=self.server.url, max_retries=0, default_headers=headers
        )

    def agent(self, tools=(), approval=False):
        tools = [self.library.function_tool(tool, needs_approval=approval) for tool in tools]
        model = self.library.OpenAIChatCompletionsModel("any", self.client())
        return self.library.Agent(name="Assistant", model=model, tools=tools)

    async def ask_async(self, stream, **options):
        if not stream:
            return (await self.library.Runner.run(self.agent(**options), MARKER)).final_output
        result = self.library.Runner.run_streamed(self.agent(**options), MARKER)
        async for _ in result.stream_events():
            pass
        return result.final_output

    def ask_plain(self, stream, **options):
        with asyncio.Runner():
            return self.library.Runner.run_sync(self.agent(**options), MARKER).final_output


class TestOpenaiAgents(ModelCalls, ToolCalls, Approvals, ArtasTools):
    Driver = Agents

    async def test_a_shell_command_is_a_step(self, arta, attach, driver):
        seen, agents, wire = [], driver.library, Responses()

        def run_command(request):
            seen.append(shown(arta))
            return "Done."

        action = {"commands": [MARKER]}
        call = {"type": "shell_call", "id": "1", "call_id": "1", "action": action}
        for output in ([{**call, "status": "completed"}], wire.reply["output"]):
            driver.server.will_send(
                Answer([encoded({**wire.reply, "output": output, "usage": None})])
            )
        model = agents.OpenAIResponsesModel("any", driver.client())
        attach(arta, tools=True)
        with arta.turn(ANA):
            tools = [agents.ShellTool(executor=run_command)]
            await agents.Runner.run(agents.Agent(name="A", model=model, tools=tools), MARKER)
        assert seen == [("active", "shell", None)]
