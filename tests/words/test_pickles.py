import copy
import dataclasses
import pickle
import threading
from pathlib import Path

import pytest

from arta_core import AlreadyRunning, Arta, ArtaError, Stopped, StoreUnavailable, View
from arta_core.adapter import Undeliverable
from tests.support import ANA, ANA_IN_OPS, adapter_for
from tests.words.scenes import PEOPLE, Chat, every_state


@pytest.mark.parametrize("protocol", [0, 5])
def test_views_that_the_first_release_pickled_load_and_print(protocol):
    path = Path(__file__).with_name(f"views-0.1.0-protocol-{protocol}.pickle")
    private, in_group = pickle.loads(path.read_bytes())
    assert type(private) is View
    assert private.as_text().splitlines() == [
        "Running",
        "• Here: text message, 2 min",
        "• Export: ▰▰▰▱▱▱▱▱▱▱ 3/10, uploading, 2 min (Telegram Ops)",
        "Finished",
        "• Backup: failed (TimeoutError), 5 min ago (Telegram direct chat)",
        "Recent chats",
        "• Telegram Ops: photo, ended 5 min ago",
    ]
    assert 'label="Export" status="running" progress="3/10"' in private.as_prompt()
    assert private.as_dict()["jobs"][0]["note"] is None
    assert in_group.as_text() == "Ask me in a private chat to see your other chats."
    assert pickle.loads(pickle.dumps(private)).as_text() == private.as_text()


@pytest.fixture(params=[0, 5])
def second_release(request):
    """What 0.2.0 pickled, of the scene `every_state`."""
    path = Path(__file__).with_name(f"values-0.2.0-protocol-{request.param}.pickle")
    return pickle.loads(path.read_bytes())


def test_views_that_the_second_release_pickled_load_and_print(second_release):
    view, in_group = second_release["view"], second_release["in_group"]
    assert view.as_text().splitlines() == [
        "Waiting for you",
        "• Discord group chat: photo, Word, 10 s",
        "Running",
        "• Word TS5P: ▰▰▱▱▱▱▱▱▱▱ 1,400/5,000, about 1 min left (Telegram Word, id -104)",
        "• Discord thread: activity, 0 s",
        "• Word TZSA: 2.5 done, stalled, no sign of life for 10 s (Telegram Word, id -105)",
        "Coming up",
        "• Word 6TWT: queued for 10 s (Telegram Word, id -102)",
        "• Word XYNH: due in 2 h (Telegram Word, id -103)",
        "Finished",
        "• Word: failed, last step: Word, 10 s ago (Telegram Word, id -101)",
        "• Telegram chat -4: sticker, calling the model failed (OSError), 10 s ago",
        "• Telegram business chat with Word: voice message failed, 10 s ago",
        "• Word: cancelled, Word, 10 s ago (Telegram Word, id -100)",
        "Recent chats",
        "• Discord #Word thread, Word: text message, not addressed to me, 10 s ago",
        "• Telegram direct chat, topic 7: answered 10 s ago",
    ]
    assert view.as_dict() == second_release["dict"]
    assert 'label="Word" status="running" progress="1,400/5,000"' in view.as_prompt()
    assert in_group.as_text() == "Frag mich im Privatchat, um deine anderen Chats zu sehen."


def test_records_and_errors_that_the_second_release_pickled_load(second_release):
    view, origin, errors = (second_release[name] for name in ("view", "origin", "errors"))
    assert (second_release["session"], second_release["job"]) == (view.sessions[0], view.jobs[0])
    assert (origin, origin.language) == (dataclasses.replace(ANA_IN_OPS, thread="7"), "de")
    kinds = [ArtaError, AlreadyRunning, StoreUnavailable, Stopped, Undeliverable]
    assert (list(map(type, errors)), str(errors[1]), errors[4].retry_after) == (kinds, "b", 3)
    assert b"arta_core._" not in pickle.dumps([view, origin, *errors[:4]])


async def test_a_copy_of_a_view_prints_the_same_and_leaves_the_bot_behind(clock):
    arta, platform = Arta(people=PEOPLE, language="de", clock=clock), Chat()
    platform.bot = threading.Lock()  # Like a real bot, it can be neither copied nor pickled.
    adapter_for(arta, platform)
    with every_state(arta, clock, "Wort"):
        view = await arta.elsewhere(ANA)
    pickled = pickle.dumps(view)
    assert b"arta_core._" not in pickled
    for twin in (pickle.loads(pickled), copy.deepcopy(view)):
        assert (twin, twin.as_text(), twin.as_prompt()) == (view, view.as_text(), view.as_prompt())
    assert dataclasses.asdict(view)["more"] == 0
