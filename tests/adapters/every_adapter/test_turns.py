"""What every chat adapter owes its host."""

import asyncio
import logging
import threading

import pytest

from tests.adapters.every_adapter.driver import ANA, BO, DIRECT, GROUP
from tests.support import MARKER, eventually, statuses


async def crash(reply):
    raise TimeoutError(MARKER)


async def test_a_session_is_active_while_its_handler_runs_and_then_answered(bot, arta, gate):
    await bot.attach(arta)
    await bot.write(ANA)
    await gate.reached()
    assert statuses(arta) == ["active"]
    assert (await bot.ask(ANA)).text.startswith("Running\n")
    gate.open()
    await bot.drain()
    assert ((await bot.reply()).text, statuses(arta)[0]) == ("Yes.", "idle")
    assert "answered" in (await bot.ask(ANA)).text


async def test_a_handler_knows_its_origin_and_only_a_direct_chat_is_private(bot, arta):
    origins = []

    async def note(reply):
        origins.append(arta.origin())

    bot.handler = note
    await bot.attach(arta)
    await bot.hear(ANA, DIRECT)
    await bot.hear(BO, GROUP)
    expected = [(bot.account(ANA), True), (bot.account(BO), False)]
    assert [(origin.account, origin.private) for origin in origins] == expected
    assert origins[0].via == origins[1].via is not None


async def test_silence_is_a_stall_and_a_message_ends_it(bot, arta, clock):
    seen = []

    async def slow(reply):
        clock.now += 301
        seen.extend(statuses(arta))
        await reply("Still here.")
        seen.extend(statuses(arta))

    bot.handler = slow
    await bot.attach(arta)
    await bot.hear(ANA)
    assert seen == ["stalled", "active"]


async def test_a_download_that_reports_from_an_executor_runs_until_its_task_ends(bot, arta):
    if not bot.can_stop:
        pytest.skip("its handlers run on threads")
    loop, tasks = asyncio.get_running_loop(), []
    begin, reported, end = threading.Event(), threading.Event(), threading.Event()

    def download(reply):
        begin.wait(15)
        asyncio.run_coroutine_threadsafe(reply("10%"), loop).result(15)
        reported.set()
        end.wait(15)

    async def awaiting(reply):
        await loop.run_in_executor(None, download, reply)

    async def start_download(reply):
        tasks.append(asyncio.create_task(awaiting(reply)))

    bot.handler = start_download
    await bot.attach(arta)
    await bot.hear(ANA)
    begin.set()
    await eventually(reported.is_set)
    assert (await bot.ask(ANA)).text.startswith("Running\n")
    end.set()
    await tasks[0]
    assert "answered" in (await bot.ask(ANA)).text


async def test_an_error_fails_the_turn_and_still_reaches_the_host(bot, arta):
    bot.handler = crash
    await bot.attach(arta)
    await bot.hear(ANA)
    assert (statuses(arta), bot.errors) == (["failed"], [TimeoutError])
    assert "failed (TimeoutError)" in (await bot.ask(ANA)).text


@pytest.mark.parametrize(("addressed", "status"), [(False, "failed"), (True, "idle")])
async def test_only_an_overheard_message_leaves_a_failure_in_place(bot, arta, addressed, status):
    ignore, bot.handler = bot.handler, crash
    await bot.attach(arta)
    await bot.hear(ANA)
    bot.handler = ignore
    await bot.hear(ANA, addressed=addressed)
    assert statuses(arta) == [status]


async def test_what_track_turns_down_is_handled_without_a_session(bot, arta, gate):
    gate.open()
    await bot.attach(arta, track=bot.adapter.is_addressed)
    await bot.hear(BO, addressed=False)
    await bot.hear(ANA)
    assert ([s.account for s in arta.query()], len(gate.entered)) == ([bot.account(ANA)], 2)


async def test_a_track_that_raises_says_no_and_harms_nothing(bot, arta, gate):
    gate.open()
    await bot.attach(arta, track=lambda event: 1 / 0)
    await bot.hear(ANA)
    assert ((await bot.reply()).text, arta.query(), bot.errors) == ("Yes.", [], [])


async def test_a_departure_ends_only_that_persons_session_there(bot, arta):
    await bot.attach(arta)
    for person, place in [(ANA, DIRECT), (ANA, GROUP), (BO, GROUP)]:
        await bot.hear(person, place)
    in_direct, _, bos = (session.instance_id for session in arta.query())
    await bot.leave(ANA)
    assert [session.instance_id for session in arta.query()] == [in_direct, bos]


async def test_no_content_is_kept_logged_or_sent(bot, arta, caplog):
    caplog.set_level(logging.DEBUG)
    bot.handler = crash
    await bot.attach(arta)
    await bot.hear(ANA, text=MARKER)
    kept = [(await bot.ask(ANA, args)).text for args in ("", MARKER)]
    kept += [(await arta.everything()).as_dict(), arta.graph()]
    kept += [vars(record) for record in caplog.records if record.name.startswith("arta")]
    assert "TimeoutError" in kept[0]
    assert MARKER not in repr(kept)


async def test_a_detach_lets_a_running_turn_end_and_attach_works_again(bot, arta, gate):
    attachment = await bot.attach(arta)
    await bot.write(ANA)
    await gate.reached()
    attachment.detach()
    attachment.detach()
    gate.open()
    await bot.hear(BO)
    assert (statuses(arta), len(gate.entered)) == (["idle"], 2)
    bot.adapter.attach(bot.bot, arta)
    await bot.hear(BO)
    assert statuses(arta) == ["idle", "idle"]


async def test_a_second_attach_is_refused(bot, arta):
    await bot.attach(arta)
    with pytest.raises(RuntimeError, match=r"ARTA is attached to this \w+ already"):
        bot.adapter.attach(bot.bot, arta)


@pytest.mark.parametrize("options", [{"allow": 1}, {"track": crash}, {"stoppable": "yes"}])
async def test_a_bad_option_is_named_and_leaves_the_bot_free(bot, arta, options):
    with pytest.raises(TypeError, match=f"^{next(iter(options))}: "):
        bot.adapter.attach(bot.bot, arta, **options)
    await bot.attach(arta)


async def test_a_foreign_object_is_no_event_and_no_bot(bot, arta):
    assert (bot.adapter.origin_of(object()), bot.adapter.is_addressed(object())) == (None, False)
    with pytest.raises(TypeError, match="expected a"):
        bot.adapter.attach(object(), arta)
