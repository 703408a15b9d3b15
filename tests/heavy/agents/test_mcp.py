"""The MCP client in the shared suite, with a real server in this process."""

import asyncio
from collections import deque
from contextlib import asynccontextmanager
from importlib.metadata import version

import pytest

from tests.llm.clients import CALLING, shown
from tests.llm.every_library import USING, Driver, ToolCalls, search_tool
from tests.llm.test_pydantic_ai import PydanticAi
from tests.llm.wires import ARGUMENTS
from tests.support import ANA, BO, MARKER

IS_FIRST = version("mcp").startswith("1.")  # Its servers do not get their caller's context.


@asynccontextmanager
async def session_with(*tools):
    if IS_FIRST:
        from mcp.server.fastmcp import FastMCP as Server
        from mcp.shared.memory import create_connected_server_and_client_session as connect
    else:
        from mcp import Client as connect  # noqa: N813
        from mcp.server.mcpserver import MCPServer as Server

    server = Server("tools")
    for tool in tools:
        server.add_tool(tool)
    async with connect(server) as client:
        await client.list_tools()
        yield client


class TestMcp(ToolCalls):
    class Driver(Driver):
        """The host is the agent here: it passes on the name that the model gives."""

        ways, tool_failed_as = ("async",), "ToolError"

        def set_up(self):
            self.names = deque()

        def will_say(self, way):
            pass

        def will_call(self, way, name="search"):
            self.names.append(name)

        async def ask_async(self, stream, tools):
            async with session_with(*tools) as client:
                return await client.call_tool(self.names.popleft(), ARGUMENTS)

    @pytest.mark.skipif(IS_FIRST, reason="its in-process tools run as nobody")
    async def test_two_peoples_tools_run_as_each_of_them(self, arta, attached, driver, async_way):
        await super().test_two_peoples_tools_run_as_each_of_them(arta, attached, driver, async_way)

    async def test_a_shared_sessions_progress_is_the_callers_sign_of_life(
        self, arta, attached, clock
    ):
        if IS_FIRST:
            from mcp.server.fastmcp import Context
        else:
            from mcp.server.mcpserver import Context
        seen, told = [], asyncio.Event()

        async def search(context: Context) -> str:
            clock.now += 301
            await context.report_progress(1, 2)
            await told.wait()
            return MARKER

        async def progress(done, total, message):
            seen.append((arta.origin(), {each.human: each.status for each in arta.query()}))
            told.set()

        with arta.turn(ANA):
            async with session_with(search) as client:
                with arta.turn(BO):
                    await client.call_tool("search", {}, progress_callback=progress)
        assert seen == [(BO, {"Ana": "stalled", "Bo": "active"})]

    async def test_a_shared_servers_tool_never_runs_as_whoever_opened_it(self, arta, attached):
        seen = []

        async def look():
            seen.append(arta.origin())

        with arta.turn(ANA):
            async with session_with(search_tool(look)) as client:
                with arta.turn(BO):
                    await client.call_tool("search", ARGUMENTS)
        assert seen == [None if IS_FIRST else BO]

    async def test_a_frameworks_tool_over_mcp_is_one_step(
        self, arta, attached, server, tmp_path, labels
    ):
        async def look():
            assert shown(arta) == ("active", USING, None)

        async def search(query: str) -> str:
            """Search the web."""
            return str((await client.call_tool("search", {"query": query})).content)

        async with session_with(search_tool(look)) as client:
            with arta.turn(ANA):
                await PydanticAi(server, tmp_path).use_tool("async", search)
        assert MARKER in server.requests[-1][2].decode().rpartition("TextContent")[2]
        assert labels() == [CALLING, USING, CALLING]
