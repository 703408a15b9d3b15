"""Discord's objects, with the fields that discord.py and its forks require."""

from typing import Any

from arta_bot._stand_ins._server import Json

_WHEN = "2026-01-01T00:00:00+00:00"
_MEMBER: Json = {"roles": [], "joined_at": _WHEN, "flags": 0, "deaf": False, "mute": False}
_COLORS = {"primary_color": 0, "secondary_color": None, "tertiary_color": None}
_ROLE: Json = {"permissions": "0", "colors": _COLORS}
GUILD_ID = 4000
_LOCALES = (
    "bg cs da de el en-GB en-US es-419 es-ES fi fr hi hr hu id it ja ko lt nl no pl pt-BR ro ru "
    "sv-SE th tr uk vi zh-CN zh-TW"
)


def user(user_id: int, name: str, *, bot: bool = False) -> Json:
    return {"id": str(user_id), "username": name, "discriminator": "0", "avatar": None, "bot": bot}


def text_channel(channel_id: int, name: str, guild_id: int = GUILD_ID) -> Json:
    return {
        "id": str(channel_id),
        "guild_id": str(guild_id),
        "type": 0,
        "name": name,
        "position": 0,
        "permission_overwrites": [],
    }


def direct_channel(person: Json) -> Json:
    return {"id": str(int(person["id"]) + 70_000), "type": 1, "recipients": [person]}


def managed_role(me: Json, guild_id: int) -> Json:
    """The role that Discord makes for a bot. It has the bot's name, so people mention it too."""
    return {
        **_ROLE,
        "id": str(guild_id + 1),
        "name": me["username"],
        "position": 1,
        "managed": True,
        "tags": {"bot_id": me["id"]},
    }


def guild(guild_id: int, name: str, me: Json, channels: list[Json]) -> Json:
    everyone = {**_ROLE, "id": str(guild_id), "name": "@everyone", "position": 0}
    role = managed_role(me, guild_id)
    return {
        "id": str(guild_id),
        "name": name,
        "unavailable": False,
        "member_count": 1,
        "members": [{**_MEMBER, "user": me, "roles": [role["id"]]}],
        "roles": [everyone, role],
        "channels": channels,
    }


def application(me: Json, endpoint: str | None, integration_types: list[int]) -> Json:
    return {
        "id": me["id"],
        "name": me["username"],
        "description": "",
        "icon": None,
        "bot_public": True,
        "bot_require_code_grant": False,
        "owner": me,
        "verify_key": "",
        "flags": 0,
        "interactions_endpoint_url": endpoint,
        "integration_types_config": {str(kind): {} for kind in integration_types},
    }


def command(application_id: str, definition: Json) -> Json:
    defaults = {"version": "1", "type": 1, "description": "", "default_member_permissions": None}
    return {"application_id": application_id, **defaults, **definition}


def is_well_described(command_or_option: Json) -> bool:
    translated = command_or_option.get("description_localizations") or {}
    texts = [command_or_option.get("description", ""), *translated.values()]
    return set(translated) <= set(_LOCALES.split()) and all(len(text) <= 100 for text in texts)


def without_localizations(value: Any) -> Any:
    """Return commands as Discord lists them, unless it is asked for their translations."""
    if isinstance(value, list):
        return list(map(without_localizations, value))
    if isinstance(value, dict):
        kept = (name for name in value if not name.endswith("_localizations"))
        return {name: without_localizations(value[name]) for name in kept}
    return value


def message(message_id: int, author: Json, content: str, channel: Json, **fields: Any) -> Json:
    in_guild = {"guild_id": channel["guild_id"], "member": _MEMBER} if "guild_id" in channel else {}
    return {
        "id": str(message_id),
        "type": 0,
        "channel_id": channel["id"],
        "author": author,
        "content": content,
        "timestamp": _WHEN,
        "edited_timestamp": None,
        "tts": False,
        "pinned": False,
        "mention_everyone": False,
        "mentions": [],
        "mention_roles": [],
        "attachments": [],
        "embeds": [],
        "components": [],
        **in_guild,
        **fields,
    }


def interaction(interaction_id: int, me: Json, person: Json, channel: Json, **fields: Any) -> Json:
    if "guild_id" in channel:
        member = {**_MEMBER, "user": person, "permissions": "0"}
        where = {"guild_id": channel["guild_id"], "member": member, "context": 0}
        where |= {
            "guild_locale": "en-US",
            "authorizing_integration_owners": {"0": channel["guild_id"]},
        }
    else:
        where = {"user": person, "context": 1, "authorizing_integration_owners": {"0": "0"}}
    return {
        "id": str(interaction_id),
        "application_id": me["id"],
        "type": 2,
        "token": f"interaction-{interaction_id}",
        "version": 1,
        "locale": "en-US",
        "channel": channel,
        "channel_id": channel["id"],
        "attachment_size_limit": 10 * 2**20,
        **where,
        **fields,
    }
