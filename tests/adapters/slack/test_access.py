"""Who is served, whose identity a listener has, and what is left of someone who is forgotten."""

import asyncio
import gc
from types import FunctionType, ModuleType

import pytest

from arta_core import Arta, Origin
from tests.adapters.slack import bodies
from tests.adapters.slack.bodies import ANA, BO, OPS, command, mention, message
from tests.adapters.slack.host import done
from tests.support import MARKER, eventually

ANAS = Origin("slack:T1/COPS", "slack:T1/UANA", human="Ana", via="slack:A1")
NOTIFY = {"action_id": "arta_0", "value": "arta:notify"}


@pytest.mark.parametrize("allow", [[ANAS.account], lambda origin: origin.account == ANAS.account])
async def test_a_stranger_reaches_the_hosts_listeners_and_nothing_of_artas(host, allow):
    arta, seen = Arta(allow=allow, visibility="all"), []

    async def listen(say):
        seen.append((arta.origin(), (await arta.elsewhere()).jobs))
        await done(say("Hello."))

    async def acknowledge(ack):
        await done(ack())

    host.on("event", "message")(listen)
    host.app.command("/go")(ack=host.fit(acknowledge), lazy=[host.fit(listen)])
    host.attach(arta)
    arta.job("Export", origin=ANAS).set_queued()
    await host.handle(message(user=BO, channel="DBO"), command("/go", BO))
    refused = [await host.ask("/elsewhere", BO), await host.press(NOTIFY, BO)]
    assert [(origin, list(jobs)) for origin, jobs in seen] == [(None, [])] * 2
    assert {reply.text for reply in refused} == {"You cannot use this command here."}
    assert arta.query() == []
    assert "Export" in (await host.ask()).text


@pytest.mark.parametrize("named_by", [None, "allow", "attach", "operators"])
async def test_visibility_all_widens_the_command_only_for_people_who_are_named(host, named_by):
    options = (
        {named_by: ["slack:T1/UBO", ANAS.account]} if named_by in ("allow", "operators") else {}
    )
    arta = Arta(visibility="all", **options)
    host.attach(arta, allow=(lambda body: True) if named_by == "attach" else None)
    arta.job("Export", origin=ANAS).set_queued()
    assert ("Export" in (await host.ask("/elsewhere", BO)).text) == (named_by is not None)


async def test_a_server_that_a_turn_has_started_serves_everyone_as_themselves(host, arta):
    seen = []

    async def note():
        seen.append(arta.origin() and arta.origin().account)

    async def middleware(next):
        await note()
        await done(next())

    async def acknowledge(ack):
        await done(ack())

    host.app.use(host.fit(middleware))
    host.app.event("app_home_opened")(ack=host.fit(acknowledge), lazy=[host.fit(note)])
    for event in ("message", "team_join"):
        host.on("event", event)(note)
    host.attach(arta)
    with arta.turn(ANAS):  # As when a listener connects another workspace's Socket Mode client.
        await host.handle(bodies.event("app_home_opened", user=BO), bodies.event("team_join"))
        await host.handle(message(user=BO, channel="DBO"))
    assert seen == [None] * 5 + ["slack:T1/UBO"]


@pytest.mark.parametrize("kind", ["App"])
async def test_a_shared_thread_keeps_nobodys_identity(new_host, arta):
    host, seen = new_host(threads=1), []

    async def note():
        seen.append(arta.origin() and arta.origin().account)

    for event in ("message", "team_join"):
        host.on("event", event)(note)
    host.attach(arta)
    await host.handle(message(), bodies.event("team_join"), message(user=BO, channel="DBO"))
    assert seen == ["slack:T1/UANA", None, "slack:T1/UBO"]


def strings_kept_by_the_adapter(app):
    """Return those that can be reached from the app's hooks, without passing through the core."""
    found, seen, todo = set(), set(), [*vars(app).values(), *vars(app.listener_runner).values()]
    while todo:
        each = todo.pop()
        if id(each) in seen or isinstance(each, type | ModuleType):
            continue
        seen.add(id(each))
        module = type(each).__module__
        if isinstance(each, str):
            found.add(each)
        elif isinstance(each, FunctionType):
            todo += each.__closure__ or () if each.__module__.startswith("arta_slack") else ()
        elif type(each).__name__ == "Turn":
            todo += each.origin.as_dict().values()
        elif module.startswith(("arta_slack", "builtins", "collections")) or "Map" in repr(
            type(each)
        ):
            todo += gc.get_referents(each)
    return found


async def test_nothing_of_a_forgotten_account_stays_in_the_adapter(new_host, host, arta, slack):
    from slack_bolt.authorization import AuthorizeResult

    async def authorize(enterprise_id, team_id):
        return AuthorizeResult(enterprise_id=enterprise_id, team_id=team_id, bot_token=slack.token)

    async def reply(ack, say):
        await done(ack())
        await done(say("Yes.", channel=OPS))

    host = new_host(token=None, authorize=host.fit(authorize))
    host.on("event", "message")(reply)
    host.on("shortcut", "sum")(reply)
    host.attach(arta)
    named = {"user_profile": {"display_name": MARKER}, "enterprise": "E1"}
    shortcut = bodies.interaction("shortcut", channel=None, callback_id="sum", enterprise="E1")
    await host.handle(message(**named), mention(**named)[0], shortcut)
    await host.handle(message(user=BO, channel="DBO", enterprise="E1"))

    def traces():
        kept = " ".join(strings_kept_by_the_adapter(host.app))
        return [word for word in (MARKER, ANA, "DANA", BO) if word in kept]

    assert traces() == [MARKER, ANA, "DANA", BO]
    await host.ask("/elsewhere forget", enterprise_id="E1")
    await asyncio.sleep(0)
    await eventually(lambda: traces() == [BO])
