"""Runs a listener's functions in one turn, and keeps a thread together with its first message."""

import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import partial
from typing import NamedTuple

from arta_core.adapter import Adapter, Turn
from arta_slack._bodies import Body, event_in, is_addressed, is_mention, message_in, split
from arta_slack._internals import Bolt, Function, Listener, Request, with_wrapped_functions
from arta_slack._platform import Repeated

MAX_REMEMBERED = 2000  # Events and messages. One that is sent again after more counts as new.


class Place(NamedTuple):
    """Where a request came from. A task that its listener starts keeps it."""

    channel: str
    account: str | None
    thread: str | None
    message: str | None  # The one that it is, or that it acts on.
    response_url: str | None


class _Seen(NamedTuple):
    turn: Turn
    kinds: frozenset[object]  # The types of event that it has arrived as.


class Turns:
    """Only a reply tells whether a message begins a thread, or belongs to the chat itself.

    So its turn begins in the chat's session, and moves once the bot or its person writes under it.
    """

    def __init__(self, adapter: Adapter[Body], bolt: Bolt) -> None:
        self.place = ContextVar[Place | None]("arta_slack_place", default=None)
        self._adapter, self._bolt = adapter, bolt
        self._seen = Adapter.BoundedMap[Hashable, _Seen](MAX_REMEMBERED)
        # By chat and timestamp: the turn that took or sent a message which is in no thread.
        self._firsts = Adapter.BoundedMap[tuple[str, str], Turn](MAX_REMEMBERED)
        self._one_mention = threading.Lock()

    def forget(self, account: str) -> None:
        self._seen.discard_where(lambda _, seen: _account_of(seen.turn) == account)
        self._firsts.discard_where(lambda _, turn: _account_of(turn) == account)

    # Threads

    def began_by(self, chat: str, thread: str) -> str | None:
        """Return the account whose turn took or sent the first message of a thread."""
        return _account_of(self._firsts.get((chat, thread)))

    def enter_thread(self, chat: str, thread: str, account: str | None) -> None:
        """Note that a thread is in use, for *account* or for nobody in particular."""
        turn = self._firsts.get((chat, thread))
        if turn and account in (None, _account_of(turn)):
            self._adapter.move_to_thread(turn, thread)

    def stay_in_chat(self, chat: str, message: str) -> None:
        """Note that the calling code has sent *message* to its own chat, and in no thread."""
        place, turn = self.place.get(), self._adapter.current_turn()
        if turn and place is not None and place.thread is None:
            self._adapter.move_to_thread(turn, None)
            self._firsts.put((chat, message), turn)

    # Listeners

    def in_turn(self, request: Request, listener: Listener) -> Listener:
        """Return what Bolt is to run in place of *listener*. Its turn is queued from now on."""
        # The two events of one mention can arrive on two threads at once.
        with self._one_mention if is_mention(request.body) else nullcontext():
            turn = self._turn_for(request)
            place = self._place_of(request, turn)
            wrap = self._async_in if self._bolt.is_async else self._plain_in
            return with_wrapped_functions(listener, partial(wrap, request, turn, place))

    def _turn_for(self, request: Request) -> Turn:
        body = request.body
        key, kind = _identity(body), (event_in(body) or {}).get("type")
        earlier, kinds = self._seen.get(key) or (None, frozenset[object]())
        if kind in kinds:
            turn = self._adapter.turn(Repeated(body, earlier), retry_of=earlier)
        elif earlier is not None:
            turn = self._adapter.turn(Repeated(body, earlier), copy_of=earlier)
        else:
            turn = self._adapter.turn(Repeated(body, None) if self._is_extra(request) else body)
        if turn and key is not None:
            self._seen.put(key, _Seen(turn, kinds | {kind}))
        return turn

    def _is_extra(self, request: Request) -> bool:
        """Tell whether another process may have got this too: as a first try, or as a mention."""
        if request.headers.get("x-slack-retry-num", ["0"])[0] != "0":  # Socket Mode counts from 0.
            return True
        body = request.body
        event = event_in(body) or {}
        if event.get("type") != "message" or event.get("channel_type") == "im":
            return False
        as_mention = body | {"event": event | {"type": "app_mention"}}
        return is_mention(body) and bool(self._bolt.listeners_for(as_mention))

    def _place_of(self, request: Request, turn: Turn) -> Place | None:
        if (origin := turn.origin) is None:
            return None
        chat, message = split(origin.channel)[1], message_in(request.body)
        if origin.thread is not None:
            if is_addressed(request.body):
                self.enter_thread(chat, origin.thread, origin.account)
        elif _identity(request.body) == (chat, message):
            self._firsts.put((chat, str(message)), turn)
        url = request.context.response_url
        return Place(origin.channel, origin.account, origin.thread, message, url)

    # Each function holds the turn from now. One that Bolt never calls here, as on AWS Lambda, lets
    # go when Bolt drops it.

    def _plain_in(
        self, _: Request, turn: Turn, place: Place | None, function: Function
    ) -> Function:
        leave_queue = turn.queue()

        def run(*args: object, **kwargs: object) -> object:
            with self._at(place), turn.running():
                leave_queue()
                return function(*args, **kwargs)

        return run

    def _async_in(
        self, request: Request, turn: Turn, place: Place | None, function: Function
    ) -> Function:
        leave_queue, ack = turn.queue(), request.context.ack

        async def run(*args: object, **kwargs: object) -> object:
            if not turn.stopping:
                with self._at(place), turn.running():
                    leave_queue()
                    return await function(*args, **kwargs)
            leave_queue()
            if ack.response is None:  # It was stopped. Slack would report a failure, or repeat it.
                await ack()
            return None

        return run

    @contextmanager
    def _at(self, place: Place | None) -> Iterator[None]:
        token = self.place.set(place)
        try:
            yield
        finally:
            self.place.reset(token)


def _account_of(turn: Turn | None) -> str | None:
    return None if turn is None or turn.origin is None else turn.origin.account


def _identity(body: Body) -> Hashable | None:
    event = event_in(body) or {}
    if event.get("type") in ("message", "app_mention") and "ts" in event:
        return event.get("channel"), event["ts"]  # A mention arrives as both.
    return body.get("event_id")
