"""What the releases really wrote, before they were killed, opens whole. See record.py."""

import json
import time
import zipfile

import pytest

from arta_core import Origin, Stopped, StoreUnavailable
from arta_core._model.orders import Forget, Leave
from arta_redis import _calls
from tests.chat import Chat
from tests.store.drivers.samples import RENEW, run_on
from tests.store.redis.harness import RedisHarness
from tests.store.releases.record import HERE, RELEASES, dump_redis, restore_redis
from tests.store.sqlite.harness import SqliteHarness
from tests.support import ANA, ANA_ON_DISCORD, BO, OLGA, channels, code_in

ON_REDIS = [release for release in RELEASES if "redis" in release]
WITH_TICKETS = [release for release in RELEASES if "f5658ca" not in release]
TIMES = ("started", "lastHeartbeat", "ended", "due")
PREFIX = "arta:{agent}:"


def on(releases):
    return pytest.mark.parametrize("release", releases, ids="-".join)


@pytest.fixture
def recording(release):
    return json.loads((HERE / f"{'-'.join(release)}.json").read_text())


@pytest.fixture
def clock(recording):
    """It runs on from the time of the recording."""
    later = time.time() - recording["at"]
    return lambda: time.time() - later


@pytest.fixture
def store(request, release, recording, clock, tmp_path, mocker):
    if "redis" in release:
        server = request.getfixturevalue("redis_server")
        restore_redis(server.client, recording)
        yield RedisHarness(server)
    else:
        with zipfile.ZipFile(HERE / f"{'-'.join(release)}.zip") as files:
            files.extractall(tmp_path)
        assert (tmp_path / "arta.db-wal").stat().st_size  # What it wrote is only in its log.
        mocker.patch("arta_sqlite._transaction.time").time = clock
        with SqliteHarness(tmp_path / "arta.db") as harness:
            yield harness


@pytest.fixture
def arta(connect, clock):
    return connect(clock=clock)


async def assert_shows_what_the_release_did(arta, recording):
    views = recording["shown"], (await arta.everything()).as_dict()
    then, now = (view["sessions"] + view["jobs"] for view in views)
    assert len(then) >= 8
    for old, row in zip(then, now, strict=True):
        # These are milliseconds, and the release read them through its own clock.
        times = {name: pytest.approx(old[name], abs=50) for name in TIMES if old.get(name)}
        assert {name: row[name] for name in old} == old | times


@on(RELEASES)
async def test_sessions_and_jobs_show_as_they_did(arta, recording):
    await assert_shows_what_the_release_did(arta, recording)


@on(RELEASES)
async def test_a_link_holds_and_a_pending_code_still_works(arta, recording):
    assert ANA_ON_DISCORD.channel in channels(await arta.elsewhere(ANA))
    second = code_in(await arta.answer(f"link {recording['link code']}", OLGA))
    await arta.answer(f"link {second}", BO)
    assert BO.channel in channels(await arta.elsewhere(OLGA))


@on(RELEASES)
def test_orders_are_still_there_to_be_followed(store):
    (renewed,) = run_on(store)("reader", RENEW)
    leave, forget = (order for order in renewed.orders if isinstance(order, Leave | Forget))
    assert leave.instance_id == "telegram:-2002|telegram:11||telegram:777"
    assert forget.account == "telegram:99"


@on(WITH_TICKETS)
async def test_a_stopped_ticket_stays_stopped(arta, recording):
    with pytest.raises(Stopped):
        await arta.job_from(recording["stopped"]).__aenter__()


@on(WITH_TICKETS)
async def test_pending_notices_arrive(arta, connect, clock, recording):
    bot, other_bot = Chat(arta), Chat(connect(clock=clock), via="telegram:888")
    told = dict([await bot.notice(), await bot.notice(), await other_bot.notice()])
    assert "412 files" in told["telegram:13"]
    assert "Backup" in told["telegram:14"]
    assert "/render" in told["telegram:16"]
    async with arta.job_from(recording["queued"]):
        pass
    channel, text = await bot.notice()
    assert (channel, "Digest" in text) == ("telegram:15", True)


@on(RELEASES)
async def test_forget_reaches_all_that_the_release_kept_about_people(arta, store, release):
    for number in (10, 11, 13, 14, 15, 16, 17):
        await arta.answer("forget", Origin("c:1", f"telegram:{number}", private=True))
    await arta.__aexit__()
    if "redis" in release:
        kept = json.dumps(dump_redis(store.server.client)).encode()
    else:
        kept = b"".join(path.read_bytes() for path in store.path.parent.iterdir())
    assert b"nightly" in kept
    traces = (b"telegram:-2002", b"telegram:-1001", b"412 files", b"Backup", b"/render", b"Eva")
    assert [trace for trace in traces if trace in kept] == []


@on(ON_REDIS)
async def test_redis_is_left_alone_while_an_old_process_uses_it(arta, store, recording):
    client = store.server.client
    (process,) = client.hkeys(f"{PREFIX}session:agent:nightly")
    client.set(f"{PREFIX}process:{process.decode()}", 1)
    before = [(key, value) for key, _, _, value in dump_redis(client)]
    with pytest.raises(StoreUnavailable, match="older ARTA"):
        await arta.unlink(ANA.account)
    assert [(key, value) for key, _, _, value in dump_redis(client)] == before
    client.delete(f"{PREFIX}process:{process.decode()}")
    await assert_shows_what_the_release_did(arta, recording)


@on(ON_REDIS)
async def test_an_upgrade_that_was_cut_off_is_finished_by_the_next(arta, store, recording, mocker):
    mocker.patch("arta_redis._upgrade._BATCH", 3)
    entry_of = mocker.patch("arta_redis._upgrade.entry_of", wraps=_calls.entry_of)
    entry_of.side_effect = [mocker.DEFAULT] * 4 + [MemoryError]
    with pytest.raises(StoreUnavailable):
        run_on(store)("first", RENEW)
    entry_of.side_effect = None
    await assert_shows_what_the_release_did(arta, recording)
    client = store.server.client
    assert (client.get(f"{PREFIX}version"), client.keys("*:extra:*")) == (b"2", [])
    lasting = [key for key in client.keys("*") if client.ttl(key) < 0 and b":link:" not in key]
    assert lasting == []
