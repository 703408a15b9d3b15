"""What an adapter tells the core about its platform, and the replies that it gets."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Generic, Literal, NamedTuple, TypeVar

from arta_core._model.origin import Origin


class Button(NamedTuple):
    label: str
    data: str  # ASCII, and at most 64 bytes. `Adapter.command_in` reads it.


class Reply(NamedTuple):
    """Plain text within the platform's limit, and at most as many buttons as it allows."""

    text: str
    buttons: tuple[Button, ...] = ()


Event = TypeVar("Event")


class Platform(ABC, Generic[Event]):
    """Translates for one bot. Only `name` and `origin` are required.

    An exception from a method is logged, and never reaches the host.
    """

    name: str
    """What its channels and accounts start with, before the colon."""

    reply_limit = 2000
    """The longest reply, in UTF-16 units."""

    button_width = 40
    """The longest label of a button, in UTF-16 units."""

    command_in_threads = True
    """Whether the command can be typed in a thread. If not, it speaks for the whole channel."""

    control_flow: tuple[type[BaseException], ...] = ()
    """Exceptions that the library uses to end a handler, and that are no failure."""

    loggers: tuple[str, ...] = ()
    """The library's loggers, like "telegram". What they log is not an error of the host's."""

    # Events

    @abstractmethod
    def origin(self, event: Event) -> Origin | None:
        """Return who sent *event*, and where. With None, it gets no turn."""

    def label(self, event: Event) -> str:
        """Return the task of its turn: the kind of event, and never any of its content."""
        return "message"

    def is_addressed(self, event: Event) -> bool:
        """Tell whether *event* is for the bot. One that is not may be merely overheard."""
        return True

    def is_deliberate(self, event: Event) -> bool:
        """Tell whether the sender surely acted. If not, *event* alone leaves no new session."""
        return True

    def event_id(self, event: Event) -> Hashable:
        """Return what `Adapter.current_turn` knows *event* by. ARTA never keeps an event itself."""
        return id(event)

    # Replies

    def max_buttons(self) -> int:
        """Return how many buttons a reply may have: none, where presses cannot arrive."""
        return 0

    def spell(self, command: str, verb: str, argument: tuple[str, str] | None) -> str:
        """Return a use of the command as a person enters it. *argument* is a name and a value."""
        return " ".join(filter(None, [f"/{command}", verb, argument and argument[1]]))

    def chat_link(self, channel: str, reader: Origin) -> str | None:
        """Return markup that shows one of this platform's chats to *reader* by name, if any."""
        return None

    # Notices

    def notice_place(self, asker: Origin) -> Literal["here", "direct"] | None:
        """Return where a notice for *asker* goes: that chat, their direct chat, or nowhere."""
        return None

    async def send_notice(self, asker: Origin, text: str) -> None:
        """Send plain *text* there, once. Raise Undeliverable if the platform refuses it."""
        raise NotImplementedError
