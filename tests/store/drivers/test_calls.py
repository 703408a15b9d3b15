"""The driver's contract, call by call, on every store."""

import dataclasses

from arta_core._model.status import Phase
from arta_core._store.driver import Announce, LeaseNumber, Listing, Read, Resign, Write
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
