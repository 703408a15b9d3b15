"""`arta check`."""

import socket

import pytest

from tests.processes import assert_one_line
from tests.redis_server import free_port
from tests.support import MARKER


@pytest.mark.parametrize(
    "finding",
    [
        "the token is that of @arta_bot",
        "privacy mode is on",
        "client_id=888&scope=bot+applications.commands&permissions=274877975552",
        "Redis answers",
    ],
)
async def test_it_says_what_it_found(command, env, redis, finding):
    status, out, err = await command("check", **env, **redis)
    assert (status, err) == (0, "")
    assert finding in out


@pytest.mark.parametrize(
    ("options", "is_said"),
    [
        (["--appendonly", "no"], True),
        (["--appendonly", "yes"], False),
        (["--rename-command", "INFO", ""], False),  # As some hosted servers have it.
    ],
)
async def test_it_says_when_redis_has_no_append_only_file(
    command, env, new_redis_server, tmp_path, options, is_said
):
    with new_redis_server("--dir", str(tmp_path), *options) as server:
        status, out, _ = await command("check", **env, ARTA_STORE=server.url)
    assert (status, "no append-only file" in out) == (0, is_said)


async def test_it_neither_polls_nor_logs_in(command, env, telegram, gateway):
    assert (await command("check", **env)).status == 0
    assert telegram.called("getUpdates") == gateway.called("IDENTIFY") == gateway.commands == []


async def test_it_reports_every_problem(children, env, gateway):
    gateway.interactions_endpoint = "https://bot.example/interactions"
    closed = f"127.0.0.1:{free_port()}"
    broken = {
        "ARTA_TELEGRAM_API_URL": f"http://{closed}",
        "ARTA_REDIS_URL": f"redis://:{MARKER}@{closed}",
    }
    status, _, err = await children.arta("check", **env | broken)
    subjects = [line.split(": ")[1] for line in err.splitlines()]
    assert (status, subjects) == (2, ["Telegram", "Discord", "ARTA_REDIS_URL"])
    assert MARKER not in err


async def test_an_answer_that_is_not_telegrams_is_no_traceback(command, env, telegram):
    telegram.me = {"not": "a user"}
    assert_one_line(await command("check", **env), 1, "Telegram: no usable answer (TypeError)")


async def test_a_wrong_address_is_named(command, env, telegram):
    result = await command("check", **env | {"ARTA_TELEGRAM_API_URL": f"{telegram.url}/wrong"})
    assert_one_line(result, 2, f"{telegram.url}/wrong answered 404", "ARTA_TELEGRAM_API_URL")
    assert telegram.token not in result.err


async def test_an_unforeseen_error_names_its_platform_but_not_its_text(command, env):
    result = await command("check", **env, ALL_PROXY=f"odd://{MARKER}@127.0.0.1")
    assert_one_line(result, 1, "Telegram: an unexpected ValueError", "proxy")
    assert MARKER not in result.err


async def test_a_taken_port_is_no_error_as_the_bot_may_be_running(command, env):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        status, out, _ = await command("check", **env, ARTA_LISTEN=str(port))
    assert (status, f"127.0.0.1:{port} is in use" in out) == (0, True)
