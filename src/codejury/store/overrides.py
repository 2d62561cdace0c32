"""The dashboard's layer of settings, and the keys saved there."""

from typing import Any

import msgspec
from msgspec import Struct

from codejury.store.database import Database
from codejury.store.vault import Vault


class Saved(Struct, frozen=True):
    values: dict[str, Any] = {}
    unreadable: tuple[str, ...] = ()  # secrets whose encryption key is lost; they count as unset


class Overrides:
    """A name is a setting's dotted key, or a variable such as OPENAI_API_KEY."""

    def __init__(self, db: Database, vault: Vault) -> None:
        self._db = db
        self._vault = vault

    def read(self) -> Saved:
        rows = self._db.query("SELECT name, value, encrypted FROM overrides ORDER BY name")
        opened = {name: self._vault.open(v) if encrypted else v for name, v, encrypted in rows}
        return Saved(
            {name: msgspec.json.decode(v) for name, v in opened.items() if v is not None},
            tuple(name for name, v in opened.items() if v is None),
        )

    def save(self, name: str, value: object, *, secret: bool) -> None:
        content = msgspec.json.encode(value)
        self._db.execute(
            "INSERT INTO overrides VALUES (?, ?, ?) ON CONFLICT (name) "
            "DO UPDATE SET value = excluded.value, encrypted = excluded.encrypted",
            (name, self._vault.seal(content) if secret else content, secret),
        )

    def reset(self, name: str) -> None:
        self._db.execute("DELETE FROM overrides WHERE name = ?", (name,))
