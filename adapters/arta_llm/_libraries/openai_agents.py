"""openai-agents. Its models call through the openai SDK or litellm, and are seen there.

Its tracing would not do, as that may be off, nor its run hooks, which miss errors and stops.
"""

import sys
from typing import Any

from arta_llm._calls import Tool, current
from arta_llm._hooks import Hooks, Library
from arta_llm._wrappers import Function, awaited

# The tools that run on the host and are no functions.
_ACTIONS = {
    "ApplyPatchAction": "apply_patch",
    "ComputerAction": "computer",
    "LocalShellAction": "local_shell",
    "ShellAction": "shell",
}


def hook(hooks: Hooks) -> None:
    if "agents.run_context" not in sys.modules:  # It is a package of the host's own.
        return
    _hook_tools(hooks)
    _hook_approvals(hooks)


def _hook_tools(hooks: Hooks) -> None:
    def handling(original: Function) -> Function:
        # The SDK turns a tool's exception into text for the model, and returns that.
        async def wrapper(**kwargs: Any) -> Any:
            if (call := current.get()) is not None:
                call.end(kwargs.get("error"))
            return await original(**kwargs)

        return wrapper

    execution = hooks.find("agents.run_internal.tool_execution")
    invoke = "_invoke_function_tool_with_metadata"
    invoke = invoke if hasattr(execution, invoke) else "invoke_function_tool"  # Before 0.19.
    begin = hooks.tool_call(lambda *, function_tool, **kwargs: Tool(function_tool.name))
    hooks.wrap(execution, invoke, awaited(begin))
    tools = hooks.find("agents.tool")
    hooks.wrap(tools, "maybe_invoke_function_tool_failure_error_function", handling)
    for action, name in _ACTIONS.items():
        begin = hooks.tool_call(lambda *args, _name=name, **kwargs: Tool(_name))
        hooks.wrap(
            hooks.find(f"agents.run_internal.tool_actions:{action}"), "execute", awaited(begin)
        )


def _hook_approvals(hooks: Hooks) -> None:
    def ends_with(result: Any) -> None:
        with hooks.contained("note an approval"):
            if result.interruptions:
                hooks.pause([Tool(item.name or "") for item in result.interruptions])

    def run(original: Function) -> Function:
        async def wrapper(*args: Any, **kwargs: Any) -> Any:
            result = await original(*args, **kwargs)
            ends_with(result)
            return result

        return wrapper

    def run_streamed(original: Function) -> Function:
        def wrapper(streamed_result: Any, **kwargs: Any) -> None:
            original(streamed_result, **kwargs)
            ends_with(streamed_result)

        return wrapper

    hooks.wrap(hooks.find("agents.run:AgentRunner"), "run", run)
    loop = hooks.find("agents.run_internal.run_loop")
    hooks.wrap(loop, "_complete_stream_interruption", run_streamed)


LIBRARIES = [Library("openai-agents", "0.12 to 0.30", "agents", hook)]
