"""What models answered, and what was learned about them."""

import time

from codejury.store.database import Database

_DAY = 86_400


class Journal:
    """Valid answers by a hash of their request, so that nothing is paid for twice."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def get(self, key: str) -> bytes | None:
        rows = self._db.query("SELECT answer FROM journal WHERE key = ?", (key,))
        return rows[0][0] if rows else None

    def put(self, key: str, answer: bytes) -> None:
        self._db.execute(
            "INSERT INTO journal VALUES (?, ?, ?) ON CONFLICT (key) "
            "DO UPDATE SET answer = excluded.answer, created = excluded.created",
            (key, answer, time.time()),
        )


class ModelFacts:
    """Limits, quirks and prices. They last a day, as accounts and servers change."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def get(self, key: str) -> bytes | None:
        rows = self._db.query(
            "SELECT value FROM model_facts WHERE key = ? AND learned > ?", (key, time.time() - _DAY)
        )
        return rows[0][0] if rows else None

    def put(self, key: str, value: bytes) -> None:
        self._db.execute(
            "INSERT INTO model_facts VALUES (?, ?, ?) ON CONFLICT (key) "
            "DO UPDATE SET value = excluded.value, learned = excluded.learned",
            (key, value, time.time()),
        )
