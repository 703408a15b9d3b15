"""Sends a notice to the asker's direct chat with the bot."""

import asyncio
import copy
import logging
from collections.abc import Callable, Mapping
from typing import Any

from slack_sdk.errors import SlackApiError

from arta_core import Origin
from arta_core.adapter import Undeliverable
from arta_slack._bodies import split
from arta_slack._internals import Bolt
from arta_slack._messages import message_of
from arta_slack._recent import Recent

MAX_CHATS = 10_000
_CLOSED = {
    "account_inactive",
    "channel_not_found",
    "is_archived",
    "messages_tab_disabled",
    "not_in_channel",
    "token_revoked",
    "user_disabled",
}

log = logging.getLogger("arta_slack")


class Notices:
    def __init__(self, bolt: Bolt) -> None:
        self._bolt = bolt
        self._workspaces: Recent[str] = Recent(MAX_CHATS)

    def note_installation(self, channel: str, context: Mapping[str, Any]) -> None:
        """In an enterprise a token may be one workspace's, which an origin does not name."""
        if context.get("enterprise_id") and not context.get("is_enterprise_install"):
            self._workspaces.put(channel, context.get("team_id") or "")

    async def send(self, asker: Origin, text: str) -> None:
        client = copy.copy(self._bolt.app.client)
        client.retry_handlers = []  # A second try after a lost connection could arrive twice.
        if not self._bolt.has_one_token:
            client.token = await self._token_for(asker, client)
        try:
            await self._call(
                client.chat_postMessage,
                channel=split(asker.account or "")[1],
                mrkdwn=False,
                parse="none",
                unfurl_links=False,
                unfurl_media=False,
                **message_of(text),
            )
        except SlackApiError as error:
            raise _refusal(error.response) from None
        except Exception as error:  # Each of the two clients has its own errors for the network.
            log.warning("a notice may not have reached Slack (%s)", type(error).__name__)
            raise Undeliverable from None

    async def _token_for(self, asker: Origin, client: object) -> str:
        team, user = split(asker.account or "")
        in_enterprise = team.startswith("E")
        workspace = self._workspaces.get(asker.channel) if in_enterprise else team
        found = await self._call(
            self._bolt.authorize,
            client=client,
            enterprise_id=team if in_enterprise else None,
            team_id=workspace,
            user_id=user,
            is_enterprise_install=workspace is None,
        )
        if found is None or not found.bot_token:
            log.warning("a notice was dropped, as its workspace has no installation")
            raise Undeliverable(closed=True)
        return str(found.bot_token)

    async def _call(self, function: Callable[..., Any], **arguments: object) -> Any:
        if self._bolt.is_async:
            return await function(**arguments)
        return await asyncio.to_thread(function, **arguments)


def _refusal(response: Any) -> Undeliverable:
    if getattr(response, "status_code", None) == 429:
        headers = {name.lower(): value for name, value in response.headers.items()}
        return Undeliverable(retry_after=float(headers.get("retry-after", 1)))
    data = getattr(response, "data", None)
    code = data.get("error") if isinstance(data, dict) else None
    log.warning("Slack refused a notice (%s)", code if str(code).isidentifier() else "no code")
    return Undeliverable(closed=code in _CLOSED)
