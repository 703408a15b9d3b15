"""litellm, for every provider. Its callbacks would not do: they come late, or not at all."""

import inspect
from functools import wraps
from types import CellType
from typing import Any

from arta_llm._calls import Call
from arta_llm._hooks import Hooks, Library, Missing
from arta_llm._pieces import RESPONSES, failure_in_reply
from arta_llm._wrappers import awaited, plain

_FUNCTIONS = {
    "litellm.main": ("completion", "text_completion", "embedding", "transcription", "speech"),
    "litellm.images.main": ("image_generation",),
    "litellm.responses.main": ("responses",),
}


def hook(hooks: Hooks) -> None:
    def returned(call: Call, result: Any) -> Any:
        if not hooks.iterators.follow(call, result, RESPONSES):
            call.end(failure_in_reply(result))
        return result

    for module, names in _FUNCTIONS.items():
        for name in names:
            for prefix, wrapper in (("", plain), ("a", awaited)):
                cell = _cell_in(hooks.find(f"{module}:{prefix}{name}"))
                original = cell.cell_contents
                reporting = wraps(original)(wrapper(hooks.model_call, returned)(original))
                hooks.replace(cell, "cell_contents", reporting, original)


def _cell_in(function: Any) -> CellType:
    """Return where litellm's `@client` decorator keeps the function that it wraps.

    Hosts write `from litellm import acompletion`, so to replace the module's name would miss
    them. Under the decorator, errors have the classes that the host gets.
    """
    inner = "original_function"
    client = inspect.unwrap(function, stop=lambda each: inner in each.__code__.co_freevars)
    if inner not in client.__code__.co_freevars:
        raise Missing(f"@client on {function.__name__}")
    cell: CellType = client.__closure__[client.__code__.co_freevars.index(inner)]
    return cell


LIBRARIES = [Library("litellm", "1.80 to 1.115", "litellm", hook)]
