"""pydantic-ai. Its instrumentation would not do: that puts prompts into the host's spans."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import Any

from arta_core._model.hooks import override
from arta_llm._calls import Tool
from arta_llm._hooks import Hooks, Library
from arta_llm._pieces import PYDANTIC_AI
from arta_llm._wrappers import Function, awaited, inside_async, watched_async

_CONTROL_FLOW = ("ApprovalRequired", "CallDeferred", "ModelRetry", "ToolRetryError")


def hook(hooks: Hooks) -> None:
    hooks.no_failures(*(hooks.find(f"pydantic_ai.exceptions:{name}") for name in _CONTROL_FLOW))
    _hook_models(hooks)
    # An agent combines its toolsets into one, which only a real tool's name reaches.
    combined = hooks.find("pydantic_ai.toolsets:CombinedToolset")
    hooks.wrap(combined, "call_tool", awaited(hooks.tool_call(_tool)))
    _hook_approvals(hooks)


def _tool(toolset: object, name: str, tool_args: object, ctx: object, tool: Any) -> Tool | None:
    return None if tool.tool_def.kind == "output" else Tool(name)


def _hook_models(hooks: Hooks) -> None:
    """Each provider's model is a class with its own methods, and most are imported later."""

    def hook_class(model: type) -> None:
        if "request" in vars(model):
            hooks.wrap(model, "request", awaited(hooks.model_call))
        if "request_stream" in vars(model):
            hooks.wrap(model, "request_stream", partial(_streaming, hooks))

    def init_subclass(model: type, /, **kwargs: Any) -> None:
        if earlier is None:
            super(base, model).__init_subclass__(**kwargs)
        else:
            earlier.__func__(model, **kwargs)
        with hooks.contained("hook a model's class"):
            if hooks.observers:
                hook_class(model)

    base = hooks.find("pydantic_ai.models:Model")
    earlier = vars(base).get("__init_subclass__")
    hooks.replace(base, "__init_subclass__", classmethod(init_subclass), earlier)
    for model in _subclasses(base):
        hook_class(model)


def _subclasses(base: type) -> set[type]:
    children: set[type] = set(base.__subclasses__())
    return children.union(*map(_subclasses, children))


def _streaming(hooks: Hooks, original: Function) -> Function:
    @asynccontextmanager
    async def request_stream(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        async with AsyncExitStack() as stack:
            opening = stack.enter_async_context(original(*args, **kwargs))
            if (call := hooks.model_call()) is None:
                yield await opening
                return
            try:
                response = await inside_async(call, opening)
            except BaseException as error:
                call.end(error)
                raise
            # The block is the host's, and so are its errors. The call ends with its events.
            stack.callback(call.drop)
            with call.faults.contained("follow a reply"):
                events = response._get_event_iterator
                watch = partial(watched_async, find=lambda: call, form=PYDANTIC_AI, has_layers=True)
                stack.callback(override(response, "_get_event_iterator", lambda: watch(events())))
            yield response

    return request_stream


def _hook_approvals(hooks: Hooks) -> None:
    deferred = hooks.find("pydantic_ai:DeferredToolRequests")

    def ends_with(final_result: Any) -> None:
        if isinstance(output := final_result.output, deferred) and output.approvals:
            hooks.pause([Tool(call.tool_name) for call in output.approvals])

    def after_tools(original: Function) -> Function:
        def wrapper(node: object, ctx: object, final_result: Any, *args: Any, **kwargs: Any) -> Any:
            with hooks.contained("note an approval"):
                ends_with(final_result)
            return original(node, ctx, final_result, *args, **kwargs)

        return wrapper

    def after_a_stream(original: Function) -> Function:
        async def wrapper(node: Any, *args: Any, **kwargs: Any) -> Any:
            with hooks.contained("note an approval"):
                ends_with(node.final_result)
            return await original(node, *args, **kwargs)

        return wrapper

    graph = "pydantic_ai._agent_graph"
    hooks.wrap(hooks.find(f"{graph}:CallToolsNode"), "_handle_final_result", after_tools)
    hooks.wrap(hooks.find(f"{graph}:SetFinalResult"), "run", after_a_stream)


LIBRARIES = [Library("pydantic-ai-slim", "1.70 to 2.84", "pydantic_ai", hook)]
