import copy
import dataclasses
import pickle
import threading
from pathlib import Path

import pytest

from arta_core import Arta, View
from tests.support import ANA, adapter_for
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
