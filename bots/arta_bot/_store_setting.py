"""The store that ARTA_STORE or ARTA_REDIS_URL names."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from arta_bot._errors import BadSetting
from arta_core._store.backend import Store
from arta_sqlite import SqliteStore

# Also "localhost:6379" and "redis:/host", which must not become files. "C:" is a Windows drive.
_MEANT_AS_URL = re.compile(r"[\w.+-]{2,}:|.*://")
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
        return SqliteStore(self.path, namespace)


@dataclass(frozen=True)
class RedisSetting:
    url: str = field(repr=False)
    variable: str

    def __str__(self) -> str:
        """Leave out the password, which can also be among the options."""
        url = urlsplit(self.url)
        return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"

    def open(self, namespace: str | None) -> Store:
        from arta_redis import RedisStore

        try:
            return RedisStore(re.sub(r"^valkey(?=s?://)", "redis", self.url), namespace)
        except ValueError as error:
            raise BadSetting(str(error).replace("url:", f"{self.variable}:", 1)) from None


def store_named(text: str, folder: Path) -> FileSetting | RedisSetting:
    """Read ARTA_STORE. A relative path starts from *folder*."""
    if _MEANT_AS_URL.match(text):
        return RedisSetting(text, "ARTA_STORE")
    if text == ":memory:" or not text.isprintable():
        raise BadSetting(f"ARTA_STORE: {_EXPECTED}; leave it empty to use no store")
    return FileSetting((folder / os.path.expanduser(text)).absolute())
