"""Registers the slash command with Discord, without touching the host's commands."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Any

import discord

from arta_discord._internals import Payload, tree_of

SLASH = 1  # A command's type, as against the two kinds of context menu.
MAX_SLASH_COMMANDS = 100
# The description is how a registered command is known as ARTA's, so it must not change.
_DESCRIPTION = "What I am doing for you in other chats"
_STRING, _INTEGER = 3, 4
_OPTIONS: list[Payload] = [
    {
        "name": "action",
        "description": "Leave this out to see your other chats",
        "type": _STRING,
        "choices": [{"name": a, "value": a} for a in ("link", "unlink", "forget", "all", "help")],
    },
    {"name": "code", "description": "A code from link", "type": _STRING, "max_length": 32},
    {"name": "page", "description": "A page of all", "type": _INTEGER, "min_value": 1},
]

log = logging.getLogger("arta_discord")


class Publisher:
    def __init__(self, client: discord.Client, name: str) -> None:
        self._client, self._name = client, name
        self._definition: Any = {
            "name": name,
            "description": _DESCRIPTION,
            "type": SLASH,
            "options": _OPTIONS,
            "contexts": [0, 1],  # In guilds, and in direct chats with the bot.
            "integration_types": [0],
        }
        self._lock = asyncio.Lock()  # So that a publish and a sync do not undo each other.
        self._settled = False
        self._taken_remotely = False

    def is_the_hosts(self) -> bool:
        tree = tree_of(self._client)
        return self._taken_remotely or (
            tree is not None and tree.get_command(self._name) is not None
        )

    async def publish(self) -> None:
        """Create or correct the command, if it needs it: Discord allows 200 creates a day."""
        async with self._lock:
            application_id, http = self._client.application_id, self._client.http
            if self._settled or application_id is None:
                return
            try:
                present: Any = self._ours_among(await http.get_global_commands(application_id))
                self._taken_remotely = bool(present) and present["description"] != _DESCRIPTION
                if not self.is_the_hosts() and not _includes(present, self._definition):
                    await http.upsert_global_command(application_id, self._definition)
                self._settled = True
            except Exception as error:
                status = (
                    f", HTTP {error.status}" if isinstance(error, discord.HTTPException) else ""
                )
                log.warning(
                    "could not publish /%s (%s%s)", self._name, type(error).__name__, status
                )

    async def sync(
        self,
        replace_all: Callable[..., Awaitable[Any]],
        application_id: int,
        payload: list[Payload],
    ) -> Any:
        """Do the host's `tree.sync()`, which replaces all commands, with ARTA's kept among them."""
        async with self._lock:
            hosts = self._ours_among(payload) is not None
            full = (
                sum(command.get("type", SLASH) == SLASH for command in payload)
                >= MAX_SLASH_COMMANDS
            )
            extra = [] if hosts or full else [self._definition]
            result = await replace_all(application_id, payload=[*payload, *extra])
            self._settled, self._taken_remotely = True, hosts
            if full and not hosts:
                log.warning("could not publish /%s (the bot has 100 slash commands)", self._name)
            ours = self._ours_among(result) if extra else None
            return [command for command in result if command is not ours]

    def _ours_among(self, commands: list[Any]) -> Any:
        named = (c for c in commands if c.get("name") == self._name)
        return next((command for command in named if command.get("type", SLASH) == SLASH), None)


def _includes(actual: Any, wanted: Any) -> bool:
    """Compare a command with its definition. Discord adds fields of its own at every level."""
    if isinstance(wanted, dict):
        return isinstance(actual, dict) and all(
            _includes(actual.get(k), v) for k, v in wanted.items()
        )
    if isinstance(wanted, list):
        same_length = isinstance(actual, list) and len(actual) == len(wanted)
        return same_length and all(map(_includes, actual, wanted))
    return bool(actual == wanted)
