"""The settings, and the Arta and the store that they describe."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, SecretStr, ValidationError
from pydantic.fields import FieldInfo
from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
)

from arta_bot import _access, _environment
from arta_bot._environment import cleaned
from arta_bot._errors import BadSetting
from arta_core import Arta
from arta_core._operator import Store, language_tags
from arta_sqlite import SqliteStore

if TYPE_CHECKING:  # It needs an extra of its own.
    from arta_redis import RedisStore

# Also "localhost:6379" and "redis:/host", which must not become files. "C:" is a Windows drive.
_MEANT_AS_URL = re.compile(r"[\w.+-]{2,}:|.*://")
# Names that nobody gives a file: with a stray quote, a comment, a variable that was not filled in
# or a placeholder, a second setting, or a word for a kind of store or for none.
_NO_FILE_NAME = re.compile(
    r"""^['`]|['`]$|["\u2018-\u201e$<>=]|(^|\s)#|%\w+%"""
    r"|^(:?memory:?|none|null|no|off|false|0|yes|on|true|1|file|sqlite3?|redis|valkey)$",
    re.IGNORECASE,
)
_EXPECTED = "expected a file's path, like arta.db, or a URL like redis://localhost:6379/0"


@dataclass(frozen=True)
class FileSetting:
    path: Path
    variable = "ARTA_STORE"

    def __str__(self) -> str:
        return str(self.path)

    def exists(self) -> bool:
        return os.path.exists(self.path)  # Unlike Path.exists, it never raises.

    def open(self, namespace: str | None) -> Store:
        if not os.path.isdir(self.path.parent):
            raise BadSetting(f"ARTA_STORE: there is no folder {self.path.parent}")
        if os.path.isdir(self.path):
            raise BadSetting(f"ARTA_STORE: {self.path} is a folder; {_EXPECTED}")
        for quoted in (f'"{self.path.name}"', f"'{self.path.name}'"):  # As ARTA 0.2 named it.
            if os.path.exists(self.path.with_name(quoted)) and not self.exists():
                raise BadSetting(
                    f"ARTA_STORE: the store is in {self.path.with_name(quoted)}; "
                    "take the quotes out of that file's name, and of any beside it"
                )
        return SqliteStore(self.path, namespace)


@dataclass(frozen=True)
class RedisSetting:
    url: str = field(repr=False)
    variable: str

    def __str__(self) -> str:
        """Leave out the password, which can also be among the options."""
        url = urlsplit(self.url)
        return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"

    def open(self, namespace: str | None) -> "RedisStore":
        from arta_redis import RedisStore

        try:
            return RedisStore(re.sub(r"^valkey(?=s?://)", "redis", self.url), namespace)
        except ValueError as error:
            raise BadSetting(str(error).replace("url:", f"{self.variable}:", 1)) from None


def store_named(text: str, folder: Path) -> FileSetting | RedisSetting:
    """Read ARTA_STORE. A relative path starts from *folder*."""
    if _MEANT_AS_URL.match(text):
        return RedisSetting(text, "ARTA_STORE")
    file = FileSetting((folder / os.path.expanduser(text)).absolute())
    if not text.isprintable() or (_NO_FILE_NAME.search(file.path.name) and not file.exists()):
        raise BadSetting(f"ARTA_STORE: {_EXPECTED}; leave it empty to use no store")
    return file


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def _address(text: str) -> Address:
    parts = urlsplit(f"//127.0.0.1:{text}" if text.isdecimal() else f"//{text}")
    if not (parts.hostname and parts.port) or not re.fullmatch(r"[\w.:%\[\]-]+", text):
        raise ValueError
    return Address(parts.hostname, parts.port)


def _language(tag: str) -> str:
    Arta("check", language=tag)
    return tag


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
Accounts = Annotated[frozenset[str], BeforeValidator(_access.accounts_in)]
People = Annotated[dict[str, frozenset[str]], BeforeValidator(_access.people_in)]
Level = Annotated[Literal["DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"], _UPPER]
HttpUrl = Annotated[str, _url("http", "https")]
_NAME = "a name of at most 128 characters"
_SECONDS = "a number of seconds above zero, like 300"
_ACCOUNTS = "accounts by id, separated by commas, like telegram:10,discord:900"


class _Environment(EnvSettingsSource):
    """Every value is plain text, never JSON, and a blank one is unset."""

    def prepare_field_value(
        self, field_name: str, field: FieldInfo, value: Any, value_is_complex: bool
    ) -> str | None:
        return cleaned(value or "") or None


class Settings(BaseSettings):
    """Each field is the variable of that name. Its description says what is expected."""

    model_config = SettingsConfigDict(env_ignore_empty=True, validate_default=False)

    telegram_bot_token: SecretStr | None = None
    discord_bot_token: SecretStr | None = None
    slack_bot_token: SecretStr | None = None
    slack_app_token: SecretStr | None = None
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
    arta_stoppable: bool = Field(False, description="true or false")
    arta_language: Annotated[str, AfterValidator(_language)] | None = Field(
        None, description=f"one of {', '.join(language_tags())}"
    )
    arta_listen: Annotated[Address, BeforeValidator(_address)] | None = Field(
        None, description="a port or HOST:PORT, like 8080 or 0.0.0.0:8080"
    )
    arta_store: SecretStr | None = None
    arta_redis_url: SecretStr | None = None
    arta_namespace: Name | None = Field(None, description=_NAME)
    arta_telegram_api_url: HttpUrl | None = Field(None, description="a URL like http://host:8081")
    arta_discord_api_url: HttpUrl | None = Field(
        None, description="a URL like http://host:3000/api/v10"
    )
    arta_discord_gateway_url: Annotated[str, _url("ws", "wss")] | None = Field(
        None, description="a URL like ws://host:7878"
    )
    arta_slack_api_url: HttpUrl | None = Field(None, description="a URL like http://host:3000/api")
    # For `arta session`.
    arta_channel_type: str | None = None
    arta_chat_id: str | None = None
    arta_human_name: str | None = None
    _folder: Path = PrivateAttr(Path())  # Where a relative ARTA_STORE starts from.

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        """The file comes as arguments: it is checked first, and a pipe can be read only once."""
        return _Environment(settings_cls), init_settings

    @property
    def tokens(self) -> list[str]:
        secrets = (value for name, value in self if name.endswith("_token"))
        return [revealed(secret) for secret in secrets if secret is not None]

    @property
    def store(self) -> FileSetting | RedisSetting | None:
        if self.arta_redis_url is not None:
            return RedisSetting(self.arta_redis_url.get_secret_value(), "ARTA_REDIS_URL")
        if self.arta_store is not None:
            return store_named(self.arta_store.get_secret_value(), self._folder)
        return None

    def new_arta(self, *, serves: bool = True) -> Arta:
        """One that only works on the store *serves* nobody, so ARTA_ALLOW is nothing to it."""
        store = self.store
        return Arta(
            self.arta_agent_name,
            allow=self.arta_allow if serves and self.arta_allow else None,
            people=self.arta_people,
            operators=self.arta_operators,
            visibility=self.arta_visibility,
            idle_ttl=self.arta_idle_ttl,
            stall_after=self.arta_stall_after,
            max_sessions=self.arta_max_sessions,
            store=None if store is None else store.open(self.arta_namespace),
            language=self.arta_language,
        )

    def describe_store(self) -> str:
        """Name the store and its namespace, without a password."""
        if self.store is None:
            return "this process's memory"
        return f'{self.store}, namespace "{self.arta_namespace or self.arta_agent_name}"'

    def new_shared_arta(self, *, must_exist: bool = False) -> Arta:
        """With *must_exist*, a mistyped path makes no empty file."""
        if self.store is None:
            raise BadSetting(
                "ARTA_STORE: this command needs the bot's store; set it to a file like arta.db, "
                "or set it or ARTA_REDIS_URL to a Redis URL"
            )
        if must_exist and isinstance(self.store, FileSetting) and not self.store.exists():
            raise BadSetting(
                f"ARTA_STORE: there is no file {self.store}; start the bot, or name its file"
            )
        return self.new_arta(serves=False)


def revealed(secret: SecretStr | None) -> str:
    return "" if secret is None else secret.get_secret_value()


def load_settings(env_file: Path | None, *, to_serve: bool = False) -> Settings:
    """Read the settings. The environment wins over the file, and names match in any case.

    With *to_serve*, the file's other variables go into the environment, for the responder.
    """
    path, names = env_file or Path(".env"), Settings.model_fields
    # A virtual environment may be named .env. A broken link to the file is an error.
    has_file = env_file is not None or (os.path.lexists(path) and not path.is_dir())
    lines = _environment.in_file(path, names) if has_file else []
    variables = lines + _environment.in_environment()
    from_file = {line.name.lower(): cleaned(line.value) for line in lines}
    try:
        settings = Settings.model_validate({n: from_file[n] for n in names if from_file.get(n)})
    except ValidationError as error:  # Its own text quotes the values.
        wrong = dict.fromkeys(str(problem["loc"][0]) for problem in error.errors())
        wanted = (f"{name.upper()}: expected {names[name].description}" for name in wrong)
        raise BadSetting("; ".join(wanted)) from None
    _access.refuse_emptied(variables, settings.model_fields_set)
    _access.refuse_misspelt(variables, names, serves_everyone=to_serve and not settings.arta_allow)
    if "arta_store" not in _Environment(Settings)() and path.is_file():
        settings._folder = path.parent  # So one .env means one store, from any working folder.
    if to_serve:
        _environment.export(line for line in lines if line.name.lower() not in names)
    return settings
