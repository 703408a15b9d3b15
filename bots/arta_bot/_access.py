"""Who is served. A slip in these settings could let everyone in, so each ends the command."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from difflib import get_close_matches

from arta_bot._environment import Variable, cleaned
from arta_bot._errors import BadSetting, warn
from arta_core import Arta

_ALLOW = "arta_allow"
_ACCESS = (_ALLOW, "arta_operators", "arta_people")
# The ids of the platforms that the bot serves, with an example of each.
_IDS = {
    "telegram": (r"[1-9][0-9]*", "10"),
    "discord": (r"[1-9][0-9]*", "900"),
    "slack": (r"[A-Z0-9]+/[A-Z0-9]+", "T01TEAM/U01USER"),
}
_ACCOUNT = re.compile(r"(telegram|discord):[0-9]+|(?!telegram:|discord:)[a-z][\w-]*:[^\s;=]+")
# What other programs call an allow-list, in letters alone.
_ALLOW_LIST = (
    "(allow(ed)?|whitelist(ed)?|authori[sz]ed|permitted)"
    "(list|from)?(users?|accounts?|people|chats?)?(ids?)?"
)
_SLIP = 0.9  # The likeness from which a name counts as a slip: about one letter in ten.
_PLATFORM_SLIP = 0.75  # Their names are shorter.
_MOST_SHOWN = 10  # Accounts in one line.


def accounts_in(text: str) -> frozenset[str]:
    accounts = set()
    for item in filter(None, map(str.strip, text.split(","))):
        platform, _, user = item.partition(":")
        account = f"{platform.strip().lower()}:{user.strip()}"
        if not _ACCOUNT.fullmatch(account):
            raise ValueError
        accounts.add(account)
    if not accounts:
        raise ValueError
    Arta("check", operators=accounts)
    return frozenset(accounts)


def people_in(text: str) -> dict[str, frozenset[str]]:
    people: dict[str, frozenset[str]] = {}
    for item in filter(None, map(str.strip, text.split(";"))):
        name, _, listed = map(str.strip, item.partition("="))
        if not name or name in people:
            raise ValueError
        people[name] = accounts_in(listed)
    if not people:
        raise ValueError
    Arta("check", people=people)
    return people


def refuse_emptied(variables: Sequence[Variable], given: Collection[str]) -> None:
    """Refuse an access setting that is written, and yet is not among those *given*."""
    for name in (name for name in _ACCESS if name not in given):
        lines = [variable for variable in variables if variable.name.lower() == name]
        written = [line for line in lines if line.written not in ("", '""', "''")]
        if not written:
            continue
        cause = "name the accounts, or remove it"
        if "${" in written[-1].written:
            cause = "set each ${NAME} that it uses on a line above it"
        elif written[-1].written.strip():
            cause = "a later line empties it; remove that one"
        raise BadSetting(f"{written[-1].place}: {name.upper()} comes to nothing; {cause}")


def refuse_misspelt(
    variables: Sequence[Variable], settings: Collection[str], *, serves_everyone: bool
) -> None:
    """Refuse a name that was meant as an access setting, and warn of slips in other settings."""
    used = " ".join(each.written for each in variables if each.name.lower() in settings)
    for name, written, value, place in variables:
        is_used = re.search(rf"\$\{{{re.escape(name)}[}}:]", used)
        if name.lower() in settings or is_used or not cleaned(written):
            continue
        meant = _meant(name.lower(), value, settings, serves_everyone)
        if meant in _ACCESS:
            raise BadSetting(f"{place}: {name} is no setting; did you mean {meant.upper()}?")
        if meant:
            warn(f"{name.upper()} is ignored; did you mean {meant.upper()}?")


def _meant(name: str, value: str, settings: Collection[str], serves_everyone: bool) -> str | None:
    """Any other name may be the responder's own, so an open bot alone takes weaker signs."""
    letters = re.sub("[^a-z]", "", name)
    if re.search(f"arta{_ALLOW_LIST}$", letters):
        return _ALLOW
    if close := get_close_matches(name, settings, 1, _SLIP):
        return close[0]
    if not serves_everyone:
        return None
    if re.fullmatch(f"({'|'.join(_IDS)}|bot)?{_ALLOW_LIST}", letters):
        return _ALLOW
    names_accounts = re.search(rf"(?i)\b({'|'.join(_IDS)}):\w", value)
    close = get_close_matches(name, _ACCESS, 1) or [_ALLOW] * letters.startswith("arta")
    return close[0] if close and names_accounts else None


def refuse_unknown_accounts(
    allow: Collection[str], others: Mapping[str, Iterable[str]], platforms: Collection[str]
) -> None:
    """Refuse accounts that nobody who writes to a bot on *platforms* can have.

    *others* are the other settings' accounts, which may belong to other programs on the store.
    """
    for setting, accounts in {"ARTA_ALLOW": allow, **others}.items():
        for platform, _, user in (account.partition(":") for account in sorted(accounts)):
            if platform in _IDS:
                pattern, example = _IDS[platform]
                if platform in platforms and not re.fullmatch(pattern, user):
                    raise BadSetting(
                        f"{setting}: expected an account like {platform}:{example}, "
                        "as `/elsewhere help` shows it"
                    )
            elif close := get_close_matches(platform, _IDS, 1, _PLATFORM_SLIP):
                raise BadSetting(f"{setting}: {platform} is no platform; did you mean {close[0]}?")
            elif accounts is allow:
                raise BadSetting(f"{setting}: expected accounts on {', '.join(_IDS)} alone")
    if allow and not any(_on(platform, allow) for platform in platforms):
        raise BadSetting(
            f"ARTA_ALLOW: it names nobody on {' or '.join(platforms)}, so nobody would be served; "
            "add an account there, or set the token of its accounts' platform"
        )


def who_is_served(allow: Collection[str], platforms: Iterable[str]) -> str:
    if not allow:
        return "Serving: everyone who can reach the bot. ARTA_ALLOW limits that."
    closed = "".join(f"; nobody on {each.title()}" for each in platforms if not _on(each, allow))
    return f"Serving: only {_listed(allow)}{closed}."


def _on(platform: str, accounts: Iterable[str]) -> bool:
    return any(account.startswith(f"{platform}:") for account in accounts)


def _listed(accounts: Collection[str]) -> str:
    shown, more = ", ".join(sorted(accounts)[:_MOST_SHOWN]), len(accounts) - _MOST_SHOWN
    return f"{shown} and {more:,} more" if more > 0 else shown
