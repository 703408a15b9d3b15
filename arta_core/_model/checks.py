"""Checks of arguments. An error names the argument and never quotes its value."""

import math
import numbers
import re
import reprlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from typing import TypeVar

Checked = TypeVar("Checked")

# These limits bound the memory of one session. Ids are refused, because a cut id could be
# someone else's; text for people to read is cut.
MAX_ID = 128
MAX_INSTANCE_ID = 1024
MAX_NAME = 128
MAX_LABEL = 200

MAX_LANGUAGE = 35  # What a language tag needs at most.
_LAST_DATE = datetime(9000, 1, 1, tzinfo=UTC).timestamp()
_LISTED = re.compile(r"[^\s:]+:\S(.*\S)?")
_NUMBERS = (int, float, Decimal, numbers.Real)
_WHOLE_NUMBERS = (int, numbers.Integral)


def text(name: str, value: object, cut: int | None = None) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name}: expected a string, not {type(value).__name__}")
    return value[:cut]


def identifier(name: str, value: object, limit: int = MAX_ID) -> str:
    if isinstance(value, str) and 0 < len(value) <= limit:
        return value
    text(name, value)
    raise ValueError(f"{name}: expected 1 to {limit} characters")


def account(name: str, value: object) -> str:
    checked = identifier(name, value)
    if not 0 < checked.find(":") < len(checked) - 1:
        raise ValueError(f'{name}: expected an account like "telegram:10"')
    return checked


def accounts(name: str, values: object) -> frozenset[str]:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise TypeError(f'{name}: expected a list of accounts like ["telegram:10"]')
    return frozenset(_listed_account(name, value) for value in values)


def _listed_account(name: str, value: object) -> str:
    """A list is the host's own setting, so its error quotes the entry that is wrong."""
    if isinstance(value, str) and _LISTED.fullmatch(value) and len(value) <= MAX_ID:
        return value
    kind = ValueError if isinstance(value, str) else TypeError
    raise kind(f'{name}: expected an account like "telegram:10", not {reprlib.repr(value)}')


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise TypeError(f"{name}: expected True or False")
    return value


def whole(name: str, value: object, least: int) -> int:
    if not isinstance(value, int) or isinstance(value, bool):
        raise TypeError(f"{name}: expected a whole number")
    if value < least:
        raise ValueError(f"{name}: expected {least} or more")
    return value


def amount(name: str, value: object) -> float:
    """Return a finite number from zero up, as a plain int or float."""
    if isinstance(value, bool) or not isinstance(value, _NUMBERS):
        raise TypeError(f"{name}: expected a number")
    with suppress(ValueError, OverflowError):  # No float can hold it.
        if 0 <= float(value) < math.inf:
            return int(value) if isinstance(value, _WHOLE_NUMBERS) else float(value)
    raise ValueError(f"{name}: expected a finite number, zero or more")


def seconds(name: str, value: object) -> float:
    if (number := amount(name, value)) == 0:
        raise ValueError(f"{name}: expected more than zero seconds")
    return number


def epoch_seconds(name: str, value: object) -> float:
    if (number := amount(name, value)) > _LAST_DATE:
        raise ValueError(f"{name}: expected a date before the year 9000")
    return number


def moment(name: str, value: object) -> float:
    """Return an aware datetime as seconds since the epoch."""
    if not isinstance(value, datetime):
        raise TypeError(f"{name}: expected a datetime, not {type(value).__name__}")
    if value.utcoffset() is None:
        raise ValueError(f"{name}: expected a datetime with a time zone, like datetime.now(UTC)")
    return epoch_seconds(name, max(value.timestamp(), 0))


def label(name: str, value: object) -> str:
    return text(name, value, MAX_LABEL)


def optional(check: Callable[[str, object], Checked], name: str, value: object) -> Checked | None:
    return None if value is None else check(name, value)
