"""The slash command and its buttons."""

from typing import Any

from slack_bolt import BoltResponse

from arta_core import Origin
from arta_core.adapter import Adapter, Reply
from arta_slack._bodies import Body
from arta_slack._internals import Bolt, Request
from arta_slack._messages import ACTION_PREFIX, message_of
from arta_slack._platform import Slack

_PRESSED = "arta_pressed"  # An attribute of the request, which nothing in its body can set.


class Command:
    """Answers on the thread or task that the request came in on, so no listener holds it up."""

    def __init__(self, adapter: Adapter[Body], slack: Slack, bolt: Bolt) -> None:
        self._adapter, self._slack, self._bolt = adapter, slack, bolt
        self._name = adapter.command and f"/{adapter.command}"

    def turn_press_into_command(self, request: Request) -> None:
        """Give a press of ARTA's button the body of its command, for the host's middleware."""
        with self._adapter.contained("read a button"):
            match request.body:
                case {"type": "block_actions", "actions": [action], "channel": dict()}:
                    # The value of one of the host's elements may be whatever a person has typed.
                    is_ours = action.get("action_id", "").startswith(ACTION_PREFIX)
                    args = self._adapter.command_in(action.get("value")) if is_ours else None
                    if args is not None:
                        request.body = _as_command(request, self._name, args)
                        setattr(request, _PRESSED, True)

    def takes(self, request: Request) -> bool:
        body = request.body
        if self._name is None or body.get("command") != self._name:
            return False
        # The host's own command of that name wins. A pattern for every command is not that.
        for_any = self._bolt.listeners_for(body | {"command": "/-"})
        own = [each for each in self._bolt.listeners_for(body) if each not in for_any]
        return hasattr(request, _PRESSED) or not own

    def answer(self, request: Request) -> BoltResponse:
        adapter, body = self._adapter, request.body
        with adapter.contained("answer the command"):
            origin = self._asker(body)
            if adapter.allows_sync(body):
                reply = adapter.answer_sync(body.get("text") or "", origin, private=True)
            else:
                reply = Reply(adapter.say("command.refused", origin))
            if not hasattr(request, _PRESSED):
                return BoltResponse(status=200, body=_ephemeral(reply))
            self._check(request.context.respond(**_ephemeral(reply), replace_original=False))
        return BoltResponse(status=200)

    async def async_answer(self, request: Request) -> BoltResponse:
        adapter, body = self._adapter, request.body
        with adapter.contained("answer the command"):
            origin = self._asker(body)
            if await adapter.allows(body):
                reply = await adapter.answer(body.get("text") or "", origin, private=True)
            else:
                reply = Reply(adapter.say("command.refused", origin))
            if not hasattr(request, _PRESSED):
                return BoltResponse(status=200, body=_ephemeral(reply))
            self._check(await request.context.respond(**_ephemeral(reply), replace_original=False))
        return BoltResponse(status=200)

    def _asker(self, body: Body) -> Origin:
        if (origin := self._slack.origin(body)) is None:
            raise ValueError("a command names its sender and its workspace")
        return origin

    def _check(self, response: Any) -> None:
        if response.status_code != 200:
            self._adapter.log.warning("Slack refused a reply (HTTP %d)", response.status_code)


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
