"""ARTA for task queues and timers: a named task is a job of the person who sent it."""
