import copy
import dataclasses
import pickle

import pytest

from arta_core import Origin
from tests.support import ANA_IN_OPS


def test_each_part_of_an_origin_tells_sessions_apart():
    origins = [
        Origin("c", "a:1"),
        Origin("d", "a:1"),
        Origin("c", "a:2"),
        Origin("c", None),
        Origin("c", "a:1", thread="x"),
        Origin("c", "a:1", via="x"),
        Origin("c|a:1", "a:2"),
        Origin("c", "a:1|a:2"),
    ]
    assert len({origin.instance_id for origin in origins}) == len(origins)
    assert Origin("c", "a:1", human="New", title="T").instance_id == origins[0].instance_id


def test_the_longest_origin_can_be_registered(arta):
    origin = Origin("|" * 128, "a:" + "|" * 126, thread="|" * 128, via="|" * 128)
    assert arta.register(origin.instance_id, origin.channel).instance_id == origin.instance_id


def test_an_origin_is_immutable_and_travels_through_a_queue():
    with pytest.raises(dataclasses.FrozenInstanceError):
        ANA_IN_OPS.account = "telegram:11"
    for twin in (pickle.loads(pickle.dumps(ANA_IN_OPS)), copy.deepcopy(ANA_IN_OPS)):
        assert (twin, twin.instance_id) == (ANA_IN_OPS, ANA_IN_OPS.instance_id)


def test_text_is_cut(arta):
    with arta.turn(Origin("c", None, human="h" * 999, title="t" * 999), task="x" * 999):
        (session,) = arta.query()
    assert (len(session.human), len(session.title), len(session.task)) == (128, 128, 200)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("channel", "c" * 129),
        ("account", "ana"),
        ("account", "a:"),
        ("account", 10),
        ("thread", 7),
        ("via", ""),
        ("private", "no"),
        ("human", None),
    ],
)
def test_a_bad_field_is_named(name, value):
    with pytest.raises((ValueError, TypeError), match=f"^{name}:"):
        Origin(**{"channel": "c", "account": None, name: value})


CONTEXT = '{"sender": {"id": "10"}, "chat": {"id": -5}}'


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        ({}, ("unknown:unknown", None, "unknown")),
        ({"OPENCLAW_CHANNEL_CONTEXT": CONTEXT}, ("unknown:-5", None, "unknown")),
        (
            {"OPENCLAW_CHANNEL_CONTEXT": CONTEXT, "ARTA_CHANNEL_TYPE": "Telegram"},
            ("telegram:-5", "telegram:10", "unknown"),
        ),
        (
            {"OPENCLAW_CHANNEL_CONTEXT": '{"chat": {}}', "ARTA_CHANNEL_TYPE": "irc"},
            ("irc:unknown", None, "unknown"),
        ),
        (
            {
                "OPENCLAW_CHANNEL": "irc",
                "ARTA_CHANNEL_TYPE": "",
                "OPENCLAW_CHAT_ID": "1",
                "ARTA_CHAT_ID": "2",
                "OPENCLAW_SENDER_NAME": "Ana",
            },
            ("irc:2", None, "Ana"),
        ),
    ],
)
def test_from_env(monkeypatch, env, expected):
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    origin = Origin.from_env()
    assert (origin.channel, origin.account, origin.human, origin.private) == (*expected, False)


@pytest.mark.parametrize("context", ["{", "[1]", '{"chat": 5}', '{"chat": {"id": []}}'])
def test_a_malformed_context_is_named(monkeypatch, context):
    monkeypatch.setenv("OPENCLAW_CHANNEL_CONTEXT", context)
    with pytest.raises(ValueError, match=r"^OPENCLAW_CHANNEL_CONTEXT:"):
        Origin.from_env()
