"""Who and where, from a request's body."""

import pytest

from arta_core._words.language import english
from arta_slack import is_addressed, origin_of
from arta_slack._bodies import label_of
from tests.adapters.slack.bodies import (
    ANA,
    ANAS_DM,
    BOT,
    OPS,
    command,
    event,
    interaction,
    mention,
    message,
    press,
)

THREAD = {"user_id": ANA, "channel_id": ANAS_DM, "thread_ts": "1.5"}
BUTTON = {"action_id": "a", "value": "v"}
# A body, and its chat, thread, label, whether it is private and whether it is addressed.
CASES = [
    (message(), ANAS_DM, None, "text message", True, True),
    (message(bot_id="B2", bot_profile={"id": "B2"}), ANAS_DM, None, "text message", True, True),
    (message(channel=OPS), OPS, None, "text message", False, False),
    (message(channel="GX", channel_type="mpim"), "GX", None, "text message", False, False),
    (message(subtype="file_share", files=[{}]), ANAS_DM, None, "file", True, True),
    (message(channel=OPS, ts="1.5", thread_ts="1.5"), OPS, None, "text message", False, False),
    (
        message(channel=OPS, thread_ts="1.5", parent_user_id=BOT),
        *(OPS, "1.5", "text message", False, True),
    ),
    (message(f"<@{BOT}2>", channel=OPS), OPS, None, "text message", False, False),
    *((body, OPS, None, "mention", False, True) for body in mention()),
    (event("reaction_added", user=ANA, item={"channel": OPS}), OPS, None, "reaction", False, False),
    (
        event("assistant_thread_started", assistant_thread=THREAD),
        *(ANAS_DM, "1.5", "new topic", True, True),
    ),
    (command("/go now", channel=ANAS_DM), ANAS_DM, None, "/go", False, True),
    (press(BUTTON, ANA, OPS, container={"thread_ts": "1.5"}), OPS, "1.5", "button", False, True),
    (press({"type": "static_select"}, ANA, OPS), OPS, None, "menu", False, True),
    (interaction("view_submission", channel=None), ANA, None, "form", False, True),
    (interaction("shortcut", channel=None), ANA, None, "shortcut", False, True),
]


@pytest.mark.parametrize(("body", "chat", "thread", "label", "private", "addressed"), CASES)
def test_each_kind_of_request(body, chat, thread, label, private, addressed):
    origin = origin_of(body)
    assert (origin.channel, origin.account) == (f"slack:T1/{chat}", "slack:T1/UANA")
    assert (origin.thread, origin.private, origin.via) == (thread, private, "slack:A1")
    assert (label_of(body), is_addressed(body)) == (label, addressed)
    assert label.startswith("/") or label in english().labels


@pytest.mark.parametrize(
    "body",
    [
        message(user="UOTHER", bot_id="B2", bot_profile={"user_id": "UOTHER"}),
        message(user=BOT, bot_id="B1"),
        message(user=None, bot_id="B2", subtype="bot_message"),
        message(user="USLACKBOT"),
        message(subtype="channel_join"),
        event("message", subtype="message_changed", channel=OPS, message={"user": ANA}),
        event("app_home_opened", user=ANA, channel=ANAS_DM),
        interaction("block_suggestion"),
        {"type": "url_verification"},
        {},
    ],
)
def test_what_has_no_session(body):
    assert origin_of(body) is None


def test_an_outsider_is_known_by_the_installation_whichever_team_an_event_names():
    first, second = message(channel=OPS, team="T1"), message(channel=OPS)
    second["team_id"] = second["event"]["team"] = "TOTHER"
    assert origin_of(first) == origin_of(second)


def test_an_account_spans_the_workspaces_of_an_enterprise():
    requests = [
        message(enterprise="E1", team="T2"),
        message(enterprise="E1", org_wide=True),
        command(enterprise_id="E1"),
        press(BUTTON, team=None, enterprise={"id": "E1"}),
    ]
    assert {origin_of(body).account for body in requests} == {"slack:E1/UANA"}


def test_a_direct_chat_heard_through_a_users_token_is_not_private():
    body = message()
    body["authorizations"][0] |= {"is_bot": False, "user_id": ANA}
    assert not origin_of(body).private
