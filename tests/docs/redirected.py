"""Runs an example as it is, with both libraries pointed at the stand-ins."""

import os
import runpy
import sys

import yarl
from discord.gateway import DiscordWebSocket
from discord.http import Route
from telegram.ext import Application, ApplicationBuilder

Route.BASE = os.environ["ARTA_DISCORD_API_URL"]
DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL(os.environ["ARTA_DISCORD_GATEWAY_URL"])
Application.builder = lambda: ApplicationBuilder().base_url(
    f"{os.environ['ARTA_TELEGRAM_API_URL']}/bot"
)
runpy.run_path(sys.argv[1], run_name="__main__")
