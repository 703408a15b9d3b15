"""Values: links, link codes and other small texts."""

from collections.abc import Iterable
from typing import Literal

from arta_core._store.backend import Value, group_of
from arta_core._store.codec import to_bytes, to_text
from arta_core._store.driver import Get, GetGroup, Swap, cap_of
from arta_sqlite._transaction import Records, Transaction

_IN_GROUP = (
    "FROM named_values INDEXED BY values_by_group"
    " WHERE namespace = ? AND group_name IS ? AND expires > ?"
)


def get(tx: Transaction, call: Get) -> list[str | None]:
    texts = _texts_of(tx, call.names)
    return [texts.get(name) for name in call.names]


def get_group(tx: Transaction, call: GetGroup) -> dict[str, str]:
    return _texts(tx, _IN_GROUP, tx.namespace, _stored(call.group), tx.now)


def swap(tx: Transaction, call: Swap) -> Literal["done", "changed", "full"]:
    texts = _texts_of(tx, [*call.seen, *call.new])
    if any(texts.get(name) != text for name, text in call.seen.items()):
        return "changed"
    expiring = [name for name, value in call.new.items() if value and value.ttl is not None]
    growing = {group_of(name) for name in expiring if name not in texts}
    if any(_is_full(tx, group) for group in growing):
        return "full"
    names = zip(map(to_bytes, call.new))
    tx.remove(
        "DELETE FROM named_values WHERE namespace = ? AND name IN ({})", tx.namespace, records=names
    )
    tx.run(
        "INSERT INTO named_values (namespace, name, group_name, expires, text) {}",
        records=[_record(tx, name, value) for name, value in call.new.items() if value],
    )
    return "done"


def sweep(tx: Transaction) -> bool:
    return tx.remove_expired("named_values", "namespace, name")


def _record(tx: Transaction, name: str, value: Value) -> tuple[object, ...]:
    expires = None if value.ttl is None else tx.now + value.ttl
    return tx.namespace, to_bytes(name), _stored(group_of(name)), expires, to_bytes(value.text)


def _texts_of(tx: Transaction, names: Iterable[str]) -> dict[str, str]:
    return _texts(
        tx,
        "FROM named_values"
        " WHERE namespace = ? AND (expires IS NULL OR expires > ?) AND name IN ({})",
        *(tx.namespace, tx.now),
        records=zip(map(to_bytes, names)),
    )


def _texts(
    tx: Transaction, source: str, *values: object, records: Records | None = None
) -> dict[str, str]:
    found = tx.select("hex(name), hex(text)", f"SELECT * {source}", *values, records=records)
    texts = [(to_text(bytes.fromhex(name)), to_text(bytes.fromhex(text))) for name, text in found]
    return {name: text for name, text in texts if name is not None and text is not None}


def _is_full(tx: Transaction, group: str | None) -> bool:
    count: int = tx.one(f"SELECT count(*) {_IN_GROUP}", tx.namespace, _stored(group), tx.now)
    return count >= cap_of(group)


def _stored(group: str | None) -> bytes | None:
    return None if group is None else to_bytes(group)
