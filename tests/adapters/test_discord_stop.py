"""Stopping each kind of handler, by the command and by its button."""

import asyncio
from functools import partial

import pytest

from arta_core import Arta, Stopped
from tests.adapters.discord_support import (
    COMMANDS,
    KINDS,
    Confirm,
    Handler,
    handlers_end,
    kinds,
    press_old_button,
    start,
    status_in,
)
from tests.discord_host import (
    discord,
    edit_response,
)
from tests.hosts import DC_ANA, DC_BO
from tests.stand_ins import Refusal
from tests.support import UNSTOPPABLE, Pause, eventually

NOTHING = "Nothing of yours to stop there."


async def stop(dc, user=DC_ANA):
    return (await dc.ask(user, dc.server.general, action="stop")).text


async def press(dc, user, reply, label="Stop", **fields):
    dc.server.press(user, reply, label, **fields)
    return await dc.server.reply()


async def job_statuses(arta):
    return [job.status for job in (await arta.everything()).jobs]


class Work:
    """A handler's body that runs until it is released, and notes how far it came."""

    def __init__(self):
        self.pause, self.trace = Pause(), []

    async def __call__(self, event=None):
        try:
            await self.pause()
            self.trace.append("went on")
        finally:
            self.trace.append("cleaned up")


async def running(dc, arta, kind="prefix", body=None, work=None, **options):
    work = work or Work()
    handler = Handler(dc, kind, body or work)
    await start(dc, arta, **{"stoppable": True} | options)
    await handler.set_off(DC_ANA)
    await work.pause.reached()
    return handler, work


@pytest.mark.parametrize("kind", KINDS)
async def test_a_stop_ends_the_handler_without_an_error_and_the_bot_serves_on(
    dc, arta, kind, caplog
):
    @dc.client.command()
    async def ping(context):
        await context.send("pong")

    handler, work = await running(dc, arta, kind)
    assert (await stop(dc)).startswith("Stopped ")
    assert (work.trace, handler.errors, status_in(arta)) == (["cleaned up"], [], "idle")
    assert [record for record in caplog.records if record.levelname == "ERROR"] == []
    dc.server.say(DC_BO, "!ping")
    assert (await dc.server.reply()).text == "pong"


async def test_a_stop_ends_every_listener_of_the_message(dc, arta):
    second = Work()
    dc.client.add_listener(second.__call__, "on_message")
    _, first = await running(dc, arta, "listener")
    await stop(dc)
    assert first.trace == second.trace == ["cleaned up"]


async def test_a_stopped_prefix_command_is_not_complete_and_its_listener_ends(dc, arta):
    trace = []

    @dc.client.event
    async def on_message(message):
        await dc.client.process_commands(message)
        trace.append("the listener went on")

    @dc.client.event
    async def on_command_completion(context):
        trace.append("complete")

    @dc.client.after_invoke
    async def after(context):
        trace.append("after_invoke")

    await running(dc, arta)
    assert ((await stop(dc))[:8], trace) == ("Stopped ", ["after_invoke"])


async def test_a_stop_in_a_commands_error_handler_ends_its_listener(dc, arta):
    work = Work()

    @dc.client.command()
    async def export(context):
        raise KeyError

    @export.error
    async def try_again(context, error):
        await work()

    async def listener(message):
        await dc.client.invoke(await dc.client.get_context(message))
        work.trace.append(message.content)

    dc.client.on_message = listener
    await start(dc, arta, stoppable=True)
    dc.server.say(DC_ANA, "!export", dc.server.general)
    await work.pause.reached()
    await stop(dc)
    await handlers_end(dc)
    assert "!export" not in work.trace


@pytest.mark.parametrize("kind", kinds("group", "hybrid_group"))
async def test_a_stop_in_a_groups_callback_keeps_its_subcommand_from_running(dc, arta, kind):
    work = Work()

    @getattr(dc.client, kind)()
    async def data(context):
        await work()

    data.invoke_without_command = False  # A hybrid group has it on.

    @data.command()
    async def wipe(context):
        work.trace.append("wiped")

    await start(dc, arta, stoppable=True)
    dc.server.say(DC_ANA, "!data wipe", dc.server.general)
    await work.pause.reached()
    assert ((await stop(dc))[:8], work.trace) == ("Stopped ", ["cleaned up"])


@pytest.mark.parametrize("kind", KINDS)
async def test_nothing_is_stoppable_unless_the_host_says_so(dc, arta, kind):
    _, work = await running(dc, arta, kind, stoppable=False)
    assert await stop(dc) == UNSTOPPABLE
    assert not [b for b in (await dc.ask(DC_ANA)).buttons if b.label.startswith("Stop")]
    work.pause.release()
    await handlers_end(dc)
    assert work.trace == ["went on", "cleaned up"]


@pytest.mark.parametrize("kind", KINDS)
async def test_stopping_a_turn_cancels_its_job_and_runs_no_error_handler(dc, arta, kind):
    before_the_job, work = Work(), Work()

    async def body(event):
        await before_the_job()
        async with arta.job("Export", stoppable=True):
            await work()

    handler, _ = await running(dc, arta, kind, body, before_the_job)
    offers_the_turn = await dc.ask(DC_ANA)
    before_the_job.pause.release()
    await work.pause.reached()
    assert (await press(dc, DC_ANA, offers_the_turn)).text.startswith("Stopped ")
    await handlers_end(dc)
    assert (await job_statuses(arta), status_in(arta)) == (["cancelled"], "idle")
    assert (work.trace, handler.errors) == (["cleaned up"], [])


@pytest.mark.parametrize("kind", KINDS)
async def test_progress_that_raises_in_a_stopped_turn_reaches_no_error_handler(dc, arta, kind):
    work = Work()

    async def body(event):
        try:
            await work()
        except asyncio.CancelledError:
            raise Stopped from None  # As from `progress` in a thread that the handler waits out.

    handler, _ = await running(dc, arta, kind, body, work)
    await stop(dc)
    await handlers_end(dc)
    assert (handler.errors, status_in(arta)) == ([], "idle")


async def with_own_error_handler(dc, arta, kind, body):
    """Set off a command. Return the attachment, and what its error handlers and listeners get."""
    bot, handler = dc.client, Handler(dc, kind, body)

    async def note(event, detail=None):
        handler.errors.append(detail)

    handler.command.error(note)
    for prefix in ("", "app_", "application_", "slash_", "user_"):
        bot.add_listener(note, f"on_{prefix}command_completion")
    attachment = await start(dc, arta, stoppable=True)
    await handler.set_off(DC_ANA)
    return attachment, handler


@pytest.mark.parametrize("kind", COMMANDS)
async def test_progress_that_is_ahead_of_the_interrupt_starts_no_handler_of_the_commands_own(
    dc, arta, kind
):
    before_the_job, in_the_job = Pause(), asyncio.Event()

    async def body(event):
        await before_the_job()
        async with arta.job("Export", stoppable=True) as job:
            in_the_job.set()
            while True:
                job.progress(1)
                await asyncio.sleep(0)

    _, handler = await with_own_error_handler(dc, arta, kind, body)
    await before_the_job.reached()
    offers_the_turn = await dc.ask(DC_ANA)
    before_the_job.release()
    await in_the_job.wait()
    assert (await press(dc, DC_ANA, offers_the_turn)).text.startswith("Stopped ")
    await handlers_end(dc)
    assert (handler.errors, await job_statuses(arta), status_in(arta)) == (
        [],
        ["cancelled"],
        "idle",
    )


@pytest.mark.parametrize("kind", COMMANDS)
async def test_a_commands_own_handler_gets_a_failure_and_detach_unwraps_it(dc, arta, kind):
    async def body(event):
        raise KeyError

    attachment, handler = await with_own_error_handler(dc, arta, kind, body)
    await handlers_end(dc)
    assert (len(handler.errors), status_in(arta)) == (2, "failed")
    attachment.detach()
    assert not any(isinstance(value, partial) for value in vars(handler.command).values())


@pytest.mark.parametrize("kind", KINDS)
async def test_a_stopped_job_is_the_hosts_to_catch_and_no_failure(dc, arta, kind):
    work = Work()

    async def body(event):
        async with arta.job("Export", stoppable=True):
            await work()

    handler, _ = await running(dc, arta, kind, body, work, stoppable=False)
    assert (await stop(dc)).startswith("Stopped Export")
    await handlers_end(dc)
    assert (await job_statuses(arta), status_in(arta)) == (["cancelled"], "idle")
    assert len(handler.errors) == 1


@pytest.mark.parametrize("kind", ["listener", "prefix", "slash", "button"])
async def test_a_bug_in_the_cleanup_after_a_stop_is_still_reported(dc, arta, kind):
    work = Work()

    async def body(event):
        try:
            await work()
        finally:
            raise KeyError

    handler, _ = await running(dc, arta, kind, body, work)
    await stop(dc)
    await handlers_end(dc)
    assert len(handler.errors) == 1


async def test_stopped_is_not_said_while_the_handler_goes_on(dc, arta, mocker):
    mocker.patch("arta_core._asking.stopping.LOOKS", (0, 0))
    work, cleanup = Work(), Pause()

    async def body(event):
        try:
            await work()
        finally:
            await cleanup()

    await running(dc, arta, "slash", body, work)
    assert not (await stop(dc)).startswith("Stopped")
    assert status_in(arta) == "stopping"
    cleanup.release()
    await handlers_end(dc)
    assert status_in(arta) == "idle"


async def test_a_late_success_does_not_overwrite_the_stop(dc, arta):
    work = Work()

    async def body(event):
        async with arta.job("Export", stoppable=True) as job:
            try:
                await work()
            finally:
                job.set_outcome("done")

    await running(dc, arta, "prefix", body, work)
    await stop(dc)
    work.pause.release()
    await handlers_end(dc)
    assert await job_statuses(arta) == ["cancelled"]


@pytest.mark.parametrize("stoppable", ["turn", "job"])
async def test_a_view_outlives_the_stop_of_its_waiter(dc, arta, stoppable):
    view = Confirm()

    @dc.client.command()
    async def export(context):
        await context.send("Sure?", view=view)
        if stoppable == "turn":
            await view.wait()
        else:
            async with arta.job("Export", stoppable=True):
                await view.wait()

    await start(dc, arta, stoppable=stoppable == "turn")
    dc.server.say(DC_ANA, "!export", dc.server.general)
    question = await dc.server.reply()
    await eventually(lambda: status_in(arta) == "waiting")
    assert (await stop(dc)).startswith("Stopped ")
    dc.server.press(DC_ANA, question, "Yes")
    await handlers_end(dc)
    assert view.confirmed


@pytest.mark.parametrize("tidies_up", [False, True])
async def test_a_deferred_response_is_left_to_the_host(dc, arta, tidies_up):
    work = Work()

    async def body(interaction):
        await interaction.response.defer()
        try:
            await work()
        finally:
            if tidies_up:
                await edit_response(interaction, content="Never mind")

    await running(dc, arta, "slash", body, work)
    dc.server.slash(DC_ANA, "elsewhere", dc.server.general, action="stop")
    await handlers_end(dc)
    assert [edit["content"] for edit in dc.server.called("edit_original")] == (
        ["Never mind"] if tidies_up else []
    )


@pytest.mark.skipif(hasattr(discord.http, "GlobalRateLimit"), reason="a timer ends nextcord 3's")
@pytest.mark.parametrize("stoppable", [True, False])
async def test_the_bot_can_send_after_a_wait_for_the_global_limit_is_cut_short(
    dc, arta, caplog, stoppable
):
    handlers = []

    @dc.client.command()
    async def ping(context):
        handlers.append(asyncio.current_task())
        await context.send("pong")

    await start(dc, arta, stoppable=stoppable)
    dc.server.fail("message", Refusal(429, "Slow down", retry_after=600, **{"global": True}))
    dc.server.say(DC_ANA, "!ping", dc.server.general)
    await eventually(lambda: "Global rate limit has been hit" in caplog.text)
    if stoppable:
        assert (await stop(dc)).startswith("Stopped ")
    else:
        handlers[0].cancel()  # As happens to a notice that takes too long.
    dc.server.say(DC_BO, "!ping")
    assert (await dc.server.reply()).text == "pong"


async def test_a_stop_ends_wait_for(dc, arta):
    @dc.client.command()
    async def export(context):
        await dc.client.wait_for("message")
        await context.send("too late")

    await start(dc, arta, stoppable=True)
    await dc.hear(DC_ANA, "!export", dc.server.general)
    assert (await stop(dc)).startswith("Stopped ")
    dc.server.say(DC_ANA, "2026", dc.server.general)
    await handlers_end(dc)
    assert not dc.server.replies


async def test_from_another_chat_the_work_is_listed_with_the_command_that_stops_it(dc, arta):
    _, work = await running(dc, arta)
    listed = await dc.ask(DC_ANA, action="stop")
    assert work.trace == []
    handle = listed.text.split("/elsewhere action:stop code:")[1].split()[0]
    assert (await dc.ask(DC_BO, action="stop", code=handle)).text == NOTHING
    assert (await dc.ask(DC_ANA, action="stop", code=handle)).text.startswith("Stopped ")


async def test_the_answers_button_stops_the_work_with_a_new_private_reply(dc, arta):
    _, work = await running(dc, arta)
    reply = await press(dc, DC_ANA, await dc.ask(DC_ANA, dc.server.billing))
    assert (reply.text[:8], reply.ephemeral, work.trace) == ("Stopped ", True, ["cleaned up"])
    assert not dc.server.edits


async def test_somebody_elses_press_stops_nothing(dc, arta):
    _, work = await running(dc, arta)
    reply = await press(dc, DC_BO, await dc.ask(DC_ANA, dc.server.billing))
    assert (reply.text, work.trace, status_in(arta)) == (NOTHING, [], "active")


async def test_a_stale_button_does_not_stop_newer_work(dc, arta):
    handler, work = await running(dc, arta)
    answer = await dc.ask(DC_ANA)
    await press(dc, DC_ANA, answer)
    await handler.set_off(DC_ANA)
    assert (await press(dc, DC_ANA, answer)).text == NOTHING
    assert (work.trace, status_in(arta)) == (["cleaned up"], "active")


@pytest.mark.parametrize("data", ["arta:forget", "arta:stop", "arta:all x", "arta:", "arta:all ٢"])
async def test_a_forged_button_gets_the_usage_and_changes_nothing(dc, arta, data):
    _, work = await running(dc, arta)
    reply = await press(dc, DC_ANA, await dc.ask(DC_ANA, dc.server.general), data=data)
    assert reply.text == (await dc.ask(DC_ANA, action="help")).text
    assert work.trace == []


async def test_the_gates_get_a_press_as_the_command_typed_by_whoever_pressed(dc, arta):
    seen = []

    async def gate(interaction):
        options = {o["name"]: o["value"] for o in interaction.data["options"]}
        where = (interaction.user.id, interaction.channel_id, getattr(interaction, "message", None))
        seen.append((interaction.type, interaction.data["name"], options, where))
        return True

    dc.guard(gate)
    await running(dc, arta, allow=gate)
    answer = await dc.ask(DC_ANA, dc.server.billing)
    seen.clear()
    await press(dc, DC_BO, answer)
    await dc.ask(
        DC_BO, dc.server.billing, action="stop", code=answer.button("Stop").data.split()[1]
    )
    assert seen == [seen[-1]] * 4


@pytest.mark.parametrize("gate", ["allow", "the host's check"])
async def test_a_refused_press_stops_nothing_and_no_listener_sees_any_press(dc, arta, gate):
    verdicts, heard = [True, False], []

    async def decide(interaction):
        return verdicts.pop(0)

    @dc.client.event
    async def on_interaction(interaction):
        heard.append(interaction)

    if gate != "allow":
        dc.guard(decide)
    _, work = await running(dc, arta, allow=decide if gate == "allow" else None)
    reply = await press(dc, DC_ANA, await dc.ask(DC_ANA))
    assert (reply.text, work.trace, heard) == ("You cannot use this command here.", [], [])


async def test_the_library_keeps_nothing_for_artas_buttons(dc, arta, mocker):
    stored = mocker.spy(discord.ui.view.ViewStore, "add_view")
    await running(dc, arta)
    assert (await dc.ask(DC_ANA)).button("Stop")
    await dc.drain()
    assert stored.call_count == 0


async def test_without_the_command_every_press_is_the_hosts(dc, arta):
    await start(dc, arta, command=None)
    heard = asyncio.create_task(dc.client.wait_for("interaction", timeout=10))
    press_old_button(dc, DC_ANA, "arta:notify")
    assert (await heard).data["custom_id"] == "arta:notify"


async def test_more_buttons_than_a_row_holds_go_on_to_the_next(dc, arta):
    handler, _ = await running(dc, arta)
    for _ in range(6):
        await handler.set_off(DC_ANA)
    assert len((await dc.ask(DC_ANA, action="stop")).buttons) == 7


async def test_the_next_button_turns_the_page(dc, clock):
    arta = Arta(operators=["discord:900"], clock=clock)
    await start(dc, arta)
    for number in range(40):
        dc.server.say(dc.server.user(2000 + number, f"U{number}"), "hi")
    await handlers_end(dc)
    first = await dc.ask(DC_ANA, action="all")
    assert "/elsewhere page:2" in first.text
    second = await press(dc, DC_ANA, first, "Next")
    assert second.text == (await dc.ask(DC_ANA, page=2)).text != first.text


@pytest.mark.parametrize("kind", COMMANDS)
async def test_a_stopped_command_is_not_complete(dc, arta, kind):
    work = Work()
    _, handler = await with_own_error_handler(dc, arta, kind, work)
    await work.pause.reached()
    await stop(dc)
    await handlers_end(dc)
    assert (work.trace, handler.errors) == (["cleaned up"], [])


async def test_a_stop_that_waits_for_the_hosts_check_leaves_newer_work_alone(dc, arta):
    check, work = Pause(), Work()

    async def allow(interaction):
        await check()
        return True

    handler = Handler(dc, "prefix", work)
    await start(dc, arta, stoppable=True, allow=allow)
    dc.server.slash(DC_ANA, "elsewhere", dc.server.general, action="stop")
    await check.reached()
    await handler.set_off(DC_ANA)
    check.release()
    assert ((await dc.server.reply()).text.startswith("Stopped"), work.trace) == (False, [])


async def test_stop_all_stops_everything_of_the_askers(dc, arta):
    handler, work = await running(dc, arta)
    for user in (DC_ANA, DC_BO):
        await handler.set_off(user)
    await dc.ask(DC_ANA, action="stop", code="all")
    assert (work.trace, status_in(arta, human="Bo")) == (["cleaned up"] * 2, "active")


async def test_the_librarys_own_tasks_do_not_hold_up_a_stop(dc, arta):
    work = Work()

    async def body(context):
        await context.send("Sure?", view=(view := Confirm()), delete_after=600)
        async with context.typing():
            await asyncio.gather(work(), view.wait())

    await running(dc, arta, "prefix", body, work)
    dc.server.replies.clear()
    assert (await stop(dc)).startswith("Stopped ")
