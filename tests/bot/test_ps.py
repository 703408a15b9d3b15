"""`arta ps`."""

import json
import re
import signal
from contextlib import ExitStack
from dataclasses import replace

import pytest

from arta_core import Origin
from arta_core._operator import flush
from tests.processes import assert_one_line, finished, next_line
from tests.redis_server import free_port
from tests.support import ANA, ANA_IN_OPS, BO, BO_IN_OPS, MARKER, speak

ODD_NAME = "\x1b[31mЮля\n"


@pytest.fixture
async def busy(host):
    """A bot on the store, in the middle of a turn and a job. It gives the job."""
    origin = replace(ANA_IN_OPS, human=ODD_NAME)
    with host.turn(origin, task="[red]photo[/] :smile:"), host.job("Export", total=10) as job:
        job.progress(3)
        await flush(host)
        yield job


@pytest.fixture
async def crowded(host, mocker):
    """Old rows of Ana's and Bo's, and then 120 other people's chats, over several pages."""
    mocker.patch("arta_core._operator._LARGEST_PAGE", 100)
    with host.job("Backup", origin=ANA_IN_OPS) as job:
        job.fail()
    with host.job("Report", origin=BO):
        pass
    speak(host, ANA, task="Ana's own")
    speak(host, BO_IN_OPS, task="Bo's in Ops")
    speak(host, *(Origin(f"discord:{n}", f"discord:{n}") for n in range(120)))
    await flush(host)


def cells(result):
    return [re.split(r"\s\s+", line.strip()) for line in result.out.splitlines()[1:]]


def work(result):
    return [row[3] for row in cells(result)[1:] if len(row) > 1]


@pytest.mark.parametrize("store", ["file"], indirect=True)
async def test_names_are_plain_text_in_any_encoding(children, store, busy):
    rows = cells(await children.arta("ps", **store, PYTHONIOENCODING="ascii"))
    ana = ["arta", "Telegram Ops", "?31m??? (telegram:10)"]
    assert sorted(row[:5] for row in rows) == [
        ["Agent", "Chat", "Who", "Task or job", "Status"],
        [*ana, "Export, 3/10 ###-------", "running"],
        [*ana, "[red]photo[/] :smile:", "active"],
    ]


async def test_a_pipe_gets_a_jobs_whole_id_and_no_colour(command, store, busy):
    out = (await command("ps", **store)).out
    assert (busy.id in out, "\x1b" in out) == (True, False)


async def test_a_terminal_gets_colour_a_bar_and_a_short_id(command, store, busy):
    terminal = {"FORCE_COLOR": "1", "NO_COLOR": None, "TERM": "xterm", "COLUMNS": "80"}
    out = (await command("ps", **store, **terminal)).out
    assert "\x1b[32mrunning\x1b[0m" in out
    assert "▰▰▰▱▱▱▱▱▱▱" in out
    assert (busy.id[:8] in out, busy.id[:9] in out, "\x1b[31m" in out) == (True, False, False)


async def test_a_failure_comes_first_however_many_chat_after_it(command, store, crowded):
    result = await command("ps", **store)
    assert (work(result)[0], len(work(result))) == ("Backup", 100)
    assert result.out.splitlines()[-1].startswith("and 24 more")


async def test_stalled_work_comes_before_all_other(command, store, host):
    with (
        host.job("Stuck", origin=ANA, stall_after=0.001),
        host.job("Fine", origin=ANA),
        host.job("Asking", origin=ANA),
        host.waiting(),
    ):
        await flush(host)
        assert work(await command("ps", **store)) == ["Stuck", "Asking", "Fine"]


async def test_filters_find_rows_past_the_first_page(command, store, crowded):
    for flags, expected in {
        "--status done": ["Report"],
        "--status DONE --status failed": ["Backup", "Report"],
        "--channel telegram:-1001": ["Backup", "Bo's in Ops"],
        "--account telegram:10": ["Backup", "Ana's own"],
        "--account telegram:11 --channel telegram:-1001": ["Bo's in Ops"],
        "--account telegram:11 --status idle": ["Bo's in Ops"],
        "--account telegram:10 --limit 1": ["Backup"],
    }.items():
        assert work(await command("ps", *flags.split(), **store)) == expected, flags


async def test_a_limit_may_span_pages_and_the_rest_is_counted(command, store, crowded):
    data = json.loads((await command("ps", "--limit", "110", "--json", **store)).out)
    assert (len(data["sessions"]), len(data["jobs"]), data["more"]) == (109, 1, 14)


@pytest.mark.parametrize("limit", [1, 100])
async def test_stalled_work_is_not_cut_by_a_page_of_running_work(command, store, host, limit):
    with ExitStack() as running:
        running.enter_context(host.job("Stuck", origin=ANA, stall_after=1e-6))
        for n in range(120):
            running.enter_context(host.job("Fine", origin=Origin(f"discord:{n}", f"discord:{n}")))
        await flush(host)
        result = await command("ps", "--limit", str(limit), **store)
    assert (work(result)[0], f"and {121 - limit} more" in result.out) == ("Stuck", True)


async def test_a_search_that_ends_early_claims_no_exact_count(command, store, crowded):
    out = (await command("ps", "--status", "idle", "--limit", "2", **store)).out
    assert "and at least 97 more" in out


async def test_no_match_is_not_called_an_empty_store(command, store, busy):
    out = (await command("ps", "--status", "failed", **store)).out
    assert out.endswith("No chats or jobs match.\n")


async def test_no_match_for_an_unknown_status_lists_the_known_ones(command, store, busy):
    out = (await command("ps", "--status", "stopped", **store)).out
    assert "ARTA's own statuses are active, cancelled, done," in out


@pytest.mark.parametrize(
    ("flag", "value"), [("--account", "ana"), ("--account", "irc:1,irc:2"), ("--channel", "")]
)
async def test_a_bad_filter_is_named(command, file, flag, value):
    assert_one_line(await command("ps", flag, value, **file), 2, flag)


async def test_json_is_the_data_alone(command, store, busy):
    data = json.loads((await command("ps", "--json", **store)).out)
    assert (data["sessions"][0]["human"], data["jobs"][0]["total"]) == (ODD_NAME, 10)
    assert data["complete"]


@pytest.mark.parametrize(
    ("names", "namespace"),
    [
        ({}, "arta"),
        ({"ARTA_AGENT_NAME": "team"}, "team"),
        ({"ARTA_AGENT_NAME": "team", "ARTA_NAMESPACE": "[all]"}, "[all]"),
    ],
)
async def test_it_says_which_namespace_it_read_and_no_password(
    command, redis_server, names, namespace
):
    address = redis_server.url.rpartition("@")[2]
    assert await command("ps", ARTA_REDIS_URL=redis_server.url, **names) == (
        0,
        f'Store: redis://{address}, namespace "{namespace}"\nNo chats or jobs.\n',
        "",
    )


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
async def test_watch_follows_changes_until_a_signal(children, command, redis, stop):
    watcher = await children.start_arta("ps", "--watch", **redis)
    while await next_line(watcher) != "No chats or jobs.":
        pass
    await command("session", "set", "planning", **redis)
    while "planning" not in await next_line(watcher):
        pass
    watcher.send_signal(stop)
    result = await finished(watcher)
    assert (result.status, result.err) == (0, "")


async def test_without_a_store_it_names_the_setting(command):
    assert_one_line(await command("ps"), 2, "ARTA_STORE")


async def test_a_store_that_does_not_answer_is_one_line(children):
    result = await children.arta("ps", ARTA_REDIS_URL=f"redis://:{MARKER}@127.0.0.1:{free_port()}")
    assert_one_line(result, 1, "did not answer")
    assert "No chats" not in result.out
    assert MARKER not in result.out + result.err
