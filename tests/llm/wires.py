"""What each model API sends. Each text, tool argument and error message in it is the marker."""

import itertools
import json
from dataclasses import dataclass, field

from tests.support import MARKER

ARGUMENTS = {"query": MARKER}


@dataclass
class Answer:
    parts: list  # Of the body: bytes, gates and CUT. The headers go out with the first bytes.
    status: int = 200
    headers: dict = field(default_factory=lambda: {"content-type": "application/json"})


def event(data, name=None):
    return (f"event: {name}\n" * bool(name) + f"data: {json.dumps(data)}\n\n").encode()


def typed(name, **data):
    return event({"type": name, **data}, name)


def encoded(value):
    return json.dumps(value).encode()


class Wire:
    """A stream is its `opening`, any `piece` and `empties`, and its `closing` or an `error`."""

    content_type = "text/event-stream"
    opening = ()

    def stream(self, *parts):
        return Answer([b"", *parts], headers={"content-type": self.content_type})

    def says(self, stream, *middle):
        """An answer in words. *middle* comes after its first piece, or before a whole one."""
        if stream:
            return self.stream(*self.opening, self.piece, *middle, *self.closing)
        return Answer([*middle, encoded(self.reply)])


class ChatCompletions(Wire):
    def __init__(self):
        self.head = {"id": "1", "object": "chat.completion", "created": 1, "model": "any"}
        self.reply = self.completion({}, "stop")
        self.whole = encoded(self.reply)
        self.opening = [self.chunk({"role": "assistant"})]
        self.piece = self.chunk({"content": MARKER})
        self.closing = [self.chunk({}, "stop"), b"data: [DONE]\n\n"]
        self.ping = b": keep-alive\n\n"
        self.empties = [
            self.ping,
            self.chunk({}),
            self.chunk({"role": "assistant", "content": ""}),
            event({**self.head, "object": "chat.completion.chunk", "choices": []}),
        ]
        self.error = event({"error": {"message": MARKER}})

    def completion(self, message, finish_reason):
        message = {"role": "assistant", "content": MARKER, **message}
        choice = {"index": 0, "finish_reason": finish_reason, "message": message}
        usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
        return {**self.head, "choices": [choice], "usage": usage}

    def chunk(self, delta, finish_reason=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return event({**self.head, "object": "chat.completion.chunk", "choices": [choice]})

    def calls(self, stream, name, arguments=ARGUMENTS):
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"index": 0, "id": f"call_{name}", "type": "function", "function": function}
        message = {"content": None, "tool_calls": [call]}
        if stream:
            ending = [self.chunk({}, "tool_calls"), self.closing[-1]]
            return self.stream(*self.opening, self.chunk(message), *ending)
        return Answer([encoded(self.completion(message, "tool_calls"))])


class Responses(Wire):
    def __init__(self):
        text = {"type": "output_text", "text": MARKER, "annotations": []}
        item = {"id": "m", "type": "message", "role": "assistant", "status": "completed"}
        head = {"id": "1", "object": "response", "created_at": 1, "model": "any", "output": []}
        usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
        output = [{**item, "content": [text]}]
        self.reply = {**head, "status": "completed", "output": output, "usage": usage}
        running = {**head, "status": "in_progress"}
        trouble = {"code": "server_error", "message": MARKER}
        self.failed = {**head, "status": "failed", "error": trouble}
        place = {"item_id": "m", "output_index": 0, "content_index": 0}
        self.opening = [typed("response.created", response=running)]
        self.piece = typed("response.output_text.delta", delta=MARKER, **place)
        self.closing = [typed("response.completed", response=self.reply)]
        self.empties = [
            b": keep-alive\n\n",
            typed("keepalive", sequence_number=3),
            typed("response.in_progress", response=running),
            typed("response.output_text.delta", delta="", **place),
        ]
        self.error = typed("response.failed", response=self.failed)
        self.error_event = typed("error", param=None, sequence_number=4, **trouble)


class Messages(Wire):
    def __init__(self):
        self.usage, self._ids = {"input_tokens": 1, "output_tokens": 1}, itertools.count()
        head = {"id": "1", "type": "message", "role": "assistant", "model": "any"}
        self.head = {**head, "usage": self.usage}
        text = {"type": "text", "text": MARKER}
        self.reply = {**self.head, "content": [text], "stop_reason": "end_turn"}
        self.whole = encoded(self.reply)
        self.piece = self.delta("text_delta", text=MARKER)
        self.closing = self.ends("end_turn")
        self.ping = typed("ping")
        self.empties = [self.ping, b": keep-alive\n\n", self.delta("text_delta", text="")]
        self.error = typed("error", error={"type": "overloaded_error", "message": MARKER})

    @property
    def opening(self):
        return self.begins({"type": "text", "text": ""})

    def begins(self, block):
        return [
            typed("message_start", message={**self.head, "content": []}),
            typed("content_block_start", index=0, content_block=block),
        ]

    def delta(self, kind, **fields):
        return typed("content_block_delta", index=0, delta={"type": kind, **fields})

    def ends(self, reason):
        return [
            typed("content_block_stop", index=0),
            typed("message_delta", delta={"stop_reason": reason}, usage=self.usage),
            typed("message_stop"),
        ]

    def calls(self, stream, name, arguments=ARGUMENTS):
        block = {"type": "tool_use", "id": f"toolu_{next(self._ids)}", "name": name, "input": {}}
        piece = self.delta("input_json_delta", partial_json=json.dumps(arguments))
        return self.stream(*self.begins(block), piece, *self.ends("tool_use"))


class Gemini(Wire):
    def __init__(self):
        self.reply = self.candidate({"text": MARKER}, finishReason="STOP")
        self.piece = event(self.candidate({"text": MARKER}))
        self.closing = [event(self.candidate({"text": ""}, finishReason="STOP"))]
        self.empties = [event(self.candidate({"text": ""})), event({"modelVersion": "any"})]
        self.error = event({"error": {"code": 500, "message": MARKER, "status": "INTERNAL"}})

    def candidate(self, part, **fields):
        usage = {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2}
        content = {"role": "model", "parts": [part]}
        return {"candidates": [{"index": 0, "content": content, **fields}], "usageMetadata": usage}

    def calls(self, stream, name, arguments=ARGUMENTS):
        part = {"functionCall": {"name": name, "args": arguments}}
        reply = self.candidate(part, finishReason="STOP")
        return self.stream(event(reply)) if stream else Answer([encoded(reply)])


class Interactions(Wire):
    def __init__(self):
        def named(name, **data):
            return event({"event_type": name, **data}, name)

        step = {"type": "model_output", "content": [{"type": "text", "text": MARKER}]}
        self.reply = {"id": "1", "status": "completed", "model": "any", "steps": [step]}
        running = {**self.reply, "status": "in_progress"}
        self.opening = [named("interaction.created", interaction=running)]
        self.piece = named("step.delta", index=0, delta={"type": "text", "text": MARKER})
        self.closing = [named("interaction.completed", interaction=self.reply)]
        self.empties = [
            named("interaction.status_update", interaction_id="1", status="in_progress"),
            named("step.delta", index=0, delta={"type": "text", "text": ""}),
        ]
        self.error = named("error", error={"code": "internal", "message": MARKER})


class Ollama(Wire):
    content_type = "application/x-ndjson"

    def __init__(self):
        def message(text, done):
            head = {"model": "any", "created_at": "2026-01-01T00:00:00Z", "done": done}
            return {**head, "message": {"role": "assistant", "content": text}}

        self.reply = message(MARKER, True)
        self.piece = encoded(message(MARKER, False)) + b"\n"
        self.closing = [encoded({**message("", True), "done_reason": "stop"}) + b"\n"]
        self.empties = [encoded(message("", False)) + b"\n"]
        self.error = encoded({"error": MARKER}) + b"\n"
