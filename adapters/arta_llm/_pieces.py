"""What a reply, or a piece of one, says about its call: that it has failed, or that it is alive.

This is the only place that looks into replies. It reads types and statuses, and of anything else
only whether it is empty.
"""

import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple

RESPONSE_FAILED = "ResponseFailed"  # A server's own code for an error could be any text.

_FAILURES = ("error", "response.failed")
_KEEP_ALIVES = ("ping", "keepalive", "keep_alive", "keep-alive", "heartbeat")
# Servers repeat these while nothing happens.
_STATUSES = ("response.in_progress", "response.queued", "interaction.status_update")
_LABELS = ("role", "type", "index")  # An empty piece has these too.
_PYDANTIC_AI_PARTS = ("content", "args", "signature", "tool_name")

# A server-sent event that is blank, only comments, or a keep-alive by its name or its type.
_KEEP_ALIVE_EVENT = re.compile(
    rb'\s*(?:(?::.*\n)*(?::.*)?$|(?:event: ?|data: ?\{"type": ?")(?:%b)\b)'
    % "|".join(_KEEP_ALIVES).encode()
)


class Format(NamedTuple):
    failure_in: Callable[[Any], str | None] | None  # It runs for each piece, so it must be quick.
    is_alive: Callable[[Any, bool], bool]  # Of a piece, and whether that is the first.


def _fields(value: object) -> dict[str, Any]:
    """Return the fields of a dict or a model. To ask pydantic for a missing one is slow."""
    if isinstance(value, dict):
        return value
    fields: dict[str, Any] = getattr(value, "__dict__", {})
    extra = getattr(value, "__pydantic_extra__", None)
    return {**fields, **extra} if extra else fields


def _is_filled(value: object) -> bool:
    if not value or isinstance(value, str):
        return bool(value)
    if isinstance(value, list):
        return any(map(_is_filled, value))
    if isinstance(value, dict) or hasattr(value, "__pydantic_fields_set__"):
        return any(_is_filled(each) for name, each in _fields(value).items() if name not in _LABELS)
    return True


def failure_in_reply(reply: object) -> str | None:
    """Find the failure in a whole reply of OpenAI's APIs, or of a gateway that copies them."""
    fields = _fields(reply)
    if fields.get("object") == "response":
        has_failed = fields.get("status") == "failed"
    elif isinstance(choices := fields.get("choices"), list) and choices:
        has_failed = getattr(choices[0], "finish_reason", None) == "error"
    else:
        has_failed = "choices" in fields and bool(fields.get("error"))
    return RESPONSE_FAILED if has_failed else None


def failure_in_interaction(value: object) -> str | None:
    """Find the failure in an interaction of Gemini's, or in an event about one."""
    fields = _fields(value)
    status = fields.get("status") or _fields(fields.get("interaction")).get("status")
    return RESPONSE_FAILED if status == "failed" or fields.get("event_type") == "error" else None


def _failure_in_event(event: object) -> str | None:
    try:
        fields = event.__dict__
    except AttributeError:  # The SDK could make no model of it.
        fields = _fields(event)
    return RESPONSE_FAILED if "type" in fields and fields["type"] in _FAILURES else None


def _event_is_alive(event: object, is_first: bool) -> bool:
    fields = _fields(event)
    kind = fields.get("type") or fields.get("event_type")
    if kind in _KEEP_ALIVES:
        return False
    if kind in _STATUSES:
        return is_first
    if "choices" in fields:
        return any(_choice_is_alive(_fields(each), is_first) for each in fields["choices"] or ())
    if fields.get("delta") is not None:
        return _is_filled(fields["delta"])
    return bool(kind) or _is_filled(fields)


def _choice_is_alive(choice: dict[str, Any], is_first: bool) -> bool:
    # A reply begins with its role alone. Gateways repeat that piece to keep a connection open.
    if is_first and _fields(choice.get("delta")).get("role"):
        return True
    return _is_filled([choice.get(name) for name in ("delta", "text", "finish_reason")])


def _failure_in_gemini(piece: Any) -> str | None:
    return RESPONSE_FAILED if piece.body.startswith('{"error":') else None


def _gemini_is_alive(piece: Any, is_first: bool) -> bool:
    candidates = map(_fields, _fields(json.loads(piece.body)).get("candidates") or ())
    return any(each.get("finishReason") or _is_filled(each.get("content")) for each in candidates)


def _ollama_is_alive(piece: object, is_first: bool) -> bool:
    fields = _fields(piece)
    return _is_filled([fields.get(name) for name in ("message", "response", "thinking", "done")])


def _langchain_is_alive(piece: Any, is_first: bool) -> bool:
    """*piece* is a message's chunk, a generation with one, or a tuple of a token or an event."""
    if isinstance(piece, tuple):
        return any(_is_filled(_fields(each).get("delta", each)) for each in piece)
    fields = _fields(getattr(piece, "message", piece))
    return _is_filled([fields.get(n) for n in ("content", "tool_call_chunks", "additional_kwargs")])


def _pydantic_ai_is_alive(event: object, is_first: bool) -> bool:
    fields = _fields(event)
    part = _fields(fields.get("delta") or fields.get("part"))
    return any(each for name, each in part.items() if name.startswith(_PYDANTIC_AI_PARTS))


def _bytes_are_alive(chunk: bytes, is_first: bool) -> bool:
    events = chunk.replace(b"\r\n", b"\n").split(b"\n\n")
    return not all(map(_KEEP_ALIVE_EVENT.match, events))


EVENTS = Format(None, _event_is_alive)  # OpenAI's and Anthropic's. The SDKs raise their errors,
RESPONSES = Format(_failure_in_event, _event_is_alive)  # but not those of the Responses API.
INTERACTIONS = Format(failure_in_interaction, _event_is_alive)
GEMINI = Format(_failure_in_gemini, _gemini_is_alive)
OLLAMA = Format(None, _ollama_is_alive)
BYTES = Format(None, _bytes_are_alive)  # A response that the host reads by itself.
LANGCHAIN = Format(None, _langchain_is_alive)
PYDANTIC_AI = Format(None, _pydantic_ai_is_alive)
