"""Runs the SQLite block of docs/stores.md."""

import re
import sqlite3
from contextlib import closing

from arta_core import Arta
from arta_sqlite import SqliteStore
from tests.docs.blocks import run
from tests.support import ANA, ANA_IN_OPS, ROOT, channels, speak


async def test_a_chat_survives_a_restart_in_the_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with run("store=SqliteStore(")["arta"] as first:
        speak(first, ANA_IN_OPS)
    async with Arta("my-agent", store=SqliteStore(tmp_path / "arta.db")) as second:
        assert channels(await second.elsewhere(ANA)) == [ANA_IN_OPS.channel]


async def test_the_backup_command_makes_a_copy_that_opens(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (statement,) = re.findall(r'arta\.db "(VACUUM.*)"', (ROOT / "docs" / "stores.md").read_text())
    async with run("store=SqliteStore(")["arta"] as running:
        speak(running, ANA_IN_OPS)
        await running.everything()
        with closing(sqlite3.connect("arta.db", timeout=5)) as db:
            db.execute(statement)
    async with Arta("my-agent", store=SqliteStore("copy.db")) as restored:
        assert channels(await restored.elsewhere(ANA)) == [ANA_IN_OPS.channel]
