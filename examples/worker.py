"""A job runner in its own process. Its progress shows in the /elsewhere of a bot on the same store.

Run it with the bot's ARTA_REDIS_URL and ARTA_AGENT_NAME set, and name whose job it is:

    python examples/worker.py telegram:10

A real runner would take the origin's fields from its queue.
"""

import asyncio
import os
import sys

from arta_core import AlreadyRunning, Arta, Origin, StoreUnavailable
from arta_redis import RedisStore


async def main(account: str) -> None:
    # On Telegram, a person's chat with the bot has their own id.
    origin = Origin(account, account, private=True)
    async with (
        Arta(store=RedisStore(os.environ["ARTA_REDIS_URL"])) as arta,
        arta.job("Export invoices", key=f"export:{account}", total=10, origin=origin) as job,
    ):
        for done in range(10):
            job.progress(done, step="uploading")
            print(f"{done}/10", flush=True)
            await asyncio.sleep(3)
    print("Done.")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: worker.py ACCOUNT")
    try:
        asyncio.run(main(sys.argv[1]))
    except (AlreadyRunning, StoreUnavailable) as error:
        sys.exit(str(error))
