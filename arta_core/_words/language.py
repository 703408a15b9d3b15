"""The languages, and whom a text is for."""

import logging
import re
import tomllib
from collections.abc import Iterable
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, NamedTuple

from arta_core._model.origin import Origin
from arta_core._model.platform import Platform
from arta_core._words import text

_FOLDER = files("arta_core._words") / "languages"
_UNITS = ((86400, "days"), (3600, "hours"), (60, "minutes"), (1, "seconds"))
# Arguments of the command that any sentence can name. People type them alike in every language.
_KEYWORDS = {"all": "all", "off": "off"}
# Regions that stand for a script, in a tag that names none.
_SCRIPTS = {"zh-tw": "hant", "zh-hk": "hant", "zh-mo": "hant"}


class Language:
    def __init__(self, tag: str) -> None:
        self.tag = tag
        sections = tomllib.loads((_FOLDER / f"{tag}.toml").read_text(encoding="utf-8"))
        writing = sections.pop("writing")
        self._right_to_left: bool = writing["right_to_left"]
        self._comma: str = writing["comma"]
        self._digits = str.maketrans(
            "0123456789.,", writing["digits"] + writing["decimal_mark"] + writing["thousands_mark"]
        )
        self.labels: dict[str, str] = sections.pop("label")
        self._sentences: dict[str, str] = {
            f"{section}.{name}": sentence
            for section, sentences in sections.items()
            for name, sentence in sentences.items()
        }

    def say(self, key: str, /, **values: object) -> str:
        """Return the sentence called *key*, like "link.own", with its placeholders filled."""
        texts = _KEYWORDS.copy()
        for name, value in values.items():
            texts[name] = str(value).translate(self._digits) if type(value) is int else str(value)
        if self._right_to_left:
            return text.filled(self._sentences[key], texts)
        return self._sentences[key].format_map(texts)

    def join(self, parts: Iterable[str | None]) -> str:
        """Return the *parts* that are not empty, with commas between them."""
        if self._right_to_left:
            return text.marked(self._comma.join(map(text.isolated, filter(None, parts))))
        return self._comma.join(filter(None, parts))

    def number(self, value: float) -> str:
        """Return a count as people write it: with no exponent, and no digits only floats have."""
        if value >= 1e21:
            return f"{value:.3g}".translate(self._digits)
        digits = f"{value:.6f}" if value < 1 else f"{value:,.2f}"
        return digits.rstrip("0").rstrip(".").translate(self._digits)

    def duration(self, seconds: float) -> str:
        """Return time that has passed, in whole units, like "5 min"."""
        size, unit = _unit_for(seconds)
        return self.say(f"time.{unit}", n=int(max(seconds, 0) // size))

    def time_until(self, seconds: float) -> str:
        """Return time that is still to come, to the nearest unit, and never as none."""
        size, _ = _unit_for(seconds)
        return self.duration(max(round(seconds / size), 1) * size)


def _unit_for(seconds: float) -> tuple[int, str]:
    for unit in _UNITS:
        if seconds >= unit[0]:
            break
    return unit


@cache
def tags() -> tuple[str, ...]:
    """Return the languages that have a file, without reading any."""
    names = (file.name for file in _FOLDER.iterdir())
    return tuple(sorted(name.removesuffix(".toml") for name in names if name.endswith(".toml")))


_loaded = cache(Language)


@cache
def english() -> Language:
    return _loaded("en")


@lru_cache(maxsize=256)  # Tags come from outside, so there may be any number.
def language_of(tag: str) -> Language | None:
    """Return the language that a tag like "de-AT" asks for, or None if ARTA does not have it.

    *tag* is only compared with the names of the files, so it never becomes a path.
    """
    asked = re.split("[-_]", tag.lower())
    if script := _SCRIPTS.get("-".join(asked[:2])):
        asked.append(script)

    def closeness(known: str) -> tuple[int, int]:
        parts = known.lower().split("-")
        return sum(part in asked for part in parts), -len(parts)

    related = [known for known in tags() if known.partition("-")[0] == asked[0]]
    return _loaded(max(related, key=closeness)) if related else None


def all_languages() -> dict[str, Language]:
    return {tag: _loaded(tag) for tag in tags()}


class Reader(NamedTuple):
    language: Language
    platform: Platform[Any] | None = None  # None: no adapter here serves the reader's.
    command: str = "elsewhere"
    origin: Origin | None = None

    def say(self, key: str, /, **values: object) -> str:
        return self.language.say(key, **values)

    def link_to(self, channel: str) -> str | None:
        """Return the markup for a chat on the reader's own platform, if that has any."""
        platform = self.platform
        if platform is None or self.origin is None or channel.partition(":")[0] != platform.name:
            return None
        try:
            return platform.chat_link(channel, self.origin)
        except Exception as error:  # The host may be the caller, through `View.as_text`.
            log = logging.getLogger(f"arta_{platform.name}")
            log.error("could not name a chat (%s)", type(error).__name__)
            return None

    def spell(self, verb: str = "", **argument: object) -> str:
        """Return the command as the reader enters it, like `spell("all", page=2)`."""
        given = next(((name, str(value)) for name, value in argument.items()), None)
        if self.platform is None:
            return " ".join(filter(None, [f"/{self.command}", verb, given and given[1]]))
        return self.platform.spell(self.command, verb, given)
