"""google-genai. `generate_content` can run tools between its requests, so a request is the call."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from arta_llm._calls import Call, Tool
from arta_llm._hooks import Hooks, Library
from arta_llm._pieces import GEMINI, INTERACTIONS, failure_in_interaction
from arta_llm._wrappers import Function, awaited, ends_with, plain, watched, watched_async


def hook(hooks: Hooks) -> None:
    def streamed(original: Function) -> Function:
        return lambda *args, **kwargs: watched(original(*args, **kwargs), hooks.model_call, GEMINI)

    def opened(call: Call, pieces: Any) -> Any:
        stream = watched_async(pieces, lambda: call, GEMINI)
        ends_with(stream, call)
        return stream

    def invoking(wrapper: Callable[..., Any], original: Function) -> Function:
        # Around the host's function, as the SDK hides the class of what that raises.
        def invoke(args: object, function_to_invoke: Any) -> Any:
            begin = hooks.tool_call(lambda **_: Tool(function_to_invoke.__name__))
            return original(args, wraps(function_to_invoke)(wrapper(begin)(function_to_invoke)))

        return invoke

    client = hooks.find("google.genai._api_client:BaseApiClient")
    hooks.wrap(client, "request", plain(hooks.model_call))
    hooks.wrap(client, "async_request", awaited(hooks.model_call))
    hooks.wrap(client, "request_streamed", streamed)
    hooks.wrap(client, "async_request_streamed", awaited(hooks.model_call, opened))
    functions = hooks.find("google.genai._extra_utils")
    hooks.wrap(functions, "invoke_function_from_dict_args", partial(invoking, plain))
    hooks.wrap(functions, "invoke_function_from_dict_args_async", partial(invoking, awaited))


def hook_interactions(hooks: Hooks) -> None:
    """The Interactions API of newer versions has its own client, imported at its first use."""

    def returned(call: Call, result: Any) -> Any:
        if not hooks.iterators.follow(call, result, INTERACTIONS):
            call.end(failure_in_interaction(result))
        return result

    for prefix, wrapper in (("", plain), ("Async", awaited)):
        owner = hooks.find(f"{hooks.library.module}:{prefix}GeminiNextGenInteractions")
        hooks.wrap(owner, "create", wrapper(hooks.model_call, returned))


_library = partial(Library, "google-genai", "1.40 to 3.12")
LIBRARIES = [
    _library("google.genai", hook),
    _library("google.genai._gaos.google_genai", hook_interactions),
]
