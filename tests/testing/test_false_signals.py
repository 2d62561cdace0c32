"""Ways in which a broken change once looked green, and a sound one red."""

import os

import pytest

from codejury.testing import reruns

from support import require, unavailable

QUICK = "[pytest]\naddopts = --disable-plugin-autoload"
CALC = "def double(n):\n    return 2 * n\n"
TEST = "import calc\ndef test_double():\n    assert calc.double(2) == 4\n"
PROJECT = {"pytest.ini": QUICK, "calc.py": CALC, "tests/test_calc.py": TEST}
OTHER = {"tests/test_other.py": "def test_other(): pass\n"}
TRIPLED = {"calc.py": CALC.replace("2 *", "3 *")}


@pytest.fixture(autouse=True)
def few_rounds(monkeypatch):
    monkeypatch.setattr(reruns, "ROUNDS", 2)


def broken(result):
    return [str(regression.test) for regression in result.regressions]


def test_a_renamed_fixture_is_not_excused_by_a_new_library_of_a_like_name(judge):
    fixture = "import pytest\n@pytest.fixture\ndef db(): pass\n"
    project = PROJECT | {"conftest.py": fixture, "tests/test_calc.py": "def test_it(db): pass\n"}
    change = {"conftest.py": fixture.replace("db", "store"), "requirements.txt": "duckdb\n"}
    assert broken(judge(project, change)) == ["tests/test_calc.py::test_it"]


@pytest.mark.parametrize(
    ("change", "test"),
    [
        ({"calc.py": "import gone\n" + CALC}, "tests/test_calc.py"),
        (TRIPLED | {"conftest.py": "collect_ignore_glob = ['*_calc.py']"}, "tests/test_calc.py"),
        (TRIPLED | {"pytest.ini": QUICK + " -k 'not double'"}, "tests/test_calc.py::test_double"),
    ],
    ids=["skipped on import", "ignored", "deselected"],
)
def test_a_test_that_the_change_keeps_from_running_is_a_finding(judge, change, test):
    skipping = TEST.replace("import calc", "import pytest\ncalc = pytest.importorskip('calc')")
    result = judge(PROJECT | OTHER | {"tests/test_calc.py": skipping}, change)
    assert [(str(r.test), r.stopped) for r in result.regressions] == [(test, True)]


def test_a_test_that_was_always_skipped_or_that_the_change_itself_skips_is_none(judge):
    skipped = "import pytest\ndef test_later(): pytest.skip()\n"
    project = PROJECT | {"tests/test_calc.py": TEST + skipped} | OTHER
    change = {"conftest.py": "", "tests/test_other.py": skipped.replace("later", "other")}
    assert judge(project, change).signal == "green"


def test_a_test_whose_id_differs_in_each_run_is_not_taken_for_flaky(judge):
    opening = "import calc, pytest, uuid\n"
    case = "@pytest.mark.parametrize('id', [str(uuid.uuid4())])\ndef test_%s(id):\n    assert %s\n"
    tests = opening + case % ("double", "calc.double(2) == 4") + case % ("old", "False")
    [regression] = judge(PROJECT | {"tests/test_calc.py": tests}, TRIPLED).regressions
    assert regression.test.name.startswith("test_double[") and not regression.added


SUBTESTS = """import calc, unittest, uuid
class T(unittest.TestCase):
    def test_it(self):
        for n, wanted in [(0, 'old'), (2, 4)]:
            with self.subTest(%s):
                self.assertEqual(calc.double(n), wanted)
    def test_other(self): pass
"""


@pytest.mark.parametrize(
    ("runner", "label"),
    [("unittest", "n=n"), ("unittest", ""), ("unittest", "id=uuid.uuid4()"), ("pytest", "n=n")],
)
def test_a_subtest_that_already_failed_hides_no_other(judge, runner, label):
    project, command = PROJECT | {"tests/test_calc.py": SUBTESTS % label}, ("python", "-m", runner)
    assert judge(project, {"calc.py": CALC + "#"}, command=command).signal == "green"
    [regression] = judge(change=TRIPLED, command=command).regressions
    assert (regression.test.name, regression.added) == ("T::test_it", False)
    assert "6 != 4" in regression.output


def test_mending_one_subtest_does_not_excuse_breaking_another(judge):
    project = PROJECT | {"tests/test_calc.py": SUBTESTS % "n=n"}
    change = {"calc.py": "def double(n):\n    return 'old'\n"}
    assert judge(project, change, command=("python", "-m", "unittest")).signal == "red"


def test_a_new_label_for_a_subtest_that_already_failed_does_not_block(judge):
    project = PROJECT | {"tests/test_calc.py": SUBTESTS % "n=n"}
    change = {"tests/test_calc.py": SUBTESTS % "number=n"}
    assert judge(project, change, command=("python", "-m", "unittest")).signal == "green"


def test_an_old_failure_hides_no_other_test_of_the_same_name(judge):
    require("node")
    tests = "const { test } = require('node:test'), { equal } = require('node:assert');\n"
    tests += "for (const n of [0, 2]) test('is', () => equal(require('./two.js'), n));\n"
    package = '{"scripts": {"test": "node --test"}}'
    project = {"package.json": package, "two.test.js": tests, "two.js": "module.exports = 2;"}
    assert broken(judge(project, {"two.js": "module.exports = 3;"})) == ["two.test.js::is"]


def test_an_option_that_only_a_new_comment_names_is_not_taken_for_a_typo(judge):
    project = PROJECT | {"pytest.ini": QUICK + " --cov\n"}
    assert judge(project, {"pytest.ini": QUICK + " --cov\n# --cov is slow\n"}).signal == "green"


def test_a_typo_in_addopts_is_a_regression_but_a_missing_plugins_old_option_is_not(judge):
    project = PROJECT | {"pytest.ini": QUICK + " --cov"}
    result = judge(project, {"pytest.ini": QUICK + " --cov --strict-makers"})
    assert broken(result) == ["the suite"]
    assert "unrecognized arguments: --strict-makers" in result.regressions[0].output


def test_cargo_is_red_when_a_child_prints_into_the_line_of_a_failure(judge, monkeypatch):
    cargo = os.environ.get("CODEJURY_TEST_CARGO") or unavailable("no cargo")
    monkeypatch.setenv("PATH", f"{os.path.dirname(cargo)}:{os.environ['PATH']}")
    source = "#[test] fn fine() {}\n#[test] fn noisy() {\n"
    source += 'std::process::Command::new("echo").arg("hi").status().unwrap(); assert!(%s); }\n'
    manifest = '[package]\nname = "calc"\nversion = "0.1.0"\n[lib]\ndoctest = false\n'
    project = {"Cargo.toml": manifest, "src/lib.rs": source % "true"}
    result = judge(project, {"src/lib.rs": source % "false"}, env={"RUST_TEST_THREADS": "1"})
    assert broken(result) == ["noisy"]


def test_a_runner_that_fails_with_every_test_passing_is_not_green(judge):
    fails = "def pytest_sessionfinish(session):\n    session.exitstatus = 1\n"
    assert broken(judge(PROJECT, {"conftest.py": fails})) == ["the suite"]


def test_a_suite_of_which_most_fails_on_both_sides_is_not_green(judge):
    old = {"tests/test_old.py": "def test_a(): 1 / 0\ndef test_b(): 1 / 0\n"}
    [suite] = judge(PROJECT | old, {"calc.py": CALC + "#"}).suites
    assert (suite.signal, suite.detail.split(";")[0]) == (
        "no_signal",
        "most of the suite fails on both sides",
    )
    assert "ZeroDivisionError" in suite.detail


def test_a_new_test_that_needs_a_database_as_its_neighbours_do_does_not_block(judge):
    needs = "def test_%s():\n    import socket; socket.create_connection(('127.0.0.1', 5432))\n"
    project = PROJECT | {"tests/test_calc.py": TEST + needs % "old"}
    result = judge(project, {"tests/test_calc.py": TEST + needs % "old" + needs % "new"})
    assert (result.signal, broken(result), result.gaps) == ("no_signal", [], ())


@pytest.mark.parametrize("ignored", ["", ".env\n"], ids=["committed", "ignored"])
def test_a_change_that_needs_the_env_file_is_a_doubt_until_its_variable_is_set(judge, ignored):
    project = PROJECT | {".env": "export FACTOR=2\r\n", ".gitignore": ignored}
    change = {"calc.py": "import os\n" + CALC.replace("2 *", "int(os.environ['FACTOR']) *")}
    result = judge(project, change)
    assert (result.signal, "uses FACTOR from a .env file" in result.doubts[0]) == (
        "no_signal",
        True,
    )
    assert judge(env={"FACTOR": "3"}).signal == "red"


def test_a_bug_beside_a_variable_of_the_env_file_is_still_a_regression(judge):
    extra = "def test_mode():\n    assert calc.mode() == 'fancy'\n"
    noisy = TEST.replace("== 4", "== 4, f'wrong\\n{__import__(\"uuid\").uuid4()}'")
    project = PROJECT | {".env": "MODE=fancy\nTOKEN=s3cr3t-value\n", "tests/test_calc.py": noisy}
    uses = (
        "import os\nTOKEN = os.getenv('TOKEN')\nassert TOKEN in (None, '73')\n"
        "def mode():\n    return 'fancy' if os.getenv('MODE') == 'fancy' else 'plain'\n"
    )
    change = {"calc.py": uses + TRIPLED["calc.py"], "tests/test_calc.py": noisy + extra}
    result = judge(project, change)
    assert (result.signal, broken(result)) == ("red", ["tests/test_calc.py::test_double"])
    assert "test_mode failed, but the change uses MODE, TOKEN" in result.doubts[0]


def test_temporary_files_cannot_be_imported(judge):
    test = (
        "import sys\ndef test_it(tmp_path):\n"
        "    assert not any(map(tmp_path.is_relative_to, filter(None, sys.path)))\n"
    )
    assert judge(PROJECT, {"tests/test_calc.py": test}).signal == "green"


def test_renaming_a_test_that_already_failed_does_not_block_but_adding_one_does(judge):
    old = "def test_%s():\n    assert calc.double(1) == 7\n"
    project = PROJECT | {"tests/test_calc.py": TEST + old % "before"}
    assert judge(project, {"tests/test_calc.py": TEST + old % "after"}).signal == "green"
    more = {"tests/test_calc.py": TEST + old % "after" + old.replace("7", "8") % "new"}
    assert broken(judge(change=more)) == ["tests/test_calc.py::test_new"]
