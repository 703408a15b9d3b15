"""A Discord bot with ARTA attached. Use /slow in one channel, then /elsewhere in another.

Run it with DISCORD_BOT_TOKEN set.
"""

import asyncio
import os

import discord

import arta_discord
from arta_core import Arta

arta = Arta("example")


class Bot(discord.Client):
    async def setup_hook(self) -> None:
        await tree.sync()  # /elsewhere stays registered beside /slow.


client = Bot(intents=discord.Intents.default())
tree = discord.app_commands.CommandTree(client)


@tree.command(description="Think for a while")
async def slow(interaction: discord.Interaction) -> None:
    arta.set_task("thinking hard")  # Optional. Without it, the task is "/slow".
    await interaction.response.send_message("Give me 20 seconds.")
    await asyncio.sleep(20)
    await interaction.followup.send("Done.")


arta_discord.attach(client, arta)

if __name__ == "__main__":
    client.run(os.environ["DISCORD_BOT_TOKEN"])
