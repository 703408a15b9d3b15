import os
import re
import subprocess
import sys

import pytest

from tests.processes import finished
from tests.redis_server import free_port
from tests.support import ROOT


def without_ages(text):
    return re.sub(r"\d+ s\b", "N s", text)


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    """The script, played once, with settings and a proxy that it must not use."""
    folder = tmp_path_factory.mktemp("demo")
    (folder / ".env").write_text("ARTA_VISIBILITY=all")
    proxy = f"socks5://127.0.0.1:{free_port()}"
    odd = {"ARTA_ALLOW": "irc:1", "ARTA_TRACK": "?", "ALL_PROXY": proxy, "no_proxy": ""}
    command = [sys.executable, "-m", "arta_bot", "demo"]
    return subprocess.run(command, cwd=folder, env=os.environ | odd, capture_output=True, text=True)


def test_the_script_plays_whatever_the_environment_holds(played):
    assert (played.returncode, played.stderr) == (0, "")


def test_the_readme_shows_the_demos_own_answer(played):
    shown = re.search(r"```text\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    assert without_ages(shown[1]) in without_ages(played.stdout)


@pytest.mark.parametrize(
    "line",
    [
        "Waiting for you\n       • Telegram Ops: Deploy api, your approval, 2 min\n       Running",
        "3/10, about 4 min left (Discord #billing, Acme)\n       Finished",
        "bot, to Ana on Telegram: Done: Export invoices",
        "Bo, Slack direct chat> /elsewhere\n  bot: I know of no work for you",
        "Slack direct chat: Compare flights, searching the web",
        "Deploy api: running the tests",
        "Ana, Discord direct chat> presses [Stop Compare flights]\n  bot: Stopped Compare flights",
    ],
)
def test_the_script_shows(played, line):
    assert line in played.stdout


async def test_in_chat_mode_you_type_and_press_buttons_as_several_people(children):
    typed = ":discord :group\nexport\n:direct\n/elsewhere\n:bo\n/elsewhere\n:ana\n:9\n:1\n"
    status, out, err = await finished(await children.start_arta("demo", "--chat"), typed)
    assert (status, err) == (0, "")
    assert out.count("Export invoices: ▱▱▱▱▱▱▱▱▱▱ 0/10") == 1
    assert "I know of no work" in out.partition("Bo, Discord direct chat> /elsewhere")[2]
    assert "There is no button 9" in out
    assert "Stopped Export invoices" in out.partition("> :1")[2]


async def test_in_chat_mode_each_platform_answers_in_the_askers_language(children):
    typed = ":slack :group\nhello\n/elsewhere help\n:carmen :discord\nexport\n:direct\n/elsewhere\n"
    status, out, err = await finished(await children.start_arta("demo", "--chat"), typed)
    assert (status, err) == (0, "")
    assert all(words in out for words in ("How can I help?", "/elsewhere stop", "En curso"))
