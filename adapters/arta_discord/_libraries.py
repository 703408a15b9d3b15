"""Where discord.py and its forks differ, and the private parts that ARTA needs of each.

None of them has middleware, so `attach` checks for these parts before it changes anything.
"""

import sys
from collections.abc import Iterable
from functools import cache, lru_cache
from importlib import import_module
from operator import attrgetter
from typing import Any, TypeAlias

from arta_core.adapter import Adapter

# Each library has classes of its own for these, with the same attributes.
Client: TypeAlias = Any
Message: TypeAlias = Any
Interaction: TypeAlias = Any
Event: TypeAlias = Any  # A message or an interaction.
Payload: TypeAlias = dict[str, Any]

# Discord's numbers. The libraries' names for them differ.
COMMAND, COMPONENT, AUTOCOMPLETE, FORM = 2, 3, 4, 5  # Kinds of interaction.
SLASH = 1  # A kind of command, as against the two kinds of context menu.
BUTTON = 2
BOT_DM = 1  # The `context` of an interaction in a one-to-one chat with the bot.

WEBHOOKS = "webhook.async_.AsyncWebhookAdapter"  # It sends responses, past `client.http`.

_IN_CLIENT = (
    "_run_event",
    "_connection.dispatch",
    "_connection.parsers",
    "_connection.store_view",
    "_connection._get_client",
    "http.request",
    "http.get_global_commands",
    "http.bulk_upsert_global_commands",
)
_IN_MODULE = (
    "ext.commands.Command.dispatch_error",
    "http.Route",
    "shard.Shard.launch",
    "webhook.async_.async_context",
    f"{WEBHOOKS}.request",
    f"{WEBHOOKS}.create_interaction_response",
    f"{WEBHOOKS}.execute_webhook",
    f"{WEBHOOKS}.edit_webhook_message",
    f"{WEBHOOKS}.edit_original_interaction_response",
    f"{WEBHOOKS}.delete_original_interaction_response",
)


class Library:
    """What most of them do."""

    name: str
    works_with: str
    in_client: tuple[str, ...] = ("_connection.store_modal",)
    in_module: tuple[str, ...] = ()

    wrappers: tuple[str, ...] = ()
    """Errors that hold a handler's own as `original`, beside those of prefix commands."""
    refusals: tuple[str, ...] = ()
    """Errors that mean a check, a cooldown or a typing mistake, likewise."""
    context_classes: tuple[str, ...] = ("ext.commands.Context",)
    view_stores: tuple[str, ...] = ("store_view", "store_modal")
    stored_views = "persistent_views"
    prefix_commands = "all_commands"
    webhooks_use_proxy = False

    def __init__(self, package: str) -> None:
        self.package = package
        self.module: Any = sys.modules[package]
        self.commands: Any = import_module(f"{package}.ext.commands")
        import_module(f"{package}.ext.tasks")

    def require(self, client: Client) -> None:
        named = f"{self.name} {self.module.__version__}"
        classes = (*self.wrappers, *self.refusals, *self.context_classes)
        Adapter.require(named, self.works_with, client, *_IN_CLIENT, *self.in_client)
        Adapter.require(named, self.works_with, self.module, *_IN_MODULE, *self.in_module, *classes)

    def find(self, path: str) -> Any:
        return attrgetter(path)(self.module)

    def raised_by_handler(self, error: BaseException) -> BaseException | None:
        """Return what the host's code raised, given the library's error. None: a refusal."""
        commands = self.commands
        wrappers = (commands.CommandInvokeError, commands.ConversionError)
        while isinstance(error, (*wrappers, *map(self.find, self.wrappers))):
            error = error.original  # type: ignore[attr-defined]
        refusals = (commands.CommandError, *map(self.find, self.refusals))
        return None if isinstance(error, refusals) else error

    # Interactions

    def interaction_from(self, client: Client, data: Payload) -> Interaction:
        return self.module.Interaction(data=data, state=client._connection)

    def is_bot_dm(self, context: Any) -> bool:
        return bool(context.value == BOT_DM)

    def has_command(self, interaction: Interaction) -> bool:
        """Tell whether the host has the application command that *interaction* names."""
        name = interaction.data["name"]
        return any(command.name == name for command in self._commands(interaction.client))

    def slash_commands(self, client: Client) -> set[str]:
        """Return the names of the host's slash commands that are for no particular server."""
        return {each.name for each in self._commands(client) if self._is_global_slash(each)}

    async def passes_checks(self, interaction: Interaction) -> bool:
        """Run the checks that the host has put before all of its slash commands."""
        raise NotImplementedError

    def _commands(self, client: Client) -> Iterable[Any]:
        raise NotImplementedError

    def _is_global_slash(self, command: Any) -> bool:
        raise NotImplementedError

    # Requests. The public methods cannot make these in every library and version.

    async def request(self, client: Client, method: str, path: str, **options: Any) -> Any:
        """Call Discord's API. *options* are aiohttp's, and `ids` for the fields of *path*."""
        ids = {"application_id": client.application_id, **options.pop("ids", {})}
        return await client.http.request(self.module.http.Route(method, path, **ids), **options)

    async def respond(
        self, interaction: Interaction, method: str, path: str, number: int, body: Payload
    ) -> None:
        """Use an interaction's token, which the bot's rate limits do not hold up."""
        route = self.module.http.Route(
            method, path, webhook_id=number, webhook_token=interaction.token
        )
        http = interaction.client.http
        proxy = ("proxy", "proxy_auth") if self.webhooks_use_proxy else ()
        options = {name: getattr(http, name) for name in proxy}
        webhooks = self.module.webhook.async_.async_context.get()
        await webhooks.request(route, interaction._session, payload=body, **options)


class DiscordPy(Library):
    name, works_with = "discord.py", "2.3.2 to 2.7"
    in_client = ("_connection._command_tree",)
    in_module = ("app_commands.Command._invoke_error_handlers",)
    wrappers = ("app_commands.CommandInvokeError", "ext.commands.HybridCommandError")
    refusals = ("app_commands.AppCommandError",)
    view_stores = ("store_view",)
    webhooks_use_proxy = True

    def is_bot_dm(self, context: Any) -> bool:
        return bool(context.dm_channel)

    def has_command(self, interaction: Interaction) -> bool:
        return interaction.command is not None

    async def passes_checks(self, interaction: Interaction) -> bool:
        tree = tree_of(interaction.client)
        return tree is None or bool(await tree.interaction_check(interaction))

    def _commands(self, client: Client) -> Iterable[Any]:
        return () if (tree := tree_of(client)) is None else tree.get_commands()

    def _is_global_slash(self, command: Any) -> bool:
        return not isinstance(command, self.module.app_commands.ContextMenu)


class PyCord(Library):
    name, works_with = "py-cord", "2.6.1 to 2.8"
    in_module = ("ApplicationCommand.dispatch_error",)
    wrappers = ("ApplicationCommandInvokeError",)
    refusals = ("ApplicationCommandError",)
    context_classes = ("ext.commands.Context", "ApplicationContext")
    prefix_commands = "prefixed_commands"
    webhooks_use_proxy = True

    async def passes_checks(self, interaction: Interaction) -> bool:
        bot = interaction.client
        if not isinstance(bot, self.module.bot.BotBase):
            return True
        context = await bot.get_application_context(interaction)
        context.command = self.module.SlashCommand(_no_callback, name=interaction.data["name"])
        return bool(await bot.can_run(context, call_once=True) and await bot.can_run(context))

    def _commands(self, client: Client) -> Iterable[Any]:
        return getattr(client, "pending_application_commands", ())

    def _is_global_slash(self, command: Any) -> bool:
        return bool(command.type == SLASH and command.guild_ids is None)


class Nextcord(Library):
    name, works_with = "nextcord", "2.6 to 3.2"
    in_module = ("Interaction._set_application_command",)
    wrappers = ("ApplicationInvokeError",)
    refusals = ("ApplicationError",)
    stored_views = "all_views"

    def interaction_from(self, client: Client, data: Payload) -> Interaction:
        return client.get_interaction(data)

    async def passes_checks(self, interaction: Interaction) -> bool:
        command = self.module.slash_command(interaction.data["name"])(_no_callback)
        interaction._set_application_command(command)
        return bool(await command.can_run(interaction))

    def _commands(self, client: Client) -> Iterable[Any]:
        return list(client.get_all_application_commands())

    def _is_global_slash(self, command: Any) -> bool:
        return bool(command.type.value == SLASH and command.is_global)


class Disnake(Library):
    name, works_with = "disnake", "2.9.3 to 2.12"
    in_module = ("ext.commands.InvokableApplicationCommand._call_local_error_handler",)

    def interaction_from(self, client: Client, data: Payload) -> Interaction:
        names = {COMMAND: "ApplicationCommand", COMPONENT: "Message", FORM: "Modal"}
        kind = self.find(names.get(data["type"], "") + "Interaction")
        return kind(data=data, state=client._connection)

    def is_bot_dm(self, context: Any) -> bool:
        return bool(context.bot_dm)

    async def passes_checks(self, interaction: Interaction) -> bool:
        if (can_run := getattr(interaction.client, "application_command_can_run", None)) is None:
            return True
        name = interaction.data["name"]
        interaction.application_command = self.commands.slash_command(name=name)(_no_callback)
        return bool(await can_run(interaction, call_once=True) and await can_run(interaction))

    def _commands(self, client: Client) -> Iterable[Any]:
        return getattr(client, "application_commands", ())

    def _is_global_slash(self, command: Any) -> bool:
        return bool(command.body.type.value == SLASH and command.guild_ids is None)


def library_of(thing: object) -> Library | None:
    """Return the library that *thing*'s class comes from or extends."""
    kind: type = type(thing)
    return _library_of_class(kind)


def tree_of(client: Client) -> Any:
    """Return discord.py's command tree. A plain client may have none, and no fork has."""
    return getattr(client._connection, "_command_tree", None)


def client_of(message: Message) -> Client:
    return message._state._get_client()


def global_limit_of(client: Client) -> Any:
    """Return the asyncio event that is clear during a global rate limit. nextcord 3 has none."""
    return getattr(client.http, "_global_over", None)


@lru_cache(maxsize=64)
def _library_of_class(kind: type) -> Library | None:
    packages = (base.__module__.partition(".")[0] for base in kind.__mro__)
    package = next((name for name in packages if name in ("discord", "nextcord", "disnake")), None)
    return None if package is None else _library_in(package)


@cache
def _library_in(package: str) -> Library:
    forks = {"pycord": PyCord, "nextcord": Nextcord, "disnake": Disnake}
    # py-cord has discord.py's package name.
    return forks.get(getattr(sys.modules[package], "__title__", ""), DiscordPy)(package)


# Checks often read the command's name, so the forks' checks are shown a command with this callback.
# They would take a parameter of another type than their own for an option.
async def _no_callback(interaction) -> None:  # type: ignore[no-untyped-def]
    pass
