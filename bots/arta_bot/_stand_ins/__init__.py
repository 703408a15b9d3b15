"""Loopback servers that stand in for Telegram and Discord, for the demo and the tests.

They refuse what the real services refuse, as far as ARTA uses them.
"""

from arta_bot._stand_ins._discord import DiscordStandIn
from arta_bot._stand_ins._server import DROP, StandIn
from arta_bot._stand_ins._telegram import TelegramStandIn

__all__ = ["DROP", "DiscordStandIn", "StandIn", "TelegramStandIn"]
