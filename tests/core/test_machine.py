"""The machine sleeps, and the process forks."""

import asyncio
import os
import signal
import subprocess
import sys
import threading
import time

import pytest

from arta_core import Arta, _runtime
from tests.chat import Chat
from tests.support import ANA, ANA_IN_OPS, BO, ROOT, speak


@pytest.mark.skipif(sys.platform != "linux", reason="the clock that counts sleep is Linux's")
async def test_time_asleep_counts(mocker):
    asleep, real = [0], time.clock_gettime
    mocker.patch(
        "time.clock_gettime", lambda which: real(which) + asleep[0] * (which == time.CLOCK_BOOTTIME)
    )
    arta = Arta(idle_ttl=None)
    speak(arta, ANA_IN_OPS)
    asleep[0] = 8 * 3600
    assert "8 h ago" in await arta.answer("", ANA)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_forked_while_another_thread_is_in_a_turn_does_not_hang():
    inside, forking = threading.Event(), threading.Event()

    def clock():
        if threading.current_thread() is other and not inside.is_set():
            inside.set()
            forking.wait(10)
        return 0.0

    arta = Arta(clock=clock)
    other = threading.Thread(target=speak, args=[arta, BO])
    other.start()
    inside.wait(10)
    os.register_at_fork(before=forking.set)
    if (child := os.fork()) == 0:
        threading.Timer(10, os._exit, [1]).start()
        speak(arta, ANA)
        os._exit(0)
    other.join()
    assert os.waitpid(child, 0)[1] == 0


def in_child(check):
    """Return whether *check* holds in a forked child."""
    if (child := os.fork()) == 0:
        signal.alarm(15)
        try:
            os._exit(0 if check() else 1)
        finally:
            os._exit(2)
    return os.waitpid(child, 0)[1] == 0


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_job_and_its_key_stay_the_parents(arta):
    def child_is_free():
        had_none = not any(arta.stats()["jobs"].values())
        with arta.job("Its own", key="export"):
            return had_none and arta.stats()["jobs"]["running"] == 1

    with arta.job("Export", origin=ANA, key="export"):
        assert in_child(child_is_free)
        assert arta.stats()["jobs"]["running"] == 1


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_forked_while_another_thread_starts_artas_loop_gets_its_own(mocker):
    starting, forking, start = threading.Event(), threading.Event(), _runtime.start_thread

    def start_slowly(*args):
        starting.set()
        forking.wait(10)
        start(*args)

    async def notice():
        chat = Chat(arta := Arta())
        with arta.job("Export", origin=ANA, notify=True):
            pass
        return await chat.notice()

    mocker.patch.object(_runtime, "_loop", None)
    mocker.patch.object(_runtime, "start_thread", start_slowly)
    other = threading.Thread(target=_runtime.own_loop)
    other.start()
    starting.wait(10)
    os.register_at_fork(before=forking.set)
    assert in_child(lambda: asyncio.run(notice()))
    other.join()
    _runtime.call_on(loop := _runtime.own_loop(), loop.stop)


ABANDONED = """
import threading
from arta_core import Arta
from tests.chat import Chat
from tests.support import ANA

async def print_notice(asker, text):
    print(text)

def handler():
    with chat.turn(ANA).running():
        begun.set()
        threading.Event().wait()

chat, begun = Chat(Arta()), threading.Event()
chat.send_notice = print_notice
threading.Thread(target=handler, daemon=True).start()
begun.wait()
chat.adapter.answer_sync("notify", ANA, private=True)
"""


def test_a_handler_that_the_exit_abandons_is_told_of_as_cut_short():
    ended = subprocess.run([sys.executable, "-c", ABANDONED], cwd=ROOT, capture_output=True)
    assert (ended.stdout[:10], ended.stderr) == (b"Cut short:", b"")
