"""A healthy server 20 ms away. One round trip for each call would fail every test here."""

import asyncio

from arta_core._arta import flush
from tests.support import ANA, ANA_IN_OPS, BO, Pause, adapter_for, channels, eventually, speak


async def test_many_questions_at_once_are_all_complete(connect, far):
    async with connect() as writer:
        speak(writer, ANA_IN_OPS)
    views = await asyncio.gather(*(far.elsewhere(ANA) for _ in range(200)))
    assert {(view.complete, *channels(view)) for view in views} == {(True, ANA_IN_OPS.channel)}


async def test_many_keyed_jobs_at_once_all_run(far, redis_server):
    pause = Pause()

    async def export(number):
        async with far.job("Export", key=str(number)):
            await pause()

    running = asyncio.gather(*map(export, range(200)))
    await eventually(lambda: len(redis_server.client.keys("*}:key:*")) == 200)
    pause.release()
    await running
    assert redis_server.client.keys("*}:key:*") == []


async def test_a_reset_connection_goes_unnoticed(far, relay, caplog):
    await flush(far)
    relay.reset()
    assert ((await far.elsewhere(ANA)).complete, caplog.records) == (True, [])


async def test_an_order_given_while_the_connections_were_reset_arrives(connect, redis_server):
    arta = connect(lease=600)  # So that no renewal brings the order.
    speak(arta, ANA)
    await flush(arta)
    await eventually(lambda: redis_server.client.info("clients")["blocked_clients"])
    redis_server.client.client_kill_filter(_type="normal", skipme=True)
    await connect().answer("forget", ANA)
    await eventually(lambda: not arta.query())


async def test_an_idle_process_only_renews_its_lease_and_waits(connect, redis_server):
    client, arta = redis_server.client, connect(lease=1.2)
    await flush(arta)
    (lease,) = client.keys("*}:process:*")
    await eventually(lambda: client.info("clients")["blocked_clients"])
    renewals, requests = int(client.get(lease)), redis_server.requests()
    await eventually(lambda: int(client.get(lease)) >= renewals + 2)
    assert redis_server.requests() - requests <= int(client.get(lease)) + 1 - renewals <= 4


async def test_a_departure_from_a_server_is_announced_only_where_it_meets_a_row(
    connect, redis_server
):
    server = [ANA_IN_OPS.channel, *(f"discord:{number}" for number in range(300))]
    worker, bot = connect(), connect()
    speak(worker, ANA_IN_OPS)
    await flush(worker)
    for account in (BO.account, ANA.account):
        adapter_for(bot).end_sessions(server, via=ANA.via, account=account)
    await flush(bot)
    ((_, fields),) = redis_server.client.xrange("arta:{agent}:orders")
    assert b'"channels":["telegram:-1001"]' in next(iter(fields.values()))
    await eventually(lambda: not worker.query())
