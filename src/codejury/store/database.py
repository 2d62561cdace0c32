"""One SQL interface over SQLite and Postgres.

Statements use `?` placeholders. Tables use SQLite's types (TEXT, INTEGER, REAL, BLOB, and
INTEGER PRIMARY KEY for a counter), which the Postgres driver translates. A truth is an INTEGER.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self, TypeVar

from codejury.domain.errors import UserError
from codejury.store.driver import Connection, ConnectionLost, Driver, Params
from codejury.store.sqlite import Sqlite

T = TypeVar("T")
MIGRATIONS = Path(__file__).parent / "migrations"
_IDLE_CONNECTIONS = 8


class Database:
    """Safe to share between threads. Opening it brings the tables up to date."""

    def __init__(self, url: str) -> None:
        self.url = url
        self._driver = _driver(url)
        self._idle: list[Connection] = []
        self._guard = threading.Lock()
        self._thread = threading.local()
        try:
            self._migrate()
        except BaseException:
            self.close()
            raise

    def execute(self, sql: str, params: Params = ()) -> int:
        """Run one statement, and count the rows that it changed."""
        return self._statement(sql, params, lambda cursor: int(cursor.rowcount))

    def execute_many(self, sql: str, rows: Iterable[Params]) -> None:
        with self.transaction(), self._connection() as connection:
            self._driver.execute_many(connection, sql, rows)

    def query(self, sql: str, params: Params = ()) -> list[tuple[Any, ...]]:
        return self._statement(sql, params, lambda cursor: list(cursor.fetchall()))

    @contextmanager
    def transaction(self, lock: str | None = None) -> Iterator[None]:
        """All or nothing. Those that name one lock run one at a time, across processes.

        It belongs to the calling thread, so never await inside. An inner one joins the outer.
        """
        with self._connection() as connection:
            outermost = getattr(self._thread, "connection", None) is None
            if outermost:
                self._driver.begin(connection)
                self._thread.connection = connection
            try:
                if lock:
                    self._driver.lock(connection, lock)
                yield
                if outermost:
                    connection.commit()
            finally:
                if outermost:
                    self._thread.connection = None

    def close(self) -> None:
        with self._guard:
            while self._idle:
                self._idle.pop().close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _statement(self, sql: str, params: Params, read: Callable[[Any], T]) -> T:
        """One that a restart of the server cut off is sent again, if it cannot apply twice."""
        try:
            with self._connection() as connection:
                return read(self._driver.execute(connection, sql, params))
        except ConnectionLost as lost:
            in_transaction = getattr(self._thread, "connection", None) is not None
            if in_transaction or not (lost.undone or sql.startswith("SELECT")):
                raise
        self.close()  # the idle connections are going the same way
        with self._connection() as connection:
            return read(self._driver.execute(connection, sql, params))

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        if (held := getattr(self._thread, "connection", None)) is not None:
            yield held
            return
        with self._driver.explained():
            connection = self._take()
            try:
                yield connection
            except BaseException:
                connection.close()  # which also rolls back
                raise
            with self._guard:
                if len(self._idle) < _IDLE_CONNECTIONS:
                    self._idle.append(connection)
                else:
                    connection.close()

    def _take(self) -> Connection:
        with self._guard:
            while self._idle:
                connection = self._idle.pop()
                if self._driver.alive(connection):
                    return connection
                connection.close()
        return self._driver.connect()

    def _migrate(self) -> None:
        versions = sorted(name for name in os.listdir(MIGRATIONS) if name.isdigit())
        if not self._pending(versions):
            return
        with self.transaction(lock="migrations"):
            self.execute("CREATE TABLE IF NOT EXISTS schema_versions (version INTEGER NOT NULL)")
            for version in self._pending(versions):
                for script in sorted((MIGRATIONS / version).glob("*.sql")):
                    self._driver.run_script(self._thread.connection, script.read_text("utf-8"))
                self.execute("INSERT INTO schema_versions VALUES (?)", (int(version),))

    def _pending(self, versions: Sequence[str]) -> list[str]:
        if not self.query(self._driver.find_table, ("schema_versions",)):
            return list(versions)
        current = self.query("SELECT COALESCE(MAX(version), 0) FROM schema_versions")[0][0]
        if current > int(versions[-1]):
            raise UserError(
                f"A newer CodeJury wrote this database (schema {current}; this one knows "
                f"{int(versions[-1])}). Upgrade, or set CODEJURY_DATABASE_URL to another database."
            )
        return [version for version in versions if int(version) > current]


def sqlite_path(url: str) -> Path | None:
    """The file that a `sqlite:///` URL names."""
    return Path(url.removeprefix("sqlite:///")) if url.startswith("sqlite:///") else None


def _driver(url: str) -> Driver:
    if path := sqlite_path(url):
        return Sqlite(path)
    from codejury.store.postgres import Postgres

    # Other tools spell the scheme `postgres` or `postgresql+psycopg`.
    return Postgres("postgresql://" + url.split("://", 1)[-1])
