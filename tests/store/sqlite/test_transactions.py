"""Every other process waits while one has the file, so transactions are kept short."""

import sqlite3
from functools import partial

from arta_core import Origin
from arta_core._arta import flush
from arta_core._store.backend import Value
from arta_core._store.driver import Swap
from tests.store.drivers.samples import run_on
from tests.support import ANA, channels, speak

CHATS = [Origin(f"c:{number}", ANA.account) for number in range(200)]


async def test_many_rows_take_few_statements_and_none_reads_a_whole_table(connect, store, mocker):
    statements = []

    class Noting(sqlite3.Connection):
        def execute(self, *arguments):
            statements.append(arguments)
            return super().execute(*arguments)

    mocker.patch("sqlite3.connect", partial(sqlite3.connect, factory=Noting))
    writer, reader = connect(), connect()
    await flush(writer)
    await flush(reader)
    statements.clear()
    speak(writer, *CHATS)
    await flush(writer)
    assert (await reader.elsewhere(ANA)).sessions
    await reader.answer("forget", ANA)
    made = statements.copy()
    assert len(made) < len(CHATS)
    about_rows = [one for one in made if " rows" in one[0] or " places" in one[0]]
    steps = {
        step[-1]
        for text, values in about_rows
        for step in store.sql(f"EXPLAIN QUERY PLAN {text}", *values)
    }
    whole = ("SCAN rows", "SCAN places", "(namespace=?)", "(expires>?)")
    assert [step for step in steps if any(words in step for words in whole)] == []


async def test_a_round_that_is_split_up_loses_nothing(connect, mocker):
    mocker.patch("arta_sqlite._store._LONGEST_TRANSACTION", 0)
    mocker.patch("arta_sqlite._transaction._MOST_VALUES", 50)
    async with connect() as writer:
        speak(writer, *CHATS)
    pages = [await connect().everything(offset=offset) for offset in (0, 100)]
    assert channels(pages[0]) + channels(pages[1]) == [chat.channel for chat in reversed(CHATS)]


def test_a_swap_costs_no_more_in_a_large_group_and_many_share_their_statements(store, mocker):
    steps, statements, run = [], [], run_on(store)

    class Counting(sqlite3.Connection):
        def execute(self, *arguments):
            statements.append(arguments)
            self.set_progress_handler(lambda: steps.append(1), 1)
            return super().execute(*arguments)

    def cost_of(*names):
        steps.clear()
        statements.clear()
        run("me", *(Swap({name: None}, {name: Value("text", 60)}) for name in names))
        return len(steps), len(statements)

    run("me", *(Swap({}, {f"large/{number}": Value("text", 60)}) for number in range(3000)))
    run("me", Swap({}, {"small/1": Value("text", 60)}))
    mocker.patch("sqlite3.connect", partial(sqlite3.connect, factory=Counting))
    mocker.patch("arta_sqlite._file._LARGEST_TO_CHECK", 0)
    small, large = cost_of("small/new"), cost_of("large/new")
    assert large[0] < 1.2 * small[0]
    assert cost_of(*(f"group-{number}/1" for number in range(300)))[1] == small[1]


def test_a_group_leaves_nothing_behind(store):
    run = run_on(store)
    run("me", Swap({}, {"a/1": Value("", 60), "b/1": Value("", 60), "code:1": Value("", 60)}))
    store.sql("UPDATE named_values SET expires = 0 WHERE CAST(name AS TEXT) != 'a/1'")
    assert len(store.sql("SELECT * FROM group_sizes")) == 3
    run("me", Swap({}, {"a/1": None}))
    assert store.sql("SELECT * FROM group_sizes") == []
