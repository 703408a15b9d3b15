"""What the tests of every store need to do to a file."""

import sqlite3
from contextlib import ExitStack, closing

from arta_sqlite import SqliteStore
from arta_sqlite._file import File

TABLES = ("places", "rows", "leases", "job_keys", "orders", "named_values", "sqlite_sequence")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


class SqliteHarness(ExitStack):
    logger = "arta_sqlite"

    def __init__(self, path):
        super().__init__()
        self.path = self.address = path

    def open(self, namespace=None, lease=15):
        return SqliteStore(self.path, namespace, lease)

    def another_program(self):
        """Return a plain connection to the file, which is made if need be."""
        with closing(File(self.path)) as file:
            file.transact(lambda db: None)
        return self.enter_context(closing(sqlite3.connect(self.path, isolation_level=None)))

    def sql(self, statement, *values):
        with closing(sqlite3.connect(self.path, isolation_level=None)) as db:
            return db.execute(statement, values).fetchall()

    def outage(self, kind):
        """Return what begins and what ends an outage: a newer format, or a lock that is held."""
        db = self.another_program()
        begin, end = {
            "gone": ("PRAGMA user_version = 3", "PRAGMA user_version = 2"),
            "hanging": ("BEGIN IMMEDIATE", "ROLLBACK"),
        }[kind]
        return lambda: db.execute(begin).fetchall(), lambda: db.execute(end).fetchall()

    def wipe(self):
        deletions = "".join(f"DELETE FROM {table};" for table in TABLES)
        self.another_program().executescript(f"BEGIN IMMEDIATE; {deletions} COMMIT;")

    def copy(self):
        """Return a function that puts back what the store holds now."""
        db, backup = self.another_program(), sqlite3.connect(":memory:")
        db.backup(self.enter_context(closing(backup)))
        return lambda: backup.backup(db, sleep=0.01)

    def count_rows(self):
        """Count the rows as stored: one for each process that wrote a session or a job."""
        return self.sql("SELECT count(*) FROM rows")[0][0]
