"""Loopback servers that stand in for Telegram, Discord and Slack, for the demo and the tests.

They refuse what the real services refuse, as far as ARTA uses them.
"""

from arta_bot._stand_ins._discord import DiscordStandIn
from arta_bot._stand_ins._server import DROP, HANG_UP, SILENCE, Button, Refusal, Reply, StandIn
from arta_bot._stand_ins._slack import SlackStandIn
from arta_bot._stand_ins._telegram import TelegramStandIn

__all__ = [
    "DROP",
    "HANG_UP",
    "SILENCE",
    "Button",
    "DiscordStandIn",
    "Refusal",
    "Reply",
    "SlackStandIn",
    "StandIn",
    "TelegramStandIn",
]
