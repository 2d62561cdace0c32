"""Named locks that expire, so that a dead holder blocks nobody for long."""

import time

from codejury.store.database import Database


class Leases:
    def __init__(self, db: Database) -> None:
        self._db = db

    def acquire(self, name: str, owner: str, seconds: float) -> bool:
        """Take a lease that is free, expired or already this owner's."""
        now = time.time()
        changed = self._db.execute(
            "INSERT INTO leases VALUES (?, ?, ?) ON CONFLICT (name) "
            "DO UPDATE SET owner = excluded.owner, expires = excluded.expires "
            "WHERE leases.owner = excluded.owner OR leases.expires <= ?",
            (name, owner, now + seconds, now),
        )
        return changed == 1

    def renew(self, name: str, owner: str, seconds: float) -> bool:
        """False once someone else has taken it: the owner must then stop."""
        changed = self._db.execute(
            "UPDATE leases SET expires = ? WHERE name = ? AND owner = ?",
            (time.time() + seconds, name, owner),
        )
        return changed == 1

    def release(self, name: str, owner: str) -> None:
        self._db.execute("DELETE FROM leases WHERE name = ? AND owner = ?", (name, owner))

    def holder(self, name: str) -> str | None:
        rows = self._db.query(
            "SELECT owner FROM leases WHERE name = ? AND expires > ?", (name, time.time())
        )
        return rows[0][0] if rows else None
