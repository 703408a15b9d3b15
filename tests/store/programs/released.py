"""Runs on the code of a release, for tests/store/releases/record.py.

`write` stores some of everything, and is then killed. `read` prints what the release makes of it.
"""

import asyncio
import json
import os
import signal
import sys
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from arta_core import Arta, Origin

place, task = sys.argv[1:]
if place.startswith("redis:"):
    from arta_redis import RedisStore as Store
else:
    from arta_sqlite import SqliteStore as Store

arta = Arta("agent", store=Store(place, lease=1))
HAS_TICKETS = hasattr(arta, "job_from")  # And stop, waits and notices, which came with them.


def person(number, name, **more):
    chat = f"telegram:{number}"
    return Origin(chat, chat, human=name, private=True, via="telegram:777", **more)


ANA, BO, CY, DI = person(10, "Ana"), person(11, "Bo"), person(13, "Cy"), person(14, "Di")
EVA, FAY, GUS = person(15, "Eva"), person(16, "Fay"), person(17, "Gus")
IN_TOPIC = Origin("telegram:-1001", ANA.account, human="Añ😀", title="Ops", thread="7")
ON_DISCORD = Origin("discord:5001", "discord:900", human="Ana", title="#general")
GONE = Origin("telegram:-2002", BO.account, human="Bo", title="Former", via="telegram:777")


async def stay_in(block, inside=lambda entered: None):
    entered = asyncio.Event()

    async def stay():
        async with block() as value:
            inside(value)
            entered.set()
            await asyncio.Event().wait()

    running.append(asyncio.create_task(stay()))
    await entered.wait()


running = []


async def write():
    await arta.link(ANA.account, ON_DISCORD.account)
    for origin in (IN_TOPIC, ON_DISCORD, GONE):
        with arta.turn(origin, task="photo"):
            pass
    with suppress(KeyError), arta.turn(BO, task="voice message"):
        raise KeyError
    arta.register("nightly", "cron", task="backup")
    arta.update("nightly", status="failed")  # The host's own text, which is no failure.
    with arta.job("Done", origin=ANA):
        pass
    with suppress(KeyError), arta.job("Failed", origin=BO):
        raise KeyError
    await stay_in(lambda: arta.turn(ANA, task="/export"))
    await stay_in(
        lambda: arta.job("Export", key="k", total=10.5, origin=ANA),
        lambda job: job.progress(3, step="uploading"),
    )
    async with arta:
        arta.leave(GONE.instance_id)
    await arta.answer("forget", person(99, "Zed"))
    kept = await write_newer_things() if HAS_TICKETS else {}
    kept["link code"] = (await arta.answer("link", BO)).partition("/elsewhere link ")[2].split()[0]
    async with arta:
        pass
    print(json.dumps(kept), flush=True)
    os.kill(os.getpid(), signal.SIGKILL)


async def write_newer_things():
    from arta_core.adapter import Adapter, Platform

    class Unreachable(Platform):
        name = "telegram"

        def origin(self, event):
            return event

        def notice_place(self, asker):
            return "here"

        async def send_notice(self, asker, text):
            raise AssertionError("no notice is due while this process lives")

    # Notices that are due, or will be once this process is dead, from a bot that is away.
    with arta.job("Report", origin=CY, notify=True) as job:
        job.set_outcome("done", "412 files")
    await stay_in(lambda: arta.job("Backup", origin=DI, notify=True, stoppable=True, shared=True))
    due = datetime.now(UTC) + timedelta(hours=1)
    queued, stopped = arta.job("Digest", origin=EVA, notify=True), arta.job("Unwanted", origin=ANA)
    tickets = {"queued": queued.set_queued(due), "stopped": stopped.set_queued()}
    await arta.stop(stopped.id)
    with arta.turn(GUS, task="/order"):
        arta.set_waiting("your address")

    # A request by the command, about a turn, to another bot.
    asker = Origin(FAY.channel, FAY.account, private=True, via="telegram:888")
    await stay_in(lambda: arta.turn(Origin("telegram:-1001", FAY.account), task="/render"))
    adapter = Adapter(arta, Unreachable())
    with adapter.attaching():
        adapter.send_notices(asker.via)
    await adapter.answer("notify", asker, private=True)
    return tickets


async def read():
    print(json.dumps((await arta.everything()).as_dict()))


asyncio.run(globals()[task]())
