"""Loopback servers that stand in for Telegram, Discord and Slack in the demo.

They refuse what the real services refuse, as far as the demo uses them. The tests extend them.
"""

from arta_bot._stand_ins._discord import DiscordStandIn
from arta_bot._stand_ins._server import Button, Refusal, Reply, StandIn
from arta_bot._stand_ins._slack import SlackStandIn
from arta_bot._stand_ins._telegram import TelegramStandIn

__all__ = [
    "Button",
    "DiscordStandIn",
    "Refusal",
    "Reply",
    "SlackStandIn",
    "StandIn",
    "TelegramStandIn",
]
