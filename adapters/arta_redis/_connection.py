"""Opening a connection, and saying why Redis did not do as asked."""

import encodings.idna  # noqa: F401  Else a fork could catch the first connection importing it.
from typing import Any
from urllib.parse import parse_qs, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.exceptions import (
    AskError,
    ClusterDownError,
    NoPermissionError,
    OutOfMemoryError,
    ReadOnlyError,
)
from redis.retry import Retry

from arta_core._store.driver import TIMEOUT, StoreTrouble

_URL_FORMS = "url: expected redis://host:port/db, rediss://host:port/db or unix:///path"
_ENCODE_IT = ", with any # ? / or @ in the password percent-encoded"

_ACL = "denied a command or key to this user, whose ACL needs the rules in docs/stores.md"
_CLUSTER = "is a Redis Cluster, which ARTA does not support"
_CAUSES_BY_CLASS: dict[type[Exception] | tuple[type[Exception], ...], str] = {
    redis.AuthenticationError: "refused the user name or password",
    NoPermissionError: _ACL,
    OutOfMemoryError: "is out of memory (maxmemory), and refuses writes",
    ReadOnlyError: "is a read-only replica",
    redis.BusyLoadingError: "is still loading its data",
    (AskError, ClusterDownError): _CLUSTER,
}
# What redis-py has no class for, by a part of its text in lower case.
_CAUSES_BY_TEXT = {
    "arta_format": "holds data in a newer format, which is left alone: "
    "upgrade ARTA or use another namespace",
    "arta_in_use": "is still in use by an older ARTA, whose processes must be stopped first",
    "the user executing the script can't": _ACL,
    "acl failure in script": _ACL,
    "db index is out of range": "has no database with the number in the URL",
    "hostname mismatch": "has a TLS certificate for another host name",
    "ip address mismatch": "has a TLS certificate for another address",
    "certificate_verify_failed": "has a TLS certificate that is not trusted: see ssl_ca_certs",
    "[ssl": "failed the TLS handshake",
    "moved ": _CLUSTER,  # Older versions of redis-py have no class for these two here.
    "clusterdown": _CLUSTER,
    "misconf": "cannot save to its disk, and refuses writes",
    "noreplicas": "has too few replicas, and refuses writes",
    "masterdown": "is a replica that has lost its primary",
    "max number of clients": "has too many clients",
    "undeclared key": "wants scripts to declare every key, which ARTA does not support",
    "connection refused": "did not answer: the connection was refused",
}


def check_url(url: object) -> str:
    if not isinstance(url, str):
        raise TypeError("url: expected a string")
    try:
        new_connection(url)
        if not _cuts_its_password(url):
            return url
    except (ValueError, TypeError, redis.RedisError):  # Its text can quote the password.
        pass
    raise ValueError(_URL_FORMS + (_ENCODE_IT if "@" in url else ""))


def _cuts_its_password(url: str) -> bool:
    """Tell whether the "@" that ends a password lies past the host, where it means nothing."""
    parts = urlsplit(url)
    options = parse_qs(parts.query, keep_blank_values=True)
    path = "" if parts.scheme == "unix" else parts.path
    return "@" in "".join([path, *options, parts.fragment])


def new_connection(url: str) -> Any:
    """Return a connection that opens when first used, and never retries by itself."""
    pool: Any = redis.ConnectionPool.from_url(
        url,
        protocol=2,  # It takes one round trip fewer to open.
        socket_timeout=TIMEOUT,
        socket_connect_timeout=TIMEOUT,
        retry=Retry(NoBackoff(), 0),
    )
    options = pool.connection_kwargs
    options["decode_responses"] = False
    if pool.connection_class is redis.SSLConnection and options.get("ssl_cert_reqs") != "none":
        options.setdefault("ssl_check_hostname", True)  # Before version 6, redis-py does not.
    return pool.make_connection()


def explained(error: Exception) -> StoreTrouble:
    """Name the cause in fixed words: the error's own text can hold the URL, and so the password."""
    for kind, cause in _CAUSES_BY_CLASS.items():
        if isinstance(error, kind):
            return StoreTrouble(cause)
    for part, cause in _CAUSES_BY_TEXT.items():
        if part in str(error).lower():
            return StoreTrouble(cause)
    name = type(error).__name__
    if isinstance(error, redis.ResponseError):
        return StoreTrouble(f"refused a command ({name}); ARTA needs Redis 7+ or Valkey")
    return StoreTrouble(f"did not answer ({name})", slow=isinstance(error, redis.TimeoutError))
