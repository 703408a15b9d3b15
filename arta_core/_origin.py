"""Who speaks, and where."""

import hashlib
import json
import os
from dataclasses import KW_ONLY, dataclass, field

from arta_core import _checks
from arta_core._checks import MAX_ID, MAX_NAME

UNKNOWN = "unknown"
_CONTEXT = "OPENCLAW_CHANNEL_CONTEXT"


@dataclass(frozen=True, init=False)
class Origin:
    """Who speaks, and where.

    *account* is None where the platform hides the sender. *private* is true only for a one-to-one
    chat. *via* names the bot, like "telegram:777". `instance_id` is the id of this origin's
    session: opaque, and the same in every process.
    """

    channel: str
    account: str | None
    _: KW_ONLY
    human: str
    title: str | None
    private: bool
    thread: str | None
    via: str | None
    instance_id: str = field(init=False, repr=False, compare=False)

    def __init__(
        self,
        channel: str,
        account: str | None,
        *,
        human: str = UNKNOWN,
        title: str | None = None,
        private: bool = False,
        thread: str | None = None,
        via: str | None = None,
    ) -> None:
        # One is built for every message, so the usual case passes in a single expression.
        if not (
            type(channel) is type(account) is type(human) is type(via) is str
            and 0 < len(channel) <= MAX_ID
            and 0 < account.find(":") < len(account) - 1 < MAX_ID
            and 0 < len(via) <= MAX_ID
            and type(private) is bool
            and (title is None or type(title) is str)
            and thread is None
        ):
            _check(channel, account, human, title, private, thread, via)
        instance_id = f"{channel}|{account or ''}|{thread or ''}|{via or ''}"
        if instance_id.count("|") > 3:  # An id holds the separator, so two could collide.
            parts = json.dumps([channel, account, thread, via])
            instance_id = hashlib.sha256(parts.encode()).hexdigest()
        fields = self.__dict__
        fields["channel"] = channel
        fields["account"] = account
        fields["human"] = human[:MAX_NAME]
        fields["title"] = title and title[:MAX_NAME]
        fields["private"] = private
        fields["thread"] = thread
        fields["via"] = via
        fields["instance_id"] = instance_id

    @classmethod
    def from_env(cls) -> "Origin":
        """Return the chat that the ARTA_* or OPENCLAW_* variables name. They prove nothing."""
        kind = (_variable("ARTA_CHANNEL_TYPE", "OPENCLAW_CHANNEL") or UNKNOWN).lower()
        chat = _variable("ARTA_CHAT_ID", "OPENCLAW_CHAT_ID") or _context_id("chat") or UNKNOWN
        sender = None if kind == UNKNOWN else _context_id("sender")
        return cls(
            f"{kind}:{chat}",
            sender and f"{kind}:{sender}",
            human=_variable("ARTA_HUMAN_NAME", "OPENCLAW_SENDER_NAME") or UNKNOWN,
        )


def check_origin(value: object) -> Origin:
    if not isinstance(value, Origin):
        raise TypeError(f"origin: expected an Origin, not {type(value).__name__}")
    return value


def _check(
    channel: object,
    account: object,
    human: object,
    title: object,
    private: object,
    thread: object,
    via: object,
) -> None:
    _checks.identifier("channel", channel)
    _checks.text("human", human)
    _checks.flag("private", private)
    if account is not None:
        _checks.account("account", account)
    if title is not None:
        _checks.text("title", title)
    if thread is not None:
        _checks.identifier("thread", thread)
    if via is not None:
        _checks.identifier("via", via)


def _variable(*names: str) -> str | None:
    return next(filter(None, (os.environ.get(name, "").strip() for name in names)), None)


def _context_id(key: str) -> str | None:
    try:
        found = (json.loads(_variable(_CONTEXT) or "{}").get(key) or {}).get("id")
        if found is None or type(found) in (str, int):
            return None if found in (None, "") else str(found)
    except (ValueError, AttributeError):
        pass
    raise ValueError(f'{_CONTEXT}: expected JSON like {{"{key}": {{"id": "10"}}}}')
