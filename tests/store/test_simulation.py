"""The promises about notices hold in a simulation, which notices when one is broken on purpose."""

import pytest

from arta_core._asking.notifier import Sender
from arta_core._live.work import Outcome, Work
from arta_core.adapter import Undeliverable
from tests.store.simulation import FASTER, Violation, World
from tests.support import BO


@pytest.fixture(autouse=True)
def _faster(mocker):
    for name, value in FASTER.items():
        mocker.patch(f"arta_core._asking.{name}", value)


async def test_in_memory():
    world = World(None, seed=1)
    await world.run(300)
    assert len(world.messages) > 20


async def test_on_a_store(store):
    world = World(store, seed=2)
    await world.run(150)
    assert (len(world.messages) > 10, world.counts["crash"] > 0) == (True, True)


def give_up_on_a_refusal(mocker):
    after = Sender._after_sending
    mocker.patch.object(Sender, "_after_sending", lambda self, *args: after(self, *args[:2], None))


def call_every_job_done(mocker):
    mocker.patch.object(Work, "outcome_of_job", return_value=Outcome("done"))


def count_a_timeout_as_not_sent(mocker):
    after = Sender._after_sending

    def as_refused(self, asker, due, refusal):
        after(self, asker, due, refusal and Undeliverable(retry_after=0, closed=refusal.closed))

    mocker.patch.object(Sender, "_after_sending", as_refused)


def send_to_someone_else(mocker):
    send = Sender._send
    mocker.patch.object(Sender, "_send", lambda self, asker, text: send(self, BO, text))


@pytest.mark.parametrize(
    ("sabotage", "violation"),
    [
        (give_up_on_a_refusal, "lost"),
        (call_every_job_done, "untrue end"),
        (count_a_timeout_as_not_sent, "unmarked repeat"),
        (send_to_someone_else, "wrong person"),
    ],
)
async def test_it_fails_when_a_promise_is_broken(mocker, sabotage, violation):
    sabotage(mocker)
    world = World(None, seed=3)
    world.patience = 0
    with pytest.raises(Violation, match=f"(?m)^{violation}:"):
        await world.run(300)
