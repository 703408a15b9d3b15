"""Who is served, and who may see what. Every way of asking goes through `Access.scope`."""

import inspect
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeAlias

from arta_core._model import checks
from arta_core._model.errors import Faults
from arta_core._model.origin import Origin
from arta_core._model.rows import NOTHING, JobRow, Row, Scope, SessionRow

Allow: TypeAlias = Iterable[str] | Callable[[Origin], object]


def allow_list(
    allow: Allow | None, operators: frozenset[str], faults: Faults
) -> Callable[[Origin], bool] | None:
    """Return the host's `allow` as a function that never raises."""
    if allow is None:
        return None
    if callable(allow):
        if inspect.iscoroutinefunction(allow):
            raise TypeError("allow: expected a plain function; an async one goes to attach(allow=)")
        return lambda origin: says_yes(allow, origin, "allow", faults)
    accounts = checks.accounts("allow", allow)
    for operator in sorted(operators - accounts):
        faults.log.warning("the operator %r is not in allow, and so is not served", operator)
    return lambda origin: origin.account in accounts


def says_yes(gate: Callable[..., object], subject: object, name: str, faults: Faults) -> bool:
    """Ask one of the host's plain functions. One that raises has said no."""
    try:
        verdict = gate(subject)
        if inspect.iscoroutine(verdict):  # From a lambda. It would always count as true.
            verdict.close()
            raise TypeError
        return bool(verdict)
    except Exception as error:
        faults.log.warning("%s raised %s, which counts as no", name, type(error).__name__)
        return False


class Access(NamedTuple):
    operators: frozenset[str]
    named: frozenset[str]  # The operators, and the accounts in `people`.
    allow: Callable[[Origin], bool] | None
    open_to_all: bool

    def serves(self, origin: Origin | None) -> bool:
        return self.allow is None or (origin is not None and self.allow(origin))

    def for_command(self, origin: Origin | None, faults: Faults, *, allowed: bool) -> "Access":
        """Return what holds for the command of someone who is served.

        Anyone may be able to reach a bot, so only people whom the host has named see everything.
        *allowed* says that an `allow` on `attach` has let them in.
        """
        is_named = allowed or self.allow or (origin is not None and origin.account in self.named)
        if is_named or not self.open_to_all:
            return self
        faults.warn_once(
            'visibility="all" holds only for people named in allow, people or operators, '
            "so someone else has been shown just their own work"
        )
        return self._replace(open_to_all=False)

    def is_operator(self, origin: Origin | None, private: bool) -> bool:
        return origin is not None and private and origin.account in self.operators

    def sees_everything(self, origin: Origin | None, private: bool) -> bool:
        return self.open_to_all or self.is_operator(origin, private)

    def is_group_answer(self, origin: Origin, private: bool) -> bool:
        return not self.open_to_all and not (private and origin.account is not None)

    def scope(
        self, origin: Origin | None, private: bool, person: frozenset[str], asked: Scope | None
    ) -> Scope:
        """Return the part of *asked* that the reader may see. None asks "what else is mine?".

        *person* is the asker's accounts. Being an operator goes with the account alone.
        """
        if self.open_to_all or (asked is not None and self.sees_everything(origin, private)):
            return asked or Scope()
        own = self.own_scope(origin, private, person)
        scope = own if asked is None else _both(own, asked)
        # To ask in a chat is the proof of being in it. Asked about a person, it would show whose
        # account a shared job is.
        if origin is not None and asked in (None, Scope(channel=origin.channel)):
            return scope._replace(shared_in=origin.channel)
        return scope

    def own_scope(self, origin: Origin | None, private: bool, person: frozenset[str]) -> Scope:
        """Return the asker's own work that a reply may show, which is also all they may stop."""
        if origin is None or origin.account is None:
            return NOTHING
        if not private:
            return Scope(frozenset({origin.account}), origin.channel, frozenset({origin.thread}))
        return Scope(person)

    def may_see_here(self, origin: Origin, row: SessionRow) -> bool:
        # Hidden senders share one session, and it is none of theirs.
        return self.open_to_all or (origin.account is not None and row.account == origin.account)


def as_shared(row: Row) -> JobRow | None:
    """Return what anyone in its chat may see of another person's row."""
    if not (isinstance(row, JobRow) and row.shared):
        return None
    return row._replace(
        account=None, step=None, note=None, error=None, handle=None, stoppable=False
    )


def _both(own: Scope, asked: Scope) -> Scope:
    if own.channel is not None and asked.channel not in (None, own.channel):
        return NOTHING
    accounts = own.accounts or frozenset()
    if asked.accounts is not None:
        accounts &= asked.accounts
    return Scope(accounts, own.channel or asked.channel, own.threads)
