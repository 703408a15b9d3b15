"""What the workers' tasks do. They report to the test, and wait for it, through the broker's Redis.

A worker's process imports this, with its settings in the environment.
"""

import json
import os
import signal
from urllib.parse import urlsplit

import redis

from arta_core import Arta
from arta_redis import RedisStore

BROKER, STORE = os.environ["TEST_BROKER"], os.environ.get("TEST_STORE")
assert all(urlsplit(url).hostname == "127.0.0.1" for url in (BROKER, STORE or BROKER))

client = redis.Redis.from_url(BROKER, socket_timeout=None)
LEASE = float(os.environ.get("TEST_LEASE", 60))
arta = Arta("agent", store=STORE and RedisStore(STORE, lease=LEASE))


def note(key, what):
    client.rpush(f"notes:{key}", what)


def next_step(key, plan):
    """Note that a try has begun, and return what *plan* has for it."""
    origin = arta.origin()
    run = {"account": origin and origin.account, "pid": os.getpid()}
    return plan[min(client.rpush(f"runs:{key}", json.dumps(run)), len(plan)) - 1]


def act(key, step):
    if step == "hold":
        while not client.blpop(f"go:{key}", 0.1):
            arta.progress(1, 2)
    elif step == "raise":
        raise KeyError("on purpose")
    elif step == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    elif step == "exit":
        raise SystemExit(3)
    return f"result of {key}"
