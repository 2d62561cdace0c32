"""The default store: one private file, shared by any number of processes."""

import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from codejury.store.driver import Connection, Params, StoreUnavailable

BUSY_SECONDS = 30
_DAMAGED = "Move it aside to start afresh, or restore a backup."
_UNWRITABLE = "Check its permissions, or set CODEJURY_HOME to a folder that you can write."
_REMEDIES = {
    sqlite3.SQLITE_BUSY: "Another program is holding it; stop that one and try again.",
    sqlite3.SQLITE_CANTOPEN: _UNWRITABLE,
    sqlite3.SQLITE_READONLY: _UNWRITABLE,
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
    sqlite3.SQLITE_FULL: "Free some disk space.",
    sqlite3.SQLITE_IOERR: "Check the disk, which must be local.",
}


class Sqlite:
    find_table = "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?"

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with suppress(FileExistsError):
                path.touch(mode=0o600, exist_ok=False)
        except OSError as error:
            raise self._unavailable(error.strerror, _UNWRITABLE) from error

    def connect(self) -> Connection:
        connection = sqlite3.connect(
            self.path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        try:
            use_write_ahead_log(connection)
            connection.execute("PRAGMA synchronous = NORMAL")
            connection.execute("PRAGMA foreign_keys = ON")
        except BaseException:
            connection.close()
            raise
        return connection

    def alive(self, connection: Connection) -> bool:
        return True

    def execute(self, connection: Connection, sql: str, params: Params) -> sqlite3.Cursor:
        cursor: sqlite3.Cursor = connection.execute(sql, params)
        return cursor

    def execute_many(self, connection: Connection, sql: str, rows: Iterable[Params]) -> None:
        connection.executemany(sql, rows)

    def run_script(self, connection: Connection, script: str) -> None:
        # `executescript` would commit, and so give up the lock, before it starts.
        statement = ""
        for piece in script.split(";"):
            statement += piece + ";"
            if sqlite3.complete_statement(statement):
                connection.execute(statement)
                statement = ""

    def begin(self, connection: Connection) -> None:
        connection.execute("BEGIN IMMEDIATE")

    def lock(self, connection: Connection, name: str) -> None:
        """`begin` has already shut out every other writer."""

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if remedy := _REMEDIES.get(_code(error)):
                raise self._unavailable(error, remedy) from error
            raise

    def _unavailable(self, cause: object, remedy: str) -> StoreUnavailable:
        return StoreUnavailable(f"Cannot use the database {self.path}: {cause}. {remedy}")


def use_write_ahead_log(connection: sqlite3.Connection) -> None:
    # When processes create the file together, this switch fails without the usual wait.
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
