"""The settings that say who is served fail closed, and the command says what they come to."""

import logging

import pytest

from tests.processes import assert_one_line

SLIPS = {
    "ARTA_ALLOW=${OWNER}\nOWNER=telegram:10": ".env, line 1: ARTA_ALLOW comes to nothing; set each",
    '\n# Mine\nARTA_ALLOW="${OWNER:-} ${OTHER}"': ".env, line 3: ARTA_ALLOW comes to nothing",
    "ARTA_ALLOW=telegram:10\nARTA_ALLOW=": "line 1: ARTA_ALLOW comes to nothing; a later line",
    "ARTA_ALLOW=telegram:10\narta_allow=": "a later line empties it",
    'ARTA_ALLOW=" "': "comes to nothing; name the accounts",
    "ARTA_OPERATORS=${OWNER}": "ARTA_OPERATORS comes to nothing",
    "ARTA_PEOPLE=${FAMILY}": "ARTA_PEOPLE comes to nothing",
    "ARTA_PEOPLE=;": "ARTA_PEOPLE: expected people",
    "ARTA_ALLOW=$OWNER": "ARTA_ALLOW: expected accounts",
    "ARTA_ALLOW=[]": "ARTA_ALLOW: expected accounts",
    "ARTA_ALLOW=#telegram:10": "ARTA_ALLOW: expected accounts",
    "ARTA_ALLOW": "line 1: expected NAME=value",
    "ARTA_ALLOW=\ntelegram:10": "line 2: expected NAME=value on one line",
    "set ARTA_ALLOW=telegram:10": "line 1: expected NAME=value",
    "MODEL_KEY=abcARTA_ALLOW=telegram:10": "ARTA_ALLOW is inside the value of MODEL_KEY",
    'A="one\nARTA_ALLOW=telegram:10\nB=two"': "ARTA_ALLOW is inside the value of A",
    '"ARTA_ALLOW=telegram:10"': "did you mean ARTA_ALLOW?",
    "$env:ARTA_ALLOW='telegram:10'": "did you mean ARTA_ALLOW?",
    "ARTA_ALLOWED_USERS=telegram:10": "line 1: ARTA_ALLOWED_USERS is no setting; did you mean",
    "ARTA_ALLOW=telegram:10\nARTA_ALOW=telegram:11": "did you mean ARTA_ALLOW?",
    "ATRA_ALLOW=10": "did you mean ARTA_ALLOW?",
    "ARTA_WHITELIST=10": "did you mean ARTA_ALLOW?",
    "ARTA_ONLY_FOR_THESE=discord:900": "did you mean ARTA_ALLOW?",
    "ALLOW=telegram:10": "did you mean ARTA_ALLOW?",
    "TELEGRAM_ALLOWED_USERS=10": "did you mean ARTA_ALLOW?",
    "arta_operator=telegram:10": "did you mean ARTA_OPERATORS?",
    "ARTA_ALLOW=telegarm:10": "ARTA_ALLOW: telegarm is no platform; did you mean telegram?",
    "ARTA_ALLOW=telegram:10,irc:ana": "expected accounts on telegram, discord, slack alone",
    "ARTA_ALLOW=telegram:010": "expected an account like telegram:10",
    "ARTA_ALLOW=slack:T1/U1": "it names nobody on telegram or discord",
    "ARTA_OPERATORS=dicsord:900": "ARTA_OPERATORS: dicsord is no platform",
    "ARTA_PEOPLE=ana=telegram:10,discrd:900": "ARTA_PEOPLE: discrd is no platform",
}
EVERYONE = "Serving: everyone who can reach the bot. ARTA_ALLOW limits that."


@pytest.mark.parametrize("content", SLIPS)
async def test_a_slip_ends_the_command_before_it_connects(
    command, env, tmp_path, telegram, content
):
    (tmp_path / ".env").write_text(content)
    assert_one_line(await command("run", **env), 2, SLIPS[content])
    assert telegram.calls == []


@pytest.mark.parametrize(
    "slip", [{"ARTA_ALLOW": " "}, {"ARTA_ALLOWLIST": "10"}, {"ARTA_ALLOW": "telegarm:10"}]
)
async def test_check_refuses_a_slip_in_the_environment(command, env, slip):
    assert_one_line(await command("check", **env, **slip), 2, "ARTA_ALLOW")


@pytest.mark.parametrize(
    ("content", "served"),
    [
        ("ARTA_ALLOW=", EVERYONE),
        ('ARTA_ALLOW="" # later', EVERYONE),
        ("ALLOWED_HOSTS=*\nARTA_ALLOWED_TOOLS=search\nOWNER=telegram:10\nARTA_MODEL=x", EVERYONE),
        ("ARTA_PEOPLE=ana=telegram:10,irc:ana", EVERYONE),
        ("ARTA_ALLOW=\nARTA_ALLOW=telegram:1,discord:9", "Serving: only discord:9, telegram:1."),
        (
            "ARTA_ALLOWED=telegram:10\nARTA_ALLOW=${ARTA_ALLOWED}\nALLOWED_USERS=ana",
            "Serving: only telegram:10; nobody on Discord.",
        ),
        (
            "ARTA_ALLOW=" + ",".join(f"telegram:{number}" for number in range(10, 40)),
            "telegram:19 and 20 more; nobody on Discord.",
        ),
    ],
)
async def test_check_says_who_is_served(command, env, tmp_path, content, served):
    (tmp_path / ".env").write_text(content)
    status, out, err = await command("check", **env)
    assert (status, err) == (0, "")
    assert out.splitlines()[0].endswith(served)


@pytest.mark.parametrize("account", ["slack:UANA", "slack:@ana", "slack:t1/uana"])
async def test_a_slack_account_that_nobody_can_have_is_refused(command, slack_env, account):
    result = await command("run", **slack_env, ARTA_ALLOW=account)
    assert_one_line(result, 2, "expected an account like slack:T01TEAM/U01USER")


async def test_a_command_that_serves_nobody_takes_other_programs_settings(command, file):
    theirs = {"TELEGRAM_ALLOWED_USERS": "10", "ARTA_PEOPLE": "ana=whatsapp:1,slack:U1"}
    chat = {"ARTA_CHANNEL_TYPE": "whatsapp", "ARTA_CHAT_ID": "1"}
    assert await command("session", "set", "planning", **file, **theirs, **chat) == (0, "", "")


async def test_check_warns_of_an_operator_who_is_not_served(children, env):
    access = {"ARTA_ALLOW": "telegram:10", "ARTA_OPERATORS": "telegram:10,telegram:12"}
    assert_one_line(await children.arta("check", **env, **access), 0, "WARNING", "telegram:12")


async def test_the_log_begins_with_who_is_left_out_and_who_is_served(start_bot, caplog):
    caplog.set_level(logging.INFO, "arta_bot")
    await start_bot(arta_allow={"telegram:10"}, arta_operators={"telegram:12"})
    left_out, served, *_ = (record for record in caplog.records if "arta" in record.name)
    assert (left_out.levelname, "telegram:12" in left_out.message) == ("WARNING", True)
    assert served.message == "Serving: only telegram:10; nobody on Discord."
