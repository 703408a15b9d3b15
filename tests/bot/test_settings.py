import os
import re
from threading import Thread

import pytest
from pydantic_settings import BaseSettings

from arta_bot._errors import BadSetting
from arta_bot._settings import Settings, load_settings
from tests.processes import assert_one_line
from tests.support import MARKER, ROOT

CLEAN = """\
ARTA_VISIBILITY=own
ARTA_ALLOW=telegram:10,discord:900
ARTA_PEOPLE=ana=telegram:10,discord:900;bo=telegram:11
ARTA_IDLE_TTL=60
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(content, encoding="utf-8"):
        (tmp_path / ".env").write_bytes(content.encode(encoding))
        return load_settings(None)

    return load


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        re.sub(r"(?m)^(\w+)=(.*)$", r'export \1="\2"', CLEAN),
        re.sub(r"(?m)^(\w+)=(.*)$", r"  \1 = '\2 '  # a comment", CLEAN),
        CLEAN.replace(",", " , ").replace("900\n", "900,\n").replace(":11", ":11; "),
        CLEAN.replace("telegram", "Telegram").replace("own", "Own"),
        f"# Settings\n\nDATABASE_URL=postgres://db\nexport OTHER\n{CLEAN}",
        f"ARTA_OPERATORS=\nARTA_TRACK= # none\n{CLEAN}",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(load, content):
    assert load(content).model_dump(exclude_defaults=True) == {
        "arta_allow": {"telegram:10", "discord:900"},
        "arta_people": {"ana": {"telegram:10", "discord:900"}, "bo": {"telegram:11"}},
        "arta_idle_ttl": 60,
    }


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_a_file_as_windows_saves_it_reads_like_a_clean_one(load, encoding, newline):
    assert load(f"# Réglages\n{CLEAN}".replace("\n", newline), encoding) == load(CLEAN)


@pytest.mark.parametrize("quote", ["", '"', "'"])
def test_the_environment_alone_is_enough_also_with_dockers_quotes(load, monkeypatch, quote):
    from_file = load(CLEAN)
    for name, _, value in (line.partition("=") for line in CLEAN.splitlines()):
        monkeypatch.setenv(name, f"{quote}{value}{quote}")
    assert isinstance(from_file, BaseSettings)
    assert Settings() == from_file


@pytest.mark.parametrize(("name", "meant"), [("ARTA_STOPABLE", "ARTA_STOPPABLE"), ("ARTA_X", None)])
def test_a_name_with_a_slip_gets_a_warning(load, capsys, name, meant):
    load(f"{name}=true")
    warning = f"arta: warning: {name} is ignored; did you mean {meant}?\n"
    assert capsys.readouterr().err == (warning if meant else "")


def test_the_environment_wins_unless_it_is_blank(load, monkeypatch):
    monkeypatch.setenv("ARTA_IDLE_TTL", "5")
    monkeypatch.setenv("ARTA_ALLOW", " ")
    settings = load(CLEAN)
    assert (settings.arta_idle_ttl, len(settings.arta_allow)) == (5, 2)


@pytest.mark.parametrize(
    "line",
    [
        "ARTA_VISIBILITY=some",
        "ARTA_IDLE_TTL=1h",
        "ARTA_STALL_AFTER=nan",
        "ARTA_MAX_SESSIONS=0",
        "ARTA_LOG_LEVEL=loud",
        "ARTA_STOPPABLE=maybe",
        "ARTA_LANGUAGE=klingon",
        "ARTA_LISTEN=localhost",
        "ARTA_LISTEN=:8080",
        "ARTA_LISTEN=0",
        "ARTA_LISTEN=65536",
        "ARTA_LISTEN=http://localhost:8080",
        "ARTA_OPERATORS=10",
        "ARTA_ALLOW=telegram:@ana",
        "ARTA_ALLOW=telegram:10 discord:900",
        "ARTA_ALLOW=,",
        "ARTA_PEOPLE=telegram:10",
        "ARTA_PEOPLE=a=telegram:10;b=telegram:10",
        "ARTA_RESPONDER=my_bot.respond",
        "ARTA_TELEGRAM_API_URL=localhost:8081",
        "ARTA_DISCORD_GATEWAY_URL=http://host",
        f"ARTA_DISCORD_API_URL=http://me:{MARKER}@host",
    ],
)
def test_a_wrong_value_is_named_but_not_shown(load, line):
    with pytest.raises(BadSetting, match=f"^{line.partition('=')[0]}: expected (?!None)") as caught:
        load(line)
    assert MARKER not in str(caught.value)


@pytest.mark.parametrize(
    ("content", "encoding", "message"),
    [
        ("A=1\n" + CLEAN.encode("utf-16-le").decode(), "utf-8", "line 2: expected UTF-8"),
        ("A=1\nARTA_AGENT_NAME=é", "cp1252", "line 2: expected UTF-8"),
        ('A=1\n\nARTA_ALLOW="telegram:10\n', "utf-8", "line 3"),
        ("ARTA_ALLOW: telegram:10\n", "utf-8", "line 1"),
        ("ARTA_ALLOW:telegram:10\n", "utf-8", "line 1"),
    ],
)
def test_a_file_that_cannot_be_read_is_named(load, content, encoding, message):
    with pytest.raises(BadSetting, match=rf"^\.env\b.*{message}"):
        load(content, encoding)


@pytest.fixture
def load_pipe(tmp_path, monkeypatch):
    """Serve ./.env once, as a password manager does."""
    monkeypatch.chdir(tmp_path)
    os.mkfifo(".env")

    def load(content):
        Thread(target=(tmp_path / ".env").write_text, args=[content], daemon=True).start()
        return load_settings(None)

    return load


def test_a_named_pipe_reads_like_a_file(load_pipe):
    assert load_pipe(CLEAN).arta_allow == {"telegram:10", "discord:900"}


def test_an_open_quote_in_a_named_pipe_is_refused(load_pipe):
    with pytest.raises(BadSetting, match=r"^\.env, line 1"):
        load_pipe('ARTA_ALLOW="telegram:10\n')


def test_a_file_past_the_limit_is_refused(load):
    with pytest.raises(BadSetting, match="at most 1,000,000 bytes"):
        load("#" * 1_000_001)


def test_a_virtual_environment_named_env_is_no_settings_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkdir(".env")
    assert load_settings(None) == Settings()


def test_a_broken_link_to_the_file_is_an_error(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.symlink("unmounted/.env", ".env")
    with pytest.raises(BadSetting, match=r"^\.env: No such file"):
        load_settings(None)


SHOW_ENVIRONMENT = """
import os
names = "MODEL_KEY", "SET_BEFORE", "EMPTY", "TELEGRAM_BOT_TOKEN", "discord_bot_token"
print(*map(os.environ.get, names))

async def respond(text, arta):
    pass
"""


async def test_a_responder_gets_the_files_other_names_but_no_token(children, env, tmp_path):
    (tmp_path / "my_bot.py").write_text(SHOW_ENVIRONMENT)
    (tmp_path / ".env").write_text(
        "MODEL_KEY=key\nSET_BEFORE=file\nEMPTY=\nARTA_RESPONDER=my_bot:respond\n"
        f"TELEGRAM_BOT_TOKEN={env.pop('TELEGRAM_BOT_TOKEN')}\n"
        f"discord_bot_token={env.pop('DISCORD_BOT_TOKEN')}\n"
    )
    status, out, _ = await children.arta("check", **env, SET_BEFORE="environment")
    assert (status, "\nkey environment None None None\n" in out) == (0, True)


def test_a_value_may_use_another_variable(load, monkeypatch):
    monkeypatch.setenv("OWNER", "telegram:10")
    assert load("ARTA_ALLOW=${OWNER}").arta_allow == {"telegram:10"}


@pytest.mark.parametrize(
    ("value", "address"),
    [("8080", "127.0.0.1:8080"), ("0.0.0.0:80", "0.0.0.0:80"), ("[::1]:80", "[::1]:80")],
)
def test_a_bare_port_listens_on_this_machine_only(load, value, address):
    assert str(load(f"ARTA_LISTEN={value}").arta_listen) == address


async def test_a_missing_env_file_is_one_line(command):
    assert_one_line(await command("ps", "--env-file", "absent.env"), 2, "absent.env")


def test_the_example_file_is_valid_and_names_every_setting(load):
    example = (ROOT / ".env.example").read_text()
    assert load(example).model_fields_set == {"arta_store", "arta_stoppable"}
    unset = set(Settings.model_fields) - load(example.replace("#ARTA_", "ARTA_")).model_fields_set
    assert unset == {
        "telegram_bot_token",
        "discord_bot_token",
        "slack_bot_token",
        "slack_app_token",
        "arta_channel_type",
        "arta_chat_id",
        "arta_human_name",
    }
