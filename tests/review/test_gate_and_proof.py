"""The test gate, as the command line shows it."""

import json
import os
from pathlib import Path

import pytest

from codejury.testing import reruns

from support import codejury, require, unavailable

CALC = "def half(n):\n    return n / 2\n\n\ndef double(n):\n    return 2 * n\n"
BROKEN = CALC.replace("2 * n", "3 * n")
CONFIG = json.dumps({"tests": {"command": ["python", "-S", "-m", "unittest"]}})


def case(*assertions, opening="import calc"):
    tests = "".join(f"    def test_{n}(self):\n        {a}\n" for n, a in enumerate(assertions))
    return f"import unittest\n{opening}\n\n\nclass T(unittest.TestCase):\n{tests}"


DOUBLES = "self.assertEqual(calc.double(2), 4)"


@pytest.fixture
def project(repo):
    require("bwrap")
    tests = case("self.assertEqual(calc.half(2), 1)")
    repo.commit({"calc.py": CALC, "tests/test_calc.py": tests, ".codejury/config.json": CONFIG})
    return repo


def review(*args, env=None):
    return codejury("review", "--format", "json", *args, env=env).json


def settings(home, **tests):
    home.mkdir(exist_ok=True)
    (home / "config.yaml").write_text(json.dumps({"tests": tests}))


@pytest.fixture
def regression(project):
    project.commit({"tests/test_double.py": case(DOUBLES, "assert calc.double(1) == 2")})
    project.write({"calc.py": BROKEN.replace("n / 2", "n * 0.5"), "README.md": "Better.\n"})
    return project


def test_a_regression_is_rejected_with_no_model_at_the_line_that_caused_it(regression):
    report = review("--mode", "checks")
    [finding] = report["findings"]
    assert (report["verdict"], finding["reported_by"]) == ("REJECT", ["tests"])
    assert (finding["path"], finding["line"], finding["severity"]) == ("calc.py", 6, "CRITICAL")
    assert finding["proof"]["test"] == "tests/test_double.py::T::test_0"
    assert "6 != 4" in finding["proof"]["output"]
    assert "test_1" in finding["body"]
    assert regression.git("status", "--porcelain", "--ignored").count("\n") == 1


def test_overruling_one_broken_test_does_not_excuse_those_that_were_not_run(project, monkeypatch):
    monkeypatch.setattr(reruns, "ROUNDS", 2)
    distant = case("assert __import__('ca' + 'lc').__dict__['dou' + 'ble'](2) == 4", opening="")
    project.commit({"tests/test_far.py": distant})
    project.write({"calc.py": BROKEN.replace("n / 2", "n / 4")})
    [finding] = review("--mode", "checks")["findings"]
    assert "test_far" not in finding["body"]
    codejury("feedback", finding["id"], "--wrong")
    report = review("--mode", "checks")
    assert "test_far" in report["tests"][0]["detail"].partition(";")[0]


def test_no_prove_runs_nothing(regression):
    assert review("--mode", "checks", "--no-prove")["tests"] == []


def test_without_a_sandbox_nothing_runs_unless_this_repository_is_waived(regression, home):
    settings(home, sandbox="none", unsandboxed=["/some/other/repository"])
    report = review("--mode", "checks")
    assert (report["findings"], report["tests"][0]["signal"]) == ([], "no_signal")
    assert "no sandbox" in " ".join(report["notes"])
    settings(home, sandbox="none", unsandboxed=[str(regression.root)])
    report = review("--mode", "checks")
    assert report["verdict"] == "REJECT"
    assert "without a sandbox" in " ".join(report["notes"])


def test_a_repository_cannot_waive_the_sandbox_for_itself(project):
    project.commit({".codejury/config.json": json.dumps({"tests": {"unsandboxed": ["x"]}})})
    done = codejury("review", "--mode", "checks")
    assert (done.code, "tests.unsandboxed" in done.stderr) == (2, True)


def test_a_test_that_now_hangs_needs_a_human(project, home):
    settings(home, timeout=3)
    project.write({"calc.py": CALC.replace("return n / 2", "__import__('time').sleep(600)")})
    report = review("--mode", "checks")
    assert (report["verdict"], "times out on the change" in report["reason"]) == (
        "NEEDS_HUMAN",
        True,
    )


def test_a_linters_new_complaint_is_seated_as_advice(repo, home):
    require("bwrap")
    repo.commit({"ruff.toml": 'lint.select = ["F401"]\n', "app.py": "import os\n"})
    repo.write({"app.py": "import os\nimport sys\n"})
    [finding] = review("--mode", "checks")["findings"]
    assert (finding["reported_by"], finding["line"], finding["status"]) == (["ruff"], 2, "advisory")
    settings(home, linters=False)
    assert review("--mode", "checks")["findings"] == []


def test_one_review_catches_breaks_in_two_languages_of_a_monorepo(repo, monkeypatch):
    require("bwrap"), require("node")
    monkeypatch.setattr(reruns, "ROUNDS", 2)
    tools = os.environ.get("CODEJURY_TEST_NODE_MODULES") or unavailable("no JavaScript tools")
    web = {"name": "web", "scripts": {"test": "vitest"}, "dependencies": {"@shop/money": "*"}}
    repo.commit(
        {
            ".gitignore": "node_modules\n",
            "package.json": '{"workspaces": ["packages/*"]}',
            "packages/money/package.json": '{"name": "@shop/money", "main": "index.ts"}',
            "packages/money/index.ts": "export const cents = (n: number) => n * 100;\n",
            "packages/web/package.json": json.dumps(web),
            "packages/web/cart.test.ts": 'import { expect, it } from "vitest";\n'
            'import { cents } from "@shop/money";\nit("sums", () => expect(cents(1)).toBe(100));\n',
            "services/api/pyproject.toml": '[project]\nname = "api"\n',
            "services/api/src/calc.py": CALC,
            "services/api/tests/test_calc.py": case(DOUBLES),
        }
    )
    (repo.root / "node_modules/@shop").mkdir(parents=True)
    (repo.root / "node_modules/@shop/money").symlink_to("../../packages/money")
    for name in (".bin", "vitest"):
        (repo.root / "node_modules" / name).symlink_to(Path(tools, name))
    money = "export const cents = (n: number) => n * 10;\n"
    repo.write({"packages/money/index.ts": money, "services/api/src/calc.py": BROKEN})
    blocking = [f for f in review("--mode", "checks")["findings"] if f["status"] == "blocking"]
    assert [(f["path"], f["line"]) for f in blocking] == [
        ("packages/money/index.ts", 1),
        ("services/api/src/calc.py", 6),
    ]


def test_a_credential_that_a_failing_test_prints_is_masked(project):
    test = case("self.assertEqual(calc.double(2), 4, conf.password)", opening="import calc, conf")
    lock = 'hash = "00ff"\nurl = "https://ci:Vb83xQp1zzT@packages.example.com/simple"\n'
    conf = 'password = "kq7Zt4w!Rb"\npassword += " " + open("uv.lock").read().split(":")[2][:11]\n'
    project.commit({"conf.py": conf, "uv.lock": lock, "tests/test_double.py": test})
    project.write({"calc.py": BROKEN})
    report = review()
    assert "MASKED_SECRET_" in report["findings"][0]["proof"]["output"]
    assert "kq7Zt4w" not in json.dumps(report) and "Vb83xQ" not in json.dumps(report)


def test_so_is_one_that_an_old_failure_prints_and_a_line_of_an_ignored_file(project):
    said = "self.fail('\\n' + open('private/a').read())"
    files = {"conf.py": 'password = "kq7Zt4w!Rb"\n', "private/a": "Our plan: buy.\n"}
    files |= {".reviewignore": "private/\n"}
    old = case("self.fail(conf.password)", opening="import calc, conf")
    new = case(f"calc.double(2) == 4 or {said}", opening="import calc, conf")
    project.commit(files | {"tests/test_old.py": old, "tests/test_new.py": new})
    project.write({"calc.py": BROKEN})
    report = json.dumps(review())
    assert "[a line of an ignored file]" in report and "MASKED_SECRET_" in report
    assert "kq7Zt4w" not in report and "Our plan" not in report
