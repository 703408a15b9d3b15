"""The stand-in's bodies, for people and chats that are named by their ids."""

from arta_bot._stand_ins import _slack_payloads as payloads

TEAM, BOT = payloads.TEAM, payloads.BOT_USER
ANA, BO = "UANA", "UBO"
OPS, GENERAL, ANAS_DM = "COPS", "CGENERAL", "DANA"
NAMES = {OPS: "ops", GENERAL: "general", ANA: "ana", BO: "bo"}

event = payloads.event


def message(text="hello", user=ANA, channel=ANAS_DM, **fields):
    return payloads.message(user, text, channel, **fields)[0]


def mention(text="hello", user=ANA, channel=OPS, **fields):
    """Return both events that one mention arrives as."""
    return payloads.message(user, f"<@{BOT}> {text}", channel, **fields)


def command(line="/elsewhere", user=ANA, channel=GENERAL, **fields):
    return payloads.command(_user(user), line, _chat(channel), **fields)


def interaction(kind, user=ANA, channel=GENERAL, **fields):
    return payloads.interaction(kind, _user(user), _chat(channel), **fields)


def press(button, user=ANA, channel=GENERAL, **fields):
    return payloads.press(_user(user), button, _chat(channel), **fields)


def _user(user):
    return {"id": user, "username": NAMES[user]}


def _chat(channel):
    return channel and {"id": channel, "name": NAMES.get(channel, "directmessage")}
