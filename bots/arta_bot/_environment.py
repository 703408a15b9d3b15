"""Variables as people write them, in the environment and in a .env file."""

import io
import json
import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from dotenv import dotenv_values
from dotenv.parser import Binding, parse_stream

from arta_bot._errors import BadSetting

_LARGEST_FILE = 1_000_000  # Bytes. A device or a pipe may never end.
_QUOTED = re.compile(r"""(["'])(.*)\1""", re.DOTALL)


class Variable(NamedTuple):
    name: str
    written: str
    value: str  # With each ${NAME} filled in.
    place: str  # For an error, like ".env, line 3".


def cleaned(value: str) -> str:
    """Take off blanks, and the quotes that Docker's --env-file and Windows' `set` leave on."""
    value = value.strip()
    return quoted[2].strip() if (quoted := _QUOTED.fullmatch(value)) else value


def in_environment() -> list[Variable]:
    return [Variable(name, value, value, "the environment") for name, value in os.environ.items()]


def in_file(path: Path, settings: Collection[str]) -> list[Variable]:
    """Return a variable for each line. *settings* are the settings' names, in lower case.

    A line that the library would skip is refused: a lost ARTA_ALLOW opens the bot to everyone.
    """
    text = _read_once(path)
    values, variables = dotenv_values(stream=io.StringIO(text)), []
    for line in parse_stream(io.StringIO(text)):
        source = line.original.string
        blank_lines = source[: len(source) - len(source.lstrip())].count("\n")
        place = f"{path}, line {line.original.line + blank_lines}"
        if problem := _problem_of(line, settings):
            raise BadSetting(f"{place}: {problem}")
        if line.key and line.value is not None:
            variables.append(Variable(line.key, line.value, values[line.key] or "", place))
    return variables


def _read_once(path: Path) -> str:
    """A password manager serves the file as a named pipe, which cannot be read twice."""
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise BadSetting(f"{path}: {error.strerror}; expected a file of NAME=value lines") from None
    if len(data) > _LARGEST_FILE:
        raise BadSetting(f"{path}: expected at most {_LARGEST_FILE:,} bytes")
    # PowerShell writes UTF-16. An editor's own code page does no harm in a comment.
    return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), "replace").read()


def _problem_of(line: Binding, settings: Collection[str]) -> str | None:
    name, value = line.key or "", line.value or ""
    if "\0" in line.original.string or "\N{REPLACEMENT CHARACTER}" in name + value:
        return "expected UTF-8 text; save the file again as UTF-8"
    # `export NAME` is harmless. Anything else without a value is a part of some other line.
    is_stray = name and line.value is None and (not name.isidentifier() or name.lower() in settings)
    if line.error or is_stray or not name.isprintable():
        return "expected NAME=value on one line, with any quotes closed"
    if re.search(r"(?i)arta_allow\s*=", value):  # As after `>>` to a file with no last newline.
        return f"ARTA_ALLOW is inside the value of {name}; give it a line of its own"
    return None


def export(variables: Iterable[Variable]) -> None:
    """Put *variables* in the environment, where it has no value for them."""
    for name, _, value, _ in variables:
        if value and not os.environ.get(name):
            os.environ[name] = value


def proxy_for(url: str) -> str | None:
    """Return the proxy that the usual variables name for *url*, if any."""
    parts, proxies = urlsplit(url), getproxies()
    scheme = {"ws": "http", "wss": "https"}.get(parts.scheme, parts.scheme)
    proxy = proxies.get(scheme) or proxies.get("all")
    if proxy is None or proxy_bypass(parts.netloc):
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    if not proxy.lower().startswith(("http://", "https://")):
        raise BadSetting(
            f"{scheme.upper()}_PROXY: expected an HTTP proxy, like http://host:3128; "
            f"set one, or add {parts.hostname} to NO_PROXY"
        )
    return proxy
