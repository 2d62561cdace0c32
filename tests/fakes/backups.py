"""The databases that each version of the schema left. scripts/fixture_database.py makes them."""

import hashlib
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from codejury.store.database import MIGRATIONS

FIXTURES = Path(__file__).parents[1] / "store" / "fixtures"
VERSIONS = sorted(folder.name for folder in MIGRATIONS.iterdir() if folder.name.isdigit())
PASSWORD, SAVED_KEY = "a dummy password", "dummy-saved-key"


def digest(version):
    scripts = sorted((MIGRATIONS / version).glob("*.sql"))
    return hashlib.sha256(b"".join(s.name.encode() + s.read_bytes() for s in scripts)).hexdigest()


def backup_of(version, file):
    """The file that `codejury backup` wrote in that version."""
    with closing(sqlite3.connect(file)) as connection:
        script = (FIXTURES / f"{version}.sql").read_text("utf-8")
        connection.executescript(f"BEGIN; {script} COMMIT;")
    return file


def contents(file):
    """A backup's rows by table, each as a dict, leaving out those about the backup itself."""
    with closing(sqlite3.connect(file)) as connection:
        connection.row_factory = sqlite3.Row
        names = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        return {
            name: [dict(row) for row in connection.execute(f"SELECT * FROM {name}")]
            for (name,) in names.fetchall()
            if name not in ("backup", "schema_versions", "sqlite_sequence")
        }


def unsealed(rows):
    """Rows in a fixed order, less the encrypted values, which differ each time they are sealed."""
    plain = ({k: v for k, v in row.items() if not str(v).startswith("b'gAAAAA")} for row in rows)
    return sorted(plain, key=repr)


@pytest.fixture
def old_backup(tmp_path):
    """Of the newest version: an install with something in every table."""
    return backup_of(VERSIONS[-1], tmp_path / "old.backup")
