"""ollama. Its module's functions are bound methods of a client, which all end in `_request`."""

from typing import Any

from arta_llm._hooks import Hooks, Library
from arta_llm._pieces import OLLAMA
from arta_llm._wrappers import Function, awaited, plain, watched, watched_async

# The others manage models. A download is no call to one.
_PATHS = ("/api/chat", "/api/generate", "/api/embed", "/api/embeddings")


def hook(hooks: Hooks) -> None:
    # For a stream, `_request` only returns the generator that will make the request.
    def request(original: Function) -> Function:
        whole = plain(hooks.model_call)(original)

        def wrapper(*args: Any, **kwargs: Any) -> Any:
            if args[-1] not in _PATHS:
                return original(*args, **kwargs)
            if not kwargs.get("stream"):
                return whole(*args, **kwargs)
            return watched(original(*args, **kwargs), hooks.model_call, OLLAMA)

        return wrapper

    def async_request(original: Function) -> Function:
        whole = awaited(hooks.model_call)(original)

        async def wrapper(*args: Any, **kwargs: Any) -> Any:
            if args[-1] not in _PATHS:
                return await original(*args, **kwargs)
            if not kwargs.get("stream"):
                return await whole(*args, **kwargs)
            return watched_async(await original(*args, **kwargs), hooks.model_call, OLLAMA)

        return wrapper

    hooks.wrap(hooks.find("ollama:Client"), "_request", request)
    hooks.wrap(hooks.find("ollama:AsyncClient"), "_request", async_request)


LIBRARIES = [Library("ollama", "0.5 to 0.6", "ollama", hook)]
