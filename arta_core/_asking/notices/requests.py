"""Requests for notices, as the store keeps them. docs/store-format.md has their format."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from arta_core._model import checks
from arta_core._model.origin import Origin
from arta_core._store.backend import Backend, Value

MAX_PER_ACCOUNT = 100  # Asked by it or about it. As many as it can have jobs in a queue.
LIFETIME = 7 * 24 * 3600  # The bot that owes one renews it for as long as the work goes on.

Seen: TypeAlias = dict[str, str | None]


class Request(NamedTuple):
    asker: Origin  # Its `via` is the bot that owes the notice.
    work: str  # A job's id, or a turn's handle.
    owner: str
    channel: str | None  # Of the work.
    asked: float  # By the store's clock.
    session: str | None = None  # For a turn, the id of its session, and its task.
    task: str | None = None
    sent: int = 0
    told: str | None = None  # The stall or wait that the asker knows of already.

    @property
    def name(self) -> str:
        """The same for a repeated request, which so adds nothing."""
        return f"{group_for(self.asker.via or '')}/{digest(self.work, self.asker.instance_id)}"

    @property
    def accounts(self) -> set[str]:
        return {self.owner, self.asker.account or self.owner}

    def text(self) -> str:
        return json.dumps(self._asdict() | {"asker": self.asker.as_dict()})


def group_for(via: str) -> str:
    return f"notice/{via}"


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]


def request_in(text: str | None) -> Request | None:
    """Return the request, or None if there is none or it is corrupt."""
    try:
        fields = dict(json.loads(text or ""))
        fields["asker"] = Origin.from_dict(fields["asker"])
        request = Request(**{name: fields[name] for name in Request._fields if name in fields})
        checks.account("asker", request.asker.account)
        checks.text("work", request.work)
        checks.account("owner", request.owner)
        checks.amount("asked", request.asked)
        checks.whole("sent", request.sent, 0)
        for each in (request.channel, request.session, request.task, request.told):
            checks.optional(checks.text, "text", each)
    except (ValueError, TypeError, LookupError, RecursionError):
        return None
    return request


class Requests:
    """Each account has a list of the requests by or about it, for its cap and for `forget`."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    async def add(self, requests: Sequence[Request]) -> list[Request]:
        """Store the requests that fit under the cap, and return those."""
        while True:
            seen = await self._with_lists(requests, [request.name for request in requests])
            lists = {name: _names_in(seen[name]) for name in _list_names(requests)}
            for name, names in lists.items():
                if len(names) + len(requests) > MAX_PER_ACCOUNT:  # Some may have expired.
                    present = await self._backend.get(names)
                    lists[name] = [one for one in names if present[one]]
            taken, new = [], dict[str, Value | None]()
            for request in requests:
                own = [lists[name] for name in _list_names([request])]
                if seen[request.name] is None:
                    if any(len(names) >= MAX_PER_ACCOUNT for names in own):
                        continue
                    new[request.name] = Value(request.text(), LIFETIME)
                    for names in own:
                        names.append(request.name)
                taken.append(request)
            if not new or await self._backend.swap(seen, new | _values_of(lists)):
                return taken

    async def replace(
        self,
        seen: Seen,
        changes: Mapping[str, Request | None],
        also: Mapping[str, Value] | None = None,
    ) -> bool:
        """Rewrite or delete requests by name, or return False if *seen* has changed."""
        before = filter(None, (request_in(seen.get(name)) for name in changes))
        involved = [*before, *filter(None, changes.values())]
        new = {name: one and Value(one.text(), LIFETIME) for name, one in changes.items()}
        while True:
            now_seen = await self._with_lists(involved, seen)
            if any(now_seen[name] != text for name, text in seen.items()):
                return False
            lists = {
                name: [one for one in _names_in(now_seen[name]) if one not in changes]
                for name in _list_names(involved)
            }
            for name, request in changes.items():
                for own in _list_names([request] if request else []):
                    lists[own].append(name)
            if await self._backend.swap(now_seen, {**new, **_values_of(lists), **(also or {})}):
                return True

    async def forget(self, account: str) -> None:
        """Delete the requests by or about *account*."""
        name = _list_name(account)
        while names := _names_in((await self._backend.get([name]))[name]):
            seen = await self._backend.get(names)
            if await self.replace(seen, dict.fromkeys(names)):
                await self._backend.swap({}, {name: None})

    async def _with_lists(self, requests: Iterable[Request], names: Iterable[str]) -> Seen:
        return await self._backend.get([*names, *_list_names(requests)])


def _list_name(account: str) -> str:
    return f"notices-of/{digest(account)}"


def _list_names(requests: Iterable[Request]) -> set[str]:
    return {_list_name(account) for request in requests for account in request.accounts}


def _names_in(text: str | None) -> list[str]:
    try:
        return [name for name in json.loads(text or "[]") if name.startswith(group_for(""))]
    except (ValueError, TypeError, AttributeError, RecursionError):
        return []


def _values_of(lists: Mapping[str, list[str]]) -> dict[str, Value | None]:
    return {
        name: Value(json.dumps(sorted(set(names))), LIFETIME) if names else None
        for name, names in lists.items()
    }
