import asyncio

import pytest

from arta_core import Origin
from tests.support import (
    ANA,
    ANA_IN_DISCORD_DM,
    ANA_IN_OPS,
    BO,
    BO_IN_OPS,
    PEOPLE,
    channels,
    code_in,
    speak,
)

OTHER = ANA_IN_DISCORD_DM


async def first_code(arta, origin=ANA):
    return code_in(await arta.answer("link", origin))


async def second_code(arta):
    return code_in(await arta.answer(f"link {await first_code(arta)}", OTHER))


async def linked(arta, one=ANA, other=OTHER):
    speak(arta, one, other)
    sees = other.channel in channels(await arta.elsewhere(one))
    assert sees == (one.channel in channels(await arta.elsewhere(other)))
    return sees


async def test_two_codes_link_two_accounts(new_arta):
    arta = new_arta()
    halfway = await arta.answer(f"LINK {(await first_code(arta)).lower()}", OTHER)
    assert "Ana (telegram:10)" in halfway
    assert not await linked(arta)
    done = await arta.answer(f"link {code_in(halfway).replace('-', ' ')}", ANA)
    assert "Ana (discord:900)" in done
    assert ("restart" in done) != arta._backend.shared
    assert await linked(arta)


async def test_only_the_first_account_can_enter_the_second_code(new_arta):
    arta = new_arta()
    code = await second_code(arta)
    assert "wrong" in await arta.answer(f"link {code}", BO)
    assert "other account" in await arta.answer(f"link {code}", OTHER)
    assert not await linked(arta, BO, OTHER)
    assert not await linked(arta)


async def test_a_code_works_once(new_arta):
    arta = new_arta()
    code = await first_code(arta)
    replies = await asyncio.gather(*(arta.answer(f"link {code}", origin) for origin in (OTHER, BO)))
    assert sorted("wrong" in reply for reply in replies) == [False, True]


@pytest.mark.parametrize(
    "spoil",
    ["wait", "link {}", "{}", "here: {}!", "link {1} - {2}", "_{1}_{2}_", "replace", "forget"],
)
async def test_a_spoilt_code_links_nothing(new_arta, clock, spoil):
    arta = new_arta()
    code = await second_code(arta)
    if spoil == "wait":
        clock.now += 300
    elif spoil in ("replace", "forget"):
        await arta.answer("link" if spoil == "replace" else "forget", OTHER)
    else:
        await arta.answer(spoil.format(code, *code.split("-")), BO_IN_OPS)
    assert "wrong" in await arta.answer(f"link {code}", ANA)
    assert not await linked(arta)


async def test_no_code_is_given_in_a_group(arta):
    assert await arta.answer("link", ANA_IN_OPS) == "Accounts are linked in a private chat with me."


async def test_guessing_is_limited_even_in_a_race_or_after_forget(new_arta, clock):
    arta = new_arta()
    replies = await asyncio.gather(*(arta.answer("link AAAA-AAAA", OTHER) for _ in range(8)))
    assert sum("is wrong" in reply for reply in replies) == 5
    await arta.answer("forget", OTHER)
    clock.now += 299
    code = await first_code(arta)
    assert "Too many" in await arta.answer(f"link {code}", OTHER)
    clock.now += 1
    assert "came from" in await arta.answer(f"link {code}", OTHER)


async def test_pending_codes_are_capped(new_arta, mocker):
    mocker.patch("arta_core._store.backend.MAX_EXPIRING_VALUES", 6)
    mocker.patch("arta_core._store.backend.MAX_EXPIRING_VALUES", 6)
    arta = new_arta()
    replies = [await arta.answer("link", Origin("c", f"irc:{n}", private=True)) for n in range(5)]
    assert ["try again" in reply for reply in replies] == [False, False, False, True, True]


@pytest.mark.parametrize("command", ["unlink", "forget"])
async def test_when_one_account_leaves_the_rest_stay_linked(new_arta, command):
    arta = new_arta()
    await arta.link(ANA.account, OTHER.account)
    await arta.link(BO.account, ANA.account)
    await arta.answer(command, ANA)
    assert not await linked(arta)
    assert await linked(arta, BO, OTHER)


async def test_people_are_permanent_and_can_be_joined(new_arta):
    arta = new_arta(people=PEOPLE | {"olga": ["telegram:12"]})
    await arta.link(BO.account, ANA.account)
    await arta.unlink(ANA.account)
    assert await linked(arta)
    assert await linked(arta, BO, OTHER)
    with pytest.raises(ValueError, match="two different people"):
        await arta.link(BO.account, "telegram:12")
    await arta.unlink(BO.account)
    assert not await linked(arta, BO, OTHER)


async def test_a_person_has_at_most_eight_accounts(new_arta):
    arta = new_arta()
    await asyncio.gather(*(arta.link(ANA.account, f"irc:{n}") for n in range(7)))
    with pytest.raises(ValueError, match="at most 8"):
        await arta.link("irc:3", OTHER.account)
    assert "cannot link" in await arta.answer(f"link {await second_code(arta)}", ANA)
    assert not await linked(arta)


@pytest.mark.parametrize(
    "keyboard",
    [
        {code: code + 0xFEE0 for code in range(0x21, 0x7F)},
        str.maketrans("23456789", "۲۳۴۵۶۷۸۹"),
        str.maketrans("ABCEHKMPTX", "АВСЕНКМРТХ"),
    ],
)
async def test_a_code_works_in_other_forms_of_its_letters(arta, keyboard, mocker):
    mocker.patch("secrets.choice", side_effect="ABC234KM" + "DEF567PT" + "XH89ABCD")
    typed = (await first_code(arta)).translate(keyboard)
    second = code_in(await arta.answer(f"link {typed}", OTHER))
    await arta.answer(second.translate(keyboard), BO_IN_OPS)
    assert "wrong" in await arta.answer(f"link {second}", ANA)


async def test_an_expired_code_leaves_memory_with_the_next_turn(arta, clock):
    await first_code(arta)
    assert ANA.account in repr(vars(arta._backend))
    clock.now += 300
    speak(arta, BO)
    assert ANA.account not in repr(vars(arta._backend))
