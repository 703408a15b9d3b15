import asyncio
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from arta_core import AlreadyRunning, Origin


async def test_eight_threads_leave_the_registry_consistent_and_nothing_running(new_arta, request):
    interval = sys.getswitchinterval()
    request.addfinalizer(lambda: sys.setswitchinterval(interval))
    sys.setswitchinterval(1e-5)
    arta = new_arta(max_sessions=20)

    async def work(dice):
        for _ in range(150):
            origin = Origin(f"c:{dice.randrange(8)}", f"a:{dice.randrange(5)}", private=True)
            with arta.turn(origin, task="work"), suppress(AlreadyRunning):
                async with arta.job("Job", key=str(dice.randrange(4))) as job:
                    job.progress(1)
                    view = await arta.elsewhere()
                    assert view.here.status == "active"
                    assert {row.account for row in (*view.sessions, *view.jobs)} == {origin.account}
            await arta.answer(dice.choice(["", "forget", "help"]), origin)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda seed: asyncio.run(work(random.Random(seed))), range(8)))

    sessions, everything = arta.query(), await arta.everything()
    assert 0 < len(sessions) <= 20
    assert {session.status for session in sessions} == {"idle"}
    assert {job.status for job in everything.jobs} <= {"done"}
    assert (
        sum(len(arta.query_by_channel(f"c:{n}")) for n in range(8))
        == len(sessions)
        == len(everything.sessions)
    )
    for key in range(4):
        async with arta.job("Every key is free", key=str(key)):
            pass
