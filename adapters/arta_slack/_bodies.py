"""Reads the body of a request: who sent it, where, and what kind it is."""

import re
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from arta_core import Origin
from arta_core.adapter import Adapter
from arta_slack._internals import installation_of

Body = dict[str, Any]

_SLACKBOT = "USLACKBOT"
# The other subtypes are edits, deletions, bots' messages and Slack's own remarks.
_WRITTEN_BY_A_PERSON = (None, "file_share", "me_message", "thread_broadcast")
_INTERACTIONS = {
    "block_actions": "button",
    "interactive_message": "button",
    "message_action": "shortcut",
    "shortcut": "shortcut",
    "view_submission": "form",
    "dialog_submission": "form",
}
_HIDDEN_NAMES = ("directmessage", "privategroup")  # What Slack sends in place of a chat's name.

STOP_BUTTON = "agent_session_stopped"

# For each attached app, by its `via`: the threads that it has written in, as (chat, thread). No
# body tells that, and a host calls `is_addressed` with nothing else.
own_threads: WeakValueDictionary[str | None, Adapter.BoundedMap[tuple[str, str], None]] = (
    WeakValueDictionary()
)


class _Sender(NamedTuple):
    user: str | None
    chat: str | None = None
    thread: str | None = None
    name: str | None = None


def origin_of(body: Body) -> Origin | None:
    """Return who sent a request, and where; None if it has no session."""
    sender = _sender(body) if isinstance(body, dict) else None
    if sender is None or sender.user in (None, _SLACKBOT) or not (team := installation_of(body)):
        return None
    # A form, a global shortcut and the Home tab are in no chat. They share one of the sender's own.
    chat = sender.chat or sender.user
    return Origin(
        f"slack:{team}/{chat}",
        f"slack:{team}/{sender.user}",
        human=sender.name or "unknown",
        title=_title(body) if sender.chat else "app",
        private=_is_direct(body),
        thread=sender.thread,
        via=via_of(body),
    )


def is_addressed(body: Body) -> bool:
    """Tell whether it is a direct message, a mention, a command or an interaction, or a reply in a
    thread that the bot has begun or written in.
    """
    if not isinstance(body, dict):
        return False
    if (event := event_in(body)) is None:
        return "command" in body or body.get("type") in _INTERACTIONS
    bot = _bot_user(body)
    replies_to_bot = bot is not None and event.get("parent_user_id") == bot
    thread = str(event.get("channel")), str(_thread(event))
    in_own_thread = event.get("type") == "message" and thread in own_threads.get(via_of(body), ())
    return _is_direct(body) or is_mention(body) or replies_to_bot or in_own_thread


def is_mention(body: Body) -> bool:
    event, bot = event_in(body) or {}, _bot_user(body)
    if event.get("type") == "message" and bot is not None:
        return any(f"<@{bot}{end}" in (event.get("text") or "") for end in ">|")
    return event.get("type") == "app_mention"


def label_of(body: Body) -> str:
    if "command" in body:  # Slack sends only those that the app's manifest lists.
        return str(body["command"])
    if (event := event_in(body)) is None:
        kinds = {action.get("type") for action in body.get("actions") or []}
        return "menu" if kinds - {"button"} else _INTERACTIONS[body["type"]]
    if event["type"] == "reaction_added":
        return "reaction"
    if event["type"] == "assistant_thread_started":
        return "new topic"
    if is_mention(body):
        return "mention"
    return "file" if event.get("files") else "text message"


def message_in(body: Body) -> str | None:
    """Return the timestamp of the message that a request is, or that it acts on."""
    event = event_in(body) or {}
    stamp: str | None = (event.get("item") or body.get("message") or event).get("ts")
    return stamp


def event_in(body: Body) -> Body | None:
    return body.get("event") if body.get("type") == "event_callback" else None


def via_of(body: Body) -> str | None:
    return f"slack:{app}" if (app := body.get("api_app_id")) else None


def app_of(app_token: str) -> str | None:
    """Return the id of the app that a token for Socket Mode belongs to. It spells it out."""
    return found[1] if (found := re.match(r"xapp-\d+-(A[A-Z0-9]+)-", app_token)) else None


def title_of(name: str | None, workspace: str | None = None) -> str | None:
    if not name or name in _HIDDEN_NAMES:
        return None
    if name.startswith("mpdm-"):
        return "group chat"
    return f"#{name}, {workspace}" if workspace else f"#{name}"


def split(name: str) -> tuple[str, str]:
    """Return the installation and Slack's own id in a channel or an account."""
    team, _, own_id = name.removeprefix("slack:").partition("/")
    return team, own_id


def _sender(body: Body) -> _Sender | None:
    if "command" in body:
        return _Sender(body.get("user_id"), body.get("channel_id"), name=body.get("user_name"))
    if (event := event_in(body)) is not None:
        # What a person posts through an app has a `bot_id` too, but the user is not that bot's.
        bots = _bot_user(body), (event.get("bot_profile") or {}).get("user_id")
        return None if "bot_id" in event and event.get("user") in bots else _sender_of_event(event)
    if body.get("type") not in _INTERACTIONS:
        return None
    user, chat = body.get("user") or {}, (body.get("channel") or {}).get("id")
    thread = (body.get("container") or {}).get("thread_ts") or _thread(body.get("message") or {})
    return _Sender(user.get("id"), chat, thread, user.get("username") or user.get("name"))


def _sender_of_event(event: Body) -> _Sender | None:
    match event.get("type"):
        case "message" | "app_mention":
            if event.get("subtype") not in _WRITTEN_BY_A_PERSON:
                return None
            profile = event.get("user_profile") or {}
            name = profile.get("display_name") or profile.get("real_name")
            return _Sender(event.get("user"), event.get("channel"), _thread(event), name)
        case "reaction_added":
            return _Sender(event.get("user"), (event.get("item") or {}).get("channel"))
        case "assistant_thread_started":
            thread = event.get("assistant_thread") or {}
            return _Sender(thread.get("user_id"), thread.get("channel_id"), thread.get("thread_ts"))
    return None


def _thread(message: Body) -> str | None:
    # A message that has replies names itself as the thread, and is still in the channel.
    thread: str | None = message.get("thread_ts")
    return None if thread == message.get("ts") else thread


def _is_direct(body: Body) -> bool:
    """Only an event can tell: a command from "directmessage" may be between two people."""
    event = event_in(body) or {}
    if event.get("type") == "assistant_thread_started":
        return True
    # With a user's token, an app also hears that user's direct chats with other people.
    return event.get("channel_type") == "im" and _authorization(body).get("is_bot", True) is True


def _title(body: Body) -> str | None:
    if (event_in(body) or {}).get("channel_type") == "mpim":
        return "group chat"
    name = body.get("channel_name") or (body.get("channel") or {}).get("name")
    return title_of(name, body.get("team_domain") or (body.get("team") or {}).get("domain"))


def _authorization(body: Body) -> Body:
    return next(iter(body.get("authorizations") or []), {})


def _bot_user(body: Body) -> str | None:
    authorization = _authorization(body)
    return authorization.get("user_id") if authorization.get("is_bot") else None
