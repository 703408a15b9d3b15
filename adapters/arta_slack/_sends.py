"""Sees the host's messages go out: through a client, `say`, `respond` or `ack`."""

import copy
import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from arta_core.adapter import Adapter
from arta_slack._bodies import Body, app_of, own_threads, split, title_of
from arta_slack._internals import Request
from arta_slack._messages import cause_of
from arta_slack._platform import Slack
from arta_slack._turns import Turns

MAX_THREADS = 10_000  # Past that, a reply in the oldest needs a mention again.

_POSTS = {"chat.meMessage", "chat.postMessage", "chat.startStream"}
_UPLOADS = {"files.completeUploadExternal", "files.upload"}
_EDITS = {"chat.appendStream", "chat.stopStream", "chat.update"}
_SENDING = {*_POSTS, *_UPLOADS, *_EDITS, "chat.postEphemeral"}
_TYPING = {"agents.sessions.setStatus", "assistant.threads.setStatus"}
_STREAM_IS_OVER = {"message_not_in_streaming_state", "stopped_by_user"}
_ANOTHER_CHAT = "slack:"


class _Call(NamedTuple):
    sender: Any
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]
    result: Any = None
    error: Exception | None = None


class Sends:
    """Gives each object that can send a subclass of its class.

    An attribute would not do: Bolt copies these objects for lazy listeners, and a host may too, and
    the copy would then send through the original, with its token.
    """

    def __init__(self, adapter: Adapter[Body], slack: Slack, turns: Turns) -> None:
        self._adapter, self._slack, self._turns = adapter, slack, turns
        self._subclasses: dict[type, type] = {}
        self._clients: WeakValueDictionary[int, object] = WeakValueDictionary()
        self._threads = Adapter.BoundedMap[tuple[str, str], None](MAX_THREADS)

    def watch_client(self, client: object) -> None:
        self._watch(client, "api_call", self._note_call)
        # Bolt makes one for each request, but a host may put one that lasts in its place.
        if type(client) in self._subclasses.values():
            self._clients[id(client)] = client

    def watch_request(self, request: Request) -> None:
        context = request.context
        self.watch_client(context.client)
        self._watch(context.respond, "__call__", self._note_response)
        self._watch(context.ack, "__call__", self._note_ack)

    def undo(self) -> None:
        """Give each client that is still in use its own class back."""
        own_classes = {watched: base for base, watched in list(self._subclasses.items())}
        for reference in self._clients.valuerefs():
            if (client := reference()) is not None and type(client) in own_classes:
                client.__class__ = own_classes[type(client)]
        self._threads.discard_where(lambda *_: True)

    # What a call means

    def _note_call(self, call: _Call) -> None:
        kwargs = call.kwargs
        method = call.args[0] if call.args else kwargs.get("api_method")
        fields = kwargs.get("json") or kwargs.get("params") or kwargs.get("data") or {}
        if call.error is not None:
            if method in _SENDING and cause_of(call.error) not in _STREAM_IS_OVER:
                place, chat = self._turns.place.get(), fields.get("channel")
                is_elsewhere = place and chat and chat != split(place.channel)[1]
                self._adapter.refused(call.error, _ANOTHER_CHAT if is_elsewhere else None)
        elif method in _SENDING:
            self._note_message(method, fields, call.result)
        elif method in _TYPING and (thread := fields.get("thread_ts")):
            place = self._turns.place.get()
            self._turns.enter_thread(fields["channel_id"], thread, place and place.account)
        elif method == "conversations.info":
            self._note_name(call.result["channel"])
        elif method == "apps.connections.open" and (app := app_of(fields.get("token") or "")):
            self._slack.notices.send_as(f"slack:{app}")

    def _note_message(self, method: str, fields: Mapping[str, Any], result: Any) -> None:
        asked = fields.get("channel") or fields.get("channel_id") or fields.get("channels")
        # The answer has the chat's id, where the call had its name or a person's id.
        chat, thread = str(result.get("channel") or asked), fields.get("thread_ts")
        place, own = self._turns.place.get(), self._adapter.first_channel() or _ANOTHER_CHAT
        team, own_chat = split(own)
        is_own = own_chat in (chat, asked)
        user = fields.get("user") or fields.get("recipient_user_id")
        reply_to = user and f"slack:{team}/{user}"
        if thread is not None:
            self._turns.enter_thread(chat, thread, place and place.account)
            if place is not None and thread not in (place.thread, place.message):
                reply_to = reply_to or self._turns.began_by(chat, thread)
            if method != "chat.postEphemeral":
                self._threads.put((chat, thread), None)
                own_threads[self._slack.notices.via] = self._threads
        elif is_own and method in _POSTS:
            self._turns.stay_in_chat(chat, result.get("ts"))
        self._adapter.wrote(own if is_own else f"slack:{team}/{chat}", reply_to=reply_to)

    def _note_name(self, chat: Mapping[str, Any]) -> None:
        """A message does not name its channel, but the host may look it up."""
        origin = self._adapter.current_turn().origin
        if origin and origin.title is None and split(origin.channel)[1] == chat.get("id"):
            titled = replace(origin, title=title_of(chat.get("name")))
            self._slack.note_title(titled)
            self._adapter.retitle(titled)

    def _note_response(self, call: _Call) -> None:
        if call.error is not None or call.result.status_code != 200:
            self._adapter.refused(call.error)
        elif (place := self._turns.place.get()) and place.response_url == call.sender.response_url:
            self._adapter.wrote(place.channel)
        else:  # A worker has been handed another request's `respond`.
            self._adapter.wrote(_ANOTHER_CHAT)

    def _note_ack(self, call: _Call) -> None:
        if call.error is None and call.result.body:  # An empty one only defers.
            self._adapter.sent(answers=True)

    # The hook

    def _watch(self, target: object, method: str, note: Callable[[_Call], None]) -> None:
        base = type(target)
        is_the_librarys = any(each.__module__.startswith("slack_") for each in base.__mro__)
        if is_the_librarys and base not in self._subclasses.values():
            if base not in self._subclasses:
                self._subclasses[base] = _subclass(base, method, self._noting(base, method, note))
            target.__class__ = self._subclasses[base]

    def _noting(self, base: type, method: str, note: Callable[[_Call], None]) -> Callable[..., Any]:
        """The call itself is nobody's: a client logs a try that it repeats, to any logger."""
        adapter = self._adapter

        def noted(call: _Call) -> object:
            if adapter.attached:
                with adapter.contained("note a message"):
                    note(call)
            return call.result

        def plain(self: object, /, *args: object, **kwargs: object) -> object:
            try:
                with adapter.outside_turns():
                    result = getattr(base, method)(self, *args, **kwargs)
            except Exception as error:
                noted(_Call(self, args, kwargs, error=error))
                raise
            return noted(_Call(self, args, kwargs, result))

        async def awaited(self: object, /, *args: object, **kwargs: object) -> object:
            try:
                with adapter.outside_turns():
                    result = await getattr(base, method)(self, *args, **kwargs)
            except Exception as error:
                noted(_Call(self, args, kwargs, error=error))
                raise
            return noted(_Call(self, args, kwargs, result))

        # Not by the kind of app: a host's middleware may put any client in the context.
        is_async = any(inspect.iscoroutinefunction(vars(each).get(method)) for each in base.__mro__)
        return awaited if is_async else plain


def _subclass(base: type, method: str, replacement: Callable[..., Any]) -> type:
    def deep_copy(self: object, memo: dict[int, object]) -> object:
        memo[id(self)] = copied = object.__new__(type(self))
        set_state: Any = getattr(copied, "__setstate__", vars(copied).update)
        set_state(copy.deepcopy(self.__getstate__(), memo))
        return copied

    def as_plain_object(self: object, protocol: int) -> tuple[object, ...]:
        """Pickle finds a class by its name, as when a host hands `say` to a task queue."""
        return object.__new__, (base,), self.__getstate__()

    members: dict[str, object] = {method: replacement, "__reduce_ex__": as_plain_object}
    if not hasattr(base, "__deepcopy__"):
        members["__deepcopy__"] = deep_copy
    return type(base.__name__, (base,), {**members, "__slots__": ()})
