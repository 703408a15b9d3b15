"""One of every record, with no field left at its default."""

from contextlib import closing

from arta_core._model import orders
from arta_core._model.rows import Contact, JobRow, SessionRow, TurnRow
from arta_core._model.status import Phase
from arta_core._store.backend import Value
from arta_core._store.driver import Client, Renew

OFFSET = 1_799_999_000.0
RENEW = Renew(1, {}, after_outage=False, cursor="0", age=0, limit=100)

STATE = {
    "status": "waiting",
    "phase": Phase.WAITING,
    "last": 990.5,
    "stalls": 1295.0,
    "since": 950.0,
    "step": "your approval",
    "error": "KeyError",
    "inferred": True,
    "stopped": True,
}
OF_A_TURN = {"task": "photo", "job": "j1", "answered": 960.0, "cut_short": True, "erred": True}
OF_A_ROW = {
    "agent": "agent",
    "account": "telegram:10",
    "channel": "telegram:-1001",
    "human": "Añя",
    "title": "Ops",
    "thread": "7",
    "direct": False,
    "started": 900.0,
    "expires": 4600.0,
    "held": True,
}
TURN = TurnRow("T1", stoppable=True, **STATE, **OF_A_TURN)
SESSION = SessionRow(
    **OF_A_ROW | STATE | OF_A_TURN,
    id="chat",
    via="telegram:777",
    contact=Contact.OVERHEARD,
    unhandled=True,
    turns=(TURN,),
    ended=(TurnRow("T0", "", False, None, 940.0, "done", Phase.ENDED),),
)
JOB = JobRow(
    **OF_A_ROW | STATE | {"last": 995.0},
    id="j1",
    label="Export",
    done=3,
    total=10.5,
    note="412 files",
    due=800.0,
    shared=True,
    stoppable=True,
    ticketed=True,
    handle="J1",
    finishes=1200.0,
    finishes_known_until=1100.0,
)
PLAIN = SessionRow(
    *("agent", "plain", "c", None, "unknown", None, None, None, True, "idle", "idle", Phase.ENDED),
    *(1.0, 2.0, None, None, None, False),
)
ORDERS = [
    orders.Leave(1.0, "agent", "chat"),
    orders.Drop(2.0, ("c:1", "c:2"), "telegram:777", None),
    orders.Forget(3.0, "telegram:11"),
    orders.Move(4.0, "c:1", "c:2"),
    orders.Stop(5.0, "T1"),
    orders.Start(6.0, "j1", "J1"),
    orders.Requested(7.0, ("group/1", "group/2")),
    orders.Withdrawn(8.0, ("group/2",)),
    orders.Link(9.0, "telegram:10"),
    orders.Unlink(10.0, "telegram:10"),
]
VALUES = {"link:telegram:10": Value('["telegram:10"]'), "group/1": Value("text", 300)}


def run_on(store):
    """Return a function that runs one round of calls as the process that it is given first."""

    def run(process, *calls):
        with closing(store.open()._driver(Client("agent", process, 15))) as driver:
            return driver.run(calls, OFFSET)

    return run
