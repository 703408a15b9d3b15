"""How a turn ends, also where its work outlives the handler."""

import asyncio
import logging
from contextlib import suppress

import pytest

from tests.adapters.discord_support import KINDS, Handler, handlers_end, start, status_in
from tests.discord_host import LIBRARY, discord, edit_response, new_view
from tests.hosts import DC_ANA, DC_BO
from tests.support import MARKER, Pause, eventually, statuses


async def answer(dc, user=DC_ANA):
    dc.server.replies.clear()
    return (await dc.ask(user)).text


class Worker:
    """Runs what it is given, in a task that was there before any turn."""

    def __init__(self):
        self._queue = asyncio.Queue()
        self.task = asyncio.create_task(self._work())

    async def do(self, work):
        self._queue.put_nowait(work)
        await asyncio.wait_for(self._queue.join(), 10)

    async def _work(self):
        while True:
            await (await self._queue.get())
            self._queue.task_done()


@pytest.fixture
async def worker():
    made = Worker()
    yield made
    made.task.cancel()


@pytest.fixture
def command(dc, arta):
    """Have Ana run /export in #general. Return its interaction, once its handler has ended."""

    async def run(body, **options):
        interactions = []

        @dc.slash
        async def export(interaction):
            interactions.append(interaction)
            await body(interaction)

        attachment = await start(dc, arta, **options)
        run.detach = attachment.detach
        dc.server.slash(DC_ANA, "export", dc.server.general)
        await handlers_end(dc)
        return interactions[0]

    return run


async def defer(interaction):
    await interaction.response.defer()


async def nothing(interaction):
    pass


def delete_response(interaction):
    name = "delete_original_message" if LIBRARY == "nextcord" else "delete_original_response"
    return getattr(interaction, name)()


# Deferred interactions


@pytest.mark.parametrize("deferred_by", ["handler", "worker"])
@pytest.mark.parametrize(
    ("end", "word"),
    [
        (lambda interaction: interaction.followup.send("a"), "Answered"),
        (lambda interaction: edit_response(interaction, content="a"), "Answered"),
        (delete_response, "Ended"),
    ],
    ids=["follow-up", "edit", "delete"],
)
async def test_thinking_is_unfinished_until_any_task_responds(
    dc, arta, command, worker, end, word, deferred_by
):
    interaction = await command(defer if deferred_by == "handler" else nothing)
    if deferred_by == "worker":
        await worker.do(defer(interaction))
    assert await answer(dc) == "Running\n• <#5001>: /export, 0 s"
    await dc.ask(DC_ANA, action="notify")
    await worker.do(end(interaction))
    assert status_in(arta) == "idle"
    await dc.server.until(
        lambda: any(reply.text.startswith(f"{word}: /export") for reply in dc.server.replies)
    )


async def test_thinking_stalls_and_ends_with_its_token(arta, clock, command):
    await command(defer)
    clock.now += 890
    assert statuses(arta) == ["stalled"]
    clock.now += 20
    assert statuses(arta) == ["idle"]


async def test_thinking_is_over_if_the_turn_fails(arta, command):
    async def body(interaction):
        await defer(interaction)
        raise KeyError

    await command(body)
    assert statuses(arta) == ["failed"]


async def test_thinking_is_over_if_the_turn_answers_in_the_channel(dc, command):
    async def body(interaction):
        await defer(interaction)
        await interaction.channel.send("a")

    await command(body)
    assert "answered" in await answer(dc)


async def test_thinking_is_over_at_a_detach(arta, command):
    await command(defer)
    command.detach()
    assert statuses(arta) == ["idle"]


async def test_thinking_is_cut_short_when_the_bot_closes(dc, command):
    await command(defer)
    await dc.ask(DC_ANA, action="notify")
    await dc.stop()
    assert [reply.text[:18] for reply in dc.server.replies] == ["Cut short: /export"]


async def test_a_workers_response_settles_only_its_own_interaction(dc, arta, command, worker):
    anas = await command(defer)
    dc.server.slash(DC_BO, "export", dc.server.general)
    await handlers_end(dc)
    await worker.do(anas.followup.send("a"))
    assert statuses(arta) == ["idle", "active"]


async def test_a_button_that_is_only_acknowledged_owes_nothing(dc, arta):
    handler = Handler(dc, "button", defer)
    await start(dc, arta)
    await handler.set_off(DC_ANA)
    await handlers_end(dc)
    assert (statuses(arta), dc.server.called("callback")[0]["type"]) == (["idle"], 6)


async def test_thinking_cannot_be_stopped_once_its_handler_has_ended(dc, arta, command):
    await command(defer, stoppable=True)
    reply = await dc.ask(DC_ANA, dc.server.general, action="stop")
    assert (reply.text.startswith("Stopped"), statuses(arta)) == (False, ["active"])


# Tasks that outlive their handler


@pytest.mark.parametrize(("error", "status"), [(None, "idle"), (KeyError, "failed")])
async def test_a_task_that_goes_on_editing_is_the_turns_work(dc, arta, error, status):
    pause, tasks = Pause(), []

    async def download(message):
        await (await message.reply("0%")).edit(content="50%")
        assert arta.origin() is None
        await pause()
        if error:
            raise error

    @dc.client.event
    async def on_message(message):
        tasks.append(asyncio.create_task(download(message)))

    await start(dc, arta)
    dc.server.say(DC_ANA, "a link", dc.server.general)
    await pause.reached()
    assert await answer(dc) == "Running\n• <#5001>: text message, 0 s"
    pause.release()
    await asyncio.wait(tasks)
    await eventually(lambda: status_in(arta) == status)
    assert type(tasks[0].exception()) is (error or type(None))


@pytest.mark.parametrize("how", ["reply", "follow-up"])
async def test_a_worker_that_anas_turn_started_is_let_go_when_it_serves_bo(dc, arta, how):
    served, events, workers = Pause(), [], []
    both = asyncio.Event()

    async def work():
        await both.wait()
        for event in events:
            await (event.reply("a") if how == "reply" else event.followup.send("a"))
        await served()

    async def export(event):
        if how == "follow-up":
            await defer(event)
        events.append(event)
        workers.append(workers or asyncio.create_task(work()))

    handler = Handler(dc, "listener" if how == "reply" else "slash", export)
    await start(dc, arta)
    for person in (DC_ANA, DC_BO):
        await handler.set_off(person)
        await handlers_end(dc)
    both.set()
    await served.reached()
    assert statuses(arta) == ["idle", "idle"]
    served.release()


async def test_neither_a_leaked_typing_loop_nor_a_views_timer_is_work(dc, arta, command):
    typing = []

    async def body(interaction):
        await interaction.response.send_message("a", view=new_view(discord.ui.Button(label="Go")))
        typing.append(interaction.channel.typing())
        await typing[0].__aenter__()

    await command(body)
    await dc.server.until(lambda: dc.server.called("typing"))
    assert statuses(arta) == ["idle"]
    await typing[0].__aexit__(None, None, None)


# Ends that are neither an answer nor a failure


@pytest.mark.parametrize("kind", KINDS)
async def test_a_handler_that_is_cancelled_without_a_stop_is_cut_short(dc, arta, kind):
    pause, running = Pause(), []

    async def body(event):
        running.append(asyncio.current_task())
        await pause()

    handler = Handler(dc, kind, body)
    await start(dc, arta)
    await handler.set_off(DC_ANA)
    await pause.reached()
    running[0].cancel()
    await handlers_end(dc)
    assert ("cut short" in await answer(dc), status_in(arta)) == (True, "idle")


@pytest.mark.parametrize("way", ["channel", "response"])
@pytest.mark.parametrize("tries_again", [False, True])
async def test_a_refused_send_is_an_error_until_one_gets_through(dc, command, way, tries_again):
    async def body(interaction):
        send = interaction.channel.send if way == "channel" else interaction.response.send_message
        for _ in range(1 + tries_again):
            with suppress(discord.Forbidden):
                await send("a")

    dc.server.fail("message" if way == "channel" else "callback", 403)
    await command(body)
    assert ("answered" if tries_again else "after an error (Forbidden)") in await answer(dc)


@pytest.mark.parametrize(
    ("logger", "said"),
    [
        ("discord_bot", "ended after an error (KeyError)"),
        (f"{discord.__name__}.http", "answered"),
    ],
)
async def test_a_logged_error_counts_unless_it_is_the_librarys(dc, command, logger, said):
    async def body(interaction):
        try:
            raise KeyError(MARKER)
        except KeyError:
            logging.getLogger(logger).exception(MARKER)
            await interaction.response.send_message("Sorry")

    await command(body)
    text = await answer(dc)
    assert (said in text, MARKER in text) == (True, False)
