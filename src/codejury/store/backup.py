"""Backups. Whichever engine it came from, a backup is one SQLite file with the usual tables."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from msgspec import Struct

from codejury.domain.errors import UserError
from codejury.store.database import Database, sqlite_path
from codejury.store.vault import Vault

# These describe the database, its live processes or their files, and mean nothing anywhere else.
_LOCAL = ("leases", "workers", "settings_seen")
_NOT_DATA = ("schema_versions", "backup", *_LOCAL)
_AUDITED = "at, actor, action, subject, detail, repository"
_SEALED = b"gAAAAA"  # how every Fernet token begins
_ROWS_AT_ONCE = 200
_COUNTERS = (
    "SELECT column_name FROM information_schema.columns "
    "WHERE table_schema = current_schema() AND table_name = ? AND is_identity = 'YES'"
)


class Copied(Struct, frozen=True):
    rows: dict[str, int]
    holds_key: bool = False
    unreadable: int = 0  # secrets that the key in use cannot open


def back_up(db: Database, vault: Vault, target: Path) -> Copied:
    """One moment's state, while others go on writing. The file appears whole or not at all."""
    _refuse_overwrite(target)
    with tempfile.TemporaryDirectory(prefix=".codejury-", dir=target.parent) as scratch:
        draft = Path(scratch, "backup")
        draft.touch(mode=0o600)
        if sqlite_path(db.url):
            db.execute("VACUUM INTO ?", (str(draft),))
        with Database(f"sqlite:///{draft}") as copy:
            if not sqlite_path(db.url):
                _download(db, copy)
            for table in _LOCAL:
                copy.execute(f"DELETE FROM {table}")
            copy.execute("UPDATE jobs SET dispatched = 0, starts = 0, executor = NULL")
            copy.execute("CREATE TABLE backup (key_file BLOB)")
            copy.execute("INSERT INTO backup VALUES (?)", (key := vault.key_file_content(),))
            rows = {table: _count(copy, table) for table in tables(copy)}
            copy.execute("PRAGMA journal_mode = DELETE")
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        _refuse_overwrite(target)
        draft.rename(target)
    return Copied(rows, holds_key=key is not None)


def restore(source: Path, db: Database, vault: Vault) -> Copied:
    """Into an empty database, all or nothing. Secrets are sealed anew with this install's key."""
    with tempfile.TemporaryDirectory(prefix="codejury-") as scratch:
        # Opening migrates an older backup, so only a copy is opened.
        copy = Path(shutil.copyfile(source, Path(scratch, "backup")))
        key_file = Path(scratch, "key")
        if key := _checked_key(copy, source):
            key_file.write_bytes(key)
        resealer = _Resealer(Vault(key_file), vault)
        with Database(f"sqlite:///{copy}") as backup, db.transaction(lock="restore"):
            names = tables(backup)
            audited = _take_audit_log(db) if "audit_log" in names else []
            if used := [table for table in names if _count(db, table)]:
                raise UserError(
                    f"The database already holds {', '.join(used[:3])}, and a restore overwrites "
                    "nothing. Set CODEJURY_DATABASE_URL or CODEJURY_HOME to an empty one."
                )
            for table in names:
                _upload(backup, db, table, resealer)
            for entry in audited:
                db.execute(f"INSERT INTO audit_log ({_AUDITED}) VALUES (?, ?, ?, ?, ?, ?)", entry)
            return Copied({t: _count(db, t) for t in names}, unreadable=resealer.unreadable)


def _take_audit_log(db: Database) -> list[Any]:
    """Setting up the new install may have been audited. That goes after the backup's entries."""
    entries = db.query(f"SELECT {_AUDITED} FROM audit_log ORDER BY number")
    db.execute("DELETE FROM audit_log")
    return entries


def tables(sqlite: Database) -> list[str]:
    """Those that hold data, each after any that it refers to."""
    rows = sqlite.query(
        "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%' "
        "ORDER BY rowid"
    )
    return [name for (name,) in rows if name not in _NOT_DATA]


class _Resealer:
    def __init__(self, old: Vault, new: Vault) -> None:
        self._old, self._new, self.unreadable = old, new, 0

    def __call__(self, value: Any) -> Any:
        if not (isinstance(value, bytes) and value.startswith(_SEALED)):
            return value
        if (secret := self._old.open(value)) is not None:
            return self._new.seal(secret)
        self.unreadable += self._new.open(value) is None
        return value


def _download(postgres: Database, copy: Database) -> None:
    with copy.transaction(), postgres.transaction():
        postgres.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
        for table in tables(copy):
            columns = _columns(copy, table)
            postgres.execute(f"DECLARE rest CURSOR FOR SELECT {', '.join(columns)} FROM {table}")
            while rows := postgres.query(f"FETCH {_ROWS_AT_ONCE} FROM rest"):
                copy.execute_many(_insert(table, columns), rows)
            postgres.execute("CLOSE rest")


def _upload(backup: Database, db: Database, table: str, reseal: _Resealer) -> None:
    columns = _columns(backup, table)
    for rows in _pages(backup, table, columns):
        db.execute_many(_insert(table, columns), [[reseal(v) for v in row] for row in rows])
    if not sqlite_path(db.url):  # its counters don't notice the numbers that they are given
        for (column,) in db.query(_COUNTERS, (table,)):
            sql = f"SELECT setval(pg_get_serial_sequence(?, ?), MAX({column})) FROM {table}"
            db.query(sql, (table, column))


def _pages(sqlite: Database, table: str, columns: list[str]) -> Iterator[list[tuple[Any, ...]]]:
    sql = f"SELECT rowid, {', '.join(columns)} FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT ?"
    last = 0
    while rows := sqlite.query(sql, (last, _ROWS_AT_ONCE)):
        last = rows[-1][0]
        yield [row[1:] for row in rows]


def _checked_key(copy: Path, source: Path) -> bytes | None:
    try:
        with closing(sqlite3.connect(copy)) as connection:
            if connection.execute("PRAGMA quick_check").fetchone() != ("ok",):
                raise sqlite3.DatabaseError
            key: bytes | None = connection.execute("SELECT key_file FROM backup").fetchone()[0]
    except sqlite3.DatabaseError:
        raise UserError(
            f"{source} is damaged, or is not a backup. Give a file that `codejury backup` wrote."
        ) from None
    return key


def _refuse_overwrite(target: Path) -> None:
    if os.path.lexists(target):
        raise UserError(f"{target} exists, and a backup overwrites nothing. Give another name.")


def _columns(sqlite: Database, table: str) -> list[str]:
    return [name for (name,) in sqlite.query("SELECT name FROM pragma_table_info(?)", (table,))]


def _insert(table: str, columns: list[str]) -> str:
    return f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"


def _count(db: Database, table: str) -> int:
    return int(db.query(f"SELECT COUNT(*) FROM {table}")[0][0])
