"""The driver's contract, call by call, on every store."""

import dataclasses

from arta_core._model import orders
from arta_core._model.requests import digest
from arta_core._model.status import Phase
from arta_core._store.backend import Value
from arta_core._store.driver import (
    Announce,
    Get,
    GetGroup,
    LeaseNumber,
    Listing,
    Read,
    Resign,
    Swap,
    Write,
)
from tests.store.drivers.samples import JOB, OFFSET, ORDERS, PLAIN, RENEW, SESSION


def orders_in(run):
    (renewed,) = run("reader", RENEW)
    return [dataclasses.replace(order, at=order.at - OFFSET) for order in renewed.orders]


def listed(run, listing):
    (found,) = run("reader", Read([listing], limit=10))
    return [one.row for one in found.listed]


def test_rows_come_back_as_they_were_written(run):
    run("writer", RENEW, Write([(row, 60) for row in (PLAIN, SESSION, JOB)], []))
    assert listed(run, Listing("all")) == [JOB, SESSION, PLAIN]


def test_a_job_that_was_left_waiting_keeps_its_place_without_its_process(run):
    left = JOB._replace(phase=Phase.LEFT_WAITING, last=1.0)
    run("writer", Write([(PLAIN, 60), (left, 60)], []))
    assert listed(run, Listing("all")) == [left, PLAIN]


def test_a_handle_goes_with_its_turn(run):
    run("writer", Write([(SESSION, 60)], []))
    assert listed(run, Listing("handle", "T1")) == [SESSION]
    run("writer", Write([(SESSION._replace(turns=()), 60)], []))
    assert listed(run, Listing("handle", "T1")) == []


def test_orders_come_back_as_they_were_announced(run):
    run("writer", Announce(ORDERS, keep=60, longest=60))
    assert orders_in(run) == ORDERS


def test_the_lease_number_is_that_of_this_processs_last_renewal(run):
    run("other", RENEW)
    number, renew = LeaseNumber(), dataclasses.replace(RENEW, number=7)
    assert run("me", number, renew, number, Resign(), number)[::2] == [None, 7, None]


def test_a_forget_erases_the_earlier_orders_that_name_its_account(run):
    ana, group = "telegram:10", "telegram:-1001"
    hers = [
        orders.Leave(1, "agent", f"{group}|{ana}||telegram:777"),
        orders.Drop(1, (group,), "telegram:777", ana),
        orders.Drop(1, (ana,), "telegram:777", None),
        orders.Link(1, digest(ana)),
        orders.Unlink(5, ana),
    ]
    staying = [
        orders.Leave(1, "agent", f"{group}|telegram:100||telegram:777"),
        orders.Link(1, digest("telegram:100")),
        orders.Drop(1, (group,), "telegram:777", None),
        orders.Forget(1, ana),
        orders.Link(6, digest(ana)),  # The Forget below is given again, with its own date.
    ]
    last = [orders.Forget(5, ana), orders.Link(5, digest(ana))]
    run("one", Announce([*hers[1:], *staying], keep=60, longest=60))
    run("another", Announce([hers[0], *last], keep=60, longest=60))
    assert orders_in(run) == [*staying, *last]


def test_a_process_that_had_read_an_erased_order_finds_the_forget(run):
    run("writer", Announce([orders.Unlink(1, "a:1")], keep=60, longest=60))
    (before,) = run("reader", RENEW)
    run("writer", Announce([orders.Forget(2, "a:1")], keep=60, longest=60))
    (after,) = run("reader", dataclasses.replace(RENEW, cursor=before.cursor))
    assert [type(order) for order in after.orders] == [orders.Forget]


def test_each_swap_of_a_round_sees_those_before_it(run, mocker):
    mocker.patch("arta_core._store.backend.MAX_IN_GROUP", 2)
    value = Value("text", 60)
    swaps = [
        (Swap({"g/1": None}, {"g/1": value}), "done"),
        (Swap({"g/1": None}, {"g/1": value}), "changed"),
        (Swap({}, {"g/2": value}), "done"),
        (Swap({}, {"g/3": value, "other/1": value}), "full"),
        (Swap({}, {"g/2": Value("again", 60)}), "done"),
        (Swap({"g/1": "text"}, {"g/1": None}), "done"),
        (Swap({}, {"g/4": value}), "done"),
    ]
    assert run("me", *(swap for swap, _ in swaps)) == [reply for _, reply in swaps]
    replies = run("me", Swap({}, {"g/5": value}), GetGroup("g"), Get(["other/1"]), Get(["g/2"]))
    assert replies == ["full", {"g/2": "again", "g/4": "text"}, [None], ["again"]]
