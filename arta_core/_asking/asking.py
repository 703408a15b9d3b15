"""One use of the command: who asks, and what a verb has to work with."""

from typing import NamedTuple

from arta_core._asking.notices.desk import Desk
from arta_core._asking.questions import Questions
from arta_core._asking.readers import Readers
from arta_core._model.origin import Origin
from arta_core._people.codes import LinkCodes
from arta_core._people.links import People
from arta_core._people.visibility import Policy
from arta_core._store.backend import Backend
from arta_core._words.language import Reader


class Asking(NamedTuple):
    origin: Origin | None
    private: bool
    limit: int
    reader: Reader
    max_buttons: int = 0

    def say(self, key: str, /, **values: object) -> str:
        return self.reader.say(key, **values)

    def spell(self, verb: str = "", **argument: object) -> str:
        return self.reader.spell(verb, **argument)


class Parts(NamedTuple):
    """The parts of one Arta that the verbs use."""

    backend: Backend
    people: People
    codes: LinkCodes
    policy: Policy
    questions: Questions
    readers: Readers
    desk: Desk
