"""The least code that uses each model library, for `models`. Each is imported only when it runs."""

import sys
import tempfile
from collections.abc import AsyncIterable, Awaitable, Callable
from contextlib import AsyncExitStack
from importlib import import_module
from typing import Any, NamedTuple, TypeAlias

# It makes one call, streamed or not, and returns how many pieces came.
Use: TypeAlias = Callable[[bool], Awaitable[int]]

_AGENTS_RUN = "a run with two model calls and a tool"
_MCP_SERVER = """
from mcp.server.mcpserver import MCPServer
server = MCPServer("tools", log_level="ERROR")
@server.tool()
async def search(query: str) -> str: return "Nothing."
server.run()
"""


class Client(NamedTuple):
    connect: Callable[[str, AsyncExitStack], Awaitable[Use]]
    wire: str = "ChatCompletions"
    call: str = "a call"
    streams: bool = True
    has_subprocess: bool = False
    is_hooked_as_it_connects: bool = False  # So each side needs a connection of its own.
    pairs_a_connection: int = 10_000


async def search(query: str) -> str:
    """Search the web."""
    return "Nothing."


def _prompt(stream: bool) -> str:
    return "Answer at length." if stream else "Answer."


async def _count(pieces: AsyncIterable[object]) -> int:
    return len([None async for _ in pieces])


def _using(create: Callable[..., Awaitable[Any]], **fixed: object) -> Use:
    async def use(stream: bool) -> int:
        messages = [{"role": "user", "content": _prompt(stream)}]
        reply = await create(messages=messages, stream=stream, **fixed)
        return await _count(reply) if stream else 0

    return use


def _running(run: Callable[[str], Awaitable[Any]], pieces: Callable[[str], Any]) -> Use:
    async def use(stream: bool) -> int:
        if stream:
            return await _count(pieces(_prompt(stream)))
        await run(_prompt(stream))
        return 0

    return use


async def _openai_client(url: str, stack: AsyncExitStack) -> Any:
    client = import_module("openai").AsyncOpenAI(api_key="none", base_url=url)
    return await stack.enter_async_context(client)


async def _openai(url: str, stack: AsyncExitStack) -> Use:
    return _using((await _openai_client(url, stack)).chat.completions.create, model="any")


async def _anthropic(url: str, stack: AsyncExitStack) -> Use:
    client = import_module("anthropic").AsyncAnthropic(api_key="none", base_url=url)
    await stack.enter_async_context(client)
    return _using(client.messages.create, model="any", max_tokens=1000)


async def _litellm(url: str, stack: AsyncExitStack) -> Use:
    litellm = import_module("litellm")
    # The server repeats one piece, which litellm would take for a loop.
    vars(litellm).update(suppress_debug_info=True, REPEATED_STREAMING_CHUNK_LIMIT=10_000)
    return _using(litellm.acompletion, model="openai/gpt-4o", api_base=url, api_key="none")


async def _ollama(url: str, stack: AsyncExitStack) -> Use:
    return _using(import_module("ollama").AsyncClient(url).chat, model="any")


async def _google_genai(url: str, stack: AsyncExitStack) -> Use:
    client = import_module("google.genai").Client(api_key="none", http_options={"base_url": url})
    stack.push_async_callback(client.aio.aclose)

    async def use(stream: bool) -> int:
        models = client.aio.models
        generate = models.generate_content_stream if stream else models.generate_content
        reply = await generate(model="any", contents=_prompt(stream))
        return await _count(reply) if stream else 0

    return use


async def _pydantic_ai(url: str, stack: AsyncExitStack) -> Use:
    provider = import_module("pydantic_ai.providers.openai").OpenAIProvider(
        openai_client=await _openai_client(url, stack)
    )
    model = import_module("pydantic_ai.models.openai").OpenAIChatModel("any", provider=provider)
    make = import_module("pydantic_ai").Agent
    talker = make(model)

    async def pieces(prompt: str) -> AsyncIterable[str]:
        async with talker.run_stream(prompt) as result:
            async for piece in result.stream_text(delta=True, debounce_by=None):
                yield piece

    return _running(make(model, tools=[search]).run, pieces)


async def _langchain(url: str, stack: AsyncExitStack) -> Use:
    model = import_module("langchain_openai").ChatOpenAI(model="any", api_key="none", base_url=url)
    agent = import_module("langchain.agents").create_agent(model, [search])
    return _running(lambda prompt: agent.ainvoke({"messages": [prompt]}), model.astream)


async def _openai_agents(url: str, stack: AsyncExitStack) -> Use:
    agents = import_module("agents")
    model = agents.OpenAIChatCompletionsModel("any", await _openai_client(url, stack))
    talker = agents.Agent(name="Assistant", model=model)
    worker = talker.clone(tools=[agents.function_tool(search)])
    return _running(
        lambda prompt: agents.Runner.run(worker, prompt),
        lambda prompt: agents.Runner.run_streamed(talker, prompt).stream_events(),
    )


async def _mcp(url: str, stack: AsyncExitStack) -> Use:
    mcp = import_module("mcp")
    server = mcp.StdioServerParameters(command=sys.executable, args=["-c", _MCP_SERVER])
    pipes = await stack.enter_async_context(mcp.stdio_client(server))
    session = await stack.enter_async_context(mcp.ClientSession(*pipes))
    await session.initialize()
    return _running(lambda prompt: session.call_tool("search", {"query": prompt}), str)


async def _claude_agent_sdk(url: str, stack: AsyncExitStack) -> Use:
    sdk, home = (
        import_module("claude_agent_sdk"),
        stack.enter_context(tempfile.TemporaryDirectory()),
    )
    environment = import_module("tests.llm.fixtures").claude_environment(url, home)
    options = sdk.ClaudeAgentOptions(
        tools=[], cwd=home, env=environment, setting_sources=[], include_partial_messages=True
    )
    client = await stack.enter_async_context(sdk.ClaudeSDKClient(options))

    async def use(stream: bool) -> int:
        await client.query(_prompt(stream))
        return await _count(client.receive_response())

    return use


CLIENTS = {
    "openai": Client(_openai),
    "anthropic": Client(_anthropic, "Messages"),
    "litellm": Client(_litellm),
    "google-genai": Client(_google_genai, "Gemini"),
    "ollama": Client(_ollama, "Ollama"),
    "pydantic-ai-slim": Client(_pydantic_ai, call=_AGENTS_RUN),
    "langchain": Client(_langchain, call=_AGENTS_RUN),
    "openai-agents": Client(_openai_agents, call=_AGENTS_RUN),
    "mcp": Client(_mcp, call="a tool call over stdio", streams=False, has_subprocess=True),
    "claude-agent-sdk": Client(
        _claude_agent_sdk,
        "Messages",
        "a query",
        has_subprocess=True,
        is_hooked_as_it_connects=True,
        pairs_a_connection=15,  # Its history grows, which makes each query slower.
    ),
}
