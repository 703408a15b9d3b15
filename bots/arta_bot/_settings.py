"""The settings, from the environment and a .env file."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from dotenv.parser import parse_stream
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SecretStr,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from arta_bot._errors import BadSetting
from arta_core import Arta, Origin

_ENCODING = "utf-8-sig"  # UTF-8, with or without the mark that Windows editors add.
_ACCOUNT = re.compile(r"(telegram|discord):[0-9]+|(?!telegram:|discord:)[a-z][\w-]*:[^\s;=]+")


def _accounts(text: str) -> frozenset[str]:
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


def _people(text: str) -> dict[str, frozenset[str]]:
    people: dict[str, frozenset[str]] = {}
    for item in filter(None, map(str.strip, text.split(";"))):
        name, _, listed = map(str.strip, item.partition("="))
        if not name or name in people:
            raise ValueError
        people[name] = _accounts(listed)
    Arta("check", people=people)
    return people


def _url(*schemes: str) -> AfterValidator:
    def check(url: str) -> str:
        parts = urlsplit(url)
        if parts.scheme not in schemes or not parts.hostname or parts.port == 0 or parts.username:
            raise ValueError
        return url.rstrip("/")

    return AfterValidator(check)


_LOWER, _UPPER = BeforeValidator(str.lower), BeforeValidator(str.upper)
Name = Annotated[str, Field(max_length=128)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Accounts = Annotated[frozenset[str], NoDecode, BeforeValidator(_accounts)]
People = Annotated[dict[str, frozenset[str]], NoDecode, BeforeValidator(_people)]
Level = Annotated[Literal["DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"], _UPPER]
HttpUrl = Annotated[str, _url("http", "https")]
_NAME = "a name of at most 128 characters"
_SECONDS = "a number of seconds above zero, like 300"
_ACCOUNTS = "accounts by id, separated by commas, like telegram:10,discord:900"


class Settings(BaseSettings):
    """Each field is the variable of that name. Its description says what is expected."""

    model_config = SettingsConfigDict(
        env_file_encoding=_ENCODING, env_ignore_empty=True, extra="ignore", validate_default=False
    )

    telegram_bot_token: SecretStr | None = None
    discord_bot_token: SecretStr | None = None
    arta_agent_name: Name = Field("arta", description=_NAME)
    arta_visibility: Annotated[Literal["own", "all"], _LOWER] = Field(
        "own", description="own or all"
    )
    arta_idle_ttl: Seconds = Field(3600, description=_SECONDS)
    arta_stall_after: Seconds = Field(300, description=_SECONDS)
    arta_max_sessions: int = Field(
        100_000, gt=0, description="a whole number above zero, like 100000"
    )
    arta_track: Annotated[Literal["all", "addressed"], _LOWER] = Field(
        "all", description="all or addressed"
    )
    arta_log_level: Level = Field("INFO", description="DEBUG, INFO, WARNING, ERROR or CRITICAL")
    arta_operators: Accounts = Field(frozenset(), description=_ACCOUNTS)
    arta_allow: Accounts = Field(frozenset(), description=_ACCOUNTS)
    arta_people: People = Field(
        {},
        description="people like ana=telegram:10,discord:900; bo=telegram:11, "
        "with each name and account once and at most 8 accounts a person",
    )
    arta_responder: str | None = Field(
        None, pattern=r"^[\w.]+:\w+$", description="module:function, like my_bot:respond"
    )
    arta_redis_url: SecretStr | None = None
    arta_namespace: Name | None = Field(None, description=_NAME)
    arta_telegram_api_url: HttpUrl | None = Field(None, description="a URL like http://host:8081")
    arta_discord_api_url: HttpUrl | None = Field(
        None, description="a URL like http://host:3000/api/v10"
    )
    arta_discord_gateway_url: Annotated[str, _url("ws", "wss")] | None = Field(
        None, description="a URL like ws://host:7878"
    )
    # For `arta session`.
    arta_channel_type: str | None = None
    arta_chat_id: str | None = None
    arta_human_name: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, values: dict[str, Any]) -> dict[str, Any]:
        return {name: text for name, value in values.items() if (text := str(value or "").strip())}

    def serves(self, origin: Origin | None) -> bool:
        return origin is not None and (not self.arta_allow or origin.account in self.arta_allow)

    def new_arta(self) -> Arta:
        store = None
        if self.arta_redis_url is not None:
            from arta_redis import RedisStore

            try:
                store = RedisStore(self.arta_redis_url.get_secret_value(), self.arta_namespace)
            except ValueError as error:
                raise BadSetting(str(error).replace("url:", "ARTA_REDIS_URL:", 1)) from None
        return Arta(
            self.arta_agent_name,
            people=self.arta_people,
            operators=self.arta_operators,
            visibility=self.arta_visibility,
            idle_ttl=self.arta_idle_ttl,
            stall_after=self.arta_stall_after,
            max_sessions=self.arta_max_sessions,
            store=store,
        )

    def new_shared_arta(self) -> Arta:
        if self.arta_redis_url is None:
            raise BadSetting(
                "ARTA_REDIS_URL: this command needs the shared store, like redis://localhost:6379/0"
            )
        return self.new_arta()


def load_settings(env_file: Path | None) -> Settings:
    path = env_file or Path(".env")
    if env_file is not None or path.is_file():
        _check_readable(path)
    for name, value in list(os.environ.items()):
        if name.lower() in Settings.model_fields and not value.strip():
            del os.environ[name]  # Else it would hide the file's value.
    try:
        return Settings(_env_file=path)
    except ValidationError as error:  # Its own text quotes the values.
        names = dict.fromkeys(str(problem["loc"][0]) for problem in error.errors())
        wanted = (f"{n.upper()}: expected {Settings.model_fields[n].description}" for n in names)
        raise BadSetting("; ".join(wanted)) from None


def _check_readable(path: Path) -> None:
    """Refuse a line that the library would skip: a lost ARTA_ALLOW opens the bot to everyone."""
    if path.exists() and not path.is_file():  # It is read twice, which a pipe does not allow.
        raise BadSetting(f"{path}: expected a regular file of NAME=value lines")
    try:
        with path.open(encoding=_ENCODING) as file:
            lines = list(parse_stream(file))
    except OSError as error:
        raise BadSetting(f"{path}: {error.strerror}; expected a file of NAME=value lines") from None
    except UnicodeDecodeError:
        raise BadSetting(f"{path}: expected UTF-8 text; save it again as UTF-8") from None
    for line in lines:
        key = (line.key or "").lower()
        lacks_value = line.value is None and key.startswith(tuple(Settings.model_fields))
        if line.error or lacks_value or not key.isprintable():
            text = line.original.string
            number = line.original.line + text[: len(text) - len(text.lstrip())].count("\n")
            raise BadSetting(
                f"{path}, line {number}: expected NAME=value in UTF-8, with any quotes closed"
            )
