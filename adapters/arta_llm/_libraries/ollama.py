"""ollama. Its module's functions are bound methods of a client, which all end in `_request`."""

from functools import partial
from typing import Any

from arta_llm._hooks import Hooks, Library
from arta_llm._pieces import OLLAMA
from arta_llm._wrappers import Function, awaited, plain, watched, watched_async

# The others manage models. A download is no call to one.
_PATHS = ("/api/chat", "/api/generate", "/api/embed", "/api/embeddings")


def hook(hooks: Hooks) -> None:
    # For a stream, `_request` only returns the generator that will make the request.
    def streamed(original: Function, /, *args: Any, **kwargs: Any) -> Any:
        return watched(original(*args, **kwargs), hooks.model_call, OLLAMA)

    async def streamed_async(original: Function, /, *args: Any, **kwargs: Any) -> Any:
        return watched_async(await original(*args, **kwargs), hooks.model_call, OLLAMA)

    def requesting(wrapper: Function, stream: Function, original: Function) -> Function:
        whole = wrapper(hooks.model_call)(original)

        def request(*args: Any, **kwargs: Any) -> Any:
            if args[-1] not in _PATHS:
                return original(*args, **kwargs)
            if kwargs.get("stream"):
                return stream(original, *args, **kwargs)
            return whole(*args, **kwargs)

        return request

    client, async_client = hooks.find("ollama:Client"), hooks.find("ollama:AsyncClient")
    hooks.wrap(client, "_request", partial(requesting, plain, streamed))
    hooks.wrap(async_client, "_request", partial(requesting, awaited, streamed_async))


LIBRARIES = [Library("ollama", "0.5 to 0.6", "ollama", hook)]
