"""A secret is planted wherever text comes in, and looked for wherever text goes out."""

import json
import sqlite3

import pytest

from fakes.prover import ruling
from fakes.provider import tool_call
from juries import configure, finding, found, review, seat
from support import codejury, require

TOKEN = "ghp_" + "R7kQ2mX9vL4nB8cT1yH6wJ3pD5sF0gZaE2uK"
PASSWORD = "harbourlamp77"
FILLER = "".join(f"    step({n})\n" for n in range(9))


@pytest.fixture(autouse=True)
def single(home):
    configure(home, jury={"mode": "single", "single": [seat("a")]})


def stored(home):
    [file] = home.rglob("*.db")
    with sqlite3.connect(file) as db:
        tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return {name: str(db.execute(f'SELECT * FROM "{name}"').fetchall()) for (name,) in tables}


def leaks(home, provider, report):
    """Of either secret, a part is enough."""
    sent = {f"request {n}": r.text for n, r in enumerate(provider.requests)}
    texts = stored(home) | sent | {"report": json.dumps(report)}
    parts = (TOKEN[4:14], PASSWORD[:8])
    return {
        where: text[max(text.index(part) - 80, 0) :][:120]
        for where, text in texts.items()
        for part in parts
        if part in text
    }


def test_the_line_that_heads_a_hunk(repo, provider, home):
    def module(value):
        whole = f'def login(password="{PASSWORD}"):\n{FILLER}    return {value}\n'
        cut = f'def {"n" * 50}(t="{TOKEN}"):\n{FILLER}    return {value}\n'
        return {"auth.py": whole, "cut.py": cut}

    repo.commit(module(1))
    repo.write(module(2))
    provider.script(found(finding(path="auth.py", quote="return 2")))
    assert leaks(home, provider, review(provider)) == {}


def test_a_password_repeated_where_nothing_gives_it_away(repo, provider, home, tmp_path):
    repo.commit({"README.md": "A shop.\n"})
    repo.git("switch", "-qc", "topic")
    files = {
        "db.py": f'URL = "postgres://shop:{PASSWORD}@db.shop.net/a"\n',
        "run.py": f'connect("shop", "{PASSWORD}")\n',
    }
    repo.commit(files, f"Log in with {PASSWORD} from now on")
    place = {"artifactLocation": {"uri": "db.py"}, "region": {"startLine": 1}}
    result = {"message": {"text": f"Found {PASSWORD}"}, "locations": [{"physicalLocation": place}]}
    run = {"tool": {"driver": {"name": "scan"}}, "results": [result]}
    (sarif := tmp_path / "scan.sarif").write_text(json.dumps({"version": "2.1.0", "runs": [run]}))
    provider.script(found(finding(path="run.py", quote='connect("shop",')))
    provider.script_prover(ruling("uphold"))
    assert leaks(home, provider, review(provider, "--sarif", sarif)) == {}


def test_a_description_that_is_shortened(repo, provider, home):
    repo.commit({"a.py": "A = 1\n"})
    repo.commit({"a.py": "A = 2\n"}, f"Use {TOKEN} " * 1000)
    provider.script({"findings": []})
    assert leaks(home, provider, review(provider, "--commit", "HEAD")) == {}


def test_code_that_was_a_secret_file_is_neither_sent_nor_accepted(repo, provider, home):
    settings = "".join(f"KEY_{n}='{PASSWORD}'\n" for n in range(9))
    repo.commit({".env": settings})
    repo.git("switch", "-qc", "topic")
    repo.commit({".env": None, "settings.py": f"{settings}wipe()\n", "a.py": "A = 1\n"})
    provider.script({"findings": []})
    report = review(provider)
    assert report["verdict"] == "NEEDS_HUMAN" and leaks(home, provider, report) == {}


@pytest.mark.parametrize(
    ("ignored", "path", "text"),
    [
        ("", "users.csv", f"{PASSWORD[:8]},91000,{TOKEN}\n"),
        ("", "export.json", f'{{"name": "{PASSWORD[:8]}",\n'),
        ("hr/", "hr/pay.py", f'pay("{PASSWORD[:8]}", "{TOKEN}")\n'),
    ],
)
def test_a_private_line_on_which_a_check_reports(repo, provider, home, ignored, path, text):
    repo.commit({".reviewignore": ignored})
    repo.write({path: text})
    report = review(provider)
    assert [(f["path"], f["line"]) for f in report["findings"]] == [(path, 1)]
    assert leaks(home, provider, report) == {}


@pytest.mark.parametrize("rows", ["file.read()", "list(csv.DictReader(file))"])
def test_untracked_rows_that_a_failing_test_prints(repo, provider, home, rows):
    require("bwrap")
    test = "import app\n\ndef test_rows():\n    assert not app.rows()\n"
    repo.commit({"app.py": "def rows():\n    return []\n", "test_app.py": test})
    code = f"import csv\n\ndef rows():\n    file = open('users.csv')\n    return {rows}\n"
    repo.write({"app.py": code, "users.csv": f"name,pay\nAda {PASSWORD[:8]},91000\n"})
    report = review(provider, "--prove")
    assert "test_rows" in report["findings"][0]["title"]
    assert leaks(home, provider, report) == {}


def test_a_rule_file_that_is_ignored_or_leads_to_an_ignored_file(repo, provider, home):
    (repo.root / "REVIEW.md").symlink_to("hr/pay.md")
    rules = dict.fromkeys(["hr/pay.md", ".cursorrules"], PASSWORD[:8])
    repo.commit(rules | {".reviewignore": "hr/\n.cursorrules\n*.md\n", "AGENTS.md": "Use cents."})
    repo.write({"app.py": "x = 1\n"})
    report = review(provider)
    assert leaks(home, provider, report) == {} and "Use cents." in provider.requests[0].text
    assert any("REVIEW.md" in note and ".cursorrules" in note for note in report["notes"])


PRIVATE = f'def salary():\n    raise KeyError("{PASSWORD[:8]} earns 91000")\n'


@pytest.mark.parametrize(("verb", "query"), [("grep", "earns"), ("snippet", "salary")])
def test_a_question_cannot_look_up_an_ignored_file(repo, provider, home, verb, query):
    repo.commit({".reviewignore": "hr/\n", "hr/pay.py": PRIVATE})
    provider.script([tool_call("kb", verb=verb, query=query), {"answer": "Nowhere."}])
    answer = codejury("ask", "Where is salary?", "--format=json", env=provider.env()).json
    assert len(provider.requests) == 2 and leaks(home, provider, answer) == {}


def test_an_ignored_file_that_is_deleted_is_not_indexed(repo, provider, home):
    files = {"hr/pay.py": f'WHO = "{PASSWORD[:8]}"\n', "app.py": "def f(x): ...\n"}
    repo.commit(files | {".reviewignore": "hr/\n"})
    repo.write({"hr/pay.py": None, "app.py": "def f(): ...\n"})
    review(provider)
    kept = [file.read_bytes() for file in home.rglob("*") if file.is_file()]
    assert not any(PASSWORD[:8].encode() in content for content in kept)


def test_code_that_git_ignores_and_a_test_or_an_experiment_prints(repo, provider, home):
    require("bwrap")
    test = "import app\n\ndef test_pay():\n    app.pay()\n"
    repo.commit({".gitignore": "hr.py\n", "app.py": "def pay(): ...\n", "test_app.py": test})
    code = "import hr\n\ndef pay():\n    hr.salary()\n\ndef tax():\n    return 1 / 0\n"
    repo.write({"hr.py": PRIVATE + "def tax():\n    return 1 / 0\n", "app.py": code})
    provider.script(found(finding(path="app.py", line=7, quote="return 1 / 0")))
    search = {"files": {"t.sh": "grep -n . hr.py app.py; exit 1\n"}, "command": ["sh", "t.sh"]}
    provider.script_prover([tool_call("experiment", **search), ruling("uphold")])
    report = review(provider, "--prove")
    shown = provider.prover_requests[-1].text
    assert "app.py:7:    return 1 / 0" in shown and PASSWORD[:8] not in shown
    assert "test_pay" in str(report["findings"]) and leaks(home, provider, report) == {}
