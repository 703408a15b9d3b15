"""The code in docs/running.md, but for the responder."""

import json

import pytest

from arta_bot._errors import BadSetting
from arta_bot._settings import Settings, load_settings
from tests.docs.blocks import blocks
from tests.support import ROOT

PAGE = (ROOT / "docs/running.md").read_text()


def test_the_manifest_is_the_one_that_the_bot_is_tested_against():
    tested = json.loads((ROOT / "examples/slack_run_manifest.json").read_text())
    assert tested in [json.loads(block) for block in blocks("json") if block in PAGE]


def test_every_setting_of_the_bot_is_named():
    of_a_shell_agent = {"arta_channel_type", "arta_chat_id", "arta_human_name"}
    missing = {name for name in Settings.model_fields if f"`{name.upper()}`" not in PAGE}
    assert missing == of_a_shell_agent


def test_a_slip_is_refused_as_shown(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".env").write_text("\n\n\nARTA_ALLOWED_USERS=telegram:10")
    with pytest.raises(BadSetting) as refusal:
        load_settings(None)
    assert f"arta: {refusal.value}\n" in blocks("console")
