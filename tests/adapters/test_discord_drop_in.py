"""A host behaves the same with ARTA, without it, and with each of ARTA's steps broken."""

import pytest

import arta_discord
from arta_core import Arta
from tests.adapters.discord_support import Confirm, handlers_end, interaction_among, start, use_menu
from tests.discord_host import LIBRARY, discord, new_modal, only
from tests.faults import broken, steps_taken
from tests.hosts import DC_ANA, DC_BO
from tests.support import MARKER, run_ready_callbacks

REPLIES = [
    "echo: hi",
    "pong",
    "error: CommandInvokeError",
    "Your name?",
    "Hello, Ana",
    "slash pong",
    "more",
    "command error: KeyError",
    "Sure?",
    "view error: KeyError",
    "confirmed: True",
    "year: 2026",
]


def build_host(dc):
    bot = dc.client

    class Question(Confirm):
        def __init__(self):
            super().__init__()
            self.yes.custom_id = "yes"

        @discord.ui.button(label="Crash", custom_id="crash")
        async def crash(self, *arguments):
            raise KeyError

        async def on_error(self, *arguments):
            (error,) = (each for each in arguments if isinstance(each, Exception))
            send = interaction_among(arguments).response.send_message
            await send(f"view error: {type(error).__name__}")

    @bot.event
    async def on_message(message):
        if message.content == "hi":
            await bot.http.send_typing(message.channel.id)
            await (await message.channel.send("echo: hi")).edit(content="echo: hi!")
        await bot.process_commands(message)

    @bot.command()
    async def ping(context):
        await context.send("pong")

    @bot.command()
    async def crash(context):
        raise KeyError

    @bot.command()
    async def greet(context):
        answer = bot.wait_for("message")
        await context.send("Your name?")
        await context.send(f"Hello, {(await answer).content}")

    @bot.command()
    async def confirm(context):
        view = Question()
        await context.send("Sure?", view=view)
        await view.wait()
        await context.send(f"confirmed: {view.confirmed}")

    @bot.event
    async def on_command_error(context, error):
        await context.send(f"error: {type(error).__name__}")

    async def slash_ping(interaction):
        await interaction.response.send_message("slash pong")
        await interaction.followup.send("more")

    @dc.slash
    async def form(interaction):
        await interaction.response.send_modal(new_modal(submitted))

    async def submitted(interaction):
        year = interaction.data["components"][0]["components"][0]["value"]
        await interaction.response.send_message(f"year: {year}")

    async def menu(interaction):
        raise KeyError

    @dc.on_command_errors
    async def on_error(interaction, error):
        await interaction.response.send_message(f"command error: {type(error.original).__name__}")

    dc.slash(slash_ping, "ping")
    dc.user_menu(menu, "Crash")


async def run_host(new_discord_host, arta, **options):
    """Return what the host synced and called. With *arta*, a stranger also asks /elsewhere."""
    dc, said = new_discord_host(), []
    server, general = dc.server, dc.server.general

    async def reply():
        while (got := await server.reply()).chat != 5001:
            pass
        said.append(got.text)
        await dc.drain()
        return got

    build_host(dc)
    await (start(dc, arta, **options) if arta else dc.start())
    await dc.sync()
    synced = sorted({command["name"] for command in server.commands} - {"elsewhere"})
    if arta:
        server.slash(DC_BO, "elsewhere")
        await handlers_end(dc)
    server.calls.clear()
    server.dispatch("GUILD_MEMBER_REMOVE", {"guild_id": "4000", "user": DC_ANA})
    for text in ("hi", "!ping", "!crash", "!greet", "Ana"):
        server.say(DC_ANA, text, general)
        await reply()
        if text != "!greet":
            await handlers_end(dc)
    server.slash(DC_ANA, "ping", general)
    await reply(), await reply()
    use_menu(dc, DC_ANA, "Crash")
    await reply()
    server.say(DC_ANA, "!confirm", general)
    question = await reply()
    for label in ("Crash", "Yes"):
        server.press(DC_ANA, question, label)
        await reply()
    server.slash(DC_ANA, "form", general)
    modal = await server.modal()
    await dc.drain()
    server.submit(DC_ANA, modal, "2026")
    await reply()
    await handlers_end(dc)
    await dc.stop()
    assert said == REPLIES
    return synced, [(call.name, without_nonce(call.params)) for call in server.calls]


def without_nonce(params):
    return {name: value for name, value in (params or {}).items() if name != "nonce"}


@pytest.mark.parametrize("stoppable", [False, True])
async def test_a_host_makes_the_same_calls(new_discord_host, arta, stoppable):
    without = await run_host(new_discord_host, None)
    assert await run_host(new_discord_host, arta, stoppable=stoppable) == without
    assert {session.human for session in arta.query()} == {"Ana", "Bo"}


async def test_a_fault_in_any_step_never_reaches_the_host(new_discord_host, expect_faults):
    without = await run_host(new_discord_host, None)
    with steps_taken() as steps:
        await run_host(new_discord_host, Arta(), stoppable=True)
    assert {"follow a request", "follow a view", "follow an error", "begin a wait"} < set(steps)
    for step in steps:
        expect_faults.clear()
        with broken(step):
            assert await run_host(new_discord_host, Arta(), stoppable=True) == without, step
        assert f"could not {step} (ZeroDivisionError)" in expect_faults


async def test_a_core_that_fails_at_every_call_never_reaches_the_host(
    new_discord_host, expect_faults
):
    def broken_clock():
        raise ZeroDivisionError(MARKER)

    without = await run_host(new_discord_host, None)
    assert await run_host(new_discord_host, Arta(clock=broken_clock)) == without
    assert all(fault.endswith("(ZeroDivisionError)") for fault in expect_faults)


@only("discord.py")
async def test_a_bare_client_gets_no_command_tree(new_discord_host, arta):
    dc = new_discord_host(discord.Client)
    await start(dc, arta)
    await dc.published()
    assert discord.app_commands.CommandTree(dc.client).get_commands() == []


async def test_detach_undoes_every_hook(dc, arta):
    bot, view, plain_view = dc.client, Confirm(), Confirm()
    build_host(dc)
    view.on_error = bot.on_error
    await dc.start()

    def methods():
        parts = (bot, bot.http, bot._connection, view, plain_view, *trees)
        own = [{name: v for name, v in vars(part).items() if callable(v)} for part in parts]
        # But for the library's own note of where a view is stored.
        own = [
            {name: v for name, v in each.items() if "cancel_callback" not in name} for each in own
        ]
        return own, dict(bot._connection.parsers)

    trees = [bot.tree] if LIBRARY == "discord.py" else []
    before = methods()
    attachment = arta_discord.attach(bot, arta)
    for each in (view, plain_view, view):
        await bot.get_channel(5001).send("Sure?", view=each)
    dc.server.slash(DC_ANA, "ping")
    await handlers_end(dc)
    assert all(a != b for a, b in zip(methods()[0], before[0], strict=True))
    attachment.detach()
    await run_ready_callbacks()
    assert methods() == before


async def test_hooks_that_another_has_wrapped_pass_through_after_detach(new_discord_host, arta):
    dc = new_discord_host()
    bot = dc.client
    build_host(dc)
    attachment = await start(dc, arta)
    await dc.published()

    def wrap(owner, name):
        inner = getattr(owner, name)
        setattr(owner, name, lambda *args, **named: inner(*args, **named))

    for name in ("dispatch", "wait_for", "_run_event"):
        wrap(bot, name)
    wrap(bot.http, "request"), wrap(bot.http, "bulk_upsert_global_commands")
    wrap(bot._connection, "dispatch"), wrap(bot._connection, "store_view")
    attachment.detach()
    await bot.http.bulk_upsert_global_commands(888, [])
    for text, expected in [("!greet", "Your name?"), ("Ana", "Hello, Ana"), ("!confirm", "Sure?")]:
        dc.server.say(DC_ANA, text)
        assert (await dc.server.reply()).text == expected
    assert arta.query() == []
    assert "elsewhere" not in [command["name"] for command in dc.server.commands]
