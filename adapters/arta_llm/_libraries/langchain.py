"""LangChain and LangGraph.

A callback handler would not do. It cannot be unregistered, older versions tell it nothing of a
cancellation, and it cannot say which of an SDK's requests belong to its call.
"""

from functools import partial
from typing import Any

from arta_llm._calls import TOOL_ERROR, Call, Tool, current
from arta_llm._hooks import Hooks, Library
from arta_llm._pieces import LANGCHAIN
from arta_llm._wrappers import Function, awaited, plain, watched, watched_async


def hook_models(hooks: Hooks) -> None:
    def streamed(watch: Function, original: Function) -> Function:
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            return watch(original(*args, **kwargs), hooks.model_call, LANGCHAIN, has_layers=True)

        return wrapper

    model = hooks.find("langchain_core.language_models.chat_models:BaseChatModel")
    hooks.wrap(model, "_generate_with_cache", plain(hooks.model_call))
    hooks.wrap(model, "_agenerate_with_cache", awaited(hooks.model_call))
    hooks.wrap(model, "stream", partial(streamed, watched))
    hooks.wrap(model, "astream", partial(streamed, watched_async))
    # Where a graph streams, `invoke` reads the pieces by itself, and only these hear of them.
    for prefix in ("", "Async"):
        manager = hooks.find(f"langchain_core.callbacks.manager:{prefix}CallbackManagerForLLMRun")
        hooks.wrap(manager, "on_llm_new_token", _telling)
        if hasattr(manager, "on_stream_event"):
            hooks.wrap(manager, "on_stream_event", _telling)


def _telling(original: Function) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        call = current.get()
        if call is not None and not call.is_awaited:  # Else `stream` is about to yield the piece.
            call.streams(LANGCHAIN)
            call.piece_arrived(kwargs.get("chunk") or args[1:2])
        return original(*args, **kwargs)

    return wrapper


def hook_tools(hooks: Hooks) -> None:
    message = hooks.find("langchain_core.messages.tool:ToolMessage")

    def returned(call: Call, result: Any) -> Any:
        call.end(TOOL_ERROR if isinstance(result, message) and result.status == "error" else None)
        return result

    tool = hooks.find("langchain_core.tools.base:BaseTool")
    begin = hooks.tool_call(lambda self, /, *args, **kwargs: Tool(self.name))
    hooks.wrap(tool, "run", plain(begin, returned))
    hooks.wrap(tool, "arun", awaited(begin, returned))


def hook_graphs(hooks: Hooks) -> None:
    hooks.no_failures(hooks.find("langgraph.errors:GraphBubbleUp"))
    interrupt = hooks.find("langgraph.errors:GraphInterrupt")

    def leaving(original: Function) -> Function:
        # Every interrupt ends here, in the outermost graph, once the other nodes have finished.
        def wrapper(loop: object, kind: object, error: object, traceback: object) -> Any:
            is_paused = original(loop, kind, error, traceback)
            if is_paused and isinstance(error, interrupt):
                with hooks.contained("note an approval"):
                    hooks.pause()
            return is_paused

        return wrapper

    hooks.wrap(hooks.find("langgraph.pregel._loop:PregelLoop"), "_suppress_interrupt", leaving)


# These packages import their modules only as the host asks for them.
_core = partial(Library, "langchain-core", "1.0 to 1.9")
LIBRARIES = [
    _core("langchain_core.language_models.chat_models", hook_models),
    _core("langchain_core.tools.base", hook_tools),
    Library("langgraph", "1.0 to 1.3", "langgraph.pregel", hook_graphs),
]
