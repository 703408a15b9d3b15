"""A handler that waits for a person is waiting, however long that takes."""

import asyncio
import gc
import weakref

import pytest

from tests.adapters.discord_support import Confirm, handlers_end, start, wait_for_form
from tests.discord_host import LIBRARY, discord, new_modal
from tests.hosts import DC_ANA, DC_BO
from tests.support import Pause, eventually, statuses


async def waits(arta):
    await eventually(lambda: statuses(arta) == ["waiting"])


@pytest.mark.parametrize(
    ("event", "status"),
    [
        ("message", "waiting"),
        ("Reaction_Add", "waiting"),
        ("raw_reaction_add", "waiting"),
        ("interaction", "waiting"),
        ("guild_join", "stalled"),
    ],
)
async def test_wait_for_a_person_is_waiting(dc, arta, clock, event, status):
    @dc.client.command()
    async def export(context):
        await dc.client.wait_for(event)

    await start(dc, arta)
    await dc.hear(DC_ANA, "!export")
    clock.now += 1800
    assert statuses(arta) == [status]


async def test_the_handler_runs_again_once_the_message_has_come(dc, arta):
    pause, heard = Pause(), []

    @dc.client.command()
    async def export(context):
        heard.append((await dc.client.wait_for("message")).content)
        await pause()

    await start(dc, arta)
    await dc.hear(DC_ANA, "!export")
    await dc.hear(DC_ANA, "2026")
    await pause.reached()
    assert ([(s.status, s.task) for s in arta.query()], heard) == (
        [("active", "/export")],
        ["2026"],
    )


async def test_wait_for_listens_from_the_call_and_waits_from_the_await(dc, arta):
    pause, heard = Pause(), []

    @dc.client.command()
    async def export(context):
        coming = dc.client.wait_for("message")
        await pause()
        heard.append((await asyncio.create_task(coming)).content)

    await start(dc, arta)
    await dc.hear(DC_ANA, "!export")
    assert statuses(arta) == ["active"]
    await dc.hear(DC_ANA, "2026")
    pause.release()
    await handlers_end(dc)
    assert heard == ["2026"]


async def test_a_timeout_that_the_host_catches_ends_the_wait_and_is_no_error(dc, arta):
    @dc.client.command()
    async def export(context):
        with pytest.raises(TimeoutError):
            await dc.client.wait_for("message", timeout=0)

    await start(dc, arta)
    dc.server.say(DC_ANA, "!export")
    await handlers_end(dc)
    assert [(session.status, session.error) for session in arta.query()] == [("idle", None)]


@pytest.mark.parametrize("how", ["channel", "response", "follow-up"])
async def test_a_view_is_waited_for_until_its_button_is_pressed(dc, arta, how):
    pause, results = Pause(), []

    @dc.slash
    async def export(interaction):
        view = Confirm()
        if how == "follow-up":
            await interaction.response.defer()
        senders = {"channel": interaction.channel.send, "follow-up": interaction.followup.send}
        await senders.get(how, interaction.response.send_message)("Sure?", view=view)
        results.extend([await view.wait(), view.confirmed])
        await pause()

    await start(dc, arta)
    dc.server.slash(DC_ANA, "export", dc.server.general)
    question = await dc.server.reply()
    await waits(arta)
    dc.server.press(DC_ANA, question, "Yes")
    await pause.reached()
    assert (statuses(arta), results) == (["active"], [False, True])


async def test_a_modal_is_waited_for_until_it_is_sent(dc, arta):
    @dc.slash
    async def export(interaction):
        modal = new_modal()
        await interaction.response.send_modal(modal)
        await wait_for_form(dc, modal)

    await start(dc, arta)
    dc.server.slash(DC_ANA, "export", dc.server.general)
    modal = await dc.server.modal()
    await waits(arta)
    dc.server.submit(DC_ANA, modal, "2026")
    await handlers_end(dc)
    assert statuses(arta) == ["idle"]


async def test_a_view_that_nobody_awaits_is_no_wait(dc, arta):
    @dc.client.command()
    async def export(context):
        await context.send("Sure?", view=Confirm())

    await start(dc, arta)
    dc.server.say(DC_ANA, "!export")
    await handlers_end(dc)
    assert statuses(arta) == ["idle"]


@pytest.mark.parametrize("attached", [False, True])
async def test_the_hosts_own_cancellation_of_a_wait_still_ends_the_view(dc, arta, attached):
    await (start(dc, arta, stoppable=True) if attached else dc.start())
    view = Confirm()
    await dc.client.get_channel(5001).send("Sure?", view=view)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(view.wait(), 0.001)
    await dc.drain()
    assert view.is_finished()


async def test_a_button_called_wait_stays_a_button(dc, arta):
    class Later(discord.ui.View):
        @discord.ui.button(label="Wait")
        async def wait(self, *arguments):
            pass

    await start(dc, arta)
    view = Later()
    await dc.client.get_channel(5001).send("Now?", view=view)
    assert isinstance(view.wait, discord.ui.Button)


@pytest.mark.skipif(LIBRARY != "discord.py", reason="the forks keep it themselves")
async def test_a_finished_view_is_not_kept(dc, arta):
    await start(dc, arta)
    view = Confirm()
    await dc.client.get_channel(5001).send("Sure?", view=view)
    view.stop()
    view = weakref.ref(view)
    await dc.drain()
    gc.collect()
    assert view() is None


@pytest.mark.skipif(LIBRARY == "py-cord", reason="the library keeps its tasks")
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("stoppable", [False, True])
@pytest.mark.parametrize("slash", [False, True])
async def test_a_handler_that_is_garbage_collected_has_ended(dc, arta, stoppable, slash):
    async def export(event):
        await asyncio.Event().wait()

    dc.slash(export)
    dc.client.add_listener(export, "on_message")
    await start(dc, arta, stoppable=stoppable)
    gc.disable()
    try:
        dc.server.slash(DC_ANA, "export") if slash else dc.server.say(DC_ANA, "hi")
        await dc.drain()
        assert statuses(arta) == ["active"]
    finally:
        gc.enable()
    gc.collect()
    assert statuses(arta) == ["idle"]


@pytest.fixture
async def form(dc, arta):
    """Ana's form in #general, which her /export waits for without a timeout."""

    async def on_submit(interaction):
        await interaction.response.send_message("Thanks")

    @dc.slash
    async def export(interaction):
        await interaction.response.send_modal(modal := new_modal(on_submit))
        await wait_for_form(dc, modal)
        await interaction.channel.send("Exported")

    async def ping(event):
        raise KeyError

    dc.slash(ping)
    dc.client.command()(ping)
    await start(dc, arta)
    dc.server.slash(DC_ANA, "export", dc.server.general)
    modal = await dc.server.modal()
    await waits(arta)
    return modal


@pytest.mark.parametrize("how", ["slash", "prefix"])
async def test_a_later_command_shows_in_place_of_a_dismissed_form(dc, arta, form, how):
    general = dc.server.general
    dc.server.slash(DC_ANA, "ping", general) if how == "slash" else dc.server.say(
        DC_ANA, "!ping", general
    )
    await eventually(lambda: [(s.status, s.task) for s in arta.query()] == [("failed", "/ping")])


async def test_artas_own_command_ends_the_wait_for_a_form_in_that_chat_only(dc, form):
    assert (await dc.ask(DC_ANA, dc.server.billing)).text.startswith("Waiting")
    await dc.ask(DC_ANA, dc.server.general)
    assert "Waiting" not in (await dc.ask(DC_ANA, dc.server.billing)).text


async def test_anothers_command_leaves_a_form_open_and_sending_it_answers_the_turn(dc, arta, form):
    dc.server.slash(DC_BO, "ping", dc.server.general)
    await eventually(lambda: statuses(arta) == ["waiting", "failed"])
    await dc.ask(DC_ANA, action="notify")
    dc.server.submit(DC_ANA, form, "2026")
    await dc.server.until(
        lambda: any(r.text.startswith("Answered: /export") for r in dc.server.replies)
    )


async def test_a_later_command_leaves_the_wait_for_a_view(dc, arta):
    @dc.client.command()
    async def export(context):
        await context.send("Sure?", view=(view := Confirm()))
        await view.wait()

    await start(dc, arta)
    dc.server.say(DC_ANA, "!export", dc.server.general)
    await dc.server.reply()
    await waits(arta)
    await dc.ask(DC_ANA, dc.server.general)
    assert statuses(arta) == ["waiting"]
