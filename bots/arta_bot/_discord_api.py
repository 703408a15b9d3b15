"""The benchmarks import this name from here."""

from arta_bot._discord import new_client as new_client
