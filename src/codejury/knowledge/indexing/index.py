"""The index: one SQLite file for a repository, keyed by content, shared by its clones.

Each file is added whole in a transaction, so a killed process loses only unfinished work and any
number of processes can add and read at once.
"""

import contextlib
import hashlib
import sqlite3
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from codejury.domain.change import Repository
from codejury.domain.errors import UserError
from codejury.knowledge.indexing.entries import IndexEntry, Passage, definition_token, postings
from codejury.knowledge.parsing.extraction import extract
from codejury.languages.facts import Facts
from codejury.store.sqlite import use_write_ahead_log

FORMAT = 2  # raise it when entries change, and indexes are built anew
_SCHEMA = """
CREATE TABLE IF NOT EXISTS files (
    id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT UNIQUE, length INTEGER, seen INTEGER);
CREATE TABLE IF NOT EXISTS contents (id INTEGER PRIMARY KEY, facts BLOB, passages BLOB);
CREATE TABLE IF NOT EXISTS python (id INTEGER PRIMARY KEY, unparsed BLOB, facts BLOB);
CREATE TABLE IF NOT EXISTS memos (name TEXT PRIMARY KEY, value BLOB, seen INTEGER);
CREATE VIRTUAL TABLE IF NOT EXISTS tokens USING fts5 (
    text, content='', detail=none, columnsize=0, tokenize="ascii tokenchars ':=_'");
CREATE VIRTUAL TABLE IF NOT EXISTS occurrences USING fts5vocab (tokens, instance);
INSERT INTO tokens (tokens, rank) VALUES ('automerge', 16);
PRAGMA user_version = 1;
"""
_KEPT_DAYS = 30
_WAIT_SECONDS = 120


class Index:
    def __init__(self, file: Path) -> None:
        self.file = file
        file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._facts = msgspec.msgpack.Decoder(Facts)
        self._passages = msgspec.msgpack.Decoder(list[Passage])
        with self._explained():
            try:
                self._db = self._connect()
            except sqlite3.OperationalError:
                raise
            except sqlite3.DatabaseError:  # damaged, and nothing in it is irreplaceable
                self._discard()
                self._db = self._connect()

    def close(self) -> None:
        self._db.close()

    def known(self) -> dict[str, tuple[int, int]]:
        """Each key's id, and its length in terms."""
        rows = self._query("SELECT key, id, length FROM files")
        return {key: (number, length) for key, number, length in rows}

    def find(self, key: str) -> tuple[int, int] | None:
        return next(iter(self._query("SELECT id, length FROM files WHERE key = ?", key)), None)

    def count(self) -> int:
        return int(self._query("SELECT COUNT(*) FROM files")[0][0])

    def add(self, entries: Iterable[IndexEntry]) -> None:
        with self._writing() as db:
            for entry in entries:
                added = db.execute(
                    "INSERT OR IGNORE INTO files (key, length, seen) VALUES (?, ?, ?)",
                    (entry.key, entry.length, _today()),
                )
                if added.rowcount:
                    row = (added.lastrowid, entry.facts, entry.passages)
                    db.execute("INSERT INTO contents VALUES (?, ?, ?)", row)
                    if entry.unparsed is not None:
                        code = (added.lastrowid, entry.unparsed)
                        db.execute("INSERT INTO python (id, unparsed) VALUES (?, ?)", code)
                    row_tokens = (added.lastrowid, entry.postings)
                    db.execute("INSERT INTO tokens (rowid, text) VALUES (?, ?)", row_tokens)

    def facts(self, number: int) -> Facts:
        """Python is parsed the first time that it is asked about, since most files never are."""
        rows = self._query("SELECT unparsed, facts FROM python WHERE id = ?", number)
        if not rows:
            return self._indexed_facts(number)
        [(unparsed, parsed)] = rows
        if parsed is None:
            parsed = msgspec.msgpack.encode(extract("module.py", unparsed))
            with self._writing() as db:
                db.execute("REPLACE INTO python (id, facts) VALUES (?, ?)", (number, parsed))
        return self._facts.decode(parsed)

    def _indexed_facts(self, number: int) -> Facts:
        rows = self._query("SELECT facts FROM contents WHERE id = ?", number)
        return self._facts.decode(rows[0][0]) if rows else Facts(dynamic=True)

    def passages(self, number: int) -> list[Passage]:
        rows = self._query("SELECT passages FROM contents WHERE id = ?", number)
        return self._passages.decode(rows[0][0]) if rows else []

    def holding(self, term: str) -> list[tuple[int, list[int]]]:
        """The files that hold a term, grouped by about how many times."""
        rows = self._query(
            "SELECT term, group_concat(doc) FROM occurrences WHERE term >= ? AND term <= ? "
            "GROUP BY term",
            f"{term}:",
            f"{term}:~",
        )
        return [(int(t[len(term) + 1 :]), msgspec.json.decode(f"[{ids}]")) for t, ids in rows]

    def defining(self, name: str) -> list[int]:
        rows = self._query("SELECT doc FROM occurrences WHERE term = ?", definition_token(name))
        return [number for (number,) in rows]

    def names_like(self, name: str) -> list[str]:
        """Lower-case names of definitions that begin as this one does."""
        start = name.lower()[:2]
        rows = self._query(
            "SELECT DISTINCT term FROM occurrences WHERE term >= ? AND term < ? AND term LIKE '%='",
            start,
            start + "~",
        )
        return [term[:-1] for (term,) in rows]

    def recall(self, name: str) -> bytes | None:
        rows = self._query("SELECT value FROM memos WHERE name = ?", name)
        return rows[0][0] if rows else None

    def remember(self, memos: Mapping[str, bytes]) -> None:
        rows = [(name, value, _today()) for name, value in memos.items()]
        with self._writing() as db:
            db.executemany("REPLACE INTO memos VALUES (?, ?, ?)", rows)

    def prune(self, in_use: Sequence[int]) -> None:
        """Forget what no tree has held for a month."""
        today = _today()
        with self._writing() as db:
            db.execute(
                "UPDATE files SET seen = ? "
                "WHERE seen < ? AND id IN (SELECT value FROM json_each(?))",
                (today, today, msgspec.json.encode(in_use).decode()),
            )
            db.execute("DELETE FROM memos WHERE seen < ?", (today - _KEPT_DAYS,))
            for (old,) in self._query("SELECT id FROM files WHERE seen < ?", today - _KEPT_DAYS):
                counts = Counter(t for passage in self.passages(old) for t in passage.terms.split())
                db.execute(
                    "INSERT INTO tokens (tokens, rowid, text) VALUES ('delete', ?, ?)",
                    (old, postings(counts, self._indexed_facts(old))),
                )
                db.execute("DELETE FROM contents WHERE id = ?", (old,))
                db.execute("DELETE FROM python WHERE id = ?", (old,))
                db.execute("DELETE FROM files WHERE id = ?", (old,))

    def _connect(self) -> sqlite3.Connection:
        db = sqlite3.connect(self.file, timeout=_WAIT_SECONDS, isolation_level=None)
        try:
            if not db.execute("PRAGMA user_version").fetchone()[0]:
                db.execute("PRAGMA page_size = 16384")
                use_write_ahead_log(db)
                db.executescript(f"BEGIN IMMEDIATE; {_SCHEMA} COMMIT;")
            db.execute("PRAGMA synchronous = NORMAL")
        except BaseException:
            db.close()
            raise
        return db

    def _discard(self) -> None:
        for suffix in ("", "-wal", "-shm"):
            Path(f"{self.file}{suffix}").unlink(missing_ok=True)

    def _query(self, sql: str, *params: object) -> list[Any]:
        with self._explained():
            return self._db.execute(sql, params).fetchall()

    @contextlib.contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._explained(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield self._db

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise UserError(
                f"The index {self.file} cannot be used: {error}. Check that its disk is writable "
                "and has room, or delete the file, which is then built again."
            ) from error


def short_name(repository: Repository) -> str:
    return hashlib.sha256(repository.id.encode(errors="replace")).hexdigest()[:16]


def index_file(home: Path, repository: Repository) -> Path:
    return home / "indexes" / f"{short_name(repository)}-{FORMAT}.sqlite"


def _today() -> int:
    return int(time.time() // 86400)
