"""`attach`, and the way of a request through its hooks."""

import re
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from slack_bolt import BoltResponse

from arta_core import Arta, Attachment
from arta_core.adapter import Adapter
from arta_slack._bodies import STOP_BUTTON, Body, event_in
from arta_slack._command import Command
from arta_slack._internals import Bolt, Listener, Request
from arta_slack._notices import Notices
from arta_slack._platform import Slack, follow_departure
from arta_slack._sends import Sends
from arta_slack._turns import Turns

if TYPE_CHECKING:  # AsyncApp needs aiohttp, which a host on App may not have.
    from slack_bolt import App
    from slack_bolt.async_app import AsyncApp

_COMMAND_NAME = re.compile(r"[a-z0-9_-]{1,31}")  # Slack allows 32 characters, with the slash.


def attach(
    app: "App | AsyncApp",
    arta: Arta,
    *,
    command: str | None = "elsewhere",
    allow: Callable[[Body], object | Awaitable[object]] | None = None,
    track: Callable[[Body], object] | None = None,
    stoppable: bool = False,
) -> Attachment:
    """Track the listeners of *app*, and answer the slash command, which its manifest must list.

    *allow* and *track* get a request's body. Only an `AsyncApp` can be *stoppable*.
    """
    bolt = Bolt(app)
    if not isinstance(command, str | None):
        raise TypeError("command: expected a string or None")
    if command is not None and not _COMMAND_NAME.fullmatch(command):
        raise ValueError("command: expected 1 to 31 of a-z, 0-9, _ and -, without the slash")
    slack = Slack()
    adapter = Adapter(arta, slack, command=command, allow=allow, track=track, stoppable=stoppable)
    if stoppable and not bolt.is_async:
        raise ValueError("stoppable: needs an AsyncApp, as a thread cannot be interrupted")
    if any(isinstance(listener, FirstListener) for listener in bolt.listeners):
        raise RuntimeError("ARTA is attached to this app already")

    slack.notices = Notices(adapter, bolt)
    turns = Turns(adapter, bolt)
    sends, answerer = Sends(adapter, slack, turns), Command(adapter, slack, bolt, turns)

    def in_turn(request: Request, listener: Listener) -> Listener:
        with adapter.contained("watch a request"):
            slack.learn_from(request)  # An Assistant's come only here.
            sends.watch_request(request)
        with adapter.contained("queue a turn"):
            return turns.in_turn(request, listener)
        return listener

    with adapter.attaching() as attachment:
        adapter.on_forget(slack.forget)
        adapter.on_forget(turns.forget)
        adapter.on_detach(sends.undo)
        sends.watch_client(app.client)
        adapter.on_detach(bolt.put_first(FirstListener(adapter, slack, bolt, answerer, stoppable)))
        bolt.around_dispatch(adapter, answerer.note_arrival)
        bolt.replace_listeners(adapter, in_turn)
        slack.notices.resume()
    return attachment


# Bolt's result for a listener's middleware: a response, and whether the listener is to be skipped.
# Without a response, Bolt goes on to the next listener.
Outcome = tuple[BoltResponse | None, bool]


class FirstListener:
    """ARTA's own listener. It does its work as a listener's middleware, and is never run itself.

    That comes after all global middleware, whenever that was added, and needs no listener's thread.
    """

    matchers: tuple[Listener, ...] = ()

    def __init__(
        self, adapter: Adapter[Body], slack: Slack, bolt: Bolt, command: Command, stoppable: bool
    ) -> None:
        self._adapter, self._slack, self._bolt, self._command = adapter, slack, bolt, command
        self._stoppable = stoppable

    def ack_function(self) -> None:
        """Bolt logs its name."""

    def matches(self, *, req: Request, resp: object) -> bool:
        return self._adapter.attached

    async def async_matches(self, *, req: Request, resp: object) -> bool:
        return self._adapter.attached

    def run_middleware(self, *, req: Request, resp: object) -> Outcome:
        response = self._observe(req)
        return (self._command.answer(req) if self._is_command(req) else response), True

    async def run_async_middleware(self, *, req: Request, resp: object) -> Outcome:
        response = self._observe(req)
        with self._adapter.contained("stop an answer"):
            if self._is_stop(req):
                await self._command.stop_thread(req)
        return (await self._command.async_answer(req) if self._is_command(req) else response), True

    def _observe(self, request: Request) -> BoltResponse | None:
        with self._adapter.contained("read a request"):
            self._slack.learn_from(request)
            is_for_arta = self._is_stop(request) or follow_departure(self._adapter, request)
            if is_for_arta and not self._bolt.listeners_for(request.body):
                return BoltResponse(status=200)  # Slack would send it again after a 404.
        return None

    def _is_stop(self, request: Request) -> bool:
        return self._stoppable and (event_in(request.body) or {}).get("type") == STOP_BUTTON

    def _is_command(self, request: Request) -> bool:
        with self._adapter.contained("look for the command"):
            return self._command.takes(request)
        return False
