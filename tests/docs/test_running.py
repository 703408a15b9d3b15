"""The code in docs/running.md, but for the responder."""

import json

import pytest
from prometheus_client import REGISTRY, generate_latest
from prometheus_client.parser import text_string_to_metric_families

from arta_bot._errors import BadSetting
from arta_bot._settings import Settings, load_settings
from tests.docs.blocks import blocks, run
from tests.support import ANA, BO, ROOT, speak

PAGE = (ROOT / "docs/running.md").read_text()


@pytest.fixture
def hosts_registry():
    before = set(REGISTRY._collector_to_names)
    yield REGISTRY
    for collector in set(REGISTRY._collector_to_names) - before:
        REGISTRY.unregister(collector)


def test_the_stats_go_into_a_hosts_own_registry(arta, hosts_registry):
    run("class ArtaCollector(", arta=arta)
    speak(arta, BO)
    with arta.turn(ANA), arta.job("Export"):
        text = generate_latest(hosts_registry).decode()
    samples = [s for family in text_string_to_metric_families(text) for s in family.samples]
    assert {
        (s.name, *s.labels.values()): s.value for s in samples if "arta" in s.name and s.value
    } == {
        ("arta_sessions", "idle"): 1,
        ("arta_sessions", "active"): 1,
        ("arta_jobs", "running"): 1,
        ("arta_turns_total", "done"): 1,
    }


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
