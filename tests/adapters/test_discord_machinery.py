"""What serves everyone runs as nobody, though someone's command happened to start it."""

import asyncio
from importlib import import_module

import pytest

from arta_core.adapter import Adapter
from arta_discord._hooks import wrap_class
from tests.adapters.discord_support import handlers_end, start
from tests.discord_host import commands, discord, new_modal, new_view
from tests.hosts import DC_ANA
from tests.support import Irc, Pause, statuses

tasks = import_module(f"{discord.__name__}.ext.tasks")


class Witness:
    """A callback that notes who it runs as, while Ana's command is still running."""

    def __init__(self, dc, arta):
        self._dc, self._arta, self._seen = dc, arta, asyncio.Queue()

    async def __call__(self, *args):
        self._seen.put_nowait(self._arta.origin())

    async def after(self, begin):
        dc, pause = self._dc, Pause()

        @dc.slash
        async def export(interaction):
            await begin(interaction)
            assert self._arta.origin().account == "discord:900"
            await pause()

        await start(dc, self._arta)
        dc.server.slash(DC_ANA, "export", dc.server.general)
        await pause.reached()

    async def origin(self):
        return await asyncio.wait_for(self._seen.get(), 10)


@pytest.fixture
def witness(dc, arta):
    return Witness(dc, arta)


@pytest.mark.parametrize("how", ["start", "restart"])
async def test_a_loop_is_nobodys(witness, how):
    @tasks.loop(hours=1)
    async def poll():
        await witness()

    async def begin(interaction):
        getattr(poll, how)()

    if how == "restart":
        poll.start()
        await witness.origin()
    await witness.after(begin)
    assert await witness.origin() is None
    poll.cancel()


@pytest.mark.parametrize("kind", ["view", "modal"])
async def test_a_timeout_is_nobodys(witness, kind):
    async def begin(interaction):
        timed = new_modal() if kind == "modal" else new_view(discord.ui.Button(label="Go"))
        timed.timeout, timed.on_timeout = 0.001, witness
        if kind == "modal":
            await interaction.response.send_modal(timed)
        else:
            await interaction.channel.send("Ready?", view=timed)

    await witness.after(begin)
    assert await witness.origin() is None


async def test_a_voice_connection_is_nobodys(dc, witness):
    class Player(discord.VoiceProtocol):
        async def connect(self, **options):
            self.runner = asyncio.create_task(witness())

        async def disconnect(self, *, force):
            pass

    async def begin(interaction):
        await dc.client.get_channel(5003).connect(cls=Player)

    voice = dc.server.general | {"id": "5003", "type": 2, "bitrate": 64000, "user_limit": 0}
    dc.server.guilds[0]["channels"].append(voice)
    await witness.after(begin)
    assert await witness.origin() is None


async def test_a_connection_that_a_command_makes_is_nobodys(new_discord_host, witness, gateway):
    second = new_discord_host(discord.Client)
    second.client.on_connect = witness

    async def begin(interaction):
        await second.start()

    await witness.after(begin)
    assert await witness.origin() is None


async def test_a_shard_that_a_command_reconnects_is_nobodys(new_discord_host, arta):
    dc = new_discord_host(commands.AutoShardedBot, shard_count=1)
    dc.client.on_guild_update = witness = Witness(dc, arta)

    async def begin(interaction):
        await dc.client.get_shard(0).reconnect()

    await witness.after(begin)
    await dc.server.until(lambda: len(dc.server.called("IDENTIFY")) == 2)
    dc.server.dispatch("GUILD_UPDATE", dc.server.guilds[0])
    assert await witness.origin() is None


def test_bots_share_one_wrapper_of_a_class_which_goes_with_the_last_of_them(arta):
    class Timer:
        def start(self):
            return 0

    before, attachments = Timer.start, []
    for adapter in (Adapter(arta, Irc()), Adapter(arta, Irc())):
        with adapter.attaching() as attachment:
            wrap_class(
                adapter, Timer, "start", lambda bots, inner, it: inner(it) + len(bots), adapter
            )
        attachments.append(attachment)
    for attachment, bots in zip(attachments, (2, 1), strict=True):
        assert Timer().start() == bots
        attachment.detach()
    assert Timer.start is before


async def test_a_loop_that_writes_to_the_chat_is_no_work_of_whoever_started_it(dc, arta):
    sent = Pause()

    @tasks.loop(hours=1)
    async def announce():
        await dc.client.get_channel(5001).send("News")
        await sent()

    @dc.client.command()
    async def subscribe(context):
        announce.start()

    await start(dc, arta)
    dc.server.say(DC_ANA, "!subscribe", dc.server.general)
    await sent.reached()
    await handlers_end(dc)
    assert statuses(arta) == ["idle"]
    announce.cancel()
