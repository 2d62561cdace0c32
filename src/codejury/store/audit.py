"""Who approved, overruled or changed what. Entries are only ever added."""

import time
from typing import Literal

from msgspec import Struct

from codejury.store.database import Database
from codejury.store.visibility import all_of, given, holding

AuditAction = Literal["approval", "overrule", "setting", "user", "token", "repository", "sign_in"]


class AuditEntry(Struct, frozen=True):
    number: int  # grows with time; the cursor for paging
    at: float
    actor: str
    action: AuditAction
    subject: str
    detail: str
    repository: str | None


class AuditLog:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(
        self,
        actor: str,
        action: AuditAction,
        subject: str,
        detail: str,
        repository: str | None = None,
    ) -> None:
        """Call it in the transaction that makes the change. It must be given no secret."""
        self._db.execute(
            "INSERT INTO audit_log (at, actor, action, subject, detail, repository) "
            "VALUES (?, ?, ?, ?, ?, ?)",
            (time.time(), actor or "unknown", action, subject, detail, repository),
        )

    def entries(
        self,
        *,
        action: str | None = None,
        text: str = "",
        before: int | None = None,
        limit: int = 50,
    ) -> list[AuditEntry]:
        """Newest first."""
        whole = "lower(actor || ' ' || subject || ' ' || detail || ' ' || COALESCE(repository, ''))"
        where, params = all_of(
            *given({"action = ?": action, "number < ?": before}), *holding(whole, text)
        )
        rows = self._db.query(
            f"SELECT {', '.join(AuditEntry.__struct_fields__)} FROM audit_log WHERE {where} "
            "ORDER BY number DESC LIMIT ?",
            (*params, limit),
        )
        return [AuditEntry(*row) for row in rows]


def change_in_words(old: str | None, new: str | None) -> str:
    """Of a setting's value. None is no value."""
    return ("Reset" if new is None else f"Set to {new}") + ("" if old is None else f"; was {old}")
