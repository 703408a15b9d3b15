import asyncio
import sys

import pytest

import arta_discord
from tests.adapters.discord_support import Handler, kinds, press_old_button
from tests.discord_host import commands, discord, only
from tests.hosts import DC_ANA, DC_BO
from tests.support import Pause, statuses, tasks

outcomes = pytest.mark.parametrize(("error", "outcome"), [(None, "idle"), (KeyError, "failed")])


async def check_running_then(dc, arta, pause, label, outcome):
    await pause.reached()
    assert f"<#5001>: {label}, 0 s" in (await dc.ask(DC_ANA)).text
    pause.release()
    await dc.drain()
    assert statuses(arta) == [outcome, "idle"]


@outcomes
@pytest.mark.parametrize(
    ("kind", "options"),
    [(discord.Client, {}), (commands.Bot, {}), (discord.AutoShardedClient, {"shard_count": 2})],
)
async def test_a_listener_shows_as_running_and_then_as_it_ended(
    new_discord_host, arta, kind, options, error, outcome
):
    dc, pause, errors = new_discord_host(kind, **options), Pause(), []
    arta_discord.attach(dc.client, arta)

    @dc.client.event
    async def on_message(message):
        assert arta.origin() == arta_discord.origin_of(message)
        await pause()
        if error:
            raise error

    @dc.client.event
    async def on_error(event, *args):
        assert arta.origin().account == "discord:900"
        errors.append(sys.exc_info()[0])

    await dc.start()
    dc.server.say(DC_ANA, "<@888> hi", dc.server.general)
    await check_running_then(dc, arta, pause, "text message", outcome)
    assert errors == ([error] if error else [])


@outcomes
@pytest.mark.parametrize("how", kinds("prefix", "slash", "hybrid as prefix", "hybrid as slash"))
async def test_a_command_shows_as_running_and_then_as_it_ended(dc, arta, how, error, outcome):
    pause = Pause()

    async def export(context):
        await pause()
        if error:
            raise error

    handler = Handler(dc, how, export)
    arta_discord.attach(dc.client, arta)
    await dc.start()
    await handler.set_off(DC_ANA)
    await check_running_then(dc, arta, pause, "/export", outcome)


async def test_a_button_is_a_turn_that_its_views_on_error_runs_in(dc, arta):
    pause = Pause()

    class Buttons(discord.ui.View):
        @discord.ui.button(custom_id="go")
        async def go(self, *arguments):
            await pause()
            raise KeyError

        async def on_error(self, *arguments):
            arta.fail()

    arta_discord.attach(dc.client, arta)
    await dc.start()
    dc.client.add_view(Buttons(timeout=None))
    press_old_button(dc, DC_ANA, "go", dc.server.general)
    await check_running_then(dc, arta, pause, "button", "failed")


async def test_a_turn_lasts_through_the_error_listener_and_a_typing_mistake_is_no_failure(dc, arta):
    pause = Pause()

    @dc.client.listen()
    async def on_command_error(context, error):
        await pause()

    arta_discord.attach(dc.client, arta)
    await dc.start()
    dc.server.say(DC_ANA, "!unregistered", dc.server.general)
    await check_running_then(dc, arta, pause, "text message", "idle")


@pytest.mark.parametrize("eager", [False, True])
async def test_a_background_task_holds_neither_the_turn_nor_its_origin(dc, arta, eager):
    if eager and not hasattr(asyncio, "eager_task_factory"):
        pytest.skip("eager tasks came with Python 3.12")
    pause, workers, loop = Pause(), [], asyncio.get_running_loop()

    async def worker():
        await pause()
        return arta.origin()

    async def start_worker():
        assert arta.origin().account == "discord:900"
        workers.append(asyncio.create_task(worker()))

    @dc.slash
    async def start(interaction):
        await start_worker()

    @dc.client.event
    async def on_message(message):
        await start_worker()

    arta_discord.attach(dc.client, arta)
    await dc.start()
    factory = asyncio.eager_task_factory if eager else None
    loop.set_task_factory(factory)
    dc.server.slash(DC_ANA, "start", dc.server.general)
    await dc.hear(DC_ANA, "hi")
    assert (statuses(arta), loop.get_task_factory()) == (["idle", "idle"], factory)
    loop.set_task_factory(None)
    pause.release()
    assert await asyncio.gather(*workers) == [None, None]


async def test_track_chooses_the_events(dc, arta):
    @dc.client.command()
    async def export(context):
        pass

    arta_discord.attach(dc.client, arta, track=arta_discord.is_addressed)
    await dc.start()
    await dc.hear(DC_BO, "hello all", dc.server.general)
    await dc.hear(DC_ANA, "!export", dc.server.general)
    assert [(session.human, session.task) for session in arta.query()] == [("Ana", "/export")]


async def test_attach_works_on_a_running_client(dc, arta):
    await dc.start()
    arta_discord.attach(dc.client, arta)
    await dc.published()
    await dc.hear(DC_ANA, "hi")
    assert (tasks(arta), len(dc.server.commands)) == (["text message"], 1)


async def test_a_second_attach_is_refused(dc, arta):
    arta_discord.attach(dc.client, arta)
    with pytest.raises(RuntimeError, match="already"):
        arta_discord.attach(dc.client, arta)


@pytest.fixture
async def attachment(dc, arta):
    """ARTA on a running client, with its command published."""
    await dc.start()
    made = arta_discord.attach(dc.client, arta)
    await dc.published()
    return made


async def test_a_turn_that_runs_at_detach_ends_with_its_listener(dc, arta, attachment):
    pause = Pause()

    @dc.client.event
    async def on_message(message):
        await pause()

    await dc.hear(DC_ANA, "hi")
    attachment.detach()
    assert statuses(arta) == ["active"]
    pause.release()
    await dc.drain()
    assert statuses(arta) == ["idle"]


async def test_after_detach_a_message_opens_no_session(dc, arta, attachment):
    attachment.detach()
    await dc.hear(DC_ANA, "hi")
    assert arta.query() == []


async def test_detach_makes_no_call_and_leaves_the_command_registered(dc, attachment):
    calls = len(dc.server.calls)
    attachment.detach()
    await dc.drain()
    assert (len(dc.server.calls), len(dc.server.commands)) == (calls, 1)


@pytest.mark.parametrize("times", [1, 2])
async def test_detach_puts_the_client_back_as_it_was(dc, arta, times):
    def parts():
        state = dc.client._connection
        return set(vars(dc.client)), dict(state.parsers), state.dispatch

    await dc.start()
    before = parts()
    attachment = arta_discord.attach(dc.client, arta)
    await dc.published()
    await dc.hear(DC_ANA, "hi")
    for _ in range(times):
        attachment.detach()
    assert parts() == before


async def test_attach_works_again_after_detach(dc, arta, attachment):
    attachment.detach()
    arta_discord.attach(dc.client, arta)
    await dc.hear(DC_ANA, "hi")
    assert tasks(arta) == ["text message"]


async def test_a_library_without_a_needed_part_is_refused(dc, arta):
    del dc.client._connection.parsers
    with pytest.raises(RuntimeError, match=r"no _connection\.parsers"):
        arta_discord.attach(dc.client, arta)


@pytest.mark.parametrize("name", ["Where", "", "two words", "x" * 33])
async def test_a_name_that_discord_would_refuse_is_refused(dc, arta, name):
    with pytest.raises(ValueError, match=r"^command:"):
        arta_discord.attach(dc.client, arta, command=name)


async def test_an_interaction_listener_that_raises_is_a_failure(new_discord_host, arta):
    dc = new_discord_host(discord.Client)

    @dc.client.event
    async def on_interaction(interaction):
        raise KeyError

    arta_discord.attach(dc.client, arta)
    await dc.start()
    dc.server.slash(DC_ANA, "by-hand")
    await dc.drain()
    assert (statuses(arta), tasks(arta)) == (["failed"], ["command"])


@only("discord.py")
async def test_the_hosts_own_events_keep_their_keyword_arguments(dc, arta):
    received = asyncio.Queue()

    @dc.client.event
    async def on_reminder(**arguments):
        await received.put(arguments)

    arta_discord.attach(dc.client, arta)
    await dc.start()
    arguments = {"event": 1, "listener": 2, "schedule": 3}
    dc.client.dispatch("reminder", **arguments)
    assert await received.get() == arguments
