"""A host bot on discord.py, or on the fork of it that is installed, connected to the stand-in.

`discord` and `commands` are that library's modules. What the libraries spell differently is here.
"""

import asyncio
from importlib import import_module
from importlib.util import find_spec

import pytest
import yarl

from tests.support import run_ready_callbacks

discord = import_module(next(filter(find_spec, ["nextcord", "disnake", "discord"])))
commands = import_module(f"{discord.__name__}.ext.commands")
LIBRARY = {"discord": "discord.py", "pycord": "py-cord"}.get(discord.__title__, discord.__title__)
_SYNCS = (": on_connect", ": app_command_preparation")  # The forks' tasks, by their names' ends.

# A loop ends after its test's patches, and a bot then sends its last notices. None may get out.
_ADDRESS = "base" if LIBRARY == "py-cord" else "BASE"
setattr(discord.http.Route, _ADDRESS, "http://127.0.0.1:9")


def only(*libraries):
    """Mark a test of something that only these libraries have."""
    return pytest.mark.skipif(LIBRARY not in libraries, reason=f"{LIBRARY} has no such thing")


def point_at(server, mocker):
    """Send all of the library's requests to *server*. The forks ask it for the gateway."""
    mocker.patch.object(discord.http.Route, _ADDRESS, server.api_url)
    if LIBRARY == "discord.py":
        socket = discord.gateway.DiscordWebSocket
        mocker.patch.object(socket, "DEFAULT_GATEWAY", yarl.URL(server.gateway_url))
    assert discord.http.Route("GET", "/").url.startswith("http://127.0.0.1:")


class DiscordHost:
    def __init__(self, server, stack, kind=commands.Bot, **options):
        self.server, self._stack = server, stack
        server.gateway.allows_privileged = True
        intents = discord.Intents.default()
        if issubclass(kind, commands.bot.BotBase):
            intents.message_content = True
            options.setdefault("command_prefix", "!")
        self.client = kind(intents=intents, guild_ready_timeout=0.01, **options)

        async def identify_at_once(shard_id, *, initial=False):
            pass

        self.client.before_identify_hook = identify_at_once

    async def start(self):
        if LIBRARY == "nextcord" and not self.client.loop.is_running():  # It has made its own.
            self.client.loop.close()
            self.client.loop = self.client._connection.loop = asyncio.get_running_loop()
        await self.client.login(self.server.token)
        self._connection = asyncio.create_task(self.client.connect())
        self._stack.push_async_callback(self.stop)
        async with asyncio.timeout(10):
            await self.client.wait_until_ready()
            await asyncio.gather(*(t for t in asyncio.all_tasks() if t.get_name().endswith(_SYNCS)))

    async def stop(self):
        if self._connection.done() and not self._connection.cancelled():
            self._connection.result()  # An exception that ended the client fails the test.
        self._connection.cancel()
        await self.client.close()

    async def drain(self):
        """Wait until the client has parsed everything sent so far."""
        arrived = self.client.wait_for(
            "socket_event_type", check=lambda kind: kind == "MARK", timeout=10
        )
        self.server.dispatch("MARK", {})
        await arrived
        await run_ready_callbacks()

    async def hear(self, *args, **fields):
        self.server.say(*args, **fields)
        await self.drain()

    async def ask(self, user, channel=None, name="elsewhere", **options):
        self.server.slash(user, name, channel, **options)
        return await self.server.reply()

    async def published(self):
        await run_ready_callbacks()
        await asyncio.gather(*(task for task in asyncio.all_tasks() if task.get_name() == "arta"))

    def slash(self, body, name=None):
        """Add a slash command that calls *body* with its Interaction, and return it."""
        bot = self.client
        add = bot.tree.command if LIBRARY == "discord.py" else bot.slash_command

        async def callback(event):
            await body(interaction_of(event))

        return add(name=name or body.__name__, description="The host's")(callback)

    def user_menu(self, body, name):
        bot = self.client
        add = bot.tree.context_menu if LIBRARY == "discord.py" else bot.user_command

        async def callback(event, user: discord.User):
            await body(interaction_of(event))

        return add(name=name)(callback)

    def on_command_errors(self, handler):
        """Have *handler* called with the Interaction and the error of any application command."""

        async def on_error(event, error):
            await handler(interaction_of(event), error)

        if LIBRARY == "discord.py":
            self.client.tree.error(on_error)
        for kind in ("application", "slash", "user"):
            setattr(self.client, f"on_{kind}_command_error", on_error)

    def guard(self, check):
        """Put the async *check* of an Interaction before every slash command."""

        async def checked(event):
            if isinstance(event, commands.Context):  # py-cord has one list for both kinds.
                return True
            return await check(interaction_of(event))

        if LIBRARY == "discord.py":
            self.client.tree.interaction_check = checked
        else:
            name = {"py-cord": "check", "nextcord": "application_command_check"}
            getattr(self.client, name.get(LIBRARY, "slash_command_check"))(checked)

    async def sync(self):
        """Register the host's commands with Discord. The forks also do that when they connect."""
        if LIBRARY == "discord.py":
            await self.client.tree.sync()
        elif LIBRARY == "py-cord":
            await self.client.sync_commands()
        elif LIBRARY == "nextcord":
            await self.client.sync_all_application_commands()
        else:
            await self.client._prepare_application_commands()


def interaction_of(event):
    """py-cord gives a command a context in place of the interaction."""
    return event.interaction if type(event).__name__ == "ApplicationContext" else event


async def edit_response(interaction, **fields):
    name = "edit_original_message" if LIBRARY == "nextcord" else "edit_original_response"
    await getattr(interaction, name)(**fields)


def new_modal(on_submit=None, on_error=None, custom_id="form"):
    """Return a form with one field."""
    ui = discord.ui

    class Form(ui.Modal):
        pass

    field = (ui.InputText if LIBRARY == "py-cord" else ui.TextInput)(label="Year", custom_id="year")
    if LIBRARY == "disnake":
        modal = Form(title="Export", custom_id=custom_id, components=[field])
    else:
        modal = Form(title="Export", custom_id=custom_id)
        modal.add_item(field)

    async def submitted(interaction):
        if on_submit is not None:
            await on_submit(interaction)
        if LIBRARY == "nextcord":  # The others stop by themselves.
            modal.stop()

    modal.on_submit = modal.callback = submitted
    if on_error is not None:
        modal.on_error = on_error
    return modal


def new_view(*items, **options):
    view = discord.ui.View(**options)
    for item in items:
        view.add_item(item)
    return view
