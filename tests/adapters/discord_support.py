"""What the tests of the Discord adapter share."""

import asyncio
import re

import arta_discord
from tests.discord_host import LIBRARY, discord, new_modal, new_view
from tests.support import run_ready_callbacks

# In the names of the libraries' tasks.
_HANDLERS = (": on_", "CommandTree-invoker", "-ui-view-dispatch", "-ui-modal-dispatch")


def kinds(*names):
    """Return kinds of handler as a test's parameters. Only discord.py has hybrid commands."""
    return [name for name in names if LIBRARY == "discord.py" or not name.startswith("hybrid")]


COMMANDS = kinds("prefix", "slash", "hybrid as prefix", "hybrid as slash", "context menu")
KINDS = ["listener", *COMMANDS, "button", "modal"]


async def start(dc, arta, **options):
    attachment = arta_discord.attach(dc.client, arta, **options)
    await dc.start()
    return attachment


async def handlers_end(dc):
    """Wait until every handler for the events sent so far has ended."""
    await dc.drain()
    while running := list(filter(_is_handler, asyncio.all_tasks())):
        _, pending = await asyncio.wait(running, timeout=10)
        assert not pending
    await run_ready_callbacks()


def _is_handler(task):
    return task.get_name() == "arta" or any(part in task.get_name() for part in _HANDLERS)


def status_in(arta, channel="5001", human="Ana"):
    (session,) = (s for s in arta.query() if (s.channel, s.human) == (f"discord:{channel}", human))
    return session.status


def code_in(reply):
    return re.search(r"action:link code:([-\w]+)", reply.text)[1]


def use_menu(dc, user, name):
    resolved = {"users": {user["id"]: user}}
    data = dc.server.command(name, 2) | {"target_id": user["id"], "resolved": resolved}
    dc.server.interact(user, data, dc.server.general)


def press_old_button(dc, user, custom_id, channel=None, kind=2, **fields):
    """Use a button, or another *kind* of component, on a message of an earlier run."""
    message = dc.server.message(dc.server.me, "Ready?", channel)
    pressed = {"custom_id": custom_id, "component_type": kind}
    dc.server.interact(user, pressed, channel, type=3, message=message, **fields)


async def wait_for_form(dc, modal):
    await (dc.client.wait_for("modal_submit") if LIBRARY == "disnake" else modal.wait())


class Handler:
    """Gives a bot *body* as a handler of one of the `KINDS`, and error handlers that take notes."""

    def __init__(self, dc, kind, body):
        self._dc, self._kind, self._body = dc, kind, body
        self.errors = errors = []
        bot = dc.client

        async def note(*args):
            errors.extend([arg for arg in args if isinstance(arg, Exception)] or ["on_error"])

        async def export(event):
            await body(event)

        async def form(interaction):
            await interaction.response.send_modal(new_modal(body, note))

        dc.on_command_errors(note)
        bot.on_error = bot.on_command_error = self._note = note
        if kind == "listener":
            bot.add_listener(export, "on_message")
        elif kind == "context menu":
            self.command = dc.user_menu(export, "Export")
        elif kind == "slash":
            self.command = dc.slash(export)
        elif kind == "modal":
            dc.slash(form)
        elif kind != "button":
            self.command = (bot.command if kind == "prefix" else bot.hybrid_command)()(export)

    async def set_off(self, user):
        """Have *user* do in #general what runs the handler."""
        dc, kind, server = self._dc, self._kind, self._dc.server
        if kind.endswith(("listener", "prefix")):
            server.say(user, "<@888> hi" if kind == "listener" else "!export", server.general)
        elif kind.endswith("slash"):
            server.slash(user, "export", server.general)
        elif kind == "context menu":
            use_menu(dc, user, "Export")
        elif kind == "button":
            view = new_view(button := discord.ui.Button(label="Go"))
            button.callback, view.on_error = self._body, self._note
            await dc.client.get_channel(5001).send("Ready?", view=view)
            server.press(user, await server.reply(), "Go")
        else:
            server.slash(user, "form", server.general)
            await handlers_end(dc)
            server.submit(user, await server.modal(), "2026")
        await dc.drain()


def interaction_among(arguments):
    """The libraries give a button's callback and an error handler theirs in different orders."""
    return next(each for each in arguments if isinstance(each, discord.Interaction))


class Confirm(discord.ui.View):
    confirmed = False

    @discord.ui.button(label="Yes")
    async def yes(self, *arguments):
        await interaction_among(arguments).response.defer()
        self.confirmed = True
        self.stop()
