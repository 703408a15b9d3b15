"""What holds on every library: cogs, shards, one meaning for each event, and clear refusals."""

import inspect
import subprocess
import sys

import pytest

import arta_discord
from arta_core import Origin
from tests.adapters.discord_support import handlers_end, press_old_button, start
from tests.discord_host import LIBRARY, commands, discord, interaction_of, only
from tests.hosts import DC_ANA
from tests.support import statuses, tasks


def outcomes(arta):
    return [(session.task, session.status, session.error) for session in arta.query()]


@pytest.mark.parametrize("in_a_server", [False, True])
@pytest.mark.parametrize("label", ["text message", "/export", "button", "menu", "form"])
async def test_an_event_has_the_same_origin_and_label_in_every_library(
    dc, arta, label, in_a_server
):
    seen, channel = [], dc.server.general if in_a_server else None

    async def record(event):
        seen.append(arta_discord.origin_of(event))

    dc.slash(record, "export")
    dc.client.add_listener(record, "on_message")
    dc.client.add_listener(record, "on_interaction")
    await start(dc, arta)
    if label == "text message":
        dc.server.say(DC_ANA, "hi", channel)
    elif label == "/export":
        dc.server.slash(DC_ANA, "export", channel)
    elif label == "form":
        dc.server.interact(DC_ANA, {"custom_id": "x", "components": []}, channel, type=5)
    else:
        press_old_button(dc, DC_ANA, "x", channel, kind=2 if label == "button" else 3)
    await handlers_end(dc)
    place = {"title": "#general, Acme"} if in_a_server else {"private": True}
    chat = "discord:5001" if in_a_server else "discord:70900"
    expected = Origin(chat, "discord:900", human="Ana", via="discord:888", **place)
    assert (set(seen), tasks(arta)) == ({expected}, [label])


async def test_a_subcommand_is_labelled_with_its_group_and_fails_as_itself(dc, arta):
    async def wipe(event):
        raise KeyError

    async def data(event):
        pass

    bot = dc.client
    if LIBRARY == "discord.py":
        bot.tree.add_command(group := discord.app_commands.Group(name="data", description="."))
        group.command()(wipe)
    elif LIBRARY == "py-cord":
        bot.create_group("data").command()(wipe)
    else:
        group = bot.slash_command()(data)
        (group.subcommand if LIBRARY == "nextcord" else group.sub_command)()(wipe)
    await start(dc, arta)
    options = [{"name": "wipe", "type": 1, "options": []}]
    dc.server.interact(DC_ANA, dc.server.command("data") | {"options": options})
    await handlers_end(dc)
    assert outcomes(arta) == [("/data wipe", "failed", "KeyError")]


@pytest.mark.parametrize("kind", ["Bot", "AutoShardedBot"])
async def test_a_cog_that_is_added_after_the_attach_works(new_discord_host, arta, kind):
    dc, heard = new_discord_host(getattr(commands, kind)), []
    slash_command = {
        "discord.py": lambda: discord.app_commands.command(),
        "disnake": lambda: commands.slash_command(),
    }.get(LIBRARY, lambda: discord.slash_command())

    class Exports(commands.Cog):
        @commands.Cog.listener()
        async def on_message(self, message):
            heard.append(arta.origin().account)

        @commands.command()
        async def crash(self, context):
            raise KeyError

        async def cog_command_error(self, context, error):
            await context.send("Sorry")

        @slash_command()
        async def export(self, event):
            await interaction_of(event).response.send_message(arta.origin().account)

    arta_discord.attach(dc.client, arta)
    if inspect.isawaitable(added := dc.client.add_cog(Exports())):
        await added
    await dc.start()
    assert (await dc.ask(DC_ANA, name="export")).text == "discord:900"
    dc.server.say(DC_ANA, "!crash", dc.server.general)
    assert ((await dc.server.reply()).text, heard) == ("Sorry", ["discord:900"])
    await handlers_end(dc)
    assert outcomes(arta) == [("/export", "idle", None), ("/crash", "failed", "KeyError")]


@only("py-cord", "disnake")
async def test_a_bot_without_prefix_commands_works(new_discord_host, arta):
    dc = new_discord_host(discord.Bot if LIBRARY == "py-cord" else commands.InteractionBot)

    @dc.slash
    async def export(interaction):
        raise KeyError

    await start(dc, arta, track=arta_discord.is_addressed)
    await dc.hear(DC_ANA, "!export", dc.server.billing)
    dc.server.slash(DC_ANA, "export", dc.server.general)
    await handlers_end(dc)
    assert statuses(arta) == ["failed"]
    assert "/export failed (KeyError)" in (await dc.ask(DC_ANA)).text


async def test_another_object_of_the_library_is_named(dc, arta):
    with pytest.raises(TypeError, match=r"^client: expected a Client .*, not HTTPClient$"):
        arta_discord.attach(dc.client.http, arta)


async def test_a_version_that_lacks_a_part_is_named_and_nothing_changes(dc, arta, monkeypatch):
    monkeypatch.delattr(discord.shard.Shard, "launch")
    before = dict(vars(dc.client))
    with pytest.raises(RuntimeError, match=rf"{LIBRARY} .* no shard.Shard.launch; it works with"):
        arta_discord.attach(dc.client, arta)
    assert vars(dc.client) == before


def test_the_adapter_imports_no_library_by_itself():
    code = f"import sys, arta_discord; sys.exit({discord.__name__!r} in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
