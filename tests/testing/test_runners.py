"""Each real runner: found, run, and read test by test."""

import json
import os
import venv
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codejury.testing import reruns
from codejury.testing.commands import recognise
from codejury.testing.compare import find_suites
from codejury.testing.environment import open_copy
from codejury.testing.plan import with_toolchains
from codejury.testing.results import TestSelection
from codejury.testing.runners import cargo, go
from codejury.testing.runners.base import RunRequest, Suite
from codejury.testing.running import ReadySuite
from codejury.testing.sandbox.base import FIXED_VIEW
from codejury.workspace.process import Finished

from support import require, unavailable

QUICK = "[pytest]\naddopts = --disable-plugin-autoload "
PYTHON = {
    "src/calc.py": "def double(n):\n    return 2 * n\n",
    "tests/test_calc.py": "from calc import double\ndef test_zero():\n    assert double(0) == 0\n"
    "def test_double():\n    assert double(2) == 4\n",
}
TRIPLED = {"src/calc.py": "def double(n):\n    return 3 * n\n"}


@pytest.fixture(autouse=True)
def few_rounds(monkeypatch):
    monkeypatch.setattr(reruns, "ROUNDS", 1)


def broken(result):
    return [str(regression.test) for regression in result.regressions]


def test_pytest_keeps_the_projects_options_but_goes_on_past_errors(judge):
    project = {
        **PYTHON,
        "pytest.ini": QUICK + "-x --cov src --cov-report=term -k 'not unwanted'\n",
        "tests/test_a.py": "import not_installed\n",
        "tests/test_b.py": "import calc\ndef test_unwanted():\n    assert calc.double(1) == 2\n",
    }
    result = judge(project, TRIPLED)
    assert broken(result) == ["tests/test_calc.py::test_double"]
    assert "assert 6 == 4" in result.regressions[0].output
    assert "1 passed; failing on the base too: tests/test_a.py" in result.suites[0].detail


def test_a_conftest_that_no_longer_loads_is_a_regression(judge):
    project = {**PYTHON, "pytest.ini": QUICK, "conftest.py": "from calc import double\n"}
    result = judge(project, {"src/calc.py": ""}, command=("uv", "run", "pytest", "tests"))
    assert broken(result) == ["the suite"]
    assert "cannot import name 'double'" in result.regressions[0].output


def test_unittest_is_used_where_pytest_is_not_installed(judge, repo):
    venv.create(repo.root / ".venv", symlinks=True)
    test = "import unittest, calc\nclass T(unittest.TestCase):\n  def test_it(self):\n"
    test += "    with self.subTest(1):\n      self.assertEqual(calc.double(2), 4)\n"
    result = judge({**PYTHON, "tests/test_calc.py": test}, TRIPLED)
    assert (result.suites[0].name, broken(result)) == (
        "unittest",
        ["tests/test_calc.py::T::test_it"],
    )


def test_an_environment_without_pytest_borrows_the_one_on_the_path(judge, repo):
    venv.create(repo.root / ".venv", symlinks=True)
    (next(repo.root.glob(".venv/lib/*/site-packages")) / "library.py").write_text("")
    change = {"src/calc.py": "import library\n" + PYTHON["src/calc.py"]}
    assert judge(PYTHON, change).suites[0].detail == "2 passed"


BODY = """
describe("calc", () => {
  it("keeps zero", () => assert.equal(double(0), 0));
  it("doubles", () => assert.equal(double(2), 4));
});
"""
REQUIRES = 'const assert = require("node:assert"); const { double } = require("./calc.js");\n'
IMPORTS = 'import assert from "node:assert"; import { double } from "./calc.js";\n'
JAVASCRIPT = {
    "node --test *.test.js": (REQUIRES + 'const { describe, it } = require("node:test");', " > "),
    "eslint . && NODE_ENV=test jest -i": (REQUIRES, " "),
    "vitest": (IMPORTS + 'import { describe, it } from "vitest";', " > "),
}


@pytest.mark.parametrize("script", JAVASCRIPT)
def test_a_javascript_runner_is_found_in_the_test_script(judge, script, request):
    require("node") if script.startswith("node") else request.getfixturevalue("node_modules")
    opening, separator = JAVASCRIPT[script]
    project = {
        "package.json": json.dumps({"scripts": {"test": script}}),
        "calc.js": "exports.double = (n) => 2 * n;\n",
        "calc.test.js": opening + BODY,
        "old.test.js": 'throw new Error("never loaded");\n',
    }
    result = judge(project, {"calc.js": "exports.double = (n) => 3 * n;\n"})
    assert broken(result) == [f"calc.test.js::calc{separator}doubles"]
    assert "1 passed; failing on the base too: old.test.js" in result.suites[0].detail


def test_a_jest_command_that_a_script_repeats_runs_only_its_own_files(judge, node_modules):
    script = "TZ=UTC jest zone.test && TZ=Asia/Tokyo jest zone.test"
    test = 'it("is", () => expect(require("./zone.js")).toBe(new Date().getTimezoneOffset()));\n'
    project = {
        "package.json": json.dumps({"scripts": {"test": script}}),
        "zone.js": "module.exports = new Date().getTimezoneOffset();\n",
        "zone.test.js": test,
        "unlisted.test.js": test,
    }
    result = judge(project, {"zone.js": "module.exports = 0;\n"})
    assert [suite.signal for suite in result.suites] == ["green", "red"]
    assert result.suites[1].name == f"{result.suites[0].name} (2)"
    assert broken(result) == ["zone.test.js::is"]


@pytest.mark.parametrize("others", [False, True], ids=["in one run", "after the covering tests"])
def test_vitest_checks_types_with_no_phantom_failure(judge, node_modules, others):
    typed = 'import { expectTypeOf, it } from "vitest"; import { two } from "./calc";\n'
    options = {"module": "preserve", "skipLibCheck": True, "types": []}
    project = {
        "package.json": json.dumps({"scripts": {"test": "vitest --typecheck"}}),
        "tsconfig.json": json.dumps({"compilerOptions": options, "include": ["*.ts"]}),
        "calc.ts": "export const two: number = 2;\n",
        "calc.test-d.ts": typed + 'it("counts", () => expectTypeOf(two).toBeNumber());\n',
    }
    if others:
        plain = 'import { it } from "vitest"; it("runs", () => {});\n'
        project |= {"calc.test.ts": plain, "far.test.ts": plain}
    result = judge(project, {"calc.ts": 'export const two = "2";\n'}, wait=0)
    broken_line = result.suites[0].detail.partition(";")[0]
    assert broken_line == "broken by the change: calc.test-d.ts::counts > types"


def test_vitest_keeps_our_order_and_can_leave_types_unchecked(judge, node_modules):
    async def names(change, bench):
        packages, affected = await find_suites(change, change.head, bench.tests)
        [(suite, tools)] = (await with_toolchains(bench, affected.suites, packages)).suites
        async with open_copy(bench, change.head, tools) as copy:
            selection = TestSelection(first=("small.test.js", "large.test.js"), types=False)
            run = await ReadySuite(suite, tools, copy).run(selection, 170)
        return list(map(str, run.passes()))

    test = 'import { it } from "vitest"; it("runs", () => {});\n'
    own = {"typecheck": {"enabled": True, "include": ["*.test.js"], "checker": "absent"}}
    settings = {"test": {"fileParallelism": False, "projects": [{"test": own}]}}
    project = {
        "package.json": json.dumps({"scripts": {"test": "vitest"}}),
        "vitest.config.mjs": f"export default {json.dumps(settings)}",
        "large.test.js": test + "//" * 99,
    }
    ran = judge(project, {"small.test.js": test}, using=names)
    assert ran == ["small.test.js::runs", "large.test.js::runs"]


def test_go_reports_a_failing_test_and_a_package_that_no_longer_builds(judge, home):
    require("go")
    test = 'package %s\nimport "testing"\nfunc TestDouble(t *testing.T) {\n'
    test += '\tif Double(2) != 4 { t.Fatal("not doubled") }\n}\n'
    source = "package %s\nfunc Double(n int) int { return %s }\n"
    project = {"go.mod": "module example.com/calc\n\ngo 1.19\n"}
    project |= {"calc.go": source % ("calc", "2 * n"), "calc_test.go": test % "calc"}
    project |= {"b/b.go": source % ("b", "2 * n"), "b/b_test.go": test % "b"}
    change = {"calc.go": source % ("calc", "3 * n"), "b/b.go": source % ("b", "missing")}
    found = {str(r.test): r.output for r in judge(project, change, timeout=170).regressions}
    assert found.keys() == {"TestDouble", "b"}
    assert "not doubled" in found["TestDouble"]
    assert "undefined: missing" in found["b"]
    assert list(home.glob("test-caches/*/build-*/files/*/cache/go/*/*-a")), "its build is kept"


def test_cargo_reports_a_failing_test(judge, monkeypatch):
    cargo = os.environ.get("CODEJURY_TEST_CARGO") or unavailable("no cargo")
    monkeypatch.setenv("PATH", f"{os.path.dirname(cargo)}:{os.environ['PATH']}")
    source = "pub fn double(n: i32) -> i32 { %d * n }\n#[test] fn keeps_zero() {}\n"
    source += "#[test] fn doubles() { assert_eq!(double(2), 4); }\n"
    manifest = '[package]\nname = "calc"\nversion = "0.1.0"\n[lib]\ndoctest = false\n'
    result = judge({"Cargo.toml": manifest, "src/lib.rs": source % 2}, {"src/lib.rs": source % 3})
    assert broken(result) == ["doubles"]
    assert "left: 6" in result.regressions[0].output


@pytest.mark.parametrize(
    ("command", "runner"),
    [
        ("poetry run pytest -q", "pytest"),
        (".venv/bin/python3.12 -B -m pytest", "pytest"),
        ("env A=1 python -m unittest discover -s t", "unittest"),
        ("npx vitest run", "vitest"),
        ("node --experimental-vm-modules node_modules/jest/bin/jest.js", "jest"),
        ("go test -race ./...", "go test"),
        ("uv run --with x pytest", "test command"),
        ("make test", "test command"),
    ],
)
def test_a_known_runner_is_recognised_in_a_command(command, runner):
    assert recognise(command.split()).runner.name == runner


NOISE = st.lists(
    st.binary(max_size=20)
    | st.sampled_from([b"\n", b'{"Action":', b'"fail"', b"}", b"FAIL\t", b"---- a stdout ----\n"])
).map(b"".join)


@given(NOISE, st.sampled_from(["go", "cargo"]))
def test_garbled_output_passes_no_test(output, program):
    suite = Suite(path="", command=recognise([program, "test"]))
    request = RunRequest(suite, TestSelection(), FIXED_VIEW, Path(), stall=1)
    events = {"go": go, "cargo": cargo}[program].RUNNER.read(request, Finished(0, output, output))
    assert "passed" not in [event.outcome for event in events]
