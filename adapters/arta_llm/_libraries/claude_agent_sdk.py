"""claude-agent-sdk. The agent runs in a subprocess, so ARTA follows the frames to and from that.

A client can outlive a turn and serve many people. Its tasks are therefore nobody's, and each frame
is put down to the work whose prompt it answers. Of a frame, only types, ids and names are read.
"""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Coroutine, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from contextvars import Context, ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from arta_core._live.context import outside_all_work
from arta_core._model.hooks import override
from arta_llm._calls import TOOL_ERROR, Call, Tool
from arta_llm._hooks import Asker, Hooks, Library
from arta_llm._pieces import EVENTS
from arta_llm._wrappers import Function

# Seconds after which a permission callback is taken to wait for a person. A rule answers sooner.
_A_PERSON_DECIDES = 0.5
# Seconds after a result within which the CLI begins on a prompt that it has queued.
_BEGINS_QUEUED = 1.0
# Seconds to wait for an interrupted run's last frame.
_WINDS_UP = 5.0

Frame = dict[str, Any]
_serving: ContextVar["_Conversation | None"] = ContextVar("arta_llm_claude", default=None)


def hook(hooks: Hooks) -> None:
    query = hooks.find("claude_agent_sdk._internal.query:Query")
    hooks.wrap(query, "start", partial(_starting, hooks))
    hooks.wrap(query, "_handle_control_request", _answering)
    hooks.wrap(query, "close", _closing)
    hooks.wrap(hooks.find("claude_agent_sdk:ClaudeSDKClient"), "connect", _connecting)
    # mcp 1 runs an in-process server's tools in the context that began its session.
    server = hooks.find("mcp.server.lowlevel.server:Server")
    if hasattr(server, "_handle_request"):
        hooks.wrap(server, "_handle_request", _serving_a_tool)


def _connecting(original: Function) -> Function:
    async def connect(client: object, prompt: object = None) -> Any:
        # A stream of prompts that is given here can carry anyone's.
        with nullcontext() if isinstance(prompt, str) else outside_all_work():
            return await original(client, prompt)

    return connect


def _starting(hooks: Hooks, original: Function) -> Function:
    async def start(query: Any) -> None:
        if hooks.observers and not hasattr(query, "_arta"):
            with hooks.contained("follow a run"):
                query._arta = _Conversation(hooks, query)
        with outside_all_work():
            await original(query)

    return start


def _answering(original: Function) -> Function:
    async def handle(query: object, request: Frame) -> None:
        conversation = getattr(query, "_arta", None)
        with conversation.answering(request) if conversation else nullcontext():
            await original(query, request)

    return handle


def _serving_a_tool(original: Function) -> Function:
    async def handle(server: object, message: Any, *args: Any, **kwargs: Any) -> None:
        conversation = _serving.get()
        with conversation.serving(message) if conversation else nullcontext():
            await original(server, message, *args, **kwargs)

    return handle


def _closing(original: Function) -> Function:
    async def close(query: object) -> None:
        try:
            if conversation := getattr(query, "_arta", None):
                await conversation.close()
        finally:
            await original(query)

    return close


@dataclass(eq=False)
class _Prompt:
    asker: Asker
    is_stopped: bool = False
    is_answered: bool = False  # A run that may have taken it has ended.
    listening: ExitStack = field(default_factory=ExitStack)  # For a stop.


@dataclass
class _Run:
    """From the CLI's `init` frame to its `result`."""

    prompts: list[_Prompt]  # All that it may be answering.
    known_tools: list[str]
    model: Call | None = None
    tools: dict[str, Call | None] = field(default_factory=dict)  # The running ones, by id.
    is_interrupted: bool = False


def _asker_of(prompts: list[_Prompt]) -> Asker:
    """Return whom a run is for. One that may mix two people's prompts is nobody's."""
    origins = {prompt.asker.origins for prompt in prompts}
    return prompts[-1].asker if len(origins) == 1 else Asker()


class _Conversation:
    """One subprocess.

    The CLI queues the prompts that come while it is busy. It may then answer several in one run,
    or add them to the present run with a tool's result, and it does not say which it did.
    """

    def __init__(self, hooks: Hooks, query: Any) -> None:
        self._hooks, self._query, self._loop = hooks, query, asyncio.get_running_loop()
        self._queue: list[_Prompt] = []  # Those that may be yet to begin a run.
        self._run: _Run | None = None
        self._last: _Prompt | None = None
        self._is_shared = False  # It has had prompts from more than one origin.
        self._last_result = 0.0
        self._frame_passed = asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()
        transport = query.transport
        self._undo = ExitStack()
        for name, wrapper in (("write", self._write), ("read_messages", self._read)):
            self._undo.callback(
                override(transport, name, partial(wrapper, getattr(transport, name)))
            )

    # Prompts and stops

    async def _write(self, write: Function, data: str) -> None:
        kind = None
        with self._hooks.contained("note a prompt"):
            frame = json.loads(data)
            kind = frame.get("type")
            if self._run and frame.get("request", {}).get("subtype") == "interrupt":
                self._run.is_interrupted = True
        if kind == "user":
            await self._clear_away_stopped()
            with self._hooks.contained("note a prompt"):
                self._add_prompt()
        await write(data)

    def _add_prompt(self) -> None:
        if self._run is None and time.monotonic() - self._last_result > _BEGINS_QUEUED:
            self._note_idle()
        prompt, last = _Prompt(self._hooks.capture()), self._last
        if last is not None:
            self._is_shared |= last.asker.origins != prompt.asker.origins
            if last.is_answered:
                last.listening.close()
        for observer in self._hooks.observers:
            prompt.listening.callback(observer.context.on_stop(partial(self._stop, prompt)))
        self._queue.append(prompt)
        self._last = prompt

    def _note_idle(self) -> None:
        self._queue = [prompt for prompt in self._queue if not prompt.is_answered]

    def _stop(self, prompt: _Prompt) -> None:
        """Any thread may call this."""
        prompt.is_stopped = True
        with suppress(RuntimeError):  # The loop is closed.
            self._loop.call_soon_threadsafe(self._interrupt_if_stopped, context=Context())

    def _interrupt_if_stopped(self) -> None:
        # To cancel the reader leaves the subprocess at work. Before `init`, it ignores this too.
        async def interrupt() -> None:
            with suppress(Exception):  # The subprocess has gone, which also stops it.
                await self._query.interrupt()

        if self._run and self._run.prompts and all(p.is_stopped for p in self._run.prompts):
            self._spawn(interrupt())

    async def _clear_away_stopped(self) -> None:
        """Take a stopped run's last frames, or the next reader would get them as its own reply.

        This waits until the client is used again, as the host may read them by itself.
        """
        last, frames = self._last, self._query._message_receive
        prompts = [*self._queue, *(self._run.prompts if self._run else ())]
        if last is None or not last.is_stopped or not all(each.is_stopped for each in prompts):
            return
        receive = getattr(self._query, "receive_frame", frames.receive)  # It keeps accounts.
        with suppress(Exception):  # After a timeout or a dead subprocess, the host's call goes on.
            async with asyncio.timeout(_WINDS_UP):
                while self._last is last:
                    self._frame_passed.clear()
                    if frames.statistics().current_buffer_used:
                        await receive()
                    elif last.is_answered:
                        return
                    else:
                        await self._frame_passed.wait()

    async def close(self) -> None:
        """A subprocess that only loses its input goes on with its run, so end a stopped one."""
        try:
            await self._clear_away_stopped()
        finally:
            self._end_run()
            self._undo.close()
            for task in self._tasks:
                task.cancel()
            if self._last is not None:
                self._last.listening.close()

    # Frames

    async def _read(self, read: Function) -> AsyncIterator[Frame]:
        try:
            async for frame in read():
                if (kind := frame.get("type")) != "stream_event":
                    with self._hooks.contained("note a frame"):
                        self._note(frame)
                elif self._run and self._run.model and not frame.get("parent_tool_use_id"):
                    self._run.model.piece_arrived(frame.get("event"))
                yield frame
                if kind == "result":  # Only now is it there for the host to read.
                    self._end_run()
                self._frame_passed.set()
        except Exception as error:
            if self._run is not None:
                for call in filter(None, [self._run.model, *self._run.tools.values()]):
                    call.end(error)
            raise
        finally:
            self._end_run()
            for prompt in self._queue:
                prompt.is_answered = True
            self._frame_passed.set()

    def _note(self, frame: Frame) -> None:
        kind, subtype = frame.get("type"), frame.get("subtype")
        if self._run is None and (subtype == "init" or kind == "result"):
            self._run = _Run(self._queue, frame.get("tools", []))
            self._queue = self._queue[1:]
            self._go_on(self._run)
        if subtype == "session_state_changed" and frame.get("state") == "idle":
            self._note_idle()
        run, parent = self._run, frame.get("parent_tool_use_id")
        if run is None or (parent and parent not in run.tools):  # An earlier run's sub-agent.
            return
        if kind in ("assistant", "user"):
            if call := run.tools[parent] if parent else run.model:
                call.sign_of_life()
            self._note_tools(run, frame["message"]["content"])
        elif kind == "result" and run.model:
            # A model's error has the subtype "success". This is the class that `query` raises.
            run.model.end(
                "ResultError" if frame.get("is_error") and not run.is_interrupted else None
            )
        if subtype == "init" or kind == "assistant":
            self._interrupt_if_stopped()

    def _note_tools(self, run: _Run, content: object) -> None:
        for block in content if isinstance(content, list) else ():
            if block.get("type") == "tool_use":
                if run.model:
                    run.model.end()
                with _asker_of(run.prompts).resumed():
                    run.tools[block["id"]] = self._hooks.tool_call(self._tool)(block["name"])
            elif block.get("type") == "tool_result" and block["tool_use_id"] in run.tools:
                if call := run.tools.pop(block["tool_use_id"]):
                    call.end(
                        TOOL_ERROR if block.get("is_error") and not run.is_interrupted else None
                    )
                run.prompts += [prompt for prompt in self._queue if prompt not in run.prompts]
                if not run.tools:
                    self._go_on(run)

    def _tool(self, name: str) -> Tool:
        return Tool(name, is_known=self._run is not None and name in self._run.known_tools)

    def _go_on(self, run: _Run) -> None:
        """No frame marks a request to the model. One follows whenever no tool is running."""
        with _asker_of(run.prompts).resumed():
            run.model = self._hooks.model_call()
        if run.model:
            run.model.streams(EVENTS)

    def _end_run(self) -> None:
        run, self._run = self._run, None
        if run is not None:
            self._last_result = time.monotonic()
            for call in filter(None, [run.model, *run.tools.values()]):
                call.drop()
            for prompt in run.prompts:
                prompt.is_answered = True
                if prompt is not self._last and prompt not in self._queue:
                    prompt.listening.close()

    # The host's tools, hooks and permission callback

    @contextmanager
    def answering(self, frame: Frame) -> Iterator[None]:
        """Run the block, which answers a request of the CLI's, as the work that it is for."""
        with ExitStack() as stack:
            with self._hooks.contained("follow a run"):
                _serving.set(self)  # Each request has a task of its own.
                request = frame["request"]
                message = request.get("message") or {}
                if message.get("method") != "initialize":  # That begins a session, which lasts.
                    asker = self._asker_for(
                        (request.get("input") or {}).get("tool_use_id")
                        if request["subtype"] == "hook_callback"
                        else request.get("tool_use_id")
                        or _tool_id((message.get("params") or {}).get("_meta"))
                    )
                    if request["subtype"] == "can_use_tool":
                        waiting = self._wait(asker, self._tool(request["tool_name"]))
                        stack.callback(self._spawn(waiting).cancel)
                    stack.enter_context(asker.resumed())
            yield

    def serving(self, message: Any) -> AbstractContextManager[None]:
        with self._hooks.contained("follow a run"):
            return self._asker_for(_tool_id(dict(message.request_meta or {}))).resumed()
        return nullcontext()

    def _asker_for(self, tool_id: str | None) -> Asker:
        if not self._is_shared and self._last is not None:
            return self._last.asker
        # A sub-agent in the background can use a tool in the middle of another person's run.
        if tool_id is not None and (self._run is None or tool_id not in self._run.tools):
            return Asker()
        return _asker_of(self._run.prompts if self._run else self._queue)

    async def _wait(self, asker: Asker, tool: Tool) -> None:
        await asyncio.sleep(_A_PERSON_DECIDES)
        with asker.resumed(), self._hooks.waiting(tool):
            await self._loop.create_future()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = self._loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task


def _tool_id(meta: dict[str, str] | None) -> str | None:
    return (meta or {}).get("claudecode/toolUseId")


LIBRARIES = [Library("claude-agent-sdk", "0.1.81 to 0.2", "claude_agent_sdk", hook)]
