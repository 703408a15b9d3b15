"""Who speaks, and where."""

import hashlib
import json
import os
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, final

from arta_core import _checks
from arta_core._checks import MAX_NAME

UNKNOWN = "unknown"
_CONTEXT = "OPENCLAW_CHANNEL_CONTEXT"


@final
@dataclass(frozen=True, slots=True, init=False)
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

    def __new__(
        cls,
        channel: str,
        account: str | None,
        *,
        human: str = UNKNOWN,
        title: str | None = None,
        private: bool = False,
        thread: str | None = None,
        via: str | None = None,
    ) -> "Origin":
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
        origin = trusted_origin(channel, account, human, title, private, thread, via)
        if origin.instance_id.count("|") > 3:  # An id holds the separator, so two could collide.
            parts = json.dumps([channel, account, thread, via]).encode()
            object.__setattr__(origin, "instance_id", hashlib.sha256(parts).hexdigest())
        return origin

    def __getnewargs__(self) -> tuple[str, str | None]:
        return self.channel, self.account  # Pickle and copy then restore every field.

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


class _Unfrozen:
    """An Origin's layout without its guard against change, which makes each field dear to set."""

    __slots__ = Origin.__slots__


def trusted_origin(
    channel: str,
    account: str | None,
    human: str,
    title: str | None,
    private: bool,
    thread: str | None,
    via: str | None,
) -> Origin:
    """Return an Origin without the checks, for an adapter that makes its ids from numbers."""
    origin: Any = _Unfrozen()
    origin.channel = channel
    origin.account = account
    origin.human = human if len(human) <= MAX_NAME else human[:MAX_NAME]
    origin.title = title if title is None or len(title) <= MAX_NAME else title[:MAX_NAME]
    origin.private = private
    origin.thread = thread
    origin.via = via
    origin.instance_id = f"{channel}|{account or ''}|{thread or ''}|{via or ''}"
    origin.__class__ = Origin
    return origin  # type: ignore[no-any-return]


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
