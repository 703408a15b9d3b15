"""Notices go to the asker's direct chat: once, only when asked for, and never as a flood."""

import signal
import socket
from types import SimpleNamespace

import pytest

import arta_discord
from arta_core import Origin
from arta_core.adapter import Undeliverable
from arta_discord._attach import Discord
from arta_discord._libraries import library_of
from tests.adapters.discord_support import handlers_end, start, status_in
from tests.discord_host import commands, point_at
from tests.hosts import DC_ANA, DC_BO
from tests.processes import finished
from tests.stand_ins import DROP, HANG_UP, SILENCE, DiscordStandIn, Refusal
from tests.support import ANA_IN_DISCORD_DM, ROOT, Pause, senders_rest

ANAS_CHAT = 70900
ANA_IN_GENERAL = Origin("discord:5001", "discord:900", via="discord:888")
BO_IN_GENERAL = Origin("discord:5001", "discord:901", via="discord:888")


@pytest.fixture
def export(dc, arta):
    """What holds up the job of the command !export."""
    pause = Pause()

    @dc.client.command(name="export")
    async def command(context):
        async with arta.job("Export @everyone"):
            await pause()

    return pause


async def ask_to_be_told(dc, export, channel=None):
    dc.server.say(DC_ANA, "!export", dc.server.general)
    await export.reached()
    return await dc.ask(DC_ANA, channel, action="notify")


async def notices_are_out(dc, arta):
    await handlers_end(dc)
    await senders_rest(arta)


@pytest.mark.parametrize(("in_a_server", "place"), [(True, "in a direct message"), (False, "here")])
async def test_the_end_is_told_once_in_the_direct_chat(dc, arta, clock, export, in_a_server, place):
    await start(dc, arta)
    promise = await ask_to_be_told(dc, export, dc.server.billing if in_a_server else None)
    assert promise.text.startswith(f"I will tell you {place} ")
    export.release()
    notice = await dc.server.reply()
    assert (notice.chat, notice.text[:12]) == (ANAS_CHAT, "Done: Export")
    assert (notice.params["allowed_mentions"], notice.params["flags"]) == ({"parse": []}, 4)
    clock.now += 60
    await notices_are_out(dc, arta)
    assert len(dc.server.called("message")) == 1
    assert len(dc.server.called("open_direct_chat")) == in_a_server


async def test_the_answers_button_asks_for_a_notice(dc, arta, export):
    await start(dc, arta)
    await dc.hear(DC_ANA, "!export", dc.server.general)
    dc.server.press(DC_ANA, await dc.ask(DC_ANA, dc.server.billing), "Tell me")
    assert (await dc.server.reply()).ephemeral
    export.release()
    assert (await dc.server.reply()).chat == ANAS_CHAT


async def test_nobody_is_told_unasked_or_by_anothers_press(dc, arta, export):
    await start(dc, arta)
    await dc.hear(DC_ANA, "!export", dc.server.general)
    dc.server.press(DC_BO, await dc.ask(DC_ANA, dc.server.billing), "Tell me")
    assert (await dc.server.reply()).text.startswith("I know of no unfinished work")
    export.release()
    await notices_are_out(dc, arta)
    assert dc.server.called("message") == dc.server.called("open_direct_chat") == []


async def test_a_bot_that_was_running_before_the_attach_sends_notices(dc, arta, export):
    await dc.start()
    arta_discord.attach(dc.client, arta, publish=False)
    await ask_to_be_told(dc, export)
    export.release()
    assert (await dc.server.reply()).text.startswith("Done: ")


async def test_a_job_can_ask_for_its_owner_on_a_bot_without_the_command(dc, arta):
    await start(dc, arta, command=None)
    async with arta.job("Export", origin=ANA_IN_GENERAL, notify=True):
        pass
    assert (await dc.server.reply()).chat == ANAS_CHAT


async def test_after_detach_no_notice_is_sent(dc, arta, export):
    attachment = await start(dc, arta)
    await ask_to_be_told(dc, export)
    attachment.detach()
    export.release()
    await notices_are_out(dc, arta)
    assert dc.server.called("message") == []


async def test_a_notice_is_no_sign_of_life_of_the_turn_that_asked_for_it(dc, arta, clock):
    pause = Pause()

    @dc.client.event
    async def on_message(message):
        async with arta.job("Export", notify=True):
            pass
        clock.now += 1800
        await pause()

    await start(dc, arta)
    dc.server.say(DC_ANA, "hi")
    await dc.server.reply()
    await senders_rest(arta)
    assert status_in(arta, ANAS_CHAT) == "stalled"


async def test_a_closed_direct_chat_is_tried_once(dc, arta, clock, export):
    await start(dc, arta)
    dc.server.close_direct_chat(DC_ANA)
    await ask_to_be_told(dc, export, dc.server.general)
    export.release()
    await dc.server.until(lambda: dc.server.called("message"))
    await notices_are_out(dc, arta)
    clock.now += 4000
    await dc.ask(DC_ANA, dc.server.general, action="notify")
    await notices_are_out(dc, arta)
    assert len(dc.server.called("message")) == 1


async def test_after_a_ban_the_notice_comes_an_hour_later(dc, arta, clock, export):
    await start(dc, arta)
    dc.server.fail("message", dc.server.BAN)
    await ask_to_be_told(dc, export)
    export.release()
    await dc.server.until(lambda: dc.server.called("message"))
    for seconds, tries in [(0, 1), (3000, 1), (700, 2)]:
        clock.now += seconds
        async with arta.job("Other", origin=ANA_IN_GENERAL, notify=True):
            pass
        await notices_are_out(dc, arta)
        assert len(dc.server.called("message")) == tries


@pytest.mark.parametrize("fault", [DROP, HANG_UP, 500, 502, 503])
async def test_a_passing_fault_neither_loses_nor_repeats_a_notice(dc, arta, export, fault):
    await start(dc, arta)
    dc.server.fail("message", fault)
    await ask_to_be_told(dc, export)
    export.release()
    await dc.server.until(lambda: len(dc.server.called("message")) == 2)
    await notices_are_out(dc, arta)
    assert len(dc.server.replies) == 1


@pytest.fixture
async def send(dc):
    """Make one attempt at a notice. Return its `retry_after` and `closed`, or None if it went."""
    await dc.start()
    platform = Discord(library_of(dc.client), dc.client)

    async def send(asker=ANA_IN_GENERAL):
        try:
            return await platform.send_notice(asker, "Done")
        except Undeliverable as refusal:
            return refusal.retry_after, refusal.closed

    return send


CLOSED, IN_DOUBT, NOT_SENT = (None, True), (None, False), (0, False)
SLOW_DOWN = Refusal(429, "Slow down", retry_after=600)


@pytest.mark.parametrize(
    ("call", "faults", "meaning"),
    [
        ("message", [Refusal(403, "Cannot send messages to this user", 50007)], CLOSED),
        ("message", [Refusal(403, "No mutual guilds", 50278)], CLOSED),
        ("message", [Refusal(400, "No mutual guilds", 50278)], CLOSED),
        ("message", [Refusal(404, "Unknown Channel", 10003)], CLOSED),
        ("message", [Refusal(400, "Invalid Form Body", 50035)], NOT_SENT),
        ("message", [401], (60, False)),
        ("message", [SLOW_DOWN], (600, False)),
        ("message", [DiscordStandIn.BAN], (3600, False)),
        ("message", [503, 502], NOT_SENT),
        ("message", [500, 504], IN_DOUBT),
        ("message", [HANG_UP, HANG_UP], IN_DOUBT),
        ("message", [HANG_UP, 503], IN_DOUBT),
        ("message", [HANG_UP, SLOW_DOWN], IN_DOUBT),
        ("message", [HANG_UP, 403], CLOSED),
        ("open_direct_chat", [Refusal(400, "Too fast", 40003)], (60, False)),
        ("open_direct_chat", [599], NOT_SENT),
        ("open_direct_chat", [DROP], NOT_SENT),
    ],
)
async def test_what_each_refusal_means(dc, send, call, faults, meaning):
    dc.server.fail(call, *faults)
    assert (await send(), len(dc.server.called(call))) == (meaning, len(faults))


async def test_a_direct_chat_that_does_not_open_in_time_keeps_the_notice(dc, send, mocker):
    mocker.patch("arta_discord._notices.OPEN_WITHIN", 0.01)
    dc.server.fail("open_direct_chat", SILENCE)
    assert await send() == NOT_SENT


async def test_a_refused_connection_keeps_the_notice(dc, send, mocker):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        point_at(SimpleNamespace(api_url=url, gateway_url=url), mocker)
        assert await send(ANA_IN_DISCORD_DM) == NOT_SENT


async def test_a_closed_client_keeps_the_notice_for_later(dc, send):
    await dc.stop()
    assert await send() == NOT_SENT


async def test_one_chats_rate_limit_holds_up_no_other(dc, send):
    dc.server.fail("message", SLOW_DOWN)
    assert [await send(), await send(BO_IN_GENERAL)] == [(600, False), None]


@pytest.mark.parametrize(
    "fault", [DiscordStandIn.BAN, 401, Refusal(429, "Slow", retry_after=600, **{"global": True})]
)
async def test_a_refusal_of_the_whole_bot_holds_up_every_chat_until_one_gets_through(
    dc, send, fault
):
    dc.server.fail("message", fault)
    await send()
    retry_after, _ = await send(BO_IN_GENERAL)
    assert (retry_after > 50, len(dc.server.called("message"))) == (True, 1)
    assert [await send(), await send(BO_IN_GENERAL)] == [None, None]


async def test_a_notice_outlasts_an_outage(dc, arta, clock, export):
    await start(dc, arta)
    await ask_to_be_told(dc, export)
    dc.server.fail("message", 503, 503)
    export.release()
    await dc.server.until(lambda: len(dc.server.called("message")) == 2)
    await notices_are_out(dc, arta)
    clock.now += 300
    assert (await dc.server.reply()).text.startswith("Done: Export")


async def test_notify_takes_the_code_of_one_piece_of_work_and_off(dc, arta):
    await start(dc, arta)
    jobs = [
        arta.job(label, origin=ANA_IN_GENERAL, stoppable=True)
        for label in ("Export", "Backup", "Import")
    ]
    for job in jobs:
        job.set_queued()
    handles = {
        b.label.split()[1]: b.data.split()[1] for b in (await dc.ask(DC_ANA, action="stop")).buttons
    }
    await dc.ask(DC_ANA, action="notify", code=handles["Import"])
    await dc.ask(DC_ANA, action="notify", code="off")
    await dc.ask(DC_ANA, action="notify", code=handles["Backup"])
    for job in jobs:
        job.fail()
    await notices_are_out(dc, arta)
    (notice,) = dc.server.replies
    assert [label for label in handles if label in notice.text] == ["Backup"]


@pytest.mark.parametrize("kind", ["Bot", "AutoShardedBot"])
async def test_a_job_that_ends_in_the_hosts_own_close_is_told_of(new_discord_host, arta, kind):
    class Bot(getattr(commands, kind)):
        async def close(self):
            if not self.is_closed():
                job.fail()
            await super().close()

    dc = new_discord_host(Bot)
    await start(dc, arta)
    job = arta.job("Export", origin=ANA_IN_GENERAL, notify=True)
    job.set_queued()
    await dc.stop()
    assert [reply.text[:14] for reply in dc.server.replies] == ["Failed: Export"]


RUNS = """
import asyncio, contextlib, sys, arta_discord
from types import SimpleNamespace
from arta_core import Arta
from tests.discord_host import discord, point_at

token, api_url, gateway_url, way = sys.argv[1:]
for_good = SimpleNamespace(patch=SimpleNamespace(object=setattr))
point_at(SimpleNamespace(api_url=api_url, gateway_url=gateway_url), for_good)
arta = Arta()

def new_client():
    client = discord.Client(intents=discord.Intents.default())
    arta_discord.attach(client, arta)

    @client.event
    async def on_message(message):
        with arta.job("Export") if message.content == "export" else contextlib.nullcontext():
            await message.channel.send("At work.")
            await asyncio.sleep(3600)

    return client

async def never_closes():
    await new_client().start(token)

new_client().run(token) if way == "run" else asyncio.run(never_closes())
"""


@pytest.mark.parametrize(
    ("way", "text", "notice"),
    [("run", "hi", "Cut short"), ("run", "export", "Cancelled"), ("start", "hi", "Cut short")],
)
async def test_ctrl_c_tells_of_the_work_that_it_cuts_off(gateway, children, way, text, notice):
    arguments = gateway.token, gateway.api_url, gateway.gateway_url, way
    child = await children.python("-c", RUNS, *arguments, PYTHONPATH=str(ROOT))
    await gateway.until(lambda: gateway.commands, 60)
    gateway.say(DC_ANA, text)
    await gateway.reply(30)
    gateway.slash(DC_ANA, "elsewhere", gateway.general, action="notify")
    await gateway.reply(30)
    child.send_signal(signal.SIGINT)
    result = await finished(child)
    assert [reply.text[:9] for reply in gateway.replies] == [notice], result.err
    assert "no store to keep" not in result.err
