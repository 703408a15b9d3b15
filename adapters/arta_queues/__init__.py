"""ARTA for task queues and timers: a named task is a job of the person who sent it."""

from arta_queues._attach import attach

__all__ = ["attach"]
