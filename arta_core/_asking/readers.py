"""Finds the language and the platform that an origin is to be answered in."""

from dataclasses import replace
from typing import Any, NamedTuple

from arta_core._live.registry import Registry
from arta_core._model.origin import Origin
from arta_core._model.platform import Platform
from arta_core._words.language import Language, Reader, english, language_of


class Attached(NamedTuple):
    platform: Platform[Any]
    command: str


class Readers:
    def __init__(self, registry: Registry, language: Language | None) -> None:
        self._registry, self._fixed_language = registry, language
        self.attached: list[Attached] = []

    def of(self, origin: Origin | None, through: Attached | None = None) -> Reader:
        """Return *origin* as a reader, of the bot *through* or else of any on its platform."""
        tag = origin and self._registry.language_of(origin)
        language = self._fixed_language or (language_of(tag) if tag else None) or english()
        through = through or (origin and self.on(origin.channel))
        return Reader(language, *through, origin) if through else Reader(language)

    def with_language(self, origin: Origin) -> Origin:
        """Return *origin* with the language last seen in its session, if it gives none."""
        return replace(origin, language=self._registry.language_of(origin))

    def on(self, name: str) -> Attached | None:
        """Return an attached bot on the platform of a channel or an account."""
        platform = name.partition(":")[0]
        return next((one for one in list(self.attached) if one.platform.name == platform), None)
