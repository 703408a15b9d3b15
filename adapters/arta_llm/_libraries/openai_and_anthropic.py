"""The openai and anthropic SDKs. One generator made both, so they have the same parts."""

import json
import sys
from collections.abc import AsyncIterator, Iterator
from functools import lru_cache, partial
from typing import Any

from arta_llm._calls import Call
from arta_llm._hooks import Hooks, Library
from arta_llm._pieces import BYTES, EVENTS, RESPONSES, failure_in_reply
from arta_llm._wrappers import Function, awaited, ends_with, plain, watched, watched_async


def hook(hooks: Hooks) -> None:
    sdk = hooks.library.module
    stream, async_stream = (hooks.find(f"{sdk}._streaming:{n}") for n in ("Stream", "AsyncStream"))
    raw_responses: tuple[type[Any], ...] = (hooks.find(f"{sdk}._response:BaseAPIResponse"),)
    if legacy := sys.modules.get(f"{sdk}._legacy_response"):  # Newer anthropic has none.
        raw_responses += (legacy.LegacyAPIResponse,)

    def returned(call: Call, result: Any) -> Any:
        # By class: a model's reply may have fields of any name.
        if isinstance(result, (stream, async_stream)):
            _follow(result.response, call)
        elif isinstance(result, raw_responses):
            _follow(result.http_response, call)
        else:
            call.end(failure_in_reply(result))
        return result

    # `request` runs once for a call, however often the SDK retries.
    for client, wrapper in (("SyncAPIClient", plain), ("AsyncAPIClient", awaited)):
        owner = hooks.find(f"{sdk}._base_client:{client}")
        hooks.wrap(owner, "request", wrapper(hooks.model_call, returned))
    hooks.wrap(stream, "__stream__", partial(_decoding, watched))
    hooks.wrap(async_stream, "__stream__", partial(_decoding, watched_async))


def _follow(response: Any, call: Call) -> None:
    """Keep *call* going until the HTTP *response* has been read, closed or let go of."""
    if response.is_closed:
        call.end(_failure_in_read(response))
        return
    ends_with(response, call)
    body = response.stream
    body._arta_call = call
    body.__class__ = _reporting(body.__class__)


def _failure_in_read(response: Any) -> str | None:
    """Find the failure in a raw response of the Responses API, which the host has yet to parse."""
    if not _is_of_responses_api(response):
        return None
    try:
        return failure_in_reply(json.loads(response.content))
    except ValueError:  # The SDK tells the host of that.
        return None


def _is_of_responses_api(response: Any) -> bool:
    request = getattr(response, "_request", None)  # A host's test may make a response without one.
    return request is not None and "/responses" in request.url.path


def _decoding(watch: Function, original: Function) -> Function:
    def pieces(stream: object) -> Any:
        # The generator must not refer to the stream that owns it. In such a cycle, a stream that
        # the host has let go of would keep its connection until the next garbage collection.
        response = getattr(stream, "response", None)
        form = RESPONSES if _is_of_responses_api(response) else EVENTS
        return watch(original(stream), partial(_take_call, response), form)

    return pieces


def _take_call(response: object) -> Call | None:
    """Return the call that *response* answers. From now on its bytes are no sign of life."""
    body: Any = getattr(response, "stream", None)
    if (call := getattr(body, "_arta_call", None)) is not None:
        body._arta_is_decoded = True
    return call


@lru_cache(maxsize=32)  # There are a few. The limit is for a tracer that makes one for each call.
def _reporting(base: type[Any]) -> type[Any]:
    """Return a subclass for a response's byte stream, the one thing that every close reaches.

    With it the stream keeps its attributes, and passes the checks of httpx and of httpx2.
    """

    class Body(base):  # type: ignore[misc]
        _arta_call: Call
        _arta_is_decoded = False

        def __iter__(self) -> Iterator[bytes]:
            chunks, call = super().__iter__(), self._arta_call
            return chunks if self._arta_is_decoded else watched(chunks, lambda: call, BYTES)

        def __aiter__(self) -> AsyncIterator[bytes]:
            chunks, call = super().__aiter__(), self._arta_call
            return chunks if self._arta_is_decoded else watched_async(chunks, lambda: call, BYTES)

        def close(self) -> None:
            self._arta_call.closed()
            super().close()

        async def aclose(self) -> None:
            self._arta_call.closed()
            await super().aclose()

    return Body


LIBRARIES = [
    Library("openai", "1.12 to 3.76", "openai", hook),
    Library("anthropic", "0.18 to 2.25", "anthropic", hook),
]
