"""Registers the slash command with Discord, and keeps it and the host's commands apart.

A sync replaces or deletes every command that the library does not know, and the forks sync each
time that they connect. So ARTA's is added to what a sync writes, and left out of what it reads.
"""

import asyncio
from typing import Any

import aiohttp

from arta_core.adapter import Adapter
from arta_discord._command import INTEGER, STRING
from arta_discord._hooks import Function, wrap
from arta_discord._libraries import SLASH, Client, Event, Library, Payload

# This is how a published command is known as ARTA's, so it must never change.
DESCRIPTION = "What I am doing for you in other chats"
MAX_SLASH_COMMANDS = 100
RETRY_PAUSES = (1.0, 5.0, 30.0)

_COMMANDS = "/applications/{application_id}/commands"
_NO_ROOM = f"the bot has {MAX_SLASH_COMMANDS} slash commands"
_ON_A_SERVER, _BY_A_USER = 0, 1  # Where an application can be installed.
_SERVERS, _BOT_CHATS, _OTHER_CHATS = 0, 1, 2  # Where a command can be typed.
_ARGUMENTS: dict[str, Payload] = {
    "code": {"type": STRING, "max_length": 32},
    "page": {"type": INTEGER, "min_value": 1},
}
# Discord's locales for each of ARTA's languages. It has none for Persian or Arabic, and refuses a
# whole command for a locale that it does not know.
_LOCALES = {
    "de": ["de"],
    "es": ["es-ES", "es-419"],
    "fr": ["fr"],
    "id": ["id"],
    "pt-BR": ["pt-BR"],
    "ru": ["ru"],
    "tr": ["tr"],
    "uk": ["uk"],
    "zh-Hans": ["zh-CN"],
    "zh-Hant": ["zh-TW"],
}


class Publisher:
    def __init__(self, library: Library, client: Client, adapter: Adapter[Event]) -> None:
        self._library, self._client, self._adapter = library, client, adapter
        self._definition: Payload | None = None
        self._lock = asyncio.Lock()  # So that a publish and a sync do not undo each other.
        self._settled = False
        self._taken_remotely = False

    def follow_syncs(self) -> None:
        http = self._client.http
        wrap(self._adapter, http, "get_global_commands", self._around_listing)
        wrap(self._adapter, http, "bulk_upsert_global_commands", self._around_replacing)

    def is_the_hosts(self) -> bool:
        """Tell whether the command's name belongs to a command that is not ARTA's."""
        own = self._library.slash_commands(self._client)
        return self._taken_remotely or self._adapter.command in own

    async def publish(self) -> None:
        """Create or correct the command, if it needs it: Discord allows 200 creates a day."""
        passing = (OSError, aiohttp.ClientError, self._library.module.DiscordServerError)
        for pause in (*RETRY_PAUSES, None):
            try:
                async with self._lock:
                    await self._publish_once()
                return
            except Exception as error:
                if pause is None or not isinstance(error, passing):
                    self._warn(self._described(error))
                    return
            await asyncio.sleep(pause)

    async def _publish_once(self) -> None:
        if self._settled or not self._adapter.attached or self._client.is_closed():
            return
        listed = await self._request("GET", _COMMANDS, params={"with_localizations": "true"})
        present = self._named_among(listed)
        self._taken_remotely = bool(present) and present["description"] != DESCRIPTION
        if self.is_the_hosts():
            pass
        elif len(self._library.slash_commands(self._client)) >= MAX_SLASH_COMMANDS:
            self._warn(_NO_ROOM)
            if present:  # nextcord adds its commands one by one, and the last would be refused.
                await self._request("DELETE", f"{_COMMANDS}/{present['id']}")
        elif not _matches(present, wanted := await self._wanted()):
            await self._request("POST", _COMMANDS, json=wanted)
        self._settled = True

    async def _around_listing(self, inner: Function, /, *args: Any, **named: Any) -> Any:
        async with self._lock:
            commands = await inner(*args, **named)
        present = self._named_among(commands)
        if self._adapter.attached and present and present["description"] == DESCRIPTION:
            return [command for command in commands if command is not present]
        return commands

    async def _around_replacing(
        self, inner: Function, /, application_id: int, payload: list[Payload], **named: Any
    ) -> Any:
        if not self._adapter.attached:
            return await inner(application_id, payload=payload, **named)
        async with self._lock:
            hosts = self._named_among(payload) is not None
            ours, result = None if hosts else await self._to_add_to(payload), None
            if ours is not None:
                try:
                    both = await inner(application_id, payload=[*payload, ours], **named)
                    published = self._named_among(both)
                    result = [command for command in both if command is not published]
                except self._library.module.HTTPException as error:
                    if error.status != 400:  # Else the fault may lie with ARTA's command.
                        raise
                    refusal = self._described(error)
            if result is None:
                result = await inner(application_id, payload=payload, **named)
                if ours is not None:
                    self._warn(refusal)
            # Without a definition the command is gone now, and the next connection brings it back.
            self._settled = hosts or self._definition is not None
            self._taken_remotely = hosts
            return result

    async def _to_add_to(self, commands: list[Payload]) -> Payload | None:
        try:
            wanted = await self._wanted()
        except Exception as error:
            self._warn(self._described(error))
            return None
        if sum(command.get("type", SLASH) == SLASH for command in commands) >= MAX_SLASH_COMMANDS:
            self._warn(_NO_ROOM)
            return None
        return wanted

    async def _wanted(self) -> Payload:
        if self._definition is None:
            application = await self._request("GET", "/oauth2/applications/@me")
            self._definition = _definition(self._adapter, application)
        return self._definition

    async def _request(self, method: str, path: str, **options: Any) -> Any:
        return await self._library.request(self._client, method, path, **options)

    def _named_among(self, commands: list[Any]) -> Any:
        named = (c for c in commands if c.get("name") == self._adapter.command)
        return next((command for command in named if command.get("type", SLASH) == SLASH), None)

    def _warn(self, reason: str) -> None:
        self._adapter.log.warning("could not publish /%s (%s)", self._adapter.command, reason)

    def _described(self, error: Any) -> str:
        refused = isinstance(error, self._library.module.HTTPException)
        return type(error).__name__ + (f", HTTP {error.status}" if refused else "")


def _definition(adapter: Adapter[Event], application: Payload) -> Payload:
    """Return the command, for each way in which *application* can be installed."""
    supported = application.get("integration_types_config") or {}
    installs = [kind for kind in (_ON_A_SERVER, _BY_A_USER) if str(kind) in supported]
    verbs = adapter.verbs
    action = {"type": STRING, "choices": [{"name": verb, "value": verb} for verb in verbs]}
    options = {"action": action} | {name: _ARGUMENTS[name] for name in verbs.values() if name}
    return {
        "name": adapter.command,
        "type": SLASH,
        **_descriptions(adapter, "description"),
        "description": DESCRIPTION,
        "options": [
            {"name": name, **_descriptions(adapter, name), **option}
            for name, option in options.items()
        ],
        "contexts": [_SERVERS, _BOT_CHATS, *([_OTHER_CHATS] if _BY_A_USER in installs else [])],
        "integration_types": installs or [_ON_A_SERVER],
    }


def _descriptions(adapter: Adapter[Event], name: str) -> Payload:
    texts = adapter.translations(f"menu.{name}")
    localised = {locale: text for tag, text in texts.items() for locale in _LOCALES.get(tag, ())}
    return {"description": texts["en"], "description_localizations": localised}


def _matches(published: Any, wanted: Any, field: str = "") -> bool:
    """Compare a command with its definition. Discord adds fields of its own at every level."""
    if field == "description_localizations":
        return bool((published or {}) == wanted)
    if field in ("contexts", "integration_types"):
        return set(published or ()) == set(wanted)
    if isinstance(wanted, dict):
        return isinstance(published, dict) and all(
            _matches(published.get(name), value, name) for name, value in wanted.items()
        )
    if isinstance(wanted, list):
        same_length = isinstance(published, list) and len(published) == len(wanted)
        return same_length and all(map(_matches, published, wanted))
    return bool(published == wanted)
