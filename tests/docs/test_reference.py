"""The manual's lists and tables say what the code has."""

import asyncio
import json
import logging
import re
import tomllib
from contextlib import suppress

import pytest

from arta_core import Arta, Job, View
from arta_core._asking import notices, notifier, questions, subscribers, tools
from arta_core._live import tables
from arta_core._model import checks, requests, tickets
from arta_core._people import codes, links
from arta_core._store import backend
from arta_core._words.language import all_languages
from arta_core.adapter import Adapter, Platform, Turn
from arta_slack import _command as slack_command
from arta_telegram import _bot as telegram_bot
from arta_telegram import _command as telegram_command
from tests.chat import Chat
from tests.docs.blocks import blocks
from tests.support import ANA, ANA_IN_OPS, ROOT, statuses


def section(page, heading):
    text = (ROOT / "docs" / page).read_text()
    return re.search(rf"^#+ {heading}\n(.*?)(?=^#|\Z)", text, re.DOTALL | re.MULTILINE)[1]


def table(page, heading):
    """Return the cells of each row, by its first."""
    rows = re.findall(r"^\| (.*) \|$", section(page, heading), re.MULTILINE)[1:]
    return {first: rest for first, *rest in (row.split(" | ") for row in rows)}


@pytest.mark.parametrize(
    ("page", "classes"), [("api.md", (Arta, Job, View)), ("adapters.md", (Adapter, Platform, Turn))]
)
def test_every_public_member_is_named(page, classes):
    code = " ".join(re.findall(r"`([^`\n]+)`", (ROOT / "docs" / page).read_text()))
    members = {name for kind in classes for name in dir(kind) if not name.startswith("_")}
    assert {name.removesuffix("_sync") for name in members} <= set(re.findall(r"\w+", code))


def test_the_limits():
    stated = [
        [int(number.replace(",", "")) for number in re.findall(r"\d+(?:,\d{3})*", limit)]
        for limit, _ in table("api.md", "Limits").values()
    ]
    assert stated == [
        [tables.MAX_SESSIONS_PER_ACCOUNT],
        [tables.MAX_OUTCOMES_PER_ACCOUNT],
        [tables.MAX_QUEUED_PER_ACCOUNT],
        [backend.MAX_IN_GROUP, requests.MAX_PER_ACCOUNT],
        [1 / notifier.BOT_GAP, notifier.CHAT_GAP],
        [notices.MAX_INTERIM],
        [telegram_command.MAX_UNANSWERED, slack_command.MAX_UNANSWERED_PER_ACCOUNT],
        [backend.MAX_IN_GROUP],
        [links.MAX_ACCOUNTS],
        [codes.MAX_GUESSES, codes.LIFETIME / 60, backend.MAX_EXPIRING_VALUES / 2],
        [telegram_bot.MAX_TOPICS],
        [subscribers.MAX_PENDING],
        [checks.MAX_ID, checks.MAX_INSTANCE_ID, tickets.MAX_SIZE / 1024],
        [checks.MAX_NAME, checks.MAX_LABEL, tools.MAX_TASK],
        [questions.MAX_ROWS],
    ]


def test_the_languages():
    assert set(re.findall(r"`([\w-]+)`", section("guide.md", "Languages"))) == set(all_languages())


def test_the_labels_that_are_translated():
    english = tomllib.loads((ROOT / "arta_core/_words/languages/en.toml").read_text())
    listed = re.split(r"[:,.]", " ".join(section("adapters.md", "Labels").split()))[1:-1]
    of_no_adapter = {"activity", "calling the model", "using a tool", "your approval"}
    assert {label.strip() for label in listed} == set(english["label"]) - of_no_adapter


def test_the_manifest_asks_for_what_the_examples_does():
    example = json.loads((ROOT / "examples/slack_manifest.json").read_text())
    scopes = example["oauth_config"]["scopes"]["bot"]
    events = example["settings"]["event_subscriptions"]["bot_events"]
    (manifest,) = blocks("yaml")
    assert set(re.findall(r"^ {6}- (\S+)", manifest, re.MULTILINE)) == {*scopes, *events}


def raises(chat):
    raise KeyError


def is_cancelled(chat):
    raise asyncio.CancelledError


@pytest.mark.parametrize(
    ("row", "handler"),
    [
        ("Raised", raises),
        ("Was cancelled", is_cancelled),
        ("Logged", lambda chat: logging.getLogger("host").error("It broke.")),
        ("Sent", lambda chat: chat.adapter.wrote(ANA_IN_OPS.channel)),
        ("Did none", lambda chat: None),
    ],
)
async def test_the_guide_says_how_a_turn_reads(arta, row, handler):
    rows = table("guide.md", "What one line sees")
    ((reads, status),) = (cells for first, cells in rows.items() if first.startswith(row))
    chat = Chat(arta)
    with suppress(KeyError, asyncio.CancelledError), chat.turn(ANA_IN_OPS).running():
        handler(chat)
    chat.attachment.detach()
    assert statuses(arta) == [status.strip("`")]
    assert reads.partition(",")[0] in await arta.answer("", ANA)
