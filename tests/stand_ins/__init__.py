"""The demo's stand-ins, with faults on demand and the rest of what hosts use of each service."""

from arta_bot._stand_ins import Refusal
from tests.stand_ins.discord import DiscordStandIn
from tests.stand_ins.server import DROP, HANG_UP, SILENCE, StandIn
from tests.stand_ins.slack import SlackStandIn
from tests.stand_ins.telegram import TelegramStandIn

__all__ = [
    "DROP",
    "HANG_UP",
    "SILENCE",
    "DiscordStandIn",
    "Refusal",
    "SlackStandIn",
    "StandIn",
    "TelegramStandIn",
]
