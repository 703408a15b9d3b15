"""Format 2, pinned. Users' servers hold it, so a change to what is here needs a new version."""

import pytest

from arta_core import AlreadyRunning
from arta_core._store.codec import encode_order, encode_row
from arta_core._store.driver import Announce, Delete, Listing, Read, Write
from tests.store.drivers.samples import JOB, OFFSET, ORDERS, RENEW, SESSION, run_on
from tests.support import ANA, BO, speak

PREFIX = b"arta:{agent}:"
LINK = b'["telegram:10", "telegram:11"]'
KEY_OF_EXPORT = b"key:d46aee08cc49f6d1eb41800c1d6bab4506c960c700cff0efffe490d7cb1de5e3"


@pytest.fixture
def arta(connect):
    return connect()


@pytest.fixture
def raw(redis_server):
    return redis_server.client


@pytest.fixture
def run(store):
    return run_on(store)


def scores(raw, index):
    return dict(raw.zrange(PREFIX + index, 0, -1, withscores=True))


async def only_job(arta):
    (job,) = (await arta.everything()).jobs
    return job


def test_a_row_is_filed_under_its_process_as_a_head_and_the_row(run, raw):
    run("me", Write([(JOB, 60)], []))
    head = (
        b'["telegram:10","telegram:-1001",1799999995.0,5000000000000,1000000000000,'
        b'["shared:telegram:-1001","handle:J1"]]'
    )
    assert raw.hgetall(PREFIX + b"job:j1") == {
        b"me": head + b"\n" + encode_row(JOB, OFFSET).encode()
    }
    assert raw.get(PREFIX + b"version") == b"2"


def test_a_row_is_listed_by_its_milliseconds_and_its_urgency(run, raw):
    run("me", Write([(SESSION, 60)], []))
    for index in (b"all", b"account:telegram:10", b"channel:telegram:-1001", b"handle:T1"):
        assert scores(raw, index) == {b"session:agent:chat": 6_799_999_990_500}
    assert list(scores(raw, b"due")) == [b"session:agent:chat\xfftelegram:10\xfftelegram:-1001"]


@pytest.mark.parametrize("row", [SESSION, JOB], ids=["session", "job"])
def test_a_deleted_row_leaves_no_index(run, raw, row):
    _, found = run("me", Write([(row, 60)], []), Read([Listing("all")], limit=1))
    run("other", Delete(found.listed))
    assert raw.keys("*") == [PREFIX + b"version"]


def test_a_lease_and_an_order_are_filed_under_their_process(run, raw):
    run("me", RENEW, Announce(ORDERS[:1], keep=60, longest=60))
    ((_, fields),) = raw.xrange(PREFIX + b"orders")
    assert fields == {b"me": encode_order(ORDERS[0], OFFSET).encode()}
    assert 0 < raw.pttl(PREFIX + b"process:me") <= 15_000


async def test_the_namespace_and_the_agent_are_percent_encoded(connect, raw):
    async with connect("my:bot", "a {b}/ñ") as arta:
        arta.register("x:y", "cron")
    assert raw.exists(b"arta:{a%20%7Bb%7D%2F%C3%B1}:session:my%3Abot:x:y")


async def test_a_link_is_written(arta, raw):
    await arta.link(ANA.account, BO.account)
    assert raw.mget(PREFIX + b"link:telegram:10", PREFIX + b"link:telegram:11") == [LINK, LINK]


async def test_a_link_is_read(arta, raw):
    raw.mset({PREFIX + b"link:telegram:10": LINK, PREFIX + b"link:telegram:11": LINK})
    speak(arta, BO)
    assert [session.account for session in (await arta.elsewhere(ANA)).sessions] == [BO.account]


async def test_a_job_key_is_written(arta, raw):
    async with arta.job("Export", key="export"):
        assert raw.get(PREFIX + KEY_OF_EXPORT) == (await only_job(arta)).id.encode()


async def test_a_job_key_is_read(arta, raw):
    raw.set(PREFIX + KEY_OF_EXPORT, b"JOB_ID")
    with pytest.raises(AlreadyRunning):
        async with arta.job("Export", key="export"):
            pass
