"""What the library catches: a failure, with its class, or a refusal, which is none."""

from operator import attrgetter

import pytest

import arta_discord
from tests.adapters.discord_support import (
    COMMANDS,
    KINDS,
    Handler,
    handlers_end,
    kinds,
    press_old_button,
    start,
    use_menu,
)
from tests.discord_host import LIBRARY, commands, discord, new_view, only
from tests.hosts import DC_ANA
from tests.support import statuses

REFUSAL = attrgetter(
    {
        "discord.py": "app_commands.CheckFailure",
        "py-cord": "CheckFailure",
        "nextcord": "ApplicationCheckFailure",
        "disnake": "ext.commands.CheckFailure",
    }[LIBRARY]
)(discord)


def outcomes(arta):
    return [(session.status, session.error) for session in arta.query()]


async def crash(*args):
    raise KeyError


@pytest.mark.parametrize("kind", KINDS)
async def test_an_error_fails_the_turn_and_still_reaches_the_hosts_error_handler(dc, arta, kind):
    handler = Handler(dc, kind, crash)
    await start(dc, arta)
    await handler.set_off(DC_ANA)
    await handlers_end(dc)
    assert (outcomes(arta), len(handler.errors)) == ([("failed", "KeyError")], 1)


@pytest.mark.parametrize(
    ("error", "outcome"),
    [(ConnectionError, ("failed", "ConnectionError")), (commands.BadArgument, ("idle", None))],
)
async def test_a_converter_that_breaks_is_a_failure_unlike_a_typing_mistake(
    dc, arta, error, outcome
):
    class Invoice(commands.Converter):
        async def convert(self, context, argument):
            raise error

    @dc.client.command()
    async def export(context, invoice: Invoice):
        pass

    await start(dc, arta)
    await dc.hear(DC_ANA, "!export 7", dc.server.general)
    await handlers_end(dc)
    assert outcomes(arta) == [outcome]


@pytest.mark.parametrize(
    "kind", kinds("slash", "hybrid as slash", "context menu", "button", "modal")
)
async def test_a_refusal_that_the_host_raises_is_no_failure(dc, arta, kind):
    async def refuse(event):
        raise REFUSAL

    handler = Handler(dc, kind, refuse)
    await start(dc, arta)
    await handler.set_off(DC_ANA)
    await handlers_end(dc)
    assert (outcomes(arta), len(handler.errors)) == ([("idle", None)], 1)


@pytest.mark.parametrize("how", ["check", "cooldown"])
@pytest.mark.parametrize("kind", kinds("prefix", "slash", "hybrid as slash", "context menu"))
async def test_a_check_or_a_cooldown_that_refuses_is_no_failure(dc, arta, kind, how):
    ran = []

    async def body(event):
        ran.append(event)

    handler = Handler(dc, kind, body)
    check, cooldown = commands.check, commands.cooldown
    if kind in ("slash", "context menu") and LIBRARY == "discord.py":
        check, cooldown = discord.app_commands.check, discord.app_commands.checks.cooldown
    elif kind != "prefix" and LIBRARY == "nextcord":
        if how == "cooldown":
            pytest.skip("nextcord has none for application commands")
        check = pytest.importorskip("nextcord.ext.application_checks").check
    (check(lambda event: not ran) if how == "check" else cooldown(1, 1e6))(handler.command)
    await start(dc, arta)
    for _ in range(2):
        await handler.set_off(DC_ANA)
        await handlers_end(dc)
    assert (statuses(arta), len(ran), len(handler.errors)) == (["idle"], 1, 1)


@only("discord.py")
@pytest.mark.parametrize(("verdict", "outcome"), [(0, ("idle", None)), (1, ("failed", "KeyError"))])
async def test_the_trees_check_refuses_by_its_answer_and_fails_by_a_bug(dc, arta, verdict, outcome):
    async def check(interaction):
        return {0: False}[verdict]

    dc.guard(check)
    await start(dc, arta)
    dc.server.slash(DC_ANA, "export")
    await handlers_end(dc)
    assert outcomes(arta) == [outcome]


async def test_a_command_that_the_host_does_not_know_is_no_failure(dc, arta):
    await start(dc, arta)
    use_menu(dc, DC_ANA, "Gone")
    await handlers_end(dc)
    assert statuses(arta) == ["idle"]


@only("discord.py")
@pytest.mark.parametrize("put_back", [False, True])
async def test_the_trees_error_handler_may_be_replaced_at_any_time(dc, arta, put_back):
    handler, later = Handler(dc, "slash", crash), []
    await start(dc, arta)
    dc.server.slash(DC_ANA, "unknown", dc.server.general)
    await handlers_end(dc)
    earlier = dc.client.tree.on_error

    @dc.client.tree.error
    async def on_error(interaction, error):
        later.append(error)

    if put_back:  # As a cog does when it is unloaded.
        dc.client.tree.error(earlier)
    await handler.set_off(DC_ANA)
    await handlers_end(dc)
    assert outcomes(arta) == [("failed", "KeyError")]
    assert (len(handler.errors), len(later)) == ((2, 0) if put_back else (1, 1))


@pytest.mark.parametrize("added", ["before attach", "after attach"])
async def test_a_persistent_view_fails_too_and_the_library_still_logs_it(
    dc, arta, caplog, capsys, added
):
    view = new_view(button := discord.ui.Button(custom_id="go"), timeout=None)
    button.callback = crash
    await dc.start()
    steps = [
        lambda: dc.client.add_view(view),
        lambda: arta_discord.attach(dc.client, arta),
    ]
    for step in steps if added == "before attach" else reversed(steps):
        step()
    press_old_button(dc, DC_ANA, "go")
    await handlers_end(dc)
    assert outcomes(arta) == [("failed", "KeyError")]
    assert "Ignoring exception in view" in caplog.text + capsys.readouterr().err


@pytest.mark.skipif(not hasattr(discord.ui, "LayoutView"), reason="it came with discord.py 2.6")
async def test_a_layout_view_fails_too(dc, arta):
    button = discord.ui.Button(label="Go")
    button.callback = crash
    await start(dc, arta)
    view = discord.ui.LayoutView().add_item(discord.ui.ActionRow(button))
    await dc.client.get_channel(5001).send(view=view)
    dc.server.press(DC_ANA, await dc.server.reply(), "Go")
    await handlers_end(dc)
    assert outcomes(arta) == [("failed", "KeyError")]


@pytest.mark.parametrize("kind", COMMANDS)
async def test_an_error_handler_that_raises_the_wrapper_leaves_the_errors_own_class(dc, arta, kind):
    async def raise_again(event, error):
        raise error

    handler = Handler(dc, kind, crash)
    dc.client.on_command_error = raise_again
    dc.on_command_errors(raise_again)
    await start(dc, arta)
    await handler.set_off(DC_ANA)
    await handlers_end(dc)
    assert outcomes(arta) == [("failed", "KeyError")]


async def test_an_unknown_command_that_the_error_handler_raises_is_no_failure(dc, arta):
    @dc.client.event
    async def on_command_error(context, error):
        raise error

    await start(dc, arta)
    dc.server.say(DC_ANA, "!typo")
    await handlers_end(dc)
    assert outcomes(arta) == [("idle", None)]


@pytest.mark.parametrize("kind", COMMANDS)
async def test_an_error_that_the_commands_own_handler_settles_is_still_a_failure(dc, arta, kind):
    async def settle(event, error):
        return True  # disnake then tells no other handler.

    handler = Handler(dc, kind, crash)
    handler.command.error(settle)
    await start(dc, arta)
    await handler.set_off(DC_ANA)
    await handlers_end(dc)
    assert outcomes(arta) == [("failed", "KeyError")]
