"""What people ask of ARTA itself: the slash command, its buttons, and Slack's stop button."""

import asyncio
import concurrent.futures
import threading
import time
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from slack_bolt import BoltResponse

from arta_core import Origin
from arta_core.adapter import Adapter, Reply
from arta_slack._bodies import Body, via_of
from arta_slack._internals import Bolt, Request, in_thread, installation_of
from arta_slack._messages import ACTION_PREFIX, cause_of, message_of
from arta_slack._platform import Slack
from arta_slack._turns import Turns

ACKNOWLEDGE_WITHIN = 2.0  # Slack waits 3 s, and the network needs some of that.
# Where nothing runs after the acknowledgement, a reply gets this long even after a cold start has
# used up that time. So does its way to the response URL.
LAST_CHANCE = 0.4
# An App's requests that may wait for their reply at once. Socket Mode has ten threads for all.
MAX_WAITING = 4
# Commands that are being answered. One more is asked to try again.
MAX_UNANSWERED, MAX_UNANSWERED_PER_ACCOUNT = 1000, 20

_ASKED = "arta_asked"  # An attribute of the request, which nothing in its body can set.


@dataclass
class _Asked:
    arrival: Any
    deadline: float
    is_press: bool


@dataclass(eq=False)
class _Answering:
    """A reply goes out with the acknowledgement if it is in time, and else to the response URL.

    So does any reply to a press, as Slack shows nothing that a press is acknowledged with.
    """

    request: Request
    asked: _Asked
    origin: Origin
    # Whichever comes first: the reply is put in here, or the acknowledgement cancels it.
    in_time: concurrent.futures.Future[Reply] = field(default_factory=concurrent.futures.Future)

    def hand_over(self, reply: Reply) -> bool:
        """Return whether the acknowledgement takes *reply* along."""
        if not self.in_time.set_running_or_notify_cancel():
            return False
        self.in_time.set_result(reply)
        return not self.asked.is_press

    def is_late(self) -> bool:
        """Once this has been asked, a reply that is not there yet stays late."""
        return self.in_time.cancel()

    def acknowledgement(self, if_late: Reply | None = None) -> BoltResponse:
        reply = if_late if self.is_late() else self.in_time.result()
        return BoltResponse(
            status=200, body="" if reply is None or self.asked.is_press else _ephemeral(reply)
        )


class Command:
    """Answers on a thread or task of its own. No listener holds it up, and it holds up nothing."""

    def __init__(self, adapter: Adapter[Body], slack: Slack, bolt: Bolt, turns: Turns) -> None:
        self._adapter, self._slack, self._bolt, self._turns = adapter, slack, bolt, turns
        self._name = adapter.command and f"/{adapter.command}"
        self._unanswered: set[_Answering] = set()
        self._may_wait = threading.Semaphore(MAX_WAITING)
        self._tasks: set[asyncio.Task[None]] = set()

    def note_arrival(self, request: Request) -> None:
        """Also give a press of ARTA's button the body of its command, for the host's middleware."""
        with self._adapter.contained("read a button"):
            args = None
            match request.body:
                case {"type": "block_actions", "actions": [action], "channel": dict()}:
                    # The value of one of the host's elements may be whatever a person has typed.
                    if action.get("action_id", "").startswith(ACTION_PREFIX):
                        args = self._adapter.command_in(action.get("value"))
            if args is not None:
                request.body = _as_command(request, self._name, args)
            if self._name is not None and request.body.get("command") == self._name:
                deadline = time.monotonic() + ACKNOWLEDGE_WITHIN
                setattr(
                    request, _ASKED, _Asked(self._adapter.arrival(), deadline, args is not None)
                )

    def takes(self, request: Request) -> bool:
        body, asked = request.body, getattr(request, _ASKED, None)
        if asked is None or body.get("command") != self._name:
            return False
        # The host's own command of that name wins. A pattern for every command is not that.
        for_any = self._bolt.listeners_for(body | {"command": "/-"})
        return asked.is_press or all(each in for_any for each in self._bolt.listeners_for(body))

    def answer(self, request: Request) -> BoltResponse:
        with self._adapter.contained("answer the command"):
            answering = self._begin(request)
            if not self._admits(answering):
                return answering.acknowledgement()
            finished = in_thread(partial(self._answer, answering))
            if not self._bolt.ends_at_response:
                if self._may_wait.acquire(blocking=False):
                    concurrent.futures.wait([finished], _time_left(answering))
                    self._may_wait.release()
                return answering.acknowledgement()
            concurrent.futures.wait([finished], _time_left(answering, LAST_CHANCE))
            unsure = self._unsure(answering)
            if answering.asked.is_press:
                if answering.is_late():
                    finished = in_thread(partial(self._respond, request, unsure))
                concurrent.futures.wait([finished], LAST_CHANCE)
            return answering.acknowledgement(unsure)
        return BoltResponse(status=200)

    async def async_answer(self, request: Request) -> BoltResponse:
        with self._adapter.contained("answer the command"):
            answering = self._begin(request)
            if not self._admits(answering):
                return answering.acknowledgement()
            finished = self._start(self._async_answer(answering))
            if not self._bolt.ends_at_response:
                await asyncio.wait([finished], timeout=_time_left(answering))
                return answering.acknowledgement()
            await asyncio.wait([finished], timeout=_time_left(answering, LAST_CHANCE))
            unsure = self._unsure(answering)
            if answering.asked.is_press:
                if answering.is_late():
                    finished = self._start(self._async_respond(request, unsure))
                await asyncio.wait([finished], timeout=LAST_CHANCE)
            return answering.acknowledgement(unsure)
        return BoltResponse(status=200)

    def _begin(self, request: Request) -> _Answering:
        if (origin := self._slack.origin(request.body)) is None:
            raise ValueError("a command names its sender and its workspace")
        return _Answering(request, getattr(request, _ASKED), origin)

    def _admits(self, answering: _Answering) -> bool:
        accounts = [each.origin.account for each in self._unanswered.copy()]
        own = accounts.count(answering.origin.account)
        if len(accounts) >= MAX_UNANSWERED or own >= MAX_UNANSWERED_PER_ACCOUNT:
            answering.hand_over(self._unsure(answering))
            return False
        self._unanswered.add(answering)
        return True

    def _unsure(self, answering: _Answering) -> Reply:
        return Reply(self._adapter.say("command.unsure", answering.origin))

    def _answer(self, answering: _Answering) -> None:
        adapter, request, origin = self._adapter, answering.request, answering.origin
        with self._finishing(answering):
            if adapter.allows_sync(request.body):
                args, arrival = request.body.get("text") or "", answering.asked.arrival
                reply = adapter.answer_sync(args, origin, private=True, arrival=arrival)
            else:
                reply = Reply(adapter.say("command.refused", origin))
            if not answering.hand_over(reply):
                self._respond(request, reply)

    async def _async_answer(self, answering: _Answering) -> None:
        adapter, request, origin = self._adapter, answering.request, answering.origin
        with self._finishing(answering):
            if await adapter.allows(request.body):
                args, arrival = request.body.get("text") or "", answering.asked.arrival
                reply = await adapter.answer(args, origin, private=True, arrival=arrival)
            else:
                reply = Reply(adapter.say("command.refused", origin))
            if not answering.hand_over(reply):
                await self._async_respond(request, reply)

    def _respond(self, request: Request, reply: Reply) -> None:
        with self._sending():
            _check(request.context.respond(**_ephemeral(reply), replace_original=False))

    async def _async_respond(self, request: Request, reply: Reply) -> None:
        with self._sending():
            _check(await request.context.respond(**_ephemeral(reply), replace_original=False))

    @contextmanager
    def _finishing(self, answering: _Answering) -> Iterator[None]:
        try:
            with self._adapter.contained("answer the command"):
                yield
        finally:
            self._unanswered.discard(answering)

    @contextmanager
    def _sending(self) -> Iterator[None]:
        """A call that fails is Slack's or the network's doing, and no fault of ARTA's."""
        try:
            yield
        except Exception as error:
            cause = str(error) if isinstance(error, _Refused) else cause_of(error)
            self._adapter.log.warning("Slack refused a reply (%s)", cause)

    async def stop_thread(self, request: Request) -> None:
        """Act on the stop button that Slack shows while an agent answers in a thread."""
        body = request.body
        event, team = body["event"], installation_of(body)
        chat, thread = event["channel"], event.get("thread_ts")
        channel, account = f"slack:{team}/{chat}", f"slack:{team}/{event['user']}"
        self._turns.enter_thread(chat, thread, account)
        origin = Origin(channel, account, thread=thread, via=via_of(body))
        stopping = self._adapter.stop_turns(origin)

        async def stop() -> None:
            with self._adapter.contained("stop an answer"):
                if await stopping and not self._bolt.listeners_for(body):
                    # Slack shows the agent as busy until the app says otherwise.
                    status = {"channel_id": chat, "thread_ts": thread, "status": "active"}
                    call = partial(request.context.client.api_call, "agents.sessions.setStatus")
                    with self._sending():
                        await call(json=status)

        stopped = self._start(stop())
        if self._bolt.ends_at_response:
            await asyncio.wait([stopped], timeout=ACKNOWLEDGE_WITHIN)

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task


class _Refused(Exception):
    """A response URL raises nothing by itself."""


def _time_left(answering: _Answering, at_least: float = 0) -> float:
    return max(answering.asked.deadline - time.monotonic(), at_least)


def _check(response: Any) -> None:
    if response.status_code != 200:
        raise _Refused(f"HTTP {response.status_code}")


def _ephemeral(reply: Reply) -> dict[str, Any]:
    return {"response_type": "ephemeral", **message_of(*reply)}


def _as_command(request: Request, command: str | None, args: str) -> Body:
    press, context = request.body, request.context
    fields = {
        "command": command,
        "text": args,
        "user_id": context.user_id,
        "user_name": (press.get("user") or {}).get("username"),
        "channel_id": context.channel_id,
        "channel_name": press["channel"].get("name"),
        "team_id": context.team_id,
        "team_domain": (press.get("team") or {}).get("domain"),
        "enterprise_id": context.enterprise_id,
        "is_enterprise_install": "true" if context.is_enterprise_install else "false",
        **{name: press.get(name) for name in ("api_app_id", "response_url", "token", "trigger_id")},
    }
    return {name: value for name, value in fields.items() if value is not None}
