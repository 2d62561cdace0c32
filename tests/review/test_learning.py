import asyncio
import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from codejury.app.context import open_context
from codejury.store.feedback import FeedbackStore

from support import Repo, codejury

LINE = 'rows = db.execute(f"SELECT * FROM {name}")'
EXPORT = f"def export(db, name):\n    {LINE}\n    return rows\n"
ALARM = {"title": "SQL injection through name", "quote": LINE, "line": 2}
LESSONS = ".codejury/lessons.yaml"


def statuses(report):
    return {(f["title"], f["line"]): f["status"] for f in report["findings"]}


@pytest.fixture
def alarm(repo, reviewed):
    """The id of a finding that has been marked wrong."""
    repo.write({"app.py": EXPORT})
    id = reviewed(ALARM)["findings"][0]["id"]
    assert codejury("feedback", id, "--wrong", "--reason", "name is an enum").code == 0
    return id


def test_a_false_alarm_stays_quiet_until_undone_and_jurors_hear_of_it(alarm, reviewed, provider):
    report = reviewed(ALARM)
    assert report["verdict"] == "ACCEPT" and "marked wrong" in report["findings"][0]["why"]
    assert "name is an enum" in provider.requests[-1].text
    assert alarm in codejury("feedback", "--list").stdout
    assert codejury("feedback", alarm[2:6].upper(), "--undo").code == 0
    assert codejury("feedback", "--format", "json").json == {"feedback": []}
    assert reviewed(ALARM)["verdict"] == "REJECT"


def test_it_stays_quiet_reworded_and_moved_but_hides_no_other_fault(alarm, repo, reviewed):
    repo.write({"app.py": None, "db/export.py": "import os\r\n\r\n" + EXPORT.replace("\n", "\r\n")})
    place = ALARM | {"path": "db/export.py", "line": 4}
    reworded = place | {"title": "Unsanitised input reaches the query"}
    other = place | {"title": "The cursor for name is never closed"}
    assert statuses(reviewed(reworded, other)) == {
        (reworded["title"], 4): "dismissed",
        (other["title"], 4): "blocking",
    }


def test_a_copy_in_another_function_or_file_is_raised(alarm, repo, reviewed):
    repo.write({"app.py": EXPORT + EXPORT.replace("export", "search"), "copy.py": EXPORT})
    report = reviewed(ALARM, ALARM | {"line": 5}, ALARM | {"path": "copy.py"})
    quiet = [(f["path"], f["line"]) for f in report["findings"] if f["status"] == "dismissed"]
    assert quiet == [("app.py", 2)] and len(report["findings"]) == 3


def test_it_is_raised_again_once_its_code_changes(alarm, repo, reviewed):
    repo.write({"app.py": EXPORT.replace("{name}", "{name} WHERE {cond}")})
    assert reviewed(ALARM | {"quote": "rows = db.execute("})["verdict"] == "REJECT"


def test_feedback_belongs_to_one_repository(alarm, reviewed, tmp_path, monkeypatch):
    other = Repo(tmp_path / "other")
    other.commit({"README.md": "Another project.\n"})
    other.write({"app.py": EXPORT})
    monkeypatch.chdir(other.root)
    assert codejury("feedback", alarm, "--right").code == 2
    assert reviewed(ALARM)["verdict"] == "REJECT"


def test_a_shared_lesson_holds_for_a_teammate_only_once_merged(alarm, repo, reviewed, tmp_path):
    teammate = {"CODEJURY_HOME": str(tmp_path / "teammate")}
    assert codejury("feedback", alarm, "--wrong", "--share").code == 0
    assert "name is an enum" in (repo.root / LESSONS).read_text()
    repo.git("switch", "-qc", "topic")
    repo.git("add", LESSONS)
    repo.git("commit", "-qm", "Share a lesson")
    assert reviewed(ALARM, env=teammate)["verdict"] == "REJECT"
    repo.git("branch", "-f", "main")
    assert reviewed(ALARM, env=teammate)["verdict"] == "ACCEPT"
    codejury("feedback", alarm, "--right", env=teammate)
    assert reviewed(ALARM, env=teammate)["verdict"] == "REJECT"


@pytest.mark.parametrize("entry", ["", "lessons:\n  - id: F-00000000\n    title: 'no'\n"])
def test_sharing_and_undoing_keep_the_rest_of_the_teams_file(alarm, repo, entry):
    repo.write({LESSONS: f"\ufeff# Ask Sam first.\n{entry}".replace("\n", "\r\n")})
    assert codejury("feedback", alarm, "--wrong", "--share").code == 0
    assert alarm.encode() in (repo.root / LESSONS).read_bytes()
    assert codejury("feedback", alarm, "--undo").code == 0
    content = (repo.root / LESSONS).read_bytes()
    assert b"# Ask Sam first.\r\n" in content and alarm.encode() not in content
    assert len(codejury("feedback", "--format", "json").json["feedback"]) == bool(entry)


def test_a_broken_lessons_file_is_named_before_any_call(repo, provider):
    repo.commit({LESSONS: "lessons:\n  - titel: x\n"})
    repo.write({"app.py": EXPORT})
    done = codejury("review", env=provider.env())
    assert (done.code, provider.requests) == (2, []) and LESSONS in done.stderr


@pytest.mark.parametrize(
    "edit",
    [
        {"app.py": EXPORT.replace("    rows", "    name = request.args['t']\n    rows")},
        {"app.py": EXPORT + "\n\ndef view(db, request):\n    return export(db, request.t)\n"},
        {"views.py": "def view(db, request):\n    return app.export(db, request.t)\n"},
    ],
)
def test_it_is_raised_again_once_the_code_that_feeds_it_changes(
    alarm, repo, reviewed, provider, edit
):
    repo.write(edit)
    assert reviewed(ALARM)["verdict"] == "REJECT"
    if "app.py" in edit:
        assert "name is an enum" not in provider.requests[-1].text
    repo.write(dict.fromkeys(edit))
    repo.write({"app.py": f"# Exports.\n{EXPORT}\n\ndef other():\n    return 1\n"})
    assert reviewed(ALARM)["verdict"] == "ACCEPT"


def test_it_is_raised_again_once_a_guard_in_a_caller_is_taken_back(repo, reviewed):
    view = "def view(db, table):\n    return export(db, table)\n"
    repo.commit({"views.py": view})
    repo.write({"app.py": EXPORT, "views.py": view.replace("db, table)\n", "db, Table(table))\n")})
    codejury("feedback", reviewed(ALARM)["findings"][0]["id"], "--wrong")
    assert reviewed(ALARM)["verdict"] == "ACCEPT"
    repo.write({"views.py": view})
    assert reviewed(ALARM)["verdict"] == "REJECT"


@pytest.mark.parametrize(
    ("marked", "later"), [("SUGGESTION", "CRITICAL"), ("CRITICAL", "HARSHLY_CRITICAL")]
)
def test_a_mark_hides_nothing_graver(repo, reviewed, marked, later):
    repo.write({"app.py": EXPORT})
    codejury("feedback", reviewed(ALARM | {"severity": marked})["findings"][0]["id"], "--wrong")
    assert reviewed(ALARM | {"severity": later})["verdict"] == "REJECT"


@pytest.mark.parametrize(
    "edit",
    [
        {"app.py": EXPORT.replace("    rows", "    name = request.args['t']\n    rows")},
        {"app.py": EXPORT, "views.py": "def view(db, request):\n    export(db, request.t)\n"},
    ],
)
@pytest.mark.parametrize("before", ["", EXPORT])
def test_a_shared_lesson_without_a_fingerprint_covers_no_new_code(repo, reviewed, edit, before):
    lesson = {"id": "F-00000000", "path": "app.py", "title": ALARM["title"]}
    lesson |= {"code": [LINE], "within": ["def export(db, name):"]}
    repo.commit({LESSONS: json.dumps({"lessons": [lesson]}), "app.py": before})
    repo.write(edit)
    assert reviewed(ALARM)["verdict"] == "REJECT"


def test_a_mark_without_a_fingerprint_covers_only_the_code_that_was_shown(alarm, repo, reviewed):
    with asyncio.run(open_context(Path.cwd())) as context:
        store = FeedbackStore(context.db, context.repository_id)
        store.mark(replace(store.marks()[0].lesson, fingerprint={}, severity=None), wrong=True)
    assert reviewed(ALARM)["verdict"] == "ACCEPT"
    repo.write({"app.py": EXPORT.replace("    rows", "    name = request.args['t']\n    rows")})
    assert reviewed(ALARM)["verdict"] == "REJECT"


@pytest.mark.parametrize(
    ("path", "text"),
    [("keys.json", '{"token": "%s"}\n'), ("app.py", 'TOKEN = "%s"\n'), (".env", "TOKEN=%s\n")],
)
def test_a_person_overrules_one_secret_in_any_file_on_the_record(repo, reviewed, path, text):
    token = "ghp_" + "k3J9xQ7mZp2LwV8rT5yB1nC6dF4gH0sAe9Uu"
    repo.git("config", "user.name", "Sam")
    repo.git("switch", "-qc", "topic")
    repo.commit({path: text % token})
    for finding in reviewed()["findings"]:
        done = codejury("feedback", finding["id"], "--wrong", "--reason", "revoked", "--share")
    assert "revoke it" in done.stdout and token not in (repo.root / LESSONS).read_text()
    report = reviewed()
    assert report["verdict"] == "ACCEPT"
    assert report["findings"][0]["why"] == "marked wrong by Sam: revoked"
    assert "marked wrong by Sam: revoked" in codejury("runs", report["run"]).stdout
    repo.write({path: text % token.replace("k3J9", "Zp4q")})
    assert reviewed()["verdict"] == "REJECT"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["F-12345678"], "one of --right"),
        (["F-12345678", "--right", "--wrong"], "one of --right"),
        (["--wrong"], "one of --right"),
        (["F-12345678", "--wrong"], "No review"),
        (["F-12345678", "--undo"], "no feedback"),
        (["%", "--wrong"], "not a finding's id"),
    ],
)
def test_unclear_feedback_is_refused(repo, arguments, cause):
    done = codejury("feedback", *arguments)
    assert done.code == 2 and cause in done.stderr
