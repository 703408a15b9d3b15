"""ARTA as a new user gets it: in a new environment, outside the checkout."""

import shutil
import sys

import pytest

from tests.processes import assert_one_line, finished
from tests.support import ROOT

pytestmark = pytest.mark.timeout(900)
UNWANTED = shutil.ignore_patterns(".*", "__pycache__", "dist")


@pytest.fixture
async def run(children):
    async def run(*command, check=True):
        result = await finished(await children.start(*command), patience=600)
        assert result.status == 0 or not check, result.err
        return result

    shutil.copytree(ROOT, children.folder / "source", ignore=UNWANTED)
    await run(sys.executable, "-m", "venv", "venv")
    return run


async def test_a_wheel_needs_nothing_and_names_each_missing_extra(run, tmp_path):
    await run("venv/bin/pip", "wheel", "--no-deps", "./source")
    (wheel,) = tmp_path.glob("*.whl")
    await run("venv/bin/pip", "install", wheel)
    await run("venv/bin/python", "-c", "import arta_core; arta_core.Arta().register('a', 'b')")
    assert len(list(tmp_path.glob("venv/lib/*/site-packages/arta_*/py.typed"))) == 5
    for extra in ("telegram", "discord", "redis"):
        result = await run("venv/bin/python", "-c", f"import arta_{extra}", check=False)
        assert result.err.endswith(f'pip install "arta-awareness[{extra}]"\n')
    for command, extra in (("demo", "[bot]"), ("run", "[bot]"), ("ps", "[cli]")):
        assert_one_line(await run("venv/bin/arta", command, check=False), 2, extra)

    await run("venv/bin/pip", "install", f"{wheel}[cli]")
    (tmp_path / ".env").write_text("ARTA_REDIS_URL=unix:///absent")
    for command, extra in (("demo", "[bot]"), ("ps", "[redis]"), ("session leave", "[redis]")):
        assert_one_line(await run("venv/bin/arta", *command.split(), check=False), 2, extra)

    await run("venv/bin/pip", "install", f"{wheel}[bot]")
    assert "Running for you" in (await run("venv/bin/arta", "demo")).out


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
async def test_the_demo_runs_from_a_git_url(run, tmp_path):
    git = ("git", "-C", "source", "-c", "user.name=Test", "-c", "user.email=test@example.com")
    for arguments in ("init", "add .", "commit --no-gpg-sign -m Test"):
        await run(*git, *arguments.split())
    await run(
        "venv/bin/pip", "install", f"arta-awareness[bot] @ git+file://localhost{tmp_path}/source"
    )
    assert "Running for you" in (await run("venv/bin/arta", "demo")).out
