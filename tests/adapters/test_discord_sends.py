"""What the host sends is a sign of life, and in the turn's own chat an answer."""

import io

import pytest

from tests.adapters.discord_support import handlers_end, start, status_in
from tests.discord_host import (
    discord,
    edit_response,
    new_modal,
    new_view,
)
from tests.hosts import DC_ANA, DC_BO
from tests.support import Pause, statuses, tasks

LONG = 400  # Seconds of silence in which work stalls.


async def send(interaction, late):
    late()
    await interaction.channel.send("a")


async def edit(interaction, late):
    message = await interaction.client.get_channel(5002).send("a")
    late()
    await message.edit(content="b")


async def send_elsewhere(interaction, late):
    late()
    await interaction.client.get_channel(5002).send("a")


async def respond(interaction, late):
    late()
    await interaction.response.send_message("a")


async def respond_with_a_file(interaction, late):
    late()
    await interaction.response.send_message("a", file=discord.File(io.BytesIO(b"b"), "c.txt"))


async def follow_up(interaction, late):
    await interaction.response.defer()
    late()
    await interaction.followup.send("a")


async def edit_the_response(interaction, late):
    await interaction.response.defer()
    late()
    await edit_response(interaction, content="a")


async def edit_a_follow_up(interaction, late):
    await interaction.response.defer()
    message = await interaction.followup.send("a", wait=True)
    late()
    await message.edit(content="b")


async def open_a_modal(interaction, late):
    late()
    modal = new_modal()
    await interaction.response.send_modal(modal)


async def defer(interaction, late):
    late()
    await interaction.response.defer()


async def show_typing(interaction, late):
    late()
    await interaction.client.http.send_typing(5001)


async def be_refused(interaction, late):
    late()
    with pytest.raises(discord.HTTPException):
        await interaction.channel.send("a" * 2001)


@pytest.mark.parametrize(
    ("act", "status", "answered"),
    [
        (send, "active", True),
        (edit, "active", False),
        (send_elsewhere, "active", False),
        (respond, "active", True),
        (respond_with_a_file, "active", True),
        (follow_up, "active", True),
        (edit_the_response, "active", True),
        (edit_a_follow_up, "active", True),
        (open_a_modal, "active", False),
        (defer, "stalled", False),
        (show_typing, "stalled", False),
        (be_refused, "stalled", False),
    ],
)
async def test_what_is_a_sign_of_life_and_what_an_answer(dc, arta, clock, act, status, answered):
    pause = Pause()

    def late():
        clock.now += LONG

    @dc.slash
    async def export(interaction):
        await act(interaction, late)
        await pause()

    await start(dc, arta)
    dc.server.slash(DC_ANA, "export", dc.server.general)
    await pause.reached()
    assert statuses(arta) == [status]
    pause.release()
    await handlers_end(dc)
    dc.server.replies.clear()
    assert ("answered" in (await dc.ask(DC_ANA)).text) == answered


async def test_a_reply_that_is_edited_every_minute_runs_for_hours(dc, arta, clock):
    seen = set()

    @dc.client.event
    async def on_message(message):
        reply = await message.reply("…")
        for minute in range(40):
            clock.now += 240
            seen.update(statuses(arta))
            await reply.edit(content=str(minute))

    await start(dc, arta)
    dc.server.say(DC_ANA, "hi")
    await handlers_end(dc)
    assert (seen, len(dc.server.edits)) == ({"active"}, 40)


async def test_answering_a_press_from_the_handler_that_awaited_it_counts(dc, arta, clock):
    pause = Pause()

    @dc.client.event
    async def on_message(message):
        view = new_view(discord.ui.Button(label="Go"))
        await message.channel.send("Ready?", view=view)
        press = await dc.client.wait_for("interaction")
        clock.now += LONG
        await press.response.edit_message(content="Going")
        await pause()

    await start(dc, arta)
    dc.server.say(DC_ANA, "hi")
    question = await dc.server.reply()
    await dc.drain()
    dc.server.press(DC_ANA, question, "Go")
    await pause.reached()
    assert statuses(arta) == ["active"]


@pytest.fixture
async def hanging(dc, arta, clock):
    """A bot whose handler for Ana in #general has been silent for 30 minutes."""
    pause = Pause()

    @dc.client.command()
    async def export(context):
        await pause()

    @dc.client.command()
    async def ping(context):
        await context.send("pong")

    await start(dc, arta)
    dc.server.say(DC_ANA, "!export", dc.server.general)
    await pause.reached()
    clock.now += 1800
    yield dc
    pause.release()


async def test_a_reply_to_someone_else_does_not_end_a_stall(hanging, arta):
    hanging.server.say(DC_BO, "!ping", hanging.server.general)
    await hanging.server.reply()
    await hanging.drain()
    assert status_in(arta) == "stalled"


async def test_artas_own_reply_does_not_end_a_stall(hanging, arta):
    await hanging.ask(DC_ANA, hanging.server.general)
    await hanging.drain()
    assert status_in(arta) == "stalled"


async def test_a_stall_keeps_its_length_when_its_sender_chats_on(hanging):
    await hanging.hear(DC_ANA, "lol", hanging.server.general)
    assert "30 min" in (await hanging.ask(DC_ANA)).text


@pytest.fixture
async def failed(dc, arta):
    """A bot on which Ana's /export has failed in #general, and that replies to "hello"."""

    @dc.client.command()
    async def export(context):
        raise TimeoutError

    @dc.client.listen()
    async def on_message(message):
        if message.content == "hello":
            await message.channel.send("Hello")

    await start(dc, arta)
    dc.server.say(DC_ANA, "!export", dc.server.general)
    await handlers_end(dc)
    return dc


@pytest.mark.parametrize(
    ("text", "status", "task"),
    [
        ("lol", "failed", "/export"),
        ("hello", "idle", "text message"),
        ("<@888> thanks", "idle", "text message"),
        ("<@&4001> thanks", "idle", "text message"),
    ],
)
async def test_a_failure_outlasts_only_what_the_bot_overhears(failed, arta, text, status, task):
    failed.server.say(DC_ANA, text, failed.server.general)
    await handlers_end(failed)
    assert (statuses(arta), tasks(arta)) == ([status], [task])


async def test_the_command_leaves_a_failure_in_place(failed, arta):
    await failed.ask(DC_ANA, failed.server.general)
    assert (statuses(arta), tasks(arta)) == (["failed"], ["/export"])
