"""Redis crashes, and comes back from its last snapshot."""

import pytest

from arta_core import Origin
from arta_core._arta import flush
from tests.chat import Chat
from tests.store.redis.harness import RedisHarness
from tests.support import ANA, ANA_IN_OPS, BO, MARKER, channels, eventually, speak

FORMER = Origin(f"c:{MARKER}", ANA.account, title=MARKER)


@pytest.fixture
def server(new_redis_server, tmp_path):
    with new_redis_server("--dir", str(tmp_path), "--rdbcompression", "no") as server:
        yield server


@pytest.fixture
def store(server):
    return RedisHarness(server)


def crash(server):
    server.stop()
    server.start()


def everything_in(server):
    return b"".join(key + (server.client.dump(key) or b"") for key in server.client.keys("*"))


async def complete_answer(arta, origin):
    async def ask():
        view = await arta.elsewhere(origin)
        assert ANA_IN_OPS.channel not in channels(view)  # Not even for a moment.
        return [view] if view.complete else None

    return (await eventually(ask))[0]


@pytest.mark.parametrize("verb", ["unlink", "forget"])
@pytest.mark.parametrize("survivor", ["the one that was asked", "one that heard of it"])
async def test_a_link_that_was_ended_does_not_return(connect, server, verb, survivor):
    living = connect(lease=1.5)
    await living.link(ANA.account, BO.account)
    await flush(living)
    server.client.save()
    if survivor == "the one that was asked":
        await living.answer(verb, ANA)
    else:
        async with connect() as asked:
            await asked.answer(verb, ANA)
        await flush(living)
    crash(server)
    speak(living, ANA_IN_OPS)
    await complete_answer(living, BO)
    assert server.client.keys("*:link:*") == []
    await complete_answer(connect(), BO)


async def test_a_link_that_was_read_just_before_it_was_ended_again_does_not_count(connect, mocker):
    living = connect(lease=600)
    await living.link(ANA.account, BO.account)
    await flush(living)
    people, get = living._questions.people, living._backend.get
    stale = await get([f"link:{BO.account}"])
    await living.unlink(ANA.account)

    async def overtaken(names):
        mocker.stop(late)
        living._backend._replica.lease.resets += 1
        await people._unlink_again_soon()
        return stale

    late = mocker.patch.object(living._backend, "get", side_effect=overtaken)
    assert await people.person(BO.account) == {BO.account}


async def test_an_idle_process_ends_the_link_again_without_being_asked_anything(connect, server):
    living = connect(lease=600)
    await living.link(ANA.account, BO.account)
    await flush(living)
    server.client.save()
    await living.unlink(ANA.account)
    crash(server)
    await eventually(lambda: not server.client.keys("*:link:*"))


async def test_a_link_that_was_made_again_stays(connect, server):
    living = connect(lease=1.5)
    await living.link(ANA.account, BO.account)
    await living.answer("forget", ANA)
    await living.link(ANA.account, BO.account)
    speak(living, ANA_IN_OPS)
    await flush(living)
    server.client.save()
    await flush(living)
    crash(server)

    async def is_whole():
        return (await living.elsewhere(BO)).complete

    await eventually(is_whole)
    assert channels(await connect().elsewhere(BO)) == [ANA_IN_OPS.channel]


async def test_rows_orders_and_requests_that_were_forgotten_do_not_return(connect, server):
    async with connect() as gone:
        speak(gone, FORMER, ANA_IN_OPS)
        await flush(gone)
        gone.leave(FORMER.instance_id)
        with gone.job(MARKER, origin=ANA, notify=True):
            pass
    living = connect(lease=1.5)
    await flush(living)
    server.client.save()
    await living.answer("forget", ANA)
    assert MARKER.encode() not in everything_in(server)
    crash(server)
    await complete_answer(living, ANA)
    await eventually(lambda: MARKER.encode() not in everything_in(server))
    await eventually(lambda: not server.client.keys("*notice*"), patience=3)
    with living.job("Later", origin=BO, notify=True):
        pass
    assert (await Chat(living).notice())[0] == BO.channel


async def test_a_departure_that_a_forget_overtakes_is_not_stored_after_it(connect, server):
    arta = connect()
    speak(arta, FORMER)
    await flush(arta)
    server.stop()
    arta.leave(FORMER.instance_id)
    await arta.answer("forget", ANA)
    server.start()
    await flush(arta)
    assert MARKER.encode() not in everything_in(server)
    assert b'"order":"forget"' in everything_in(server)
