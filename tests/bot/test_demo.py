import re

from tests.processes import finished
from tests.redis_server import free_port
from tests.support import ROOT


def without_ages(text):
    return re.sub(r"\d+ s\b", "N s", text)


async def test_the_script_plays_whatever_the_environment_holds(children):
    (children.folder / ".env").write_text("ARTA_VISIBILITY=all")
    proxy = f"socks5://127.0.0.1:{free_port()}"
    status, out, err = await children.arta(
        "demo", ARTA_ALLOW="irc:1", ARTA_TRACK="?", ALL_PROXY=proxy, no_proxy=""
    )
    assert (status, err) == (0, "")
    shown_in_readme = re.search(r"```text\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[
        1
    ]
    assert without_ages(shown_in_readme) in without_ages(out)
    for line in (
        "Linked with Ana (discord:900)",
        "Telegram Ops: text message, running",
        "This is already running.",
        "I am not doing anything for you",
        "Ask me in a private chat",
        "<arta_awareness>",
        "Bo (telegram:11) in",
    ):
        assert line in out


async def test_in_chat_mode_you_type_as_several_people(children):
    typed = ":discord :group\nexport\n:direct\n/elsewhere\n:bo\n/elsewhere\n"
    status, out, err = await finished(await children.start_arta("demo", "--chat"), typed)
    assert (status, err) == (0, "")
    assert out.count("Export invoices: 3/10") == 1
    assert "I am not doing anything" in out.partition("Bo, Discord direct chat> /elsewhere")[2]
