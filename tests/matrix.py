"""`make matrix`: tests in the environments that tests/environments/*.toml describe.

Each table there is one environment:

    install      what to install beside ARTA and pytest
    tests        pytest's arguments
    python       "newest" for the newest Python present; else the one that runs this
    from_python  the oldest Python that it works on, like "3.12"; it is skipped below that
    until_python the newest one, likewise

Arguments choose environments by the start of their names, like `telegram` or `telegram.oldest`.
"""

import os
import subprocess
import sys
import time
import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent
UV = Path(sys.executable).with_name("uv")
PYTEST = ["pytest", "pytest-asyncio", "pytest-mock", "pytest-timeout", "pytest-xdist"]


def version_of(python):
    """Return its version, or None if it does not run or cannot make an environment."""
    code = "import ensurepip, sys; print(*sys.version_info[:2])"
    result = subprocess.run([python, "-c", code], capture_output=True, text=True)
    return tuple(map(int, result.stdout.split())) if result.returncode == 0 else None


def newest_python():
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    folders = [*map(Path, os.get_exec_path()), *pyenv.glob("versions/3.*/bin")]
    found = [
        sys.executable,
        *(path for folder in folders for path in folder.glob("python3.[1-9][0-9]")),
    ]
    return max(found, key=lambda python: version_of(python) or ())


def environments():
    for path in sorted((ROOT / "tests/environments").glob("*.toml")):
        for name, table in tomllib.loads(path.read_text()).items():
            yield f"{path.stem}.{name}", table


def outcome(name, table):
    python = newest_python() if table.get("python") == "newest" else sys.executable
    version = version_of(python)
    bounds = (table.get("from_python", "3.0"), table.get("until_python", "3.99"))
    least, most = (tuple(map(int, bound.split("."))) for bound in bounds)
    if not least <= version <= most:
        return "skipped on Python {}.{}".format(*version)
    print("==", name, "on Python {}.{}".format(*version), flush=True)
    home = ROOT / ".venvs" / name
    inside = home / "bin/python"
    steps = [
        [UV, "venv", "--quiet", "--clear", "--python", python, home],
        [UV, "pip", "install", "--python", inside, "-e", ".", *PYTEST, *table["install"]],
        [inside, "-m", "pytest", "-q", "--numprocesses", os.environ.get("WORKERS", "3")],
    ]
    steps[-1] += table["tests"]
    passed = all(subprocess.run(step, cwd=ROOT).returncode == 0 for step in steps)
    return "passed" if passed else "FAILED"


if __name__ == "__main__":
    wanted, lines = tuple(sys.argv[1:]) or ("",), []
    for name, table in environments():
        if name.startswith(wanted):
            began = time.monotonic()
            lines.append(f"{name}: {outcome(name, table)}, in {time.monotonic() - began:.0f} s")
    print(*lines or ["no environment has such a name"], sep="\n")
    sys.exit(not lines or any("FAILED" in line for line in lines))
