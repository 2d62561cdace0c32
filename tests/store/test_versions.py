import os
import shutil

import pytest

from codejury.accounts import users
from codejury.history.payoff import payoff
from codejury.store import database
from codejury.store.backup import restore
from codejury.store.deliveries import Deliveries
from codejury.store.runs import Runs
from codejury.store.vault import Vault

from fakes.backups import (
    FIXTURES,
    PASSWORD,
    SAVED_KEY,
    VERSIONS,
    backup_of,
    contents,
    digest,
    unsealed,
)
from fakes.crew import command


@pytest.mark.parametrize("version", VERSIONS)
def test_a_released_migration_is_never_edited(version):
    heading = (FIXTURES / f"{version}.sql").read_text("utf-8").partition("\n")[0]
    assert heading == f"-- migrations {digest(version)}", (
        "Put the change in a new migration, and run scripts/fixture_database.py."
    )


@pytest.mark.parametrize("version", VERSIONS)
def test_a_database_of_each_version_opens_whole(
    version, db_url, office, tmp_path, home, monkeypatch
):
    monkeypatch.setenv("CODEJURY_DATABASE_URL", db_url)
    old = backup_of(version, tmp_path / "old")
    with monkeypatch.context() as back_then:
        for each in VERSIONS[: VERSIONS.index(version) + 1]:
            shutil.copytree(database.MIGRATIONS / each, tmp_path / "migrations" / each)
        back_then.setattr(database, "MIGRATIONS", tmp_path / "migrations")
        with database.Database(db_url) as db:
            restore(old, db, Vault(home / ".secret.key", os.environ["CODEJURY_SECRET_KEY"]))

    assert command("backup", tmp_path / "new").code == 0
    before, after = contents(old), contents(tmp_path / "new")
    for table, rows in before.items():
        kept = [{column: row[column] for column in rows[0]} for row in after[table]]
        assert unsealed(kept) == unsealed(rows), table

    context = office.context
    assert context.env["JIRA_API_TOKEN"] == SAVED_KEY
    assert users.own_flags(context, "@ann") == {"hosts.github.token": SAVED_KEY}
    ann = users.sign_in(context, "ann", PASSWORD, "127.0.0.1")[0]
    assert (ann.role, ann.repositories) == ("admin", None)
    assert sum(each.total.raised for each in payoff(context).repositories) == 1
    assert len(Runs(context.db).list(text="strings JOINED")) == 1
    assert {d.status for d in Deliveries(context.db).list()} == {"dry_run", "waiting"}
    assert [command("runs", run["id"]).code for run in before["runs"]] == [0] * len(before["runs"])
    assert command("costs").code == command("steward", "status").code == 0

    [queued] = before["jobs"]
    fresh = office.review("--- /dev/null\n+++ b/a.py\n@@ -0,0 +1 @@\n+a = 1\n")
    office.work()
    assert [office.report(run).verdict for run in (queued["run"], fresh)] == ["ACCEPT"] * 2
