import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from codejury.domain.errors import UserError
from codejury.store import database
from codejury.store.database import Database


def test_values_come_back_alike_from_both_engines(db):
    db.execute_many(
        "INSERT INTO run_events (run, at, event) VALUES (?, ?, ?)",
        [("50% ?", 1798761600.123456, b"\0\xff"), ("other", 0.5, b"")],
    )
    rows = db.query("SELECT run, at, event FROM run_events WHERE run LIKE '50%' AND at > ?", [1])
    assert rows == [("50% ?", 1798761600.123456, b"\0\xff")]
    [(total,)] = db.query("SELECT SUM(number) FROM run_events")
    assert (total, type(total)) == (3, int)


def test_a_failed_transaction_leaves_nothing_even_of_an_inner_one(db):
    with pytest.raises(ZeroDivisionError), db.transaction():
        with db.transaction(lock="inner"):
            db.execute("INSERT INTO leases VALUES ('a', 'me', 1)")
        raise ZeroDivisionError
    assert db.query("SELECT * FROM leases") == []


def test_transactions_on_one_lock_lose_no_update(db, db_url):
    db.execute("INSERT INTO leases VALUES ('count', 'me', 0)")

    def add(handle):
        for _ in range(15):
            with handle.transaction(lock="count"):
                [(count,)] = handle.query("SELECT expires FROM leases")
                handle.execute("UPDATE leases SET expires = ?", (count + 1,))

    with Database(db_url) as other, ThreadPoolExecutor(4) as pool:
        list(pool.map(add, [db, db, other, other]))
    assert db.query("SELECT expires FROM leases") == [(60,)]


def test_many_processes_can_create_the_database_at_once(db_url):
    script = (
        "import sys; from codejury.store.database import Database; print(flush=True); input(); "
        "Database(sys.argv[1]).execute('INSERT INTO leases VALUES (?, ?, 0)', [sys.argv[2]] * 2)"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    children = [
        subprocess.Popen([sys.executable, "-c", script, db_url, str(n)], **pipes) for n in range(5)
    ]
    for child in children:
        child.stdout.readline()
    for child in children:
        child.stdin.write(b"\n")
        child.stdin.close()
    assert [child.wait() for child in children] == [0] * 5
    with Database(db_url) as db:
        assert db.query("SELECT COUNT(*) FROM leases") == [(5,)]


def test_a_later_migration_keeps_the_rows_and_runs_once(db, db_url, tmp_path, monkeypatch):
    db.execute("INSERT INTO leases VALUES ('a', 'me', 1)")
    later = tmp_path / "migrations" / "9000"
    later.mkdir(parents=True)
    (later / "leases.sql").write_text(
        "-- a; b\nALTER TABLE leases ADD COLUMN why TEXT DEFAULT ';';"
    )
    monkeypatch.setattr(database, "MIGRATIONS", later.parent)
    Database(db_url).close()
    with Database(db_url) as upgraded:
        assert upgraded.query("SELECT name, why FROM leases") == [("a", ";")]


def test_a_newer_schema_is_refused(db, db_url):
    db.execute("INSERT INTO schema_versions VALUES (9999)")
    with pytest.raises(UserError, match=r"newer CodeJury.*schema 9999"):
        Database(db_url)


def test_the_sqlite_files_are_private(tmp_path):
    with Database(f"sqlite:///{tmp_path}/new/x.db") as db:
        assert db.query("PRAGMA journal_mode") == [("wal",)]
        paths = [tmp_path / "new", *(tmp_path / "new").iterdir()]
        assert [stat.S_IMODE(path.stat().st_mode) & 0o077 for path in paths] == [0] * 4


def test_a_damaged_file_is_named_and_left_alone(tmp_path):
    (tmp_path / "x.db").write_text("not a database " * 50)
    with pytest.raises(UserError, match=r"x\.db.*Move it aside"):
        Database(f"sqlite:///{tmp_path}/x.db")
    assert (tmp_path / "x.db").read_text() == "not a database " * 50


def test_postgres_is_used_again_after_a_restart(postgres_server, postgres_url):
    with Database(postgres_url) as db, ThreadPoolExecutor(1) as pool:
        db.execute("INSERT INTO leases VALUES ('before', 'me', 1)")
        postgres_server.stop()
        during = pool.submit(db.execute, "INSERT INTO leases VALUES ('during', 'me', 1)")
        postgres_server.start()
        assert during.result() == 1
        assert db.query("SELECT COUNT(*) FROM leases") == [(2,)]


def test_a_bad_url_is_explained_without_its_password(postgres_server):
    server = f"127.0.0.1:{postgres_server.port}"
    for url in (
        f"postgresql+psycopg://test:hunter2@{server}/absent",
        f"postgres://test:hunter2%zz@{server}/x",
    ):
        with pytest.raises(UserError, match="URL") as caught:
            Database(url)
        assert "hunter2" not in str(caught.value)
