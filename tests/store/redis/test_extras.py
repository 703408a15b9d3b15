"""What format 1 has gained since version 0.1.0, byte for byte."""

import pytest

from arta_core._model.orders import Look, Start, Stop
from arta_core._model.rows import Contact, JobRow, SessionRow, TurnRow
from arta_core._model.status import Phase
from arta_core._store.driver import Client, Delete, Listing, Read, Write, key_of
from arta_redis._driver import RedisDriver
from arta_redis._orders import decode_order, encode_order
from arta_redis._rows import decode_row, encode_row

COMMON = {
    "agent": "agent",
    "id": "x",
    "channel": "c",
    "account": "a:1",
    "human": "Ana",
    "title": None,
    "thread": None,
    "direct": False,
    "started": 1,
    "last": 2,
    "expires": 9,
    "stalls": None,
    "held": True,
    "since": 3,
    "inferred": True,
    "stopped": True,
}
SESSION = SessionRow(
    **COMMON,
    via=None,
    task="photo",
    status="waiting",
    phase=Phase.WAITING,
    answered=4,
    step="approval",
    error="KeyError",
    contact=Contact.OVERHEARD,
    job="j",
    turns=(TurnRow("H1", "photo", True, "j"),),
)
JOB = JobRow(
    **COMMON,
    label="Export",
    status="queued",
    phase=Phase.QUEUED,
    done=None,
    total=5,
    step=None,
    error=None,
    note="n",
    due=5,
    shared=True,
    stoppable=True,
    ticketed=True,
    handle="H2",
    finishes=6,
    finishes_known_until=7,
)
SESSION_TEXTS = (
    '["a:1","c",2000000,250000000000000000,1000000,9000000,true,"agent","x","Ana",null,null,false,'
    '"photo","waiting",null,3000000]',
    '{"last":2000000,"step":"approval","error":"KeyError","inferred":true,"stopped":true,'
    '"answered":4000000,"contact":"overheard","job":"j","turns":[["H1","photo",true,"j"]],'
    '"phase":"waiting","boosts":[5000000000000,1000000000000],"indexes":["handle:H1"]}',
)
JOB_TEXTS = (
    '["a:1","c",2000000,250000000000000000,1000000,9000000,true,"agent","x","Ana",null,null,false,'
    '"Export","queued",null,5,null,null]',
    '{"last":2000000,"since":3000000,"inferred":true,"stopped":true,"note":"n","due":5000000,'
    '"shared":true,"stoppable":true,"ticketed":true,"handle":"H2","finishes":6000000,'
    '"finishes_known_until":7000000,"phase":"queued","boosts":[500000000000,500000000000],'
    '"indexes":["shared:c","handle:H2"]}',
)
ROWS = [("session:agent:x", SESSION, SESSION_TEXTS), ("job:x", JOB, JOB_TEXTS)]


@pytest.fixture
def driver(redis_server):
    driver = RedisDriver(redis_server.url, Client("agent", "me", 15))
    yield driver
    driver.close()


@pytest.mark.parametrize("row", [SESSION, JOB], ids=["session", "job"])
def test_the_samples_here_set_every_newer_field(row):
    assert [
        name for name, unset in row._field_defaults.items() if getattr(row, name) == unset
    ] == []


@pytest.mark.parametrize(("key", "row", "texts"), ROWS, ids=["session", "job"])
def test_a_row_is_written_and_read(driver, redis_server, key, row, texts):
    _, found = driver.run([Write([(row, 60)], []), Read(keys=[key_of(row)])], 0)
    stored = [redis_server.client.hget(f"arta:{{agent}}:{k}", "me") for k in (key, f"extra:{key}")]
    assert tuple(text.decode() for text in stored) == texts
    assert [one.row for one in found.named] == [row]


@pytest.mark.parametrize("row", [SESSION, JOB], ids=["session", "job"])
def test_a_deleted_row_leaves_no_extra_and_no_index(driver, redis_server, row):
    _, found = driver.run([Write([(row, 60)], []), Read([Listing("all")], limit=1)], 0)
    driver.run([Delete(found.listed)], 0)
    assert redis_server.client.keys("*") == [b"arta:{agent}:version"]


def test_a_handle_goes_with_its_turn(driver, redis_server):
    driver.run([Write([(SESSION, 60)], []), Write([(SESSION._replace(turns=()), 60)], [])], 0)
    assert redis_server.client.keys("*handle*") == []


def test_an_unknown_field_is_ignored():
    line, extra = JOB_TEXTS
    assert decode_row("job:x", line[:-1] + ",1]", extra[:-1] + ',"colour":1}', 0) == JOB


def test_a_field_that_cannot_be_read_keeps_its_default():
    line, extra = SESSION_TEXTS
    row = decode_row("session:agent:x", line, extra.replace("overheard", "newer"), 0)
    assert row == SESSION._replace(contact=Contact.HANDLED)


@pytest.mark.parametrize("extra", ["[", "5", "{}", '{"last":1,"note":"of an earlier row"}'])
def test_an_extra_that_does_not_fit_is_ignored(extra):
    done = JOB._replace(phase=Phase.ENDED, status="done")
    row = decode_row("job:x", encode_row(done, 60, 0).line, extra, 0)
    assert (row.status, row.note) == ("done", None)


@pytest.mark.parametrize(
    ("order", "text"),
    [
        (Stop(5, "H1"), '{"at":5000000,"kind":"stop","handle":"H1"}'),
        (Start(5, "j", "H1"), '{"at":5000000,"kind":"start","job":"j","handle":"H1"}'),
        (Look(5, "a/1"), '{"at":5000000,"kind":"look","name":"a/1"}'),
    ],
)
def test_a_newer_order_is_written_and_read(order, text):
    assert (encode_order(order, 0), decode_order(text.encode())) == (text, order)


@pytest.mark.parametrize(
    "text",
    [
        b"\xff",
        b"[]",
        b'{"at":"now"}',
        b'{"at":1}',
        b'{"at":1,"forget":true,"account":["a:1"]}',
        b'{"at":1,"kind":"newer","forget":true,"account":"a:1"}',
    ],
)
def test_an_order_that_is_corrupt_or_unknown_is_skipped(text):
    assert decode_order(text) is None
