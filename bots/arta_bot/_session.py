"""`arta session`: the protocol for an agent that has only a shell."""

import json
import os

from arta_bot._errors import BadSetting, warn
from arta_bot._settings import Settings
from arta_core import Origin, StoreUnavailable
from arta_core._operator import flush

_NO_CHAT = (
    "no chat is named, so this counts as {channel}, like every other call that names none; "
    "set ARTA_CHANNEL_TYPE and ARTA_CHAT_ID"
)
_NO_ACCOUNT = (
    "I cannot tell whose chats to show: the asker's account is missing. It comes from the sender "
    "in OPENCLAW_CHANNEL_CONTEXT, with ARTA_CHANNEL_TYPE. An agent that only its owner can reach "
    "may set ARTA_VISIBILITY=all instead."
)


async def set_task(settings: Settings, task: str, status: str) -> None:
    async with settings.new_shared_arta() as arta:
        origin = _origin(settings)
        arta.register(
            origin.instance_id, origin.channel, origin.human, task, account=origin.account
        )
        arta.update(origin.instance_id, status=status)
        await flush(arta)


async def leave(settings: Settings) -> None:
    async with settings.new_shared_arta() as arta:
        origin = _origin(settings)
        arta.leave(origin.instance_id)
        await flush(arta)


async def elsewhere(settings: Settings, *, private: bool, as_json: bool) -> None:
    async with settings.new_shared_arta() as arta:
        origin = _origin(settings)
        view = await arta.elsewhere(origin, private=private)
        lacks_account = private and origin.account is None and settings.arta_visibility != "all"
        if as_json:
            print(json.dumps(view.as_dict()))
            if lacks_account:
                warn(_NO_ACCOUNT)
        else:
            print(_NO_ACCOUNT if lacks_account else view.as_text())
        if not view.complete:
            await flush(arta)  # It raises the reason, which a view does not carry.
            raise StoreUnavailable("the shared store did not answer in time")


def _origin(settings: Settings) -> Origin:
    for name in ("arta_channel_type", "arta_chat_id", "arta_human_name"):  # They may be in .env.
        if value := getattr(settings, name):
            os.environ[name.upper()] = value
    try:
        origin = Origin.from_env()
    except ValueError as error:
        raise BadSetting(f"the chat's variables name no valid chat: {error}") from None
    if "unknown" in origin.channel.split(":", 1):
        warn(_NO_CHAT.format(channel=origin.channel))
    return origin
