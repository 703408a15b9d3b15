"""The MCP client. Every way to call a server's tool ends in a session's `call_tool`."""

from functools import partial
from typing import Any

from arta_core._live.context import outside_all_work
from arta_llm._calls import TOOL_ERROR, Call, Tool, current
from arta_llm._hooks import Hooks, Library
from arta_llm._wrappers import Function, awaited


def hook(hooks: Hooks) -> None:
    def with_progress(original: Function) -> Function:
        # To pass a callback where the host has none would change the request.
        async def call_tool(*args: Any, **kwargs: Any) -> Any:
            call, tell = current.get(), kwargs.get("progress_callback")
            if call is not None and tell is not None:
                asker = hooks.capture()

                async def progress(*values: Any, **named: Any) -> None:
                    call.sign_of_life()
                    with asker.resumed():
                        await tell(*values, **named)

                kwargs["progress_callback"] = progress
            return await original(*args, **kwargs)

        return awaited(hooks.tool_call(_tool), _returned)(call_tool)

    session = hooks.find("mcp.client.session:ClientSession")
    hooks.wrap(session, "call_tool", with_progress)
    hooks.wrap(session, "__aenter__", _as_nobody)


def hook_servers(hooks: Hooks) -> None:
    """mcp 2 runs an in-process server's tool in its caller's context, and mcp 1 in the opener's."""
    server = hooks.find("mcp.server.lowlevel.server:Server")
    if hasattr(server, "_handle_request"):
        hooks.wrap(server, "run", _as_nobody)


def _tool(session: Any, name: object, *args: Any, **kwargs: Any) -> Tool:
    # A host may pass on any name that its model gives. These are those that the server has listed.
    return Tool(str(name), is_known=str(name) in session._tool_output_schemas)


def _returned(call: Call, result: Any) -> Any:
    fields = vars(result)
    call.end(TOOL_ERROR if fields.get("is_error") or fields.get("isError") else None)
    return result


def _as_nobody(original: Function) -> Function:
    """A session's tasks run the host's code for everyone, whoever happens to open it."""

    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        with outside_all_work():
            return await original(*args, **kwargs)

    return wrapper


_library = partial(Library, "mcp", "1.23 to 2.4")
LIBRARIES = [
    _library("mcp.client.session", hook),
    _library("mcp.server.lowlevel.server", hook_servers),
]
