"""Commits as git bundles, so that no clone holds the only copy of any work."""

from msgspec import Struct

from codejury.store.database import Database


class Bundle(Struct, frozen=True):
    needs: list[str]  # commits that must be there before it can be unpacked
    content: bytes


class Bundles:
    def __init__(self, db: Database, repository: str) -> None:
        self._db = db
        self._repository = repository

    def put(self, tip: str, bundle: Bundle, delivery: str | None) -> None:
        """A delivery's commit that becomes a base is kept as one, and outlives that delivery."""
        self._db.execute(
            "INSERT INTO bundles (repository, tip, needs, delivery, content) "
            "VALUES (?, ?, ?, ?, ?) ON CONFLICT (repository, tip) DO UPDATE "
            "SET needs = excluded.needs, delivery = NULL, content = excluded.content "
            "WHERE excluded.delivery IS NULL AND bundles.delivery IS NOT NULL",
            (self._repository, tip, " ".join(bundle.needs), delivery, bundle.content),
        )

    def get(self, tip: str) -> Bundle | None:
        rows = self._db.query(
            "SELECT needs, content FROM bundles WHERE repository = ? AND tip = ?",
            (self._repository, tip),
        )
        return Bundle(rows[0][0].split(), bytes(rows[0][1])) if rows else None

    def bases(self) -> list[str]:
        """Newest first."""
        rows = self._db.query(
            "SELECT tip FROM bundles WHERE repository = ? AND delivery IS NULL "
            "ORDER BY number DESC",
            (self._repository,),
        )
        return [tip for (tip,) in rows]
