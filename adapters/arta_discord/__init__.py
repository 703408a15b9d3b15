"""ARTA for discord.py, and its forks py-cord, nextcord and disnake."""

from arta_core.adapter import Adapter

# None of the libraries is imported until one of its objects is seen. They all bring aiohttp.
with Adapter.needs_extra("arta_discord", "discord", "aiohttp"):
    from arta_discord._attach import attach
    from arta_discord._events import is_addressed, origin_of

__all__ = ["attach", "is_addressed", "origin_of"]
