"""A store that is gone, hangs, or comes back with less than it had."""

import asyncio

import pytest

from arta_core import AlreadyRunning, Origin, StoreUnavailable
from arta_core._arta import flush
from tests.support import ANA, ANA_IN_OPS, BO, channels, code_in, eventually, speak


@pytest.fixture
def end_outage(store):
    """Begin an outage before anything connects, and give the function that ends it."""
    begin, end = store.outage("gone")
    begin()
    return end


async def comes_back(caplog):
    await eventually(lambda: "is back" in caplog.text)


async def test_an_answer_comes_from_this_process_and_says_so(connect, outage):
    (begin, end), arta = outage, connect()
    await flush(arta)
    begin()
    speak(arta, ANA_IN_OPS)
    reply, prompt = await arta.answer("", ANA), (await arta.elsewhere(BO)).as_prompt()
    end()
    assert "Telegram Ops" in reply
    assert reply.endswith(
        "may be incomplete: the shared store did not answer, or has just restarted."
    )
    assert "incomplete" in prompt


@pytest.mark.parametrize(
    ("command", "words"), [("forget", "not done everywhere"), ("link", "try again")]
)
async def test_a_command_does_not_claim_what_the_store_missed(connect, end_outage, command, words):
    assert words in await connect().answer(command, ANA)


async def test_a_link_is_refused(connect, end_outage):
    with pytest.raises(StoreUnavailable):
        await connect().link(ANA.account, BO.account)


async def test_a_job_without_a_key_runs(connect, end_outage):
    arta = connect()
    async with arta.job("Export", origin=ANA):
        pass
    assert [job.status for job in (await arta.elsewhere(ANA)).jobs] == ["done"]


async def test_a_refused_claim_holds_nothing_afterwards(connect, outage, caplog):
    (begin, end), arta = outage, connect()
    await flush(arta)
    begin()
    with pytest.raises(StoreUnavailable):
        await arta.job("Export", key="k").__aenter__()
    end()
    await comes_back(caplog)
    await flush(arta)
    async with connect().job("Export", key="k"):
        pass


async def test_running_work_and_its_key_return(connect, outage, caplog):
    (begin, end), arta = outage, connect()
    async with arta.job("Export", key="held", origin=ANA):
        await flush(arta)
        begin()
        speak(arta, ANA_IN_OPS)
        await eventually(lambda: caplog.records)
        end()
        await comes_back(caplog)
        await flush(arta)
        view = await connect().elsewhere(ANA)
        assert (channels(view), view.jobs[0].status) == ([ANA_IN_OPS.channel], "running")
        with pytest.raises(AlreadyRunning):
            await connect().job("Again", key="held").__aenter__()


async def test_the_log_gets_one_line_for_the_loss_and_one_for_the_return(
    connect, store, end_outage, caplog
):
    arta = connect()
    for _ in range(3):
        assert not (await arta.elsewhere(ANA)).complete
    end_outage()
    await comes_back(caplog)
    assert [record.name for record in caplog.records] == [store.logger] * 2


async def test_what_waits_for_the_store_is_bounded(connect, end_outage):
    arta = connect(max_sessions=50)
    speak(arta, *(Origin(f"c:{n}", f"a:{n}") for n in range(5000)))
    assert arta._backend._replica.backlog() == 50
    end_outage()
    await flush(arta)
    assert len((await connect().everything()).sessions) == 50


async def test_leaving_never_raises_and_a_job_ends_as_it_did(connect, outage):
    (begin, end), arta = outage, connect()
    async with arta, arta.job("Export", key="k", origin=ANA):
        begin()
    assert [job.status for job in (await arta.elsewhere(ANA)).jobs] == ["done"]
    end()


async def test_leaving_with_unwritten_rows_warns_once_with_their_count(connect, end_outage, caplog):
    arta = connect()
    speak(arta, ANA, BO, ANA_IN_OPS)
    for _ in range(2):
        async with arta:
            pass
    assert caplog.text.count("has not taken") == caplog.text.count("has not taken 3 changes") == 1


async def test_an_old_copy_does_not_bring_back_running_work(connect, store):
    arta = connect()
    with arta.job("Export", origin=ANA):
        await flush(arta)
        restore = store.copy()
    await arta.answer("forget", ANA)
    await flush(arta)
    restore()
    await flush(arta)
    assert not await connect().elsewhere(ANA)


async def test_a_code_typed_in_a_group_during_an_outage_is_void_after_it(connect, store, caplog):
    (begin, end), arta = store.outage("hanging"), connect()
    code = code_in(await arta.answer("link", ANA))
    begin()
    speak(arta, BO)
    await eventually(lambda: caplog.records)
    assert "no longer works" in await arta.answer(f"link {code}", ANA_IN_OPS)
    end()
    await comes_back(caplog)
    assert "wrong" in await arta.answer(f"link {code}", BO)


async def test_a_blocked_event_loop_is_not_taken_for_an_outage(connect, mocker):
    arta, loop = connect(), asyncio.get_running_loop()
    await flush(arta)
    asking = asyncio.create_task(arta.elsewhere(ANA))
    await asyncio.sleep(0)
    mocker.patch.object(loop, "time", lambda real=loop.time: real() + 5)
    assert (await asking).complete
