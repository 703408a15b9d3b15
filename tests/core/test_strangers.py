"""Whatever someone who is no operator types or presses, another person's affairs stay the same."""

import asyncio
import re

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from arta_core import Arta, Origin
from tests.chat import Chat, Running
from tests.support import ANA, ANA_IN_OPS, BO, BO_IN_OPS, Clock, run_ready_callbacks

strangers = st.sampled_from(
    [
        BO,
        BO_IN_OPS,
        Origin(ANA_IN_OPS.channel, None, via=ANA.via),
        Origin("telegram:13", "telegram:13", human="Ana", private=True, via=ANA.via),
    ]
)
typed = st.sampled_from(["", "stop", "stop {}", "notify", "forget", "unlink", "all", "link {}"])
deeds = st.tuples(st.sampled_from(["type", "press", "turn", "job", "queue"]), strangers, typed)


async def do(arta, chat, deed, origin, args):
    if deed == "type":
        return (await chat.ask(origin, args)).text
    if deed == "press":
        return (await chat.ask(origin, chat.adapter.command_in(f"arta:{args}"))).text
    if deed == "turn":
        chat.overhear(origin)
    elif deed == "queue":
        arta.job("Theirs", origin=origin, stoppable=True).set_queued()
    else:
        with arta.job("Theirs", origin=origin):
            pass
    return ""


@settings(derandomize=True, deadline=None, database=None, max_examples=25, phases=[Phase.generate])
@given(st.lists(deeds, max_size=12), st.integers(0, 2))
def test_anothers_work_answers_and_notices_stay_the_same(deeds, target):
    async def scenario():
        arta = Arta(clock=Clock())
        chat = Chat(arta)
        job = await Running(arta.job("Secret job", origin=ANA_IN_OPS, stoppable=True))
        turn = await Running(arta.turn(ANA_IN_OPS, "Secret turn", stoppable=True))
        arta.job("Secret queued", origin=ANA, stoppable=True).set_queued()
        await chat.ask(ANA, "notify")

        async def answers():
            return [await chat.ask(o, args) for o in (ANA, ANA_IN_OPS) for args in ("", "stop")]

        before = await answers()
        handle = re.findall(r"stop (\w+)", before[1].text)[target]
        for deed, origin, args in deeds:
            assert "Secret" not in await do(arta, chat, deed, origin, args.format(handle))
        await run_ready_callbacks()
        assert await answers() == before
        # Together, or a notice could leave between the two ends and name only the first.
        assert await asyncio.gather(job.finish(), turn.finish()) == ["done", "done"]
        while "Secret" not in (notice := await chat.notice())[1]:  # Theirs may come first.
            pass
        assert (notice[0], *re.findall(r"^\w+: Secret \w+", notice[1], re.MULTILINE)) in (
            (ANA.channel, "Done: Secret job", "Ended: Secret turn"),
            (ANA.channel, "Ended: Secret turn", "Done: Secret job"),
        )

    asyncio.run(scenario())
