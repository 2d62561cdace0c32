"""Backups, retention and logs."""

import json
import logging
import os
import time
from pathlib import Path

import pytest

from codejury.app.logs import set_up_logging
from codejury.store import retention as rules
from codejury.workers import retention

from fakes.backups import contents, unsealed
from fakes.crew import REQUEST, command, deliver

DAY = 86_400
# What people wrote, taught or set up, and what its owner empties as it goes.
NEVER_PRUNED = {
    "settings_seen",
    *("users", "api_tokens", "repositories", "overrides", "feedback", "knowledge_notes"),
    *("steward_items", "steward_facts", "steward_outbox", "jobs", "workers", "audit_log"),
    "hooked_projects",
}


@pytest.fixture
def later(monkeypatch):
    """Move the clock on by some days."""
    now = time.time
    return lambda days: monkeypatch.setattr(time, "time", lambda: now() + days * DAY)


def snapshot(file):
    assert command("backup", file).code == 0
    return {table: unsealed(rows) for table, rows in contents(file).items()}


def test_an_install_moves_to_postgres_and_its_dry_run_ships_from_there(
    crew, repo, github, postgres_url, tmp_path, monkeypatch
):
    github.adopt(repo)
    dry = deliver().json
    before = snapshot(tmp_path / "first")
    assert (tmp_path / "first").stat().st_mode & 0o077 == 0

    monkeypatch.setenv("CODEJURY_DATABASE_URL", postgres_url)
    monkeypatch.setenv("CODEJURY_HOME", str(tmp_path / "elsewhere"))
    assert command("restore", tmp_path / "first").json["rows"]["deliveries"] == 1
    assert snapshot(tmp_path / "second") == before
    assert command("ship", dry["run"]).json["status"] == "shipped"
    assert github.sha(dry["branch"]) == dry["commit"]
    assert command("scope", REQUEST).json["tickets"][0]["key"] == "TASK-102"


def test_neither_backup_nor_restore_overwrites_anything(old_backup, tmp_path):
    assert command("restore", old_backup).code == 0
    before, original = snapshot(tmp_path / "before"), old_backup.read_bytes()
    for refused in (command("restore", old_backup), command("backup", old_backup)):
        assert refused.code == 2 and "overwrites nothing" in refused.stderr
    assert (snapshot(tmp_path / "after"), old_backup.read_bytes()) == (before, original)


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b"SELECT 1;", lambda b: b[:50_000]])
def test_a_damaged_backup_is_refused(old_backup, damage):
    old_backup.write_bytes(damage(old_backup.read_bytes()))
    refused = command("restore", old_backup)
    assert refused.code == 2 and "is damaged, or is not a backup" in refused.stderr


def test_secrets_restored_under_another_passphrase_wait_for_the_right_one(old_backup, tmp_path):
    command("restore", old_backup, CODEJURY_SECRET_KEY="first")
    command("backup", tmp_path / "sealed", CODEJURY_SECRET_KEY="first")
    other = {"CODEJURY_HOME": str(tmp_path / "other"), "CODEJURY_SECRET_KEY": "second"}
    assert "3 restored secrets" in command("restore", tmp_path / "sealed", **other).stderr
    assert "cannot be decrypted" in command("config", **other).stderr
    assert not command("config", **other | {"CODEJURY_SECRET_KEY": "first"}).stderr


def test_every_table_is_pruned_or_kept_on_purpose(old_backup):
    assert set(contents(old_backup)) - {*rules.WITH_RUN, *rules.BY_AGE, *rules.ORPHANED} == (
        NEVER_PRUNED
    )


def test_pruning_leaves_what_is_open_or_taught(old_backup, db_url, later, tmp_path, monkeypatch):
    monkeypatch.setenv("CODEJURY_DATABASE_URL", db_url)
    command("restore", old_backup)
    before = snapshot(tmp_path / "before")
    age = (time.time() - before["runs"][0]["started"]) / DAY
    later(9 - age)
    assert command("prune", "--days=10").json == {"deleted": {}}

    later(100 - age)
    assert command("prune", "--days=10").json["deleted"]["runs"] >= 3
    after = snapshot(tmp_path / "after")
    open_runs = [run for run in before["runs"] if run["finished"] is None]
    assert after["runs"] == open_runs and {r["status"] for r in open_runs} == {"queued", "waiting"}
    ids = {run["id"] for run in open_runs}
    for table in ("run_events", "run_attachments", "spend"):
        assert after[table] == [row for row in before[table] if row["run"] in ids] != []
    assert [approval["status"] for approval in after["approvals"]] == ["pending"]
    assert [bundle["delivery"] for bundle in after["bundles"]] == [None]
    assert all(after[table] == before[table] for table in (*NEVER_PRUNED, "findings"))
    assert not any(after[t] for t in rules.BY_AGE if t not in ("approvals", "spend", "findings"))


def test_the_retention_setting_clears_files_but_no_edit_made_by_hand(
    office, crew, home, later, monkeypatch
):
    plain, edited = (Path(deliver().json["workspace"]) for _ in range(2))
    (edited / "mine.txt").write_text("Work of my own.")
    (home / "logs").mkdir()
    old_log, new_log = (home / f"logs/fault-{n}.log" for n in range(2))
    old_log.touch()
    new_log.touch()
    later(8)
    os.utime(new_log, (time.time(),) * 2)
    assert "Say how much to keep" in command("prune").stderr

    monkeypatch.setenv("CODEJURY_RETENTION_DAYS", "7")
    office.do(retention.prune_when_due)
    assert [path.exists() for path in (plain, edited, old_log, new_log)] == [False, True] * 2
    assert office.runs.list() == [] and not list(home.glob("indexes/*"))
    assert command("prune").json == {"deleted": {}}  # the engine's workflows have gone too


@pytest.mark.parametrize("format", ["json", "text"])
def test_a_log_entry_is_one_masked_line(format, office, capsys, monkeypatch):
    monkeypatch.setenv("CODEJURY_LOG_FORMAT", format)
    monkeypatch.setattr(logging.root, "handlers", [])
    set_up_logging(office.context)
    said = "dummy-custom-key\nforged \x1b[2J"
    logging.getLogger("codejury.test").info(f"said {said}", extra={"error": said, "attempt": 2})
    [line] = capsys.readouterr().err.splitlines()
    assert "dummy-custom-key" not in line and "\x1b" not in line
    assert json.loads(line)["attempt"] == 2 if format == "json" else line.endswith("attempt=2")
