"""Who is served, and whom visibility="all" is for."""

import asyncio
from dataclasses import replace

import pytest

from arta_core import Arta, Origin
from tests.chat import Chat, Event, Running
from tests.support import ANA, ANA_IN_OPS, BO, MARKER, OLGA, senders_rest, speak

ONLY_ANA = pytest.mark.parametrize(
    "allow", [[ANA.account], lambda origin: origin.account == ANA.account], ids=["list", "function"]
)


@ONLY_ANA
async def test_a_stranger_gets_no_turn_session_or_command_and_their_handler_runs(allow):
    arta = Arta(allow=allow)
    chat, seen = Chat(arta), []
    for origin in (ANA, BO, Origin(ANA_IN_OPS.channel, None)):
        with arta.turn(origin):
            seen.append(arta.origin())
        async with arta.turn(origin, stoppable=True):
            seen.append(arta.origin())
        with chat.turn(origin).running():
            seen.append(arta.origin())
    assert seen == [ANA] * 3 + [None] * 6
    assert [await chat.adapter.allows(Event(origin)) for origin in (ANA, BO)] == [True, False]
    assert await arta.answer("link", BO) == chat.adapter.say("command.refused", BO)
    assert [session.account for session in arta.query()] == [ANA.account]


@ONLY_ANA
async def test_a_stranger_gets_no_notice(allow, caplog):
    arta = Arta(allow=allow)
    chat = Chat(arta)
    for origin in (BO, ANA):
        with arta.job("Export", origin=origin, notify=True):
            pass
    assert (await chat.notice())[0] == ANA.channel
    await senders_rest(arta)
    assert (chat.notices.empty(), "a notice is dropped" in caplog.text) == (True, True)


async def test_an_allow_on_attach_applies_as_well():
    arta = Arta(allow=[ANA.account, BO.account])
    adapter = Chat(arta, allow=lambda event: event.origin != BO).adapter
    verdicts = [await adapter.allows(Event(origin)) for origin in (ANA, BO, OLGA)]
    assert verdicts == [True, False, False]


async def never_awaited(origin):
    return True


def raising(origin):
    raise KeyError(MARKER)


@pytest.mark.parametrize("allow", [[], raising, lambda origin: never_awaited(origin)])
async def test_an_empty_list_or_an_exception_allows_nobody(allow, caplog):
    arta = Arta(allow=allow)
    speak(arta, ANA)
    assert (arta.query(), await Chat(arta).adapter.allows(Event(ANA))) == ([], False)
    assert MARKER not in caplog.text


@pytest.mark.parametrize(
    ("allow", "error", "named"),
    [
        ([ANA.account, "10"], ValueError, "'10'"),
        ([10], TypeError, "not 10"),
        (["telegram: 10"], ValueError, "'telegram: 10'"),
        (ANA.account, TypeError, "a list"),
        (never_awaited, TypeError, "plain function"),
    ],
)
def test_a_bad_allow_raises_an_error_that_names_it(allow, error, named):
    with pytest.raises(error, match=f"^allow: .*{named}"):
        Arta(allow=allow)


def test_an_operator_who_is_not_allowed_is_worth_a_warning(caplog):
    Arta(allow=[ANA.account], operators=[ANA.account, OLGA.account])
    (record,) = caplog.records
    assert OLGA.account in record.getMessage()


@pytest.mark.parametrize("args", ["", "all", "all 1", "stop", "notify", "help"])
async def test_visibility_all_shows_someone_unnamed_only_their_own(new_arta, caplog, args):
    arta = new_arta(visibility="all", operators=[OLGA.account])
    chat, running = Chat(arta), await Running(arta.job("Secret", origin=ANA, stoppable=True))
    replies = [await arta.answer(args, BO), (await chat.ask(BO, args)).text]
    assert not any("Secret" in reply or "Ana" in reply for reply in replies)
    assert caplog.text.count("only for people named") == 1
    await running.finish()


@pytest.mark.parametrize("how", ["allow", "people", "operators", "attach"])
async def test_visibility_all_shows_everything_to_someone_named(how):
    named = {"people": {"bo": [BO.account]}}.get(how, [BO.account])
    arta = Arta(visibility="all", **{} if how == "attach" else {how: named})
    chat = Chat(arta, allow=(lambda event: True) if how == "attach" else None)
    with arta.job("Secret", origin=ANA):
        assert "Secret" in (await chat.ask(BO)).text


@pytest.mark.parametrize("track", [None, lambda event: False])
async def test_a_strangers_handler_reads_nobodys_work_also_in_its_jobs_and_tasks(track):
    arta = Arta(allow=[ANA.account], visibility="all")
    chat, running = Chat(arta, track=track), await Running(arta.job("Secret", origin=ANA))
    with chat.turn(BO).running():
        views = [await arta.elsewhere(), await arta.in_channel(ANA.channel)]
        with arta.job("Theirs"):
            views.append(await arta.elsewhere())
        later = asyncio.create_task(arta.elsewhere())
    views += [await later, await arta.elsewhere(BO)]
    assert not any(views)
    assert not await arta.elsewhere()  # It may be a worker's call, for the stranger.
    assert await arta.everything()
    await running.finish()


async def test_a_session_that_no_handler_took_does_not_show_to_others(new_arta):
    arta = new_arta(visibility="all")
    chat = Chat(arta)
    for origin, matched in ((BO, False), (OLGA, True)):
        turn = chat.turn(origin)
        with turn.running(handled=False):
            if matched:
                turn.handled()
    await arta.answer("", Origin("telegram:13", "telegram:13", human="Asker"))
    assert [session.human for session in (await arta.elsewhere(ANA)).sessions] == ["Olga"]
    own = await arta.elsewhere(replace(BO, channel="telegram:-5"))
    assert {session.human for session in own.sessions} == {"Bo", "Olga"}


async def test_every_adapter_hears_of_a_forget_until_it_is_detached(arta):
    chat, forgotten = Chat(arta), []
    chat.adapter.on_forget(forgotten.append)
    await arta.answer("forget", ANA)
    chat.attachment.detach()
    await arta.answer("forget", BO)
    assert forgotten == [ANA.account]
