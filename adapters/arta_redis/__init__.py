"""ARTA's shared store, on Redis 7+ or Valkey."""

from arta_core._model.hooks import needs_extra

with needs_extra("arta_redis", "redis", "redis"):
    from arta_redis._store import RedisStore

__all__ = ["RedisStore"]
