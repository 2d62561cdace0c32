"""Tickets' keys, and whether each has reached Jira."""

import re
import time

from codejury.store.database import Database

_FIRST = 100  # keys run from TASK-101


class Tickets:
    def __init__(self, db: Database) -> None:
        self._db = db

    def key(self, delivery: str, job: int, place: int) -> str:
        """A new key, or the one that this place was given before a crash."""
        where = (delivery, job, place)
        self._db.execute(
            "INSERT INTO tickets (delivery, job, place) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
            where,
        )
        rows = self._db.query(
            "SELECT number FROM tickets WHERE delivery = ? AND job = ? AND place = ?", where
        )
        return f"TASK-{_FIRST + rows[0][0]}"

    def delivery_of(self, key: str) -> str | None:
        rows = self._db.query("SELECT delivery FROM tickets WHERE number = ?", (_number(key),))
        return rows[0][0] if rows else None

    def in_jira(self, key: str) -> tuple[str | None, float | None]:
        """Its key in Jira, and when a request to create it was last sent."""
        rows = self._db.query(
            "SELECT jira_key, jira_tried FROM tickets WHERE number = ?", (_number(key),)
        )
        return rows[0][0], rows[0][1]

    def try_jira(self, key: str, last_tried: float | None) -> bool:
        """Record an attempt before it is made. Of several processes, one gets to make it."""
        return (
            self._db.execute(
                "UPDATE tickets SET jira_tried = ? "
                "WHERE number = ? AND jira_key IS NULL AND COALESCE(jira_tried, 0) = ?",
                (time.time(), _number(key), last_tried or 0.0),
            )
            == 1
        )

    def settle_jira(self, key: str, jira_key: str | None) -> None:
        """None: Jira plainly refused, so it is safe to try again."""
        self._db.execute(
            "UPDATE tickets SET jira_key = ?, jira_tried = NULL WHERE number = ?",
            (jira_key, _number(key)),
        )


def _number(key: str) -> int:
    match = re.fullmatch(r"TASK-([0-9]{1,9})", key, re.IGNORECASE)
    return int(match[1]) - _FIRST if match else 0
