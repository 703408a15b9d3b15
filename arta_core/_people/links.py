"""Which accounts are one person: by the host's settings, and by links."""

import asyncio
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import TypeAlias

from arta_core import _runtime
from arta_core._model import checks
from arta_core._model.errors import StoreUnavailable
from arta_core._model.hooks import BoundedMap
from arta_core._model.orders import Forget, Link, Order, Reset, Unlink
from arta_core._model.requests import digest
from arta_core._store.backend import Backend, Value

MAX_ACCOUNTS = 8  # It bounds the rows that one question reads.
_MAX_REMEMBERED = 10_000

Seen: TypeAlias = dict[str, str | None]


class People:
    """Each linked account has a stored value that lists its whole link.

    `people=` is never stored, so a change of settings takes full effect at the next start.
    """

    def __init__(self, people: Mapping[str, Iterable[str]] | None, backend: Backend) -> None:
        self._backend = backend
        self._fixed = _by_account({} if people is None else people)
        self.named = frozenset(self._fixed)
        # The last word on each account, for when the store comes back from an old copy.
        self._changes = BoundedMap[str, Link | Unlink | Forget](_MAX_REMEMBERED)
        self._resets = 0  # Those of the store that have been made good.
        if backend.shared:
            backend.registry.order_listeners.append(_runtime.weakly(self._hear))

    def fixed(self, account: str) -> frozenset[str]:
        """Return the accounts that the settings alone make one person with *account*."""
        return self._fixed.get(account) or frozenset({account})

    def is_fixed(self, account: str) -> bool:
        return account in self._fixed

    async def person(self, account: str, seen: Seen | None = None) -> frozenset[str]:
        """Return all accounts of *account*'s person. The values read are added to *seen*."""
        seen = {} if seen is None else seen
        person: set[str] = set()
        found, resets = set(self.fixed(account)), self._resets
        while found:
            person |= found
            if unread := [name for name in map(_name, found) if name not in seen]:
                seen |= await self._backend.get(unread)
                await self._unlink_again()
                if self._resets != resets:  # Whoever has made that good, these may be from before.
                    seen.clear()
                    return await self.person(account, seen)
            linked = {other for one in found for other in _members(seen[_name(one)])}
            found = {account for other in linked for account in self.fixed(other)} - person
        return frozenset(person)

    async def joining(self, account: str, other: str, seen: Seen) -> dict[str, Value | None]:
        """Return the values that would link two accounts, or raise ValueError if none may."""
        first, second = await self.person(account, seen), await self.person(other, seen)
        if other in first:
            return {}
        if any(map(self.is_fixed, first)) and any(map(self.is_fixed, second)):
            raise ValueError("other: the settings make these accounts two different people")
        if len(first | second) > MAX_ACCOUNTS:
            raise ValueError(f"other: a person has at most {MAX_ACCOUNTS} accounts")
        members = {account, other, *_members(seen[_name(account)]), *_members(seen[_name(other)])}
        return _link_of(members)

    async def link(self, account: str, other: str) -> None:
        while True:
            seen: Seen = {}
            if await self._backend.swap(seen, await self.joining(account, other, seen)):
                return self.note_link(account, other)

    def note_link(self, *accounts: str) -> None:
        for account in accounts:
            self._backend.order(Link(self._backend.registry.now(), digest(account)))

    async def unlink(self, account: str) -> None:
        await self.leave_link(account)
        self._backend.order(Unlink(self._backend.registry.now(), account))
        await self._backend.settle()

    async def leave_link(self, account: str) -> None:
        while not self.is_fixed(account):
            seen = await self._backend.get([_name(account)])
            rest = _members(seen[_name(account)]) - {account}
            if await self._backend.swap(seen, _link_of(rest) | {_name(account): None}):
                return

    def _hear(self, order: Order) -> None:
        if isinstance(order, Link | Unlink | Forget):
            key = order.account if isinstance(order, Link) else digest(order.account)
            earlier = self._changes.get(key)
            if earlier is None or earlier.at <= order.at:
                self._changes.put(key, order)
        elif isinstance(order, Reset) and len(self._changes):
            _runtime.spawn(self._unlink_again_soon())

    async def _unlink_again_soon(self) -> None:
        with suppress(StoreUnavailable):  # Then the next question does it, or the next reset.
            await self._unlink_again()

    async def _unlink_again(self) -> None:
        """Undo the links that a reset has brought back."""
        if (resets := self._backend.resets) == self._resets:
            return
        left = [order.account for _, order in self._changes.items() if not isinstance(order, Link)]
        stored = await self._backend.get(map(_name, left)) if left else {}
        linked = [account for account in left if stored[_name(account)]]
        await asyncio.gather(*map(self.leave_link, linked))
        self._resets = resets


def _name(account: str) -> str:
    return f"link:{account}"


def _members(value: str | None) -> set[str]:
    try:
        return {checks.account("link", member) for member in json.loads(value or "[]")}
    except (ValueError, TypeError, RecursionError):  # A corrupt value links nobody.
        return set()


def _link_of(members: set[str]) -> dict[str, Value | None]:
    value = Value(json.dumps(sorted(members))) if len(members) > 1 else None
    return {_name(member): value for member in members}


def _by_account(people: object) -> dict[str, frozenset[str]]:
    if not isinstance(people, Mapping):
        raise TypeError('people: expected a mapping like {"ana": ["telegram:10", "discord:900"]}')
    result: dict[str, frozenset[str]] = {}
    for listed in people.values():
        accounts = checks.accounts("people", listed)
        if len(accounts) > MAX_ACCOUNTS:
            raise ValueError(f"people: a person has at most {MAX_ACCOUNTS} accounts")
        if not accounts.isdisjoint(result):
            raise ValueError("people: an account is listed for two people")
        result |= dict.fromkeys(accounts, accounts)
    return result
