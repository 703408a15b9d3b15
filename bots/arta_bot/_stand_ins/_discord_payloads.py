"""Discord's objects, with the fields that discord.py 2.3 and later require."""

from typing import Any

from arta_bot._stand_ins._server import Json

_WHEN = "2026-01-01T00:00:00+00:00"
_MEMBER: Json = {"roles": [], "joined_at": _WHEN, "flags": 0, "deaf": False, "mute": False}
GUILD_ID = 4000


def user(user_id: int, name: str, *, bot: bool = False) -> Json:
    return {"id": str(user_id), "username": name, "discriminator": "0", "avatar": None, "bot": bot}


def text_channel(channel_id: int, name: str) -> Json:
    return {
        "id": str(channel_id),
        "guild_id": str(GUILD_ID),
        "type": 0,
        "name": name,
        "position": 0,
        "permission_overwrites": [],
    }


def direct_channel(person: Json) -> Json:
    return {"id": str(int(person["id"]) + 70_000), "type": 1, "recipients": [person]}


def guild(me: Json, channels: list[Json]) -> Json:
    everyone = {"id": str(GUILD_ID), "name": "@everyone", "permissions": "0", "position": 0}
    return {
        "id": str(GUILD_ID),
        "name": "Acme",
        "unavailable": False,
        "member_count": 1,
        "members": [{**_MEMBER, "user": me}],
        "roles": [everyone],
        "channels": channels,
    }


def application(me: Json, endpoint: str | None) -> Json:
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
    }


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
        **in_guild,
        **fields,
    }


def interaction(interaction_id: int, me: Json, person: Json, channel: Json, **fields: Any) -> Json:
    if "guild_id" in channel:
        member = {**_MEMBER, "user": person, "permissions": "0"}
        where = {"guild_id": channel["guild_id"], "member": member, "context": 0}
    else:
        where = {"user": person, "context": 1}
    return {
        "id": str(interaction_id),
        "application_id": me["id"],
        "type": 2,
        "token": f"interaction-{interaction_id}",
        "version": 1,
        "channel": channel,
        "channel_id": channel["id"],
        "attachment_size_limit": 10 * 2**20,
        **where,
        **fields,
    }
