from contextlib import ExitStack

from arta_core import Arta, Origin
from tests.support import ANA, ANA_IN_OPS, BO, OLGA, channels, speak


def humans(arta):
    return [session.human for session in arta.query()]


def groups_of(account, count):
    return [Origin(f"telegram:-{number}", account) for number in range(count)]


def test_a_quiet_session_expires(arta, clock):
    speak(arta, ANA)
    clock.now += 3599
    speak(arta, BO)
    assert humans(arta) == ["Ana", "Bo"]
    clock.now += 1
    assert humans(arta) == ["Bo"]
    assert not arta.update(ANA.instance_id)


def test_without_a_ttl_nothing_expires(clock):
    arta = Arta(idle_ttl=None, clock=clock)
    speak(arta, ANA)
    clock.now += 10**9
    assert humans(arta) == ["Ana"]


def test_the_cap_drops_the_longest_quiet_session_registered_or_not(clock):
    arta = Arta(max_sessions=2, clock=clock)
    arta.register("a", "c", "Registered")
    for origin, expected in [
        (ANA, ["Registered", "Ana"]),
        (BO, ["Ana", "Bo"]),
        (ANA, ["Ana", "Bo"]),
        (OLGA, ["Ana", "Olga"]),
    ]:
        clock.now += 1
        speak(arta, origin)
        assert humans(arta) == expected


def test_the_cap_spares_running_work_and_applies_once_it_ends():
    arta = Arta(max_sessions=1)
    speak(arta, BO)
    with arta.job("Export", origin=BO), arta.turn(ANA):
        speak(arta, OLGA)
        assert humans(arta) == ["Bo", "Ana"]
    assert len(arta.query()) == 1


def test_one_account_loses_its_own_sessions_first():
    arta = Arta(max_sessions=202)
    speak(arta, BO)
    with arta.turn(ANA):
        speak(arta, *groups_of(ANA.account, 500))
        channels = [session.channel for session in arta.query()]
    assert channels == [BO.channel, ANA.channel, *(f"telegram:-{n}" for n in range(301, 500))]


async def test_mass_expiry_is_removed_a_little_at_a_time_but_never_shown(arta, clock):
    speak(arta, *(Origin(f"c:{n}", f"a:{n}") for n in range(1000)))
    with ExitStack() as hung:
        for n in range(1000):
            hung.enter_context(arta.turn(Origin(f"d:{n}", None)))
        clock.now += 3600
        speak(arta, ANA)
        held = arta._registry.tables.sessions
        assert len(held) > 1900
        assert [session.human for session in (await arta.everything()).sessions] == ["Ana"]
        speak(arta, *[ANA] * 100)
        assert len(held) == 1


async def test_outcomes_are_capped_for_each_account_and_in_all(clock):
    arta = Arta(max_sessions=25, clock=clock)
    for origin, count in ((BO, 10), (ANA, 30)):
        for number in range(count):
            clock.now += 1
            with arta.job(f"{origin.human} {number}", origin=origin):
                pass
    assert [job.label for job in (await arta.elsewhere(ANA)).jobs] == [
        f"Ana {n}" for n in range(29, 9, -1)
    ]
    assert len((await arta.everything()).jobs) == 25


async def test_sessions_that_the_cap_spared_keep_their_order(clock):
    arta = Arta(max_sessions=3, clock=clock)
    older, newer = arta.job("Older", origin=ANA), arta.job("Newer", origin=BO)
    with newer, older:
        for origin in (ANA, BO, OLGA, ANA_IN_OPS):
            clock.now += 100
            speak(arta, origin)
    clock.now += 3300
    assert channels(await arta.everything()) == [ANA_IN_OPS.channel, BO.channel]


def test_a_queued_job_that_is_pushed_out_leaves_nothing_behind(arta):
    for _ in range(300):
        arta.job("Export", origin=ANA).set_queued()
    assert len(arta._registry.tables.by_handle) == 100
