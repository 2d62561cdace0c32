"""`codejury scan`, from the command line."""

import re

import pytest

from fakes.prover import ruling
from fakes.provider import http_error
from juries import CLEAN, configure
from support import codejury, require

RATES = "def rate(n):\n    return 3 / n\n"
CLAIM = {
    "path": "app/rates.py",
    "line": 2,
    "quote": "return 3 / n",
    "severity": "CRITICAL",
    "title": "Zero divides",
}
EXPERIMENT = {
    "files": {"check.py": "from app.rates import rate\nassert rate(0) == 0\n"},
    "command": ["python", "-S", "check.py"],
}
FIX = [{"path": "app/rates.py", "old": "3 / n", "new": "3 / n if n else 0"}]


@pytest.fixture
def scan(repo, provider):
    def run(*args):
        done = codejury("scan", "--mode", "single", "--format", "json", *args, env=provider.env())
        return done.json | {"exit": done.code}

    return run


def read(report):
    return [file["path"] for file in report["files"] if file["reviewed"]]


def test_only_what_an_experiment_proves_is_reported(repo, provider, scan):
    require("bwrap")
    repo.commit({"app/rates.py": RATES, "other.py": "x = 1\n"})
    guess = CLAIM | {"severity": "WARNING", "title": "Floats may be slow", "quote": "def rate(n):"}
    provider.script({"findings": [CLAIM, guess]})
    provider.script_prover(ruling("uphold", experiment=EXPERIMENT, fix=FIX))
    report = scan("app")
    (finding,) = report["findings"]
    assert (report["exit"], finding["proof"]["result"]) == (1, "proved")
    assert read(report) == ["app/rates.py"]
    assert codejury("reproduce", finding["id"]).code == 1

    again = scan("app")
    assert (again["findings"], again["usage"]["calls"]) == (report["findings"], 0)
    codejury("feedback", finding["id"], "--wrong")
    assert scan("app")["findings"] == []


def test_a_serious_suspicion_without_proof_is_neither_reported_nor_approved(repo, provider, scan):
    repo.commit({"app/rates.py": RATES})
    provider.script({"findings": [CLAIM]})
    provider.script_prover(ruling("uphold"))
    report = scan()
    assert (report["exit"], report["findings"]) == (3, [])
    run = re.search(r"1 serious suspicion .* for (\w+)", report["reason"])[1]
    assert "Zero divides" in codejury("runs", run).stdout


def test_it_reads_the_riskiest_first_stops_at_the_ceiling_and_goes_on(repo, provider, scan, home):
    body = "".join(f"def step_{n}(x):\n    return x + {n}\n" for n in range(100))
    repo.commit({f"{name}.py": f"# {name}\n{body}" for name in ("calm", "tested", "troubled")})
    repo.commit({"troubled.py": f"# mended\n{body}", "test_all.py": "import tested\n"}, "Fix it")
    configure(home, llm={"prices": {"m": {"input": 100, "output": 0}}})
    assert "with a higher --max-cost" in scan("--max-cost", "0.01")["reason"]
    first = scan("--max-cost", "0.45")
    assert [(file["path"], file["reviewed"]) for file in first["files"]] == [
        ("troubled.py", True),
        ("calm.py", False),
        ("tested.py", False),
    ]
    assert (first["exit"], first["usage"]["cost_usd"] <= 0.45) == (3, True)
    assert (
        "2 files went unread, as the spend ceiling was reached. Run it again to" in first["reason"]
    )

    asked = len(provider.requests)
    second = scan()
    assert (second["exit"], len(read(second))) == (0, 3)
    assert not any("# mended" in request.text for request in provider.requests[asked:])


def test_a_provider_that_is_down_ends_the_scan_and_nothing_is_remembered(
    repo, provider, scan, home
):
    repo.commit({f"m{n}.py": f"x = {n}\n" for n in range(5)})
    configure(home)
    provider.script([http_error(500), CLEAN])
    report = scan()
    assert (report["exit"], read(report), len(provider.requests)) == (3, [], 1)
    assert [file["skipped"] for file in report["files"]].count("not reached") == 4
    assert len(read(scan())) == 5


def test_what_is_left_out_is_named_and_never_sent(repo, provider, scan):
    files = {"a.py": "a = 1\n", "old/b.py": "b = 2\n", "huge.py": "c = 3\n" * 60_000}
    repo.commit(files | {".reviewignore": "old/\n"})
    skipped = {file["path"]: file["skipped"] for file in scan()["files"]}
    assert skipped == {
        "a.py": None,
        "huge.py": "larger than 300 kB",
        "old/b.py": "matches .reviewignore",
    }
    assert not any("b = 2" in request.text for request in provider.requests)


@pytest.mark.parametrize(
    ("path", "said"), [(".", "no source code"), ("..", "not in a git"), ("gone", "does not exist")]
)
def test_a_path_with_nothing_to_scan_is_refused(repo, path, said):
    done = codejury("scan", path)
    assert (done.code, said in done.stderr) == (2, True)


def test_the_callers_shown_do_not_depend_on_what_was_indexed_before(repo, provider, scan):
    # These only look like users of `render` to the index, whose terms are stemmed.
    lookalikes = {f"a{n}.py": "from lib import other\nRENDERS = other()\n" for n in range(9)}
    repo.commit(
        lookalikes
        | {"lib.py": "def render():\n    return 1\n\n\ndef other():\n    return 2\n"}
        | {"view.py": "import lib\n" + "lib.other()\n" * 300 + "def show():\n    lib.render()\n"}
    )
    scan("lib.py")
    assert "def show" in provider.requests[0].text
    assert codejury("kb", "callers", "other").code == 0  # which indexes every file
    repo.commit({"README.md": "Hello.\n"})
    asked = len(provider.requests)
    assert (read(scan("lib.py")), len(provider.requests)) == (["lib.py"], asked)
