"""`arta stop`, and stopping the responder."""

import asyncio
from contextlib import suppress

import pytest
from pydantic import SecretStr

from arta_core import Stopped
from arta_core._operator import flush
from tests.hosts import TG_ANA
from tests.processes import assert_one_line
from tests.support import ANA, UNSTOPPABLE, Pause, eventually, statuses


@pytest.fixture
async def start_job(host):
    """Run a job that waits for ever, and return it. *on_stop* runs inside its block."""
    tasks = []

    async def start(on_stop=None, **options):
        job, pause = host.job("Export", origin=ANA, **options), Pause()

        async def run():
            with suppress(Stopped, KeyError):
                async with job:
                    try:
                        await pause()
                    finally:
                        if on_stop:
                            await on_stop()

        tasks.append(asyncio.create_task(run()))
        await pause.reached()
        await flush(host)
        return job

    yield start
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)


async def job_statuses(arta):
    return [job.status for job in (await arta.everything()).jobs]


@pytest.mark.parametrize("length", [8, 32])
async def test_a_job_is_stopped_by_its_id_or_the_start_of_it(
    command, store, host, start_job, length
):
    job, other = await start_job(stoppable=True), await start_job(stoppable=True)
    assert await command("stop", job.id[:length], **store) == (0, 'Stopped "Export".\n', "")
    assert (job.stopping, other.stopping) == (True, False)
    assert await job_statuses(host) == ["running", "cancelled"]


async def test_a_queued_job_is_cancelled_and_never_starts(command, store, host):
    job = host.job("Export", origin=ANA)
    ticket = job.set_queued()
    await flush(host)
    result = await command("stop", job.id[:8], **store)
    assert result == (0, 'Cancelled "Export", which was queued.\n', "")
    with pytest.raises(Stopped):
        await host.job_from(ticket).__aenter__()


async def test_a_job_that_is_not_stoppable_goes_on(command, store, start_job):
    job = await start_job()
    assert_one_line(await command("stop", job.id, **store), 1, "goes on", "stoppable")
    assert not job.stopping


async def test_a_job_that_lingers_is_not_called_stopped(command, store, start_job, mocker):
    mocker.patch("arta_bot._ps._PATIENCE", 0)
    lingering = Pause()
    job = await start_job(lingering, stoppable=True)
    result = await command("stop", job.id, **store)
    await lingering.reached()  # Else the fixture's cancel could be the one that it lingers after.
    assert_one_line(result, 1, "has not ended yet")
    assert result.out == ""


async def test_a_job_that_fails_on_the_way_out_is_not_called_stopped(command, store, start_job):
    async def crash():
        raise KeyError

    job = await start_job(crash, stoppable=True)
    assert_one_line(await command("stop", job.id, **store), 1, "not by this stop: failed")


async def test_a_finished_job_is_not_called_stopped(command, store, host):
    with host.job("Export", origin=ANA, stoppable=True) as job:
        pass
    await flush(host)
    assert_one_line(await command("stop", job.id, **store), 1, "has ended already: done")


async def test_an_unknown_id_or_too_short_a_start_stops_nothing(command, store, start_job):
    job = await start_job(stoppable=True)
    for name in ("z" * 32, job.id[:7]):
        assert_one_line(await command("stop", name, **store), 1, "no unfinished work", "namespace")
    assert not job.stopping


async def test_the_responder_is_stopped_by_the_id_that_ps_shows(command, file, start_bot, telegram):
    pause = Pause()
    await flush(
        arta := await start_bot(
            pause, arta_stoppable=True, arta_store=SecretStr(file["ARTA_STORE"])
        )
    )
    telegram.say(TG_ANA, "hi")
    await pause.reached()
    await flush(arta)
    result = await command("stop", (await command("ps", **file)).out.split()[-1], **file)
    assert result == (0, 'Stopped "text message" in Telegram direct chat.\n', "")
    assert arta.stats()["turns"] == {"done": 0, "failed": 0, "stopped": 1}


@pytest.mark.parametrize("work", ["turn", "job"])
async def test_a_stopped_responder_is_no_failure_and_gets_no_apology(start_bot, side, caplog, work):
    pause = Pause()

    async def respond(text, arta):
        if text == "slow" and work == "job":
            async with arta.job("Export", stoppable=True):
                await pause()
        elif text == "slow":
            await pause()
        return text

    arta = await start_bot(respond, arta_stoppable=work == "turn")
    side.server.say(side.ana, "slow")
    await pause.reached()
    assert (await side.ask_to("stop")).startswith("Stopped ")
    await eventually(lambda: statuses(arta) == ["idle"])
    side.server.say(side.ana, "next")
    assert (await side.server.reply()).text == "next"
    assert (arta.stats()["turns"]["failed"], "raised" in caplog.text) == (0, False)


async def test_by_default_the_responder_cannot_be_stopped(start_bot, side):
    pause = Pause()
    await start_bot(pause)
    side.server.say(side.ana, "slow")
    await pause.reached()
    assert await side.ask_to("stop") == UNSTOPPABLE
