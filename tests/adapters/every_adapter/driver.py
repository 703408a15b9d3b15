"""What the suite needs of each platform. A new adapter adds a driver, and its fixture."""

from abc import ABC, abstractmethod

ANA, BO = "Ana", "Bo"
DIRECT, GROUP = "direct", "group"  # A person's chat with the bot, and a chat that both are in.


async def _ignore(reply):
    pass


class Driver(ABC):
    """A host on the real library, with one handler for messages and one for errors."""

    adapter = None  # The package.
    bot = None  # What its `attach` takes.
    can_stop = True
    group_caveat = ""  # What ends a reply in a group, where others can read it.

    def __init__(self):
        self.errors = []  # The classes of those that the host's error handler got.
        self.handler = _ignore  # It gets an async function that replies in the chat.

    async def attach(self, arta, **options):
        attachment = self.adapter.attach(self.bot, arta, **options)
        await self.start()
        return attachment

    async def hear(self, *args, **options):
        await self.write(*args, **options)
        await self.drain()

    async def ask(self, person, args="", place=DIRECT):
        """Use the command. The reply has `text`, and `buttons` with a `label` each."""
        self.forget_replies()
        await self.command(person, args, place)
        return await self.reply()

    @abstractmethod
    def account(self, person): ...

    @abstractmethod
    async def start(self): ...

    @abstractmethod
    async def write(self, person, place=GROUP, text="hello", addressed=True):
        """Send a message, and do not wait for its handler."""

    @abstractmethod
    async def command(self, person, args, place):
        """Send the command, and do not wait for its reply."""

    @abstractmethod
    async def press(self, person, reply, label):
        """Press the first button whose label starts so, and do not wait for the reply."""

    @abstractmethod
    async def leave(self, person):
        """Have *person* leave the group."""

    @abstractmethod
    async def drain(self):
        """Wait until the handlers for all that was sent have ended."""

    @abstractmethod
    async def reply(self):
        """Wait for the bot's next message."""

    @abstractmethod
    def forget_replies(self): ...
