"""Slack with scopes, edits, streams, closed chats and connections that it asks to renew."""

from aiohttp import web

from arta_bot._stand_ins import Refusal, _slack
from arta_bot._stand_ins import _slack_payloads as payloads
from arta_bot._stand_ins._server import Json
from tests.stand_ins.server import StandIn

_POSTS = ("chat.postEphemeral", "chat.meMessage", "chat.startStream")
_EDITS = ("chat.update", "chat.appendStream", "chat.stopStream")
_SCOPES = (
    "app_mentions:read channels:history channels:read chat:write commands groups:history "
    "groups:read im:history mpim:history users:read"
)


class SlackStandIn(_slack.SlackStandIn, StandIn):
    def __init__(self, *token: str) -> None:
        super().__init__(*token)
        self.scopes = set(_SCOPES.split())
        self.accepted = {"agents.sessions.setStatus", "assistant.threads.setStatus"}
        self.bots = {payloads.BOT_USER}  # The users that are bots.
        self.closed: dict[str, str] = {}  # By chat: the error that a message to it gets.

    def ask_to_reconnect(self, reason: str = "refresh_requested") -> None:
        """Do as Slack does every few hours. The old connection stays open for a while."""
        self._unsent.append({"type": "disconnect", "reason": reason})
        self._announce()

    async def _api(self, request: web.Request) -> web.Response:
        response = await super()._api(request)
        response.headers["X-OAuth-Scopes"] = ",".join(sorted(self.scopes))
        return response

    def _do(self, method: str, params: Json) -> Json:
        match method:
            case "users.info" | "bots.info" if "users:read" not in self.scopes:
                raise Refusal(200, "missing_scope")
            case "users.info":
                return {"user": {"id": params["user"], "is_bot": params["user"] in self.bots}}
            case "bots.info":
                return {"bot": {"id": payloads.BOT, "app_id": payloads.APP}}
            case _ if method in _POSTS + _EDITS:
                return self._post(method, params)
        return {} if method in self.accepted else super()._do(method, params)

    def _chat_in(self, params: Json) -> str:
        ids = {f"#{name}": chat for chat, name in self.channel_names.items()}
        chat = ids.get(params["channel"]) or super()._chat_in(params)
        if chat in self.closed:
            raise Refusal(200, self.closed[chat])
        return chat

    def _post(self, method: str, params: Json) -> Json:
        reply = self._reply(self._chat_in(params), params, ephemeral=method == "chat.postEphemeral")
        (self.replies if method in _POSTS else self.edits).append(reply)
        if reply.ephemeral:
            return {"message_ts": reply.message["ts"]}
        return {"channel": reply.chat, "ts": reply.message["ts"], "message": reply.message}
