"""What is in Redis, and for how long."""

import re
import time

import pytest

from arta_core import Origin, StoreUnavailable
from arta_core._arta import flush
from arta_core._store.backend import Value
from arta_core._store.driver import Swap
from tests.store.drivers.samples import run_on
from tests.support import ANA, ANA_IN_OPS, BO, MARKER, ROOT, channels, code_in, eventually, speak

PREFIX = "arta:{agent}:"


def names(server):
    return {key.decode().removeprefix(PREFIX) for key in server.client.keys("*")}


@pytest.fixture
async def code(connect, redis_server):
    """Make the store hold some of everything, and give the link code that is pending."""
    arta = connect(idle_ttl=None)
    redis_server.client.config_set("rdbcompression", "no")
    await arta.link(BO.account, "irc:1")
    await arta.answer(f"link {MARKER}", BO)
    await arta.answer("forget", Origin("c", "irc:2"))
    with pytest.raises(ValueError, match=MARKER), arta.job("Failing"):
        raise ValueError(MARKER)
    job = arta.job("Export", key=MARKER, origin=ANA)
    await job.__aenter__()
    pending = code_in(await arta.answer("link", ANA))
    await flush(arta)
    yield pending
    await job.__aexit__(None, None, None)


async def test_a_dump_holds_no_job_key_link_code_or_message(code, redis_server):
    client = redis_server.client
    dump = b"".join(key + client.dump(key) for key in client.keys("*")).lower()
    assert b"export" in dump
    for secret in (MARKER, code, code.replace("-", "")):
        assert secret.lower().encode() not in dump


async def test_every_kind_of_key_is_in_the_docs(code, redis_server):
    page = (ROOT / "docs" / "store-format.md").read_text()
    kinds = {name.partition(":")[0] for name in names(redis_server)}
    assert len(kinds) >= 15
    assert [kind for kind in kinds if not re.search(f"`{kind}[:`]", page)] == []


async def test_every_key_but_a_link_expires(code, redis_server):
    lasting = {name for name in names(redis_server) if redis_server.client.ttl(PREFIX + name) < 0}
    assert lasting == {"link:telegram:11", "link:irc:1"}


async def test_once_everything_has_expired_only_links_are_left(connect, redis_server):
    async with connect(idle_ttl=0.5, lease=0.2) as arta:
        await arta.link(ANA.account, BO.account)
        speak(arta, ANA, ANA_IN_OPS)
        arta.register("a", "c")
        await flush(arta)
        arta.leave("a")
    await eventually(lambda: names(redis_server) == {"link:telegram:10", "link:telegram:11"})


async def test_indexes_shed_a_dead_processs_rows_while_a_registered_session_lives_on(
    connect, redis_server
):
    living = connect(idle_ttl=0.5, lease=0.3)
    async with living:
        living.register("kept", ANA_IN_OPS.channel, account=ANA.account)
    async with connect(idle_ttl=2) as gone:
        speak(gone, *(in_topic(n) for n in range(50)))
    indexes = ("all", "due", f"account:{ANA.account}", f"channel:{ANA_IN_OPS.channel}")
    await eventually(
        lambda: [redis_server.client.zcard(PREFIX + index) for index in indexes] == [1] * 4
    )
    assert [session.instance_id for session in (await connect().everything()).sessions] == ["kept"]


def in_topic(number):
    return Origin(ANA_IN_OPS.channel, ANA.account, thread=str(number))


async def test_a_question_scans_nothing(connect, redis_server):
    arta = connect()
    speak(arta, ANA_IN_OPS)
    await flush(arta)
    assert channels(await connect().elsewhere(ANA)) == [ANA_IN_OPS.channel]
    assert not {"cmdstat_keys", "cmdstat_scan"} & set(redis_server.client.info("commandstats"))


@pytest.mark.parametrize(
    "rubbish", [b"\xff", b"{}", b"5", b'["telegram:10","c",1,null]', b"[" * 10**5, None]
)
async def test_a_corrupt_row_is_skipped(connect, redis_server, rubbish):
    async with connect() as writer:
        speak(writer, ANA_IN_OPS, ANA)
    key = f"{PREFIX}session:agent:{ANA.instance_id}"
    if rubbish is None:
        redis_server.client.set(key, "not a hash")
    else:
        redis_server.client.hset(key, redis_server.client.hkeys(key)[0], rubbish)
    redis_server.client.set(f"{PREFIX}link:{ANA.account}", rubbish or "")
    reader = connect()
    for view in (await reader.everything(), await reader.elsewhere(ANA)):
        assert (channels(view), view.here, view.complete) == ([ANA_IN_OPS.channel], None, True)
    speak(reader, ANA)
    assert len((await reader.everything()).sessions) == 2


async def test_a_newer_format_is_left_alone(connect, redis_server, caplog):
    redis_server.client.set(f"{PREFIX}version", 3)
    arta = connect()
    speak(arta, ANA)
    with pytest.raises(StoreUnavailable, match="newer format"):
        await arta.link(ANA.account, BO.account)
    assert not (await arta.elsewhere(ANA)).complete
    assert (names(redis_server), caplog.text.count("newer format")) == ({"version"}, 1)


async def test_a_forget_stays_for_as_long_as_an_absent_process_could_hold_an_outcome(
    connect, redis_server
):
    async with connect(idle_ttl=1, lease=1) as arta:
        with arta.job("Export", origin=ANA):
            pass
        await flush(arta)
        await arta.answer("forget", ANA)
    assert redis_server.client.ttl(f"{PREFIX}orders") > 23 * 3600


async def test_forget_reaches_rows_from_before_the_servers_clock_was_set_back(
    connect, redis_server
):
    async with connect(clock=lambda: time.time() + 60) as before_the_step:
        speak(before_the_step, ANA_IN_OPS)
    arta = connect()
    assert channels(await arta.elsewhere(ANA)) == [ANA_IN_OPS.channel]
    await arta.answer("forget", ANA)
    assert not await arta.elsewhere(ANA)


async def test_after_a_forget_a_dump_holds_no_group_that_the_person_had_left(connect, redis_server):
    arta, client, group = connect(), redis_server.client, Origin(f"c:{MARKER}", ANA.account)
    client.config_set("rdbcompression", "no")
    speak(arta, group, BO)
    arta.leave(BO.instance_id)
    arta.leave(group.instance_id)
    await flush(arta)
    assert MARKER.encode() in client.dump(f"{PREFIX}orders")
    await arta.answer("forget", ANA)
    assert MARKER.encode() not in b"".join(key + client.dump(key) for key in client.keys("*"))
    assert client.xlen(f"{PREFIX}orders") == 2


def test_a_group_leaves_nothing_behind(store, redis_server):
    run_on(store)("me", Swap({}, {"a/b/1": Value("", 60)}), Swap({}, {"a/b/1": None}))
    assert names(redis_server) == {"version"}
