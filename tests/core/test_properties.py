import asyncio
import re
import unicodedata

from hypothesis import given, settings
from hypothesis import strategies as st

from arta_core import Arta, Origin
from tests.support import ANA, ANA_IN_OPS, OLGA, Clock, speak, units

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)
any_text = st.text(
    st.characters()
    | st.characters(categories=["Cs", "Cc", "Cf", "Zl", "Zp"])
    | st.sampled_from('*_`@#$./<>"\\a'),
    max_size=150,
)


@seeded
@given(any_text, any_text, st.integers(1, 2000))
def test_any_name_renders_inert_and_within_the_limit(name, label, limit):
    arta = Arta(visibility="all")
    speak(arta, Origin("irc:1", "irc:1", human=name, title=name), task="photo")
    text = asyncio.run(arta.elsewhere(ANA)).as_text()
    assert len(text.splitlines()) == 2
    assert not re.search(r"[*_~`|\\\[\]<>@#$]|[./]\w", text)
    with arta.job(label, origin=ANA) as job:
        job.progress(step=label)
        view = asyncio.run(arta.elsewhere(ANA))
    assert len(view.as_text().splitlines()) == 4
    assert view.as_prompt(4000).count("<") == 2
    for rendered in (view.as_text(limit), view.as_prompt(limit)):
        assert units(rendered) <= limit
        assert not {"Cc", "Cf", "Cs"} & set(map(unicodedata.category, rendered.replace("\n", "")))


@seeded
@given(
    st.sampled_from(["", "all ", "link ", "forget "]),
    any_text,
    st.sampled_from([ANA, ANA_IN_OPS, OLGA, None]),
)
def test_any_argument_gets_an_answer(action, rest, origin):
    reply = asyncio.run(Arta(operators=[OLGA.account]).answer(action + rest, origin))
    assert reply.strip()
    assert units(reply) <= 2000


strangers = st.builds(
    Origin,
    st.sampled_from([ANA.channel, ANA_IN_OPS.channel, "irc:1"]),
    st.sampled_from(["telegram:11", "discord:10", None]),
    human=st.just("Ana"),
    private=st.booleans(),
)


@seeded
@given(
    st.lists(st.tuples(strangers, st.sampled_from(["turn", "job", "", "forget", "link", "unlink"])))
)
def test_one_persons_answer_is_the_same_whatever_others_do(deeds):
    async def scenario():
        arta = Arta(clock=Clock())
        with arta.turn(ANA_IN_OPS), arta.job("Export"):
            speak(arta, ANA)

        async def answers():
            views = [
                await arta.in_channel(ANA_IN_OPS.channel, ANA),
                await arta.talking_to("telegram:11", ANA),
            ]
            return [await arta.answer("", ANA), await arta.answer("", ANA_IN_OPS), *views]

        before = await answers()
        for origin, deed in deeds:
            if deed == "turn":
                speak(arta, origin)
            elif deed == "job":
                arta.job("Theirs", origin=origin).__enter__()
            else:
                await arta.answer(deed, origin)
        assert await answers() == before

    asyncio.run(scenario())
