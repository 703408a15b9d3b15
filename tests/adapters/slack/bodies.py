"""The bodies of Slack's requests, in the shapes that its documentation gives."""

import itertools

TEAM, APP, BOT = "T1", "A1", "UBOT"
ANA, BO = "UANA", "UBO"
OPS, GENERAL, ANAS_DM = "COPS", "CGENERAL", "DANA"
NAMES = {OPS: "ops", GENERAL: "general", ANAS_DM: "directmessage", ANA: "ana", BO: "bo"}

_numbers = itertools.count(1)


def event(kind, *, team=TEAM, enterprise=None, org_wide=False, **fields):
    authorization = {
        "enterprise_id": enterprise,
        "team_id": None if org_wide else team,
        "user_id": BOT,
        "is_bot": True,
        "is_enterprise_install": org_wide,
    }
    return {
        "type": "event_callback",
        "team_id": team,
        "api_app_id": APP,
        "event_id": f"Ev{next(_numbers)}",
        "authorizations": [authorization],
        "event": {"type": kind, **fields},
    }


def message(text="hello", user=ANA, channel=ANAS_DM, **fields):
    kind = "im" if channel.startswith("D") else "channel"
    usual = {"ts": f"1800000000.{next(_numbers):06}", "channel_type": kind}
    return event("message", text=text, user=user, channel=channel, **usual | fields)


def mention(text="hello", user=ANA, channel=OPS, **fields):
    """Return both events that one mention arrives as."""
    first = message(f"<@{BOT}> {text}", user, channel, **fields)
    same = {k: v for k, v in first["event"].items() if k not in ("type", "channel_type")}
    return first, event("app_mention", **same)


def command(line="/elsewhere", user=ANA, channel=GENERAL, **fields):
    name, _, text = line.partition(" ")
    return {
        "command": name,
        "text": text,
        "team_id": TEAM,
        "team_domain": "acme",
        "channel_id": channel,
        "channel_name": NAMES.get(channel, "privategroup"),
        "user_id": user,
        "user_name": NAMES[user],
        "api_app_id": APP,
        "is_enterprise_install": "false",
        "trigger_id": f"trigger{next(_numbers)}",
        **fields,
    }


def interaction(kind, user=ANA, channel=GENERAL, **fields):
    return {
        "type": kind,
        "api_app_id": APP,
        "team": {"id": TEAM, "domain": "acme"},
        "user": {"id": user, "username": NAMES[user], "team_id": TEAM},
        "trigger_id": f"trigger{next(_numbers)}",
        **(
            {"channel": {"id": channel, "name": NAMES.get(channel, "directmessage")}}
            if channel
            else {}
        ),
        **fields,
    }


def press(button, user=ANA, channel=GENERAL, **fields):
    action = {"type": "button", "block_id": "b", **button}
    return interaction("block_actions", user, channel, actions=[action], **fields)
