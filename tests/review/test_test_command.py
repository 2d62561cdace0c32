"""`codejury test`, the verdict's line about tests, CI's own results, and setting tests up."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codejury.testing import reruns
from codejury.testing.environment import CORES
from codejury.testing.junit import BadReport, Locator, read_report

from support import Repo, codejury, require

CALC = "def half(n):\n    return n / 2\n\n\ndef double(n):\n    return 2 * n\n"
HARMLESS, BROKEN = ({"calc.py": CALC.replace("2 * n", new)} for new in ("n + n", "3 * n"))
UNITTEST = ["python", "-S", "-m", "unittest"]


def case(body, opening="import calc"):
    start = f"import time, unittest\n{opening}\nclass T(unittest.TestCase):\n"
    return f"{start}  def test_it(self):\n    {body}\n"


DOUBLES = "assert calc.double(2) == 4"


@pytest.fixture
def project(repo, monkeypatch):
    require("bwrap")
    monkeypatch.setattr(reruns, "ROUNDS", 1)

    def start(files=None, **tests):
        settings = json.dumps({"tests": {"command": UNITTEST} | tests})
        own = {"calc.py": CALC, "tests/test_calc.py": case(DOUBLES)}
        repo.commit(own | {".codejury/config.json": settings} | (files or {}))
        return repo

    return start


def review(*args):
    return codejury("review", "--mode", "checks", "--format", "json", *args).json


def test_the_command_exits_by_what_the_tests_said(project):
    repo = project()
    repo.write({"README.md": "Better.\n"})
    prose = codejury("test")
    assert (prose.code, "No tests ran: only prose changed." in prose.stdout) == (0, True)
    repo.write(HARMLESS)
    green = codejury("test")
    assert (green.code, green.stdout.splitlines()[-1]) == (0, "GREEN  1 test ran.")
    repo.write(BROKEN)
    red = codejury("test", "--format", "json")
    assert (red.code, [(f["path"], f["line"]) for f in red.json["failures"]]) == (
        1,
        [("calc.py", 6)],
    )
    repo.write(HARMLESS | {"tests/test_calc.py": case("self.skipTest('later')")})
    assert codejury("test").code == 3


def test_progress_names_the_runner_that_the_summary_names(project):
    project(command=[]).write(HARMLESS)
    done = codejury("test")
    assert "pytest: 1 passed" in done.stdout
    assert "pytest" in done.stderr and "unittest" not in done.stderr


def test_covering_tests_outlast_the_wait_and_the_others_do_not(project):
    slow = {"tests/test_calc.py": case(f"time.sleep(0.5); {DOUBLES}")}
    repo = project(slow | {"tests/test_other.py": case("time.sleep(600)", "")}, wait=0.2)
    repo.write(HARMLESS)
    report = review()
    assert report["reason"] == "Nothing blocks. 1 test ran, but not the whole suite."
    assert "did not finish within tests.wait" in report["tests"][0]["detail"]
    repo.write(BROKEN)
    assert review()["verdict"] == "REJECT"


def test_the_verdict_says_when_tests_that_may_reach_the_change_were_left(project):
    user = {"tests/test_shop.py": case("time.sleep(600); shop.pair_price(2)", "import shop")}
    user |= {f"tests/test_{name}.py": case("pass", "") for name in "abcde"}
    user["shop.py"] = "import calc\ndef pair_price(n):\n    return calc.double(n)\n"
    project(user, wait=0).write(HARMLESS)
    report = review()
    assert "Some that were left may reach the change" in report["reason"]
    assert report["tests"][0]["detail"].endswith("may reach the change: tests/test_shop.py")


def test_a_callers_quick_test_finishes_however_slowly_the_runner_starts(project):
    test = case("assert shop.pair_price(3) == 6", "import shop")
    files = {f"tests/test_{name}.py": case("pass", "") for name in "abcde"}
    files |= {"shop.py": "import calc\ndef pair_price(n):\n    return calc.double(n)\n"}
    repo = project(files | {"tests/test_shop.py": test}, wait=1.3)
    repo.write({"calc.py": CALC.replace("2 * n", "n * n") + "import time; time.sleep(1.4)\n"})
    assert review()["verdict"] == "REJECT"


def test_a_callers_test_that_only_looked_quick_is_not_waited_for(project):
    files = {f"tests/test_{name}.py": case("pass", "") for name in "abcde"}
    files |= {"shop.py": "import calc\ndef pair_price(n):\n    return calc.double(n)\n"}
    files["tests/test_shop.py"] = case("time.sleep(600); shop.pair_price(3)", "import shop")
    project(files, wait=1.3).write(HARMLESS)
    assert review()["reason"].startswith("Nothing blocks. 1 test ran, but not the whole suite.")


def test_a_callers_test_does_not_wait_for_the_whole_suite_to_load(project):
    files = {f"tests/test_{n}.py": "" for n in range(CORES * 70)}
    files["tests/test_zz.py"] = "open('shop-ran').close()"
    files["tests/test_shop.py"] = case("shop.pair_price(3); open('shop-ran', 'w')", "import shop")
    files["shop.py"] = "import calc\ndef pair_price(n):\n    return calc.double(n)\n"
    files["tests/test_shop.py"] += "#" * 400_000  # too long to join the covering tests
    project(files, command=[], wait=120).write(HARMLESS)
    assert [suite["detail"] for suite in review()["tests"]] == ["2 passed"]


def test_a_runner_that_starts_slowly_is_heard_even_if_no_test_covers_the_change(project):
    project(wait=0.001).write({"stray.py": "x = 1\n"})
    assert review()["reason"].startswith("Nothing blocks. 1 test ran")


def test_the_files_that_were_quickest_go_first_next_time(project, home):
    others = {f"tests/test_{name}.py": case("pass", "") for name in "abcdefgh"}
    repo = project(others | {"tests/test_a.py": case("time.sleep(1)", "")})
    repo.write(HARMLESS)
    codejury("test")
    [file] = home.glob("test-caches/*/durations-*.json")
    durations = json.loads(file.read_text())
    assert max(durations, key=durations.get) == "tests/test_a.py" and len(durations) == 9


@pytest.mark.parametrize(
    ("files", "tests", "said"),
    [
        ({"tests/test_calc.py": case("time.sleep(600)")}, {"command": [], "timeout": 2}, "finish"),
        ({}, {"command": ["no-such-runner"]}, "gave no signal"),
    ],
    ids=["covering tests time out", "configured suite cannot start"],
)
def test_tests_that_should_have_spoken_and_did_not_need_a_person(project, files, tests, said):
    project(files, **tests).write(HARMLESS)
    report = review()
    assert (report["verdict"], said in report["reason"]) == ("NEEDS_HUMAN", True)
    assert "No tests ran: " in report["reason"]


def test_the_verdict_says_why_no_tests_ran(repo):
    repo.write({"calc.py": CALC})
    assert review()["reason"] == "Nothing blocks. No tests ran: no tests found."
    assert review("--no-prove")["reason"] == "Nothing blocks. No tests ran: they are turned off."


def junit(**outcomes):
    inner = {"pass": "", "fail": '<failure message="6 != 4"/>', "skip": "<skipped/>"}
    cases = "".join(
        f'<testcase classname="tests.test_calc.T" name="{name}">{inner[outcome]}</testcase>'
        for name, outcome in outcomes.items()
    )
    return f'<?xml version="1.0"?>\r\n<testsuites><testsuite>{cases}</testsuite></testsuites>'


def test_any_command_is_read_test_by_test_from_its_reports(project):
    script = "mkdir -p out/a; grep -q '2 \\* n' calc.py && s=good || s=bad\n"
    script += "cp $s.xml out/a/r.xml; exit 1"
    files = {"good.xml": junit(test_it="pass", test_old="fail"), "check.sh": script}
    files |= {"bad.xml": junit(test_it="fail", test_old="fail")}
    project(files, command=["sh", "check.sh"], results="out/**/*.xml").write(BROKEN)
    [finding] = review()["findings"]
    assert (finding["proof"]["test"], finding["line"]) == ("tests/test_calc.py::T::test_it", 6)


@pytest.mark.parametrize(
    ("head", "base", "verdict"),
    [
        ({"test_it": "pass"}, None, "ACCEPT"),
        ({"test_it": "fail"}, {"test_it": "pass"}, "REJECT"),
        ({"test_it": "fail", "a": "pass"}, {"test_it": "fail", "a": "pass"}, "ACCEPT"),
        ({"test_it": "fail", "a": "pass"}, None, "NEEDS_HUMAN"),
        ({"test_it": "fail", "a": "pass"}, {"a": "pass"}, "NEEDS_HUMAN"),
        ({"test_it": "skip", "a": "pass"}, {"test_it": "pass", "a": "pass"}, "NEEDS_HUMAN"),
        ({}, None, "NEEDS_HUMAN"),
    ],
)
def test_cis_results_stand_in_for_the_suites(project, tmp_path, head, base, verdict):
    project(command=["no-such-runner"]).write(BROKEN)
    (tmp_path / "head.xml").write_bytes(b"\xef\xbb\xbf" + junit(**head).encode())
    (tmp_path / "base.xml").write_text(junit(**base or {}), "utf-16")
    given = ("--junit-base", tmp_path / "base.xml") if base else ()
    report = review("--junit", tmp_path / "h*.xml", *given)
    assert (report["verdict"], len(report["tests"])) == (verdict, 1)
    assert [f["line"] for f in report["findings"]] == ([6] if verdict == "REJECT" else [])


def cases(*tests, owner="tests.test_calc.T", more=""):
    """`name!` fails."""
    inner = (
        f'<testcase classname="{owner}" name="{name.rstrip("!")}">'
        f"{'<failure/>' * name.endswith('!')}</testcase>"
        for name in tests
    )
    return f'<testsuite name="{owner}">{"".join(inner)}{more}</testsuite>'


@pytest.mark.parametrize(
    ("head", "base", "verdict"),
    [
        (cases("a", "same!", "same!"), cases("a", "same!", "same"), "REJECT"),
        (cases("a", "b", "same!", "same"), cases("a", "b", "same!", "same"), "ACCEPT"),
        (cases("a", "same!", "same!"), cases("a", "same!"), "NEEDS_HUMAN"),
        (cases("a"), cases("a", "test_it"), "NEEDS_HUMAN"),
        (cases("a", "test_it[2]"), cases("a", "test_it[1]", "made from data"), "ACCEPT"),
        (cases("a", owner="Nowhere"), cases("a", "adds up", owner="Nowhere"), "NEEDS_HUMAN"),
        (cases("at 2", owner="Nowhere"), cases("at 1", owner="Nowhere"), "ACCEPT"),
        (cases("a", more='<error message="no database"/>'), cases("a"), "NEEDS_HUMAN"),
        (cases("a").replace(">", ' errors="1">', 1), cases("a"), "NEEDS_HUMAN"),
        (cases("a", "b").replace('"b"', '"b" status="failed"'), cases("a", "b"), "REJECT"),
    ],
)
def test_cis_results_cannot_hide_a_test_that_stopped_passing(
    project, tmp_path, head, base, verdict
):
    project().write(BROKEN)
    (tmp_path / "head.xml").write_text(head)
    (tmp_path / "base.xml").write_text(base)
    report = review("--junit", tmp_path / "head.xml", "--junit-base", tmp_path / "base.xml")
    assert report["verdict"] == verdict


def test_a_job_can_name_its_results_in_variables(project, tmp_path):
    project().write(BROKEN)
    (tmp_path / "head.xml").write_text(junit(test_it="fail"))
    (tmp_path / "base.xml").write_text(junit(test_it="pass"))
    env = {"TESTS_JUNIT": f"{tmp_path}/h*.xml", "TESTS_JUNIT_BASE": f"{tmp_path}/base.xml"}
    done = codejury("review", "--mode", "checks", "--no-prove", env=env)
    assert (done.code, "CI's results" in done.stdout) == (1, True)


def test_a_fault_that_a_juror_and_a_test_both_find_counts_once(project, provider):
    project().write(BROKEN)
    claim = {"path": "calc.py", "line": 6, "quote": "return 3 * n", "severity": "CRITICAL"}
    claim |= {"title": "Wrong multiplier", "body": "Totals grow by half.", "confidence": 0.9}
    provider.script({"findings": [claim]})
    report = codejury("review", "--mode", "single", "--format", "json", env=provider.env()).json
    [finding] = report["findings"]
    assert (report["verdict"], len(finding["reported_by"])) == ("REJECT", 2)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (None, "No test results match"),
        ("{}", "not XML"),
        ("<coverage/>", "not with <testsuites>"),
        ('<!DOCTYPE a [<!ENTITY a "a">]><testsuite>&a;</testsuite>', "entities"),
    ],
)
def test_results_that_are_none_are_refused(repo, tmp_path, content, said):
    if content:
        (tmp_path / "r.xml").write_text(content)
    done = codejury("review", "--junit", tmp_path / "r.xml")
    assert (done.code, said in done.stderr) == (2, True)


@given(
    st.lists(st.sampled_from([*junit(a="fail").partition("<failure"), "<", "\x1b", ' time="nan"']))
)
def test_a_garbled_report_is_refused_or_passes_nothing_that_failed(parts):
    try:
        events = read_report("".join(parts).encode(), Locator(["tests/test_calc.py"]))
    except BadReport:
        return
    assert {event.outcome for event in events} <= {"failed"}


def test_a_test_command_is_set_for_one_repository_alone(repo, tmp_path, monkeypatch):
    assert codejury("config-set", "tests.command", '["true"]').code == 0
    assert "true" in codejury("config", "tests.command").stdout
    monkeypatch.chdir(Repo(tmp_path / "other").root)
    assert "true" not in codejury("config", "tests.command").stdout
    monkeypatch.chdir(tmp_path)
    assert codejury("config-set", "tests.command", '["true"]').code == 2


def test_doctor_runs_the_suite_and_proposes_what_is_missing(project):
    def said():
        checks = codejury("doctor", "--format", "json").json
        checks = checks["checks"] if isinstance(checks, dict) else checks
        return next((c["status"], c["detail"], c["remedy"]) for c in checks if c["name"] == "tests")

    repo = project()
    assert said() == ("ok", "unittest: 1 passed", "")
    connects = "import socket; socket.create_connection(('127.0.0.1', 6379))"
    repo.write({"tests/test_calc.py": case(connects)})
    assert said()[2] == "Run codejury config-set tests.services '[redis]'"
    assert codejury("config-set", "tests.services", "[redis]").code == 0
    repo.commit()
    assert said()[0] == "ok"


def test_doctor_proposes_the_script_that_a_launcher_hides(repo):
    require("bwrap")
    scripts = {"test": "sh -c 'true || true'", "test-unit": "node --test test/"}
    repo.commit({"package.json": json.dumps({"scripts": scripts}), "test/a.test.js": ""})
    assert "tests.command '[npm, run, test-unit]'" in codejury("doctor").stdout
