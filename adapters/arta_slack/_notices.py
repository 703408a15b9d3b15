"""Sends notices to the asker's direct chat with the bot, from the app's start to its end."""

import asyncio
import copy
from collections.abc import Mapping
from typing import Any

from arta_core import Origin, StoreUnavailable
from arta_core.adapter import Adapter, Undeliverable
from arta_slack._bodies import Body, split
from arta_slack._internals import Bolt
from arta_slack._messages import AS_IT_IS, cause_of, message_of, undeliverable

MAX_ACCOUNTS = 10_000  # Past that, a notice tries each workspace of the oldest one's enterprise.
_AUTHORIZE_WITHIN = 5  # Seconds. For a request, it has less than 3.
_IN_ANOTHER_WORKSPACE = {"channel_not_found", "team_access_not_granted", "user_not_found"}


class Notices:
    def __init__(self, adapter: Adapter[Body], bolt: Bolt) -> None:
        self.via: str | None = None
        self._adapter, self._bolt = adapter, bolt
        self._key = f"app {bolt.fingerprint}"
        self._workspaces = Adapter.BoundedMap[str, str](MAX_ACCOUNTS)
        self._last_cause: str | None = None

    # Starting and ending

    def resume(self) -> None:
        """Send what an earlier run has left, under the id that the store remembers for this app."""
        bolt = self._bolt
        # An AsyncApp's `authorize` and session belong to its loop, which may not be running yet.
        needs_its_loop = bolt.is_async and (not bolt.has_one_token or bolt.app.client.session)
        if _has_running_loop() or not needs_its_loop:
            self._adapter.resume_notices(self._key)
            self._adapter.at_loop_end(self._adapter.finish_notices)
        else:
            bolt.on_server_start(self._adapter, self.resume)

    def send_as(self, via: str | None) -> None:
        """Take note of the app's id, which only a request or a token for Socket Mode tells."""
        if via is not None and via != self.via:
            self.via = via
            self._adapter.remember(self._key, via)
        if self.via is not None:
            self._adapter.send_notices(self.via)
            self._adapter.at_loop_end(self._adapter.finish_notices)  # Bolt has no shutdown.

    # Installations

    def note_installation(self, origin: Origin, context: Mapping[str, Any]) -> None:
        """In an enterprise a token may be one workspace's, which an origin does not name."""
        enterprise, workspace = context.get("enterprise_id"), context.get("team_id")
        is_one_workspaces = enterprise and workspace and not context.get("is_enterprise_install")
        if is_one_workspaces and origin.account and not self._bolt.has_one_token:
            if self._workspaces.get(origin.account) != workspace:
                self._adapter.remember(f"workspaces {self.via} {enterprise}", str(workspace))
            self._workspaces.put(origin.account, str(workspace))

    def forget(self, account: str) -> None:
        self._workspaces.pop(account)

    async def _workspaces_for(self, asker: Origin, account: str) -> list[str | None]:
        """Return where the app may be installed for *account*. None is the whole enterprise."""
        team = split(account)[0]
        if self._bolt.has_one_token or not team.startswith("E"):
            return [team]
        if known := self._workspaces.get(account):
            return [known, None]
        try:
            return [*await self._adapter.recall(f"workspaces {asker.via} {team}"), None]
        except StoreUnavailable:
            raise Undeliverable(retry_after=0) from None

    async def _token(self, client: Any, account: str, workspace: str | None) -> str | None:
        if self._bolt.has_one_token:
            return str(client.token)
        team, user = split(account)
        try:
            async with asyncio.timeout(_AUTHORIZE_WITHIN):
                found = await self._bolt.call(
                    self._bolt.authorize,
                    client=client,
                    enterprise_id=team if team.startswith("E") else None,
                    team_id=workspace,
                    user_id=user,
                    is_enterprise_install=workspace is None,
                )
        except Exception as error:
            self._warn(f"authorize raised {type(error).__name__}")
            return None
        if not (token := found and found.bot_token) and workspace is not None:
            self._warn("its workspace has no installation")
        return token or None

    # Sending

    async def send(self, asker: Origin, text: str) -> None:
        account, refusals = asker.account or "", []
        for workspace in await self._workspaces_for(asker, account):
            client = copy.copy(self._bolt.app.client)
            client.retry_handlers = []  # A second try after a lost connection could arrive twice.
            if (token := await self._token(client, account, workspace)) is None:
                # Bolt also finds none while its installation store is away.
                refusals += [] if workspace is None else [Undeliverable(retry_after=0)]
                continue
            client.token = token
            try:
                post, user = client.chat_postMessage, split(account)[1]
                await self._bolt.call(post, channel=user, **AS_IT_IS, **message_of(text))
            except Exception as error:
                self._warn(cause_of(error))
                if cause_of(error) not in _IN_ANOTHER_WORKSPACE:
                    raise undeliverable(error) from None
                refusals.append(undeliverable(error))
            else:
                self._last_cause = None
                return
        if refusals and all(each.closed for each in refusals):
            raise Undeliverable(closed=True)
        raise Undeliverable(retry_after=0)

    def _warn(self, cause: str) -> None:
        if cause != self._last_cause:  # An outage meets every notice, and each many times.
            self._last_cause = cause
            self._adapter.log.warning("a notice has not reached Slack (%s)", cause)


def _has_running_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
