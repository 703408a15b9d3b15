"""The spelling of rows and orders, which every store shares."""

import dataclasses
import json

import pytest

from arta_core._model.requests import Request
from arta_core._store.codec import FIELDS, decode_order, decode_row, encode_row
from tests.store.drivers.samples import JOB, OFFSET, ORDERS, SESSION, TURN
from tests.support import ROOT


@pytest.mark.parametrize("kind", FIELDS)
def test_every_field_is_stored_and_documented(kind):
    names = getattr(kind, "_fields", None) or [field.name for field in dataclasses.fields(kind)]
    assert set(FIELDS[kind]) == set(names)
    page = (ROOT / "docs" / "store-format.md").read_text()
    assert [name for name in names if f"`{name}`" not in page] == []


def test_every_field_of_a_request_is_documented():
    page = (ROOT / "docs" / "store-format.md").read_text().partition("### Requests")[2]
    assert [name for name in Request._fields if f"`{name}`" not in page] == ["name"]


def test_the_samples_hold_every_record_and_every_field():
    rows = SESSION, JOB, TURN
    assert {type(record) for record in (*rows, *ORDERS)} == set(FIELDS)
    for row in rows:
        assert [
            name for name, unset in row._field_defaults.items() if getattr(row, name) == unset
        ] == []


def read_with(**changes):
    fields = json.loads(encode_row(SESSION, OFFSET)) | changes
    return decode_row(b"session:agent:chat", json.dumps(fields).encode(), OFFSET)


def test_an_unknown_field_is_ignored():
    assert read_with(mood=[1]) == SESSION


@pytest.mark.parametrize(
    "changes",
    [
        {"task": 7},
        {"task": None},
        {"last": 1e300},
        {"last": float("nan")},
        {"phase": "dreaming"},
        {"turns": [{"handle": "T1"}]},
        {"turns": [7]},
    ],
    ids=str,
)
def test_a_row_with_a_wrong_field_is_not_read(changes):
    assert read_with(**changes) is None


@pytest.mark.parametrize("data", [b"\xff{", b"7", b"[]", b"{}", b"[" * 100_000], ids=len)
def test_rubbish_is_no_row_and_no_order(data):
    assert (decode_row(b"job:1", data, 0), decode_order(data)) == (None, None)


@pytest.mark.parametrize(
    "data",
    [
        b'{"order":"dance","at":1}',
        b'{"order":"forget","at":"now","account":"a:1"}',
        b'{"order":"forget","at":1,"account":["a:1"]}',
        b'{"order":"requested","at":1,"names":[1]}',
    ],
)
def test_an_order_that_is_unknown_or_has_a_wrong_field_is_not_read(data):
    assert decode_order(data) is None
