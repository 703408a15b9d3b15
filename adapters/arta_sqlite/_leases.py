"""Leases, and the job keys that last as long."""

from collections.abc import Mapping

from arta_core._store.codec import to_bytes
from arta_core._store.driver import Claim, LeaseLeft, LeaseNumber, Release, Renew, Resign
from arta_sqlite._transaction import Transaction

_ABANDONED_AFTER = 30 * 24 * 3600  # Seconds, for a namespace in which nobody renews any more.
_OWN_LEASE = "FROM leases WHERE process = ? AND expires > ?"


def renew(tx: Transaction, call: Renew) -> int | None:
    """Return the number that the lease had, or None if it had run out."""
    previous = number(tx, LeaseNumber())
    if call.after_outage:
        _extend_all(tx)
    elif previous is not None:
        _end_those_run_out(tx)
    expires = tx.now + tx.lease
    tx.run(
        "REPLACE INTO leases (process, namespace, number, length, expires) VALUES (?, ?, ?, ?, ?)",
        *(tx.process, tx.namespace, call.number, tx.lease, expires),
    )
    _take(tx, call.keys, expires)
    return previous


def number(tx: Transaction, call: LeaseNumber) -> int | None:
    found: int | None = tx.one(f"SELECT number {_OWN_LEASE}", tx.process, tx.now)
    return found


def left(tx: Transaction, call: LeaseLeft) -> float | None:
    expires: float | None = tx.one(f"SELECT expires {_OWN_LEASE}", call.process, tx.now)
    return None if expires is None else expires - tx.now


def resign(tx: Transaction, call: Resign) -> None:
    tx.run("DELETE FROM leases WHERE process = ?", tx.process)


def claim(tx: Transaction, call: Claim) -> bool:
    # It ends with the lease, so that the key of work that reads "interrupted" is free.
    expires = tx.one(f"SELECT expires {_OWN_LEASE}", tx.process, tx.now) or tx.now + tx.lease
    return _take(tx, {call.holder: call.key}, expires) == 1


def release(tx: Transaction, call: Release) -> None:
    tx.run(
        "DELETE FROM job_keys WHERE namespace = ? AND (key, holder) IN ({})",
        tx.namespace,
        records=[(to_bytes(key), to_bytes(holder)) for holder, key in call.keys.items()],
    )


def _take(tx: Transaction, keys: Mapping[str, str], expires: float) -> int:
    """Take the keys, given by holder, that no other holder has. Return how many that was."""
    return tx.run(
        "REPLACE INTO job_keys (namespace, process, expires, key, holder)"
        " SELECT ?1, ?2, ?3, column1, column2 FROM (SELECT ?4 AS now), ({}) WHERE NOT EXISTS ("
        "  SELECT 1 FROM job_keys"
        "  WHERE namespace = ?1 AND key = column1 AND holder != column2 AND expires > now)",
        *(tx.namespace, tx.process, expires, tx.now),
        records=[(to_bytes(key), to_bytes(holder)) for holder, key in keys.items()],
    )


def _extend_all(tx: Transaction) -> None:
    """Give every process the time to come back, and keep its job keys for it meanwhile."""
    tx.run(
        "UPDATE leases SET number = CASE WHEN expires > ?1 THEN number ELSE 0 END,"
        " expires = ?1 + length WHERE namespace = ?2",
        *(tx.now, tx.namespace),
    )
    its_lease = "SELECT expires FROM leases WHERE process = job_keys.process"
    tx.run(
        f"UPDATE job_keys SET expires = coalesce(({its_lease}), expires) WHERE namespace = ?",
        tx.namespace,
    )


def _end_those_run_out(tx: Transaction) -> None:
    for table in ("leases", "job_keys"):
        tx.run(
            f"DELETE FROM {table} WHERE (namespace = ? AND expires <= ?) OR expires <= ?",
            *(tx.namespace, tx.now, tx.now - _ABANDONED_AFTER),
        )
