"""ARTA_STORE."""

import os

import pytest

from arta_bot._settings import load_settings
from tests.processes import assert_one_line
from tests.support import MARKER

IN_A_CHAT = {"ARTA_CHANNEL_TYPE": "telegram", "ARTA_CHAT_ID": "1"}


async def test_a_relative_path_starts_from_the_folder_of_its_env_file(command, tmp_path):
    (tmp_path / "bot").mkdir()
    (tmp_path / "bot/.env").write_text("ARTA_STORE=arta.db")
    await command("session", "set", "planning", "--env-file", "bot/.env", **IN_A_CHAT)
    out = (await command("ps", "--env-file", "bot/.env")).out
    assert out.startswith(f'Store: {tmp_path}/bot/arta.db, namespace "arta"\n')
    assert "planning" in out


def test_a_relative_path_in_the_environment_starts_from_the_working_folder(tmp_path, monkeypatch):
    (tmp_path / "bot").mkdir()
    (tmp_path / "bot/.env").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ARTA_STORE", "arta.db")
    assert load_settings(tmp_path / "bot/.env").store.path == tmp_path / "arta.db"


@pytest.mark.parametrize("scheme", ["redis", "valkey"])
async def test_a_url_is_a_redis_server_and_its_password_is_not_shown(command, redis_server, scheme):
    url = redis_server.url.replace("redis", scheme, 1)
    address = url.rpartition("@")[2]
    expected = f'Store: {scheme}://{address}, namespace "arta"\nNo chats or jobs.\n'
    assert await command("ps", ARTA_STORE=url) == (0, expected, "")


async def test_the_older_setting_wins_with_a_warning(command, file, redis):
    result = await command("ps", **file, **redis)
    assert_one_line(result, 0, "warning", "ARTA_STORE is ignored")
    assert result.out.startswith("Store: redis://")


async def test_without_the_setting_nothing_is_written(command, env, tmp_path):
    assert "Store: this process's memory." in (await command("check", **env)).out
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("name", ["run", "check", "ps"])
@pytest.mark.parametrize(
    "value", ["localhost:6379", f"postgres://:{MARKER}@127.0.0.1", ":memory:", "absent/a.db", "."]
)
async def test_a_value_that_names_no_store_is_refused(command, env, tmp_path, name, value):
    result = await command(name, **env, ARTA_STORE=value)
    assert_one_line(result, 2, "ARTA_STORE: ")
    assert (MARKER in result.err + result.out, os.listdir(tmp_path)) == (False, [])


@pytest.mark.parametrize(
    "value",
    ['"arta.db', "“arta.db”", "arta.db # mine", "${STORE}", "%STORE%", "<path>", "none", "Redis"],
)
async def test_no_file_is_made_from_text_that_is_no_path(command, tmp_path, value):
    result = await command("session", "set", "planning", ARTA_STORE=value, **IN_A_CHAT)
    assert_one_line(result, 2, "ARTA_STORE: expected a file's path")
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("value", ['"arta.db"', "'arta.db'"])
async def test_the_quotes_that_docker_passes_on_are_no_part_of_the_name(command, tmp_path, value):
    await command("session", "set", "planning", ARTA_STORE=value, **IN_A_CHAT)
    assert "planning" in (await command("ps", ARTA_STORE="arta.db")).out
    assert all(name.startswith("arta.db") for name in os.listdir(tmp_path))


async def test_a_store_that_has_quotes_in_its_name_is_not_left_behind(command, tmp_path):
    (tmp_path / '"arta.db"').touch()
    result = await command("session", "set", "planning", ARTA_STORE='"arta.db"', **IN_A_CHAT)
    assert_one_line(result, 2, "take the quotes out")
    assert os.listdir(tmp_path) == ['"arta.db"']


@pytest.mark.parametrize("words", [["ps"], ["stop", "0123abcd"]])
async def test_a_mistyped_path_makes_no_file(command, tmp_path, words):
    assert_one_line(await command(*words, ARTA_STORE="atra.db"), 2, f"no file {tmp_path}/atra.db")
    assert os.listdir(tmp_path) == []


async def test_check_does_not_make_the_file(command, env, file, tmp_path):
    status, out, _ = await command("check", **env, **file)
    assert (status, "will make the file" in out, os.listdir(tmp_path)) == (0, True, [])


async def test_check_tries_a_file_that_is_there(command, env, file):
    await command("session", "set", "planning", **file, **IN_A_CHAT)
    assert "arta.db can be read and written" in (await command("check", **env, **file)).out


async def test_check_says_in_one_line_that_a_file_is_not_artas(children, env, file, tmp_path):
    (tmp_path / "arta.db").write_text("A shopping list. " * 100)
    assert_one_line(await children.arta("check", **env, **file), 1, "ARTA_STORE", "left alone")
    assert (tmp_path / "arta.db").read_text() == "A shopping list. " * 100
