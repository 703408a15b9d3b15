"""Has each release write to each of its stores, and keeps that here, with what it then showed.

Run `python -m tests.store.releases.record` in a clone with its history. No test does.
"""

import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
import time
import zipfile
from pathlib import Path

from tests.redis_server import RedisServer

HERE = Path(__file__).parent
RELEASES = [("f5658ca", "redis"), ("95b2d21", "redis"), ("95b2d21", "sqlite")]
BY_THE_SERVERS_CLOCK = ("due", "leases", "expiring", "group")  # Sorted sets, by their first word.


def dump_redis(client):
    """Return each key as its type, what is left of its life, and its value, in Latin-1."""
    read = {
        b"string": client.get,
        b"hash": lambda key: list(client.hgetall(key).items()),
        b"zset": lambda key: client.zrange(key, 0, -1, withscores=True),
        b"stream": lambda key: [(at, *fields.popitem()) for at, fields in client.xrange(key)],
    }
    kinds = {key: client.type(key) for key in sorted(client.keys())}
    keys = [(key, kind, client.pttl(key), read[kind](key)) for key, kind in kinds.items()]
    return json.loads(json.dumps(keys, default=lambda data: data.decode("latin-1")))


def restore_redis(client, recording):
    """Put the keys back as if they had just been written. Times in rows stay: set the clock."""
    later = round((time.time() - recording["at"]) * 1000)
    for name, kind, life, value in recording["keys"]:
        key = _raw(name)
        if kind == "string":
            client.set(key, _raw(value))
        elif kind == "hash":
            client.hset(key, mapping={_raw(field): _raw(text) for field, text in value})
        elif kind == "zset":
            shift = later if name.split(":")[2] in BY_THE_SERVERS_CLOCK else 0
            client.zadd(key, {_raw(member): score + shift for member, score in value})
        else:
            for at, process, order in value:
                millis, number = at.split("-")
                client.xadd(key, {process: _raw(order)}, id=f"{int(millis) + later}-{number}")
        if life > 0:
            client.pexpire(key, life)


def _raw(text):
    return text.encode("latin-1")


def record(commit, kind, folder, server):
    archive = subprocess.run(["git", "archive", commit], capture_output=True, check=True)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(folder, filter="data")
    place = server.url if kind == "redis" else folder / "arta.db"
    path = {"PYTHONPATH": os.pathsep.join([str(folder), str(folder / "adapters")])}

    def run(task):
        command = [sys.executable, HERE.parent / "programs" / "released.py", place, task]
        return json.loads(subprocess.run(command, env=path, stdout=subprocess.PIPE).stdout)

    recording = run("write")
    time.sleep(1.5)  # Until its lease has run out.
    recording["at"] = time.time()
    if kind == "redis":
        recording["keys"] = dump_redis(server.client)
    else:
        with zipfile.ZipFile(HERE / f"{commit}-{kind}.zip", "w", zipfile.ZIP_DEFLATED) as files:
            for file in folder.glob("arta.db*"):
                files.write(file, file.name)
    recording["shown"] = run("read")
    (HERE / f"{commit}-{kind}.json").write_text(json.dumps(recording, indent=1) + "\n")


if __name__ == "__main__":
    for release in RELEASES:
        with tempfile.TemporaryDirectory() as name, RedisServer() as redis_server:
            record(*release, Path(name), redis_server)
