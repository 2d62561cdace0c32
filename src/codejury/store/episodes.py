"""Where episodes can be kept: our database, a Postgres of their own, or a JSONL file."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from codejury.domain.stewardship import Episode
from codejury.store.database import MIGRATIONS, Database
from codejury.store.driver import Params, StoreUnavailable

_CONNECT_SECONDS = 3


class Recall(Struct, frozen=True, kw_only=True):
    """Which episodes are wanted. The newest `limit` are given, newest first."""

    signature: str | None = None
    label: str | None = None
    since: float = 0.0
    limit: int = 50

    @property
    def equalities(self) -> dict[str, str]:
        return {n: value for n in ("signature", "label") if (value := getattr(self, n))}


class EpisodeTable:
    def __init__(self, db: "Database | OwnPostgres") -> None:
        self._db = db

    def add(self, episodes: Iterable[Episode]) -> None:
        """Safe to repeat."""
        self._db.execute_many(
            "INSERT INTO steward_episodes VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
            map(msgspec.structs.astuple, episodes),
        )

    def recall(self, wanted: Recall) -> list[Episode]:
        tests = "".join(f" AND {column} = ?" for column in wanted.equalities)
        rows = self._db.query(
            f"SELECT * FROM steward_episodes WHERE at >= ?{tests} ORDER BY at DESC LIMIT ?",
            (wanted.since, *wanted.equalities.values(), wanted.limit),
        )
        return [Episode(**dict(zip(Episode.__struct_fields__, row, strict=True))) for row in rows]


class OwnPostgres:
    """A server that holds nothing else of ours, and whose outages must not hold a tick up."""

    def __init__(self, dsn: str, password: str | None) -> None:
        self._dsn, self._password = dsn, password
        self._has_table = False

    def execute_many(self, sql: str, rows: Iterable[Params]) -> None:
        with self._connection() as (driver, connection):
            driver.execute_many(connection, sql, rows)

    def query(self, sql: str, params: Params) -> list[tuple[Any, ...]]:
        with self._connection() as (driver, connection):
            return list(driver.execute(connection, sql, params).fetchall())

    @contextmanager
    def _connection(self) -> Iterator[tuple[Any, Any]]:
        import psycopg
        from psycopg.conninfo import conninfo_to_dict, make_conninfo

        from codejury.store.postgres import Postgres

        try:
            given = conninfo_to_dict(self._dsn)
        except psycopg.Error:  # its message quotes the password
            given = {}
        if not given:
            raise StoreUnavailable("memory.episodic.dsn is empty or malformed")
        defaults = {"password": self._password, "connect_timeout": _CONNECT_SECONDS}
        driver = Postgres(make_conninfo("", **(defaults | given)))
        try:
            with closing(driver.connect()) as connection:
                if not self._has_table:
                    script = (MIGRATIONS / "0001/episodes.sql").read_text("utf-8")
                    driver.run_script(connection, script)
                    self._has_table = True
                yield driver, connection
        except (psycopg.Error, UnicodeError) as error:
            raise StoreUnavailable(str(error).partition("\n")[0]) from None


class LedgerFile:
    """One episode a line. The caller keeps writers apart."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def add(self, episodes: Iterable[Episode]) -> None:
        lines = b"".join(msgspec.json.encode(episode) + b"\n" for episode in episodes)
        with self._explained():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.touch(mode=0o600)
            with self.path.open("r+b") as file:
                file.seek(max(self.size - 1, 0))
                torn = file.read(1) not in (b"", b"\n")  # a crash cut the last line short
                file.write(b"\n" * torn + lines)
                file.flush()
                os.fsync(file.fileno())

    def recall(self, wanted: Recall) -> list[Episode]:
        tests = wanted.equalities.items()
        matching = (
            episode
            for episode in self.read()
            if episode.at >= wanted.since and all(getattr(episode, n) == v for n, v in tests)
        )
        return list({e.id: e for e in reversed(deque(matching, wanted.limit))}.values())

    def read(self) -> Iterator[Episode]:
        """Lines that are not episodes are passed over, and left in the file."""
        decoder = msgspec.json.Decoder(Episode)
        with self._explained(), suppress(FileNotFoundError), self.path.open("rb") as file:
            for line in file:
                with suppress(ValueError):
                    yield decoder.decode(line)

    @property
    def size(self) -> int:
        return self.path.stat().st_size if self.path.is_file() else 0

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreUnavailable(
                f"The ledger {self.path} cannot be used: {error.strerror}. Set JARVIS_LEDGER."
            ) from None
