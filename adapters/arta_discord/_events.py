"""Who sent an event, where, what kind it is, and whether it is meant for the bot."""

from collections.abc import Callable
from typing import Any

from arta_core import Origin
from arta_core.adapter import Adapter
from arta_discord._libraries import (
    BOT_DM,
    BUTTON,
    COMPONENT,
    FORM,
    SLASH,
    Client,
    Event,
    Interaction,
    Library,
    Message,
    Payload,
    client_of,
    library_of,
)

_SPOKEN = (0, 19)  # A plain message and a reply. Every other type is a system's notice.
_VOICE = 1 << 13
_SUBCOMMANDS = (1, 2)  # Kinds of option: a subcommand, and a group of them.
_MEDIA = {"image": "photo", "video": "video", "audio": "audio"}
_MAX_TITLE = 128  # What an Origin keeps. A channel's name and a server's may each have 100.

# The `context` of the latest interactions, by id, as the libraries' older versions drop it.
_contexts: Any = Adapter.BoundedMap(1000)


def origin_of(event: Event) -> Origin | None:
    """Return who sent a message or an interaction, and where.

    It is None for bots, webhooks and system messages.
    """
    library = library_of(event)
    return None if library is None else read_origin(library, event)


def is_addressed(event: Event) -> bool:
    """Tell a direct message, mention, reply to the bot, command or interaction from the rest.

    A prefix command counts only where the bot's prefix is a string or a list.
    """
    library = library_of(event)
    return library is not None and read_addressed(library, event)


def via_of(client: Client) -> str | None:
    return f"discord:{bot.id}" if (bot := client.user) else None


def interaction_from(library: Library, client: Client, data: Payload) -> Interaction:
    interaction = library.interaction_from(client, data)
    if "context" in data and not hasattr(interaction, "context"):
        _contexts.put(interaction.id, data["context"])
    return interaction


# Origins


def new_origin(
    channel_id: int,
    user_id: int,
    bot_id: int | None,
    human: str,
    place: tuple[str, str, str | None] | None,
    private: bool,
    language: str | None,
) -> Origin:
    return Origin(
        f"discord:{channel_id}",
        f"discord:{user_id}",
        human=human,
        title=None if place is None else _title(*place),
        private=private,
        via=None if bot_id is None else f"discord:{bot_id}",
        language=language,
    )


def read_origin(
    library: Library, event: Event, make: Callable[..., Origin] = new_origin
) -> Origin | None:
    if isinstance(event, library.module.Message):
        user, channel, client, language = event.author, event.channel, client_of(event), None
        # The bot's own ephemeral reply is among these: it arrives looking like a direct message.
        if user.bot or event.webhook_id or event.type.value not in _SPOKEN:
            return None
        channel_id, private = channel.id, type(channel) is library.module.DMChannel
    elif isinstance(event, library.module.Interaction) and event.channel_id and event.user:
        user, channel, client = event.user, event.channel, event.client
        channel_id, private = event.channel_id, _in_bot_dm(library, event)
        language = getattr(event.locale, "value", event.locale)
    else:
        return None
    bot_id = bot.id if (bot := client.user) else None
    place = None if private else _place(library, channel)
    return make(channel_id, user.id, bot_id, user.display_name, place, private, language)


def _in_bot_dm(library: Library, interaction: Interaction) -> bool:
    # A user-installed app also runs in people's chats with each other, which can be DMChannels.
    if (context := getattr(interaction, "context", None)) is not None:
        return library.is_bot_dm(context)
    if (number := _contexts.get(interaction.id)) is not None:
        return bool(number == BOT_DM)
    channel = interaction.channel
    return isinstance(channel, library.module.DMChannel) and channel.recipient == interaction.user


def _place(library: Library, channel: Any) -> tuple[str, str, str | None] | None:
    """Return the parts of a chat's title: its name, what kind it is, and its server's name."""
    name = getattr(channel, "name", None)
    if (guild := getattr(channel, "guild", None)) is None:
        among_people = (library.module.GroupChannel, library.module.DMChannel)
        return (name or "group chat", "", None) if isinstance(channel, among_people) else None
    server = getattr(guild, "name", None)
    if isinstance(channel, library.module.Thread):
        # A thread made from a message is named after its text, so no thread's name is kept.
        if (parent := channel.parent if server else None) is None:
            return "thread", "", server
        return f"#{parent.name}", " thread", server
    return (f"#{name}", "", server) if name else None


def _title(name: str, kind: str, server: str | None) -> str:
    """Return a title like "#ops, Acme". Where that is too long, each name keeps half the room."""
    if not server:
        return name + kind
    room = _MAX_TITLE - len(f"{kind}, ")
    name = name[: max(room - len(server), room // 2)]
    return f"{name}{kind}, {server[: room - len(name)]}"


# Labels


def read_label(library: Library, event: Event) -> str:
    if not isinstance(event, library.module.Message):
        return _interaction_label(library, event)
    if event.attachments:
        if event.flags.value & _VOICE:
            return "voice message"
        return _MEDIA.get((event.attachments[0].content_type or "").partition("/")[0], "document")
    if event.content:
        return "text message"
    if event.stickers:
        return "sticker"
    # Without the message content intent, most messages arrive empty.
    return "poll" if getattr(event, "poll", None) else "message"


def _interaction_label(library: Library, interaction: Interaction) -> str:
    data = interaction.data or {}
    if interaction.type.value == COMPONENT:
        return "button" if data.get("component_type") == BUTTON else "menu"
    if interaction.type.value == FORM:
        return "form"
    if not library.has_command(interaction):
        return "command"
    if data.get("type", SLASH) != SLASH:
        return str(data["name"])
    names = [data["name"]]
    while (options := data.get("options")) and options[0]["type"] in _SUBCOMMANDS:
        data = options[0]
        names.append(data["name"])
    return "/" + " ".join(names)


# Addressing


def read_addressed(library: Library, event: Event) -> bool:
    if not isinstance(event, library.module.Message):
        return isinstance(event, library.module.Interaction)
    if type(event.channel) is library.module.DMChannel:
        return True
    client = client_of(event)
    if not (bot := client.user):
        return False
    me = bot.id
    for user in event.mentions:  # `mentioned_in` counts @everyone too.
        if user.id == me:
            return True
    # Discord makes a role with the bot's name, and offers it beside the bot after an @.
    for role in event.role_mentions:
        if role.tags and role.tags.bot_id == me:
            return True
    replied = event.reference and event.reference.resolved
    if isinstance(replied, library.module.Message) and replied.author.id == me:
        return True
    return isinstance(client, library.commands.bot.BotBase) and _is_command(library, event, client)


def _is_command(library: Library, message: Message, bot: Client) -> bool:
    prefixes = bot.command_prefix
    if not isinstance(prefixes, str | list | tuple):
        return False
    for prefix in [prefixes] if isinstance(prefixes, str) else prefixes:
        if message.content.startswith(prefix):
            rest = message.content[len(prefix) :]
            if rest[:1].isspace() and not bot.strip_after_prefix:
                return False
            words = rest.split(maxsplit=1)
            return bool(words) and words[0] in getattr(bot, library.prefix_commands)
    return False


# Departures. The libraries fire no event for a channel that they have not cached.

DEPARTURES = ("CHANNEL_DELETE", "THREAD_DELETE", "GUILD_DELETE", "GUILD_MEMBER_REMOVE")


def read_departure(client: Client, event: str, data: Payload) -> tuple[list[str], str | None]:
    """Return the channels that a raw event ends sessions in, and whose; None for everyone's.

    Call it before the library's parser, which empties the cache that it reads.
    """
    guild = client.get_guild(int(data.get("id" if event == "GUILD_DELETE" else "guild_id") or 0))
    channels, threads = (guild.channels, guild.threads) if guild else ((), ())
    if event in ("CHANNEL_DELETE", "THREAD_DELETE"):
        gone = int(data["id"])
        numbers = [gone, *(thread.id for thread in threads if thread.parent_id == gone)]
    elif data.get("unavailable"):  # It is an outage, and the server comes back.
        numbers = []
    else:
        numbers = [channel.id for channel in (*channels, *threads)]
    account = f"discord:{data['user']['id']}" if event == "GUILD_MEMBER_REMOVE" else None
    return [f"discord:{number}" for number in numbers], account
