"""What is forgotten leaves the disk."""

import asyncio
import random

import pytest

from arta_core import Origin
from arta_core._arta import flush
from tests.store.sqlite.harness import contents
from tests.support import ANA, BO, MARKER, eventually, speak

SECRET = Origin(f"c:{MARKER}", ANA.account, human=MARKER, title=MARKER)


@pytest.fixture
def on_disk(store):
    return lambda: b"".join(contents(store.path.parent).values())


@pytest.fixture(autouse=True)
def _no_pause(mocker):
    mocker.patch("arta_sqlite._store._LEAST_PAUSE", 0)
    mocker.patch("arta_sqlite._store._PAUSE_FACTOR", 0)


async def test_forget_erases_every_processs_rows_while_they_go_on(connect, on_disk):
    async with connect() as gone:
        with gone.job(MARKER, origin=SECRET):
            pass
    living, asked = connect(), connect()
    speak(living, SECRET, BO)
    await asked.link(ANA.account, f"discord:{MARKER}")
    await flush(living)
    assert MARKER.encode() in on_disk()
    await asked.answer("forget", ANA)
    await eventually(lambda: MARKER.encode() not in on_disk())
    assert BO.channel.encode() in on_disk()


async def test_forget_leaves_no_trace_of_a_group_that_the_person_had_left(connect, on_disk):
    arta = connect()
    speak(arta, SECRET)
    await flush(arta)
    arta.leave(SECRET.instance_id)
    await flush(arta)
    assert MARKER.encode() in on_disk()
    await arta.answer("forget", ANA)
    await eventually(lambda: MARKER.encode() not in on_disk())


async def test_no_copy_stays_where_an_entry_was_before_it_moved(connect, store, on_disk):
    people = [Origin(f"c:{MARKER}{n}|", f"a:{n}") for n in range(600)]
    random.Random(2).shuffle(people)
    async with connect() as arta:
        speak(arta, *people)
        await flush(arta)
        for start in range(0, 500, 20):
            await asyncio.gather(
                *(arta.answer("forget", one) for one in people[start : start + 20])
            )
    left = on_disk()
    assert [one for one in people if one.channel.encode() in left] == people[500:]
    assert store.sql("PRAGMA freelist_count") == [(0,)]
