"""Untracked work is reviewed, untracked data stays here, and a doubt is neither."""

import asyncio
import os

import pytest

from codejury.domain.experiments import Experiment
from codejury.settings.schema import Settings
from codejury.testing.environment import open_test_environment
from codejury.testing.experiments import run_experiment
from codejury.workspace.changes import Selection, open_change
from codejury.workspace.trees import snapshot

from juries import CLEAN, review
from support import codejury, require

ROW = "INSERT INTO people VALUES ('Ada Lovelace');\n"


@pytest.fixture
def read(provider):
    """Review, and give the verdict, the files left out and all that was sent."""
    provider.script(CLEAN)

    def run():
        report = review(provider, "--mode=single", "--no-prove")
        left_out = {file["path"] for file in report["files"] if not file["reviewed"]}
        return report, left_out, "\n".join(request.text for request in provider.requests)

    return run


def test_data_stays_here_until_git_is_told(repo, read):
    data = ["customers.csv", "out/users.json", "notes.txt", "prod-dump.sql", "passengers"]
    data += ["app.py.orig", "scan.pdf"]
    data += ["tests/a.csv", "tests/run.log", "tests/fixtures/prod_dump.sql", "tests/patients.json"]
    data += ["secrets.yaml", ".secrets.sh", "passwords.md"]
    data += ["local.settings.json", ".claude/settings.local.json"]
    work = ["a.zig", "Dockerfile", "tsconfig.json", "docs/passwords.md", "tests/a.json"]
    work += ["db/001.sql", "migrations/0003_add_export_table.sql", ".github/workflows/backup.yml"]
    work += ["secrets.py", "rotate_secrets.sh", "templates/export.html", "infra/main.bicep"]
    repo.write(dict.fromkeys(data, '"Ada Lovelace"\n') | dict.fromkeys(work, "1\n"))
    report, left_out, sent = read()
    assert left_out == set(data) and "Lovelace" not in sent
    assert report["verdict"] == "ACCEPT"
    assert any("customers.csv" in note for note in report["notes"])
    assert "Lovelace" not in codejury("kb", "grep", "Ada").stdout
    repo.git("add", "-N", "customers.csv")
    assert "Lovelace" in read()[2]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("customers.sql", ROW),
        ("migrations/0004_seed.sql", ROW * 20),
        ("rules/pricing.newlang", "Ada Lovelace\n"),
        ("customers.yaml", "- Ada Lovelace\n"),
        ("data/people.yaml", "- Ada Lovelace\n"),
        ("src/data/plans.json", '["Ada Lovelace"]\n'),
    ],
)
def test_what_may_be_either_is_neither_sent_nor_approved(repo, read, path, text):
    repo.write({path: text, "app.py": "x = 1\n"})
    report, left_out, sent = read()
    assert left_out == {path} and "Lovelace" not in sent
    assert report["verdict"] == "NEEDS_HUMAN" and "git add -N" in report["reason"]
    repo.git("add", "-N", path)
    assert read()[0]["verdict"] == "ACCEPT"


def test_tests_can_read_untracked_data_and_experiments_cannot(repo):
    require("bwrap")
    repo.write({"rates.csv": "1\n", "app.py": "x = 1\n"})

    async def look():
        async with open_change(repo.root, Selection()) as change, snapshot(change.head) as copy:
            test_env = await open_test_environment(Settings(), os.environ, change.repository)
            listed = await run_experiment(test_env, change.head, Experiment({}, ("ls",)))
            return (copy / "rates.csv").is_file(), listed.output.split()

    assert asyncio.run(look()) == (True, ["README.md", "app.py"])
