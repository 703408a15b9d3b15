"""ARTA as a new user gets it: through pip, in a new environment, outside the checkout.

`make test-install` runs these. Tests that share an environment leave it unchanged.
"""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.processes import Result, assert_one_line
from tests.support import ROOT

pytestmark = pytest.mark.timeout(900)
UNWANTED = shutil.ignore_patterns(".*", "__pycache__", "dist")
PIP = (sys.executable, "-m", "pip")
# For each library: its package, the adapter for it, and what that attaches to.
LIBRARIES = {
    "python-telegram-bot": ("telegram.ext", "telegram", "Application.builder().token(T).build()"),
    "aiogram": ("aiogram", "telegram", "Dispatcher()"),
    "pyTelegramBotAPI": ("telebot", "telegram", "TeleBot(T)"),
    "discord.py": ("discord", "discord", "Client(intents=library.Intents.default())"),
    "py-cord": ("discord", "discord", "Bot()"),
    # Before 3, which needs Python 3.12, it imports pkg_resources.
    "nextcord setuptools<80": ("nextcord", "discord", "Client()"),
    "disnake": ("disnake", "discord", "Client()"),
    "slack-bolt": ("slack_bolt", "slack", "App(authorize=print, signing_secret='secret')"),
}
ATTACH = """
import asyncio, arta_core, arta_{1} as adapter, {0} as library
T = "1:token"
async def main():
    adapter.attach(library.{2}, arta_core.Arta()).detach()
asyncio.run(main())
"""


def run(*command, cwd):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    ended = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    return Result(ended.returncode, ended.stdout, ended.stderr)


def must(*command, cwd):
    result = run(*command, cwd=cwd)
    assert result.status == 0, result.err
    return result.out


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return shutil.copytree(ROOT, tmp_path_factory.mktemp("copy") / "source", ignore=UNWANTED)


@pytest.fixture(scope="module")
def wheel(source):
    must(*PIP, "wheel", "--no-deps", "./source", cwd=source.parent)
    (built,) = source.parent.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def install(tmp_path_factory):
    """Install requirements in a new environment, and return the folder of its programs."""

    def install(*requirements):
        home = tmp_path_factory.mktemp("venv")
        must(sys.executable, "-m", "venv", "--without-pip", ".", cwd=home)
        must(*PIP, "--python", home / "bin/python", "install", *requirements, cwd=home)
        return home / "bin"

    return install


@pytest.fixture(scope="module")
def bare(install, wheel):
    return install(wheel)


@pytest.fixture(scope="module")
def with_cli(install, wheel):
    return install(f"{wheel}[cli]")


@pytest.fixture(scope="module")
def with_bot(install, wheel):
    return install(f"{wheel}[bot]")


@pytest.fixture(scope="module")
def git_url(source):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    git = ("git", "-c", "user.name=Test", "-c", "user.email=test@example.com")
    for arguments in ("init", "add .", "commit --no-gpg-sign -m Test"):
        must(*git, *arguments.split(), cwd=source)
    return f"git+file://localhost{source}"


@pytest.fixture(scope="module")
def from_git(install, git_url):
    return install(f"arta-awareness[bot] @ {git_url}")


def test_the_wheel_brings_no_other_package(bare):
    installed = bare.parent.glob("lib/*/site-packages/*.dist-info")
    assert [path.name.partition("-")[0] for path in installed] == ["arta_awareness"]


def test_the_core_works_without_an_extra(bare, tmp_path):
    code = "import arta_core; print(arta_core.Arta().register('a', 'b').status)"
    assert must(bare / "python", "-c", code, cwd=tmp_path) == "active\n"


def test_links_survive_a_restart_in_a_file_without_an_extra(bare, tmp_path):
    code = (
        "import asyncio; from arta_core import Arta, Origin; from arta_sqlite import SqliteStore\n"
        "arta = Arta(store=SqliteStore('arta.db'))\n"
    )
    link = "arta.register('a', 'b', account='a:2'); asyncio.run(arta.link('a:1', 'a:2'))"
    ask = "print(len(asyncio.run(arta.elsewhere(Origin('c', 'a:1', private=True))).sessions))"
    must(bare / "python", "-c", code + link, cwd=tmp_path)
    assert must(bare / "python", "-c", code + ask, cwd=tmp_path) == "1\n"


def test_every_package_is_installed_with_its_types(bare):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    typed = {path.parent.name for path in bare.parent.glob("lib/*/site-packages/*/py.typed")}
    assert typed == {Path(package).name for package in packages}


@pytest.mark.parametrize("extra", ["discord", "slack", "redis"])
def test_an_adapter_names_its_missing_extra(bare, tmp_path, extra):
    result = run(bare / "python", "-c", f"import arta_{extra}", cwd=tmp_path)
    assert result.err.endswith(f'pip install "arta-awareness[{extra}]"\n')


@pytest.mark.parametrize(("command", "extra"), [("demo", "bot"), ("run", "bot"), ("ps", "cli")])
def test_a_command_names_its_missing_extra(bare, tmp_path, command, extra):
    assert_one_line(run(bare / "arta", command, cwd=tmp_path), 2, f"[{extra}]")


@pytest.mark.parametrize(
    ("command", "extra"), [("demo", "bot"), ("ps", "redis"), ("session leave", "redis")]
)
def test_with_the_cli_extra_a_command_names_what_else_it_needs(with_cli, tmp_path, command, extra):
    (tmp_path / ".env").write_text(f"ARTA_REDIS_URL=unix://{tmp_path}/absent")
    assert_one_line(run(with_cli / "arta", *command.split(), cwd=tmp_path), 2, f"[{extra}]")


def test_the_demo_runs_from_the_wheel(with_bot, tmp_path):
    assert "Export invoices: " in must(with_bot / "arta", "demo", cwd=tmp_path)


def test_the_demo_runs_from_a_git_url(from_git, tmp_path):
    assert "Export invoices: " in must(from_git / "arta", "demo", cwd=tmp_path)


@pytest.mark.parametrize("library", LIBRARIES)
def test_without_an_extra_it_works_beside_a_library_and_changes_none_of_its_files(
    install, wheel, git_url, tmp_path, library
):
    python = install("--no-compile", *library.split()) / "python"
    (packages,) = python.parent.parent.glob("lib/*/site-packages")

    def others_files():
        tops = (top for top in packages.iterdir() if not top.name.startswith("arta_"))
        paths = (path for top in tops for path in (top, *top.rglob("*")))
        kept = (path for path in paths if path.is_file() and path.suffix != ".pyc")
        return {path: hash(path.read_bytes()) for path in kept}

    before = others_files()
    for requirement in (wheel, git_url):
        must(*PIP, "--python", python, "install", requirement, cwd=tmp_path)
        must(python, "-c", ATTACH.format(*LIBRARIES[library]), cwd=tmp_path)
        assert others_files() == before
        must(*PIP, "--python", python, "uninstall", "--yes", "arta-awareness", cwd=tmp_path)
