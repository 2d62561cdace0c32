"""What counts as a regression. These use unittest, which starts fastest."""

import os
import textwrap

import pytest

from codejury.store.database import Database
from codejury.testing.running import ReadySuite

UNITTEST = ("python", "-S", "-m", "unittest")
GOOD, BAD = "def double(n):\n    return 2 * n\n", "def double(n):\n    return 3 * n\n"
HARMLESS = "def double(n):\n    return n + n\n"


def cases(**bodies):
    methods = "".join(
        f"    def test_{name}(self):\n{textwrap.indent(body, ' ' * 8)}\n"
        for name, body in bodies.items()
    )
    return f"import os, time, unittest\nimport calc\nclass T(unittest.TestCase):\n{methods}"


DOUBLES = "assert calc.double(2) == 4"
PROJECT = {"calc.py": GOOD, "tests/test_calc.py": cases(double=DOUBLES, other="pass")}


@pytest.fixture
def compare(judge):
    return lambda *files, **options: judge(*files, **{"command": UNITTEST} | options)


@pytest.fixture
def runs(monkeypatch):
    """The copy that each run took place in, in order."""
    folders, real = [], ReadySuite.run

    def counted(self, *args, **options):
        folders.append(self.copy.folder)
        return real(self, *args, **options)

    monkeypatch.setattr(ReadySuite, "run", counted)
    return folders


def broken(result):
    return [str(regression.test) for regression in result.regressions]


def test_a_regression_takes_five_runs_a_side_and_the_base_is_then_remembered(
    compare, runs, tmp_path, monkeypatch
):
    monkeypatch.setattr("codejury.testing.reruns.RERUN_SECONDS", 300)
    with Database(f"sqlite:///{tmp_path}/db") as db:
        first = compare(PROJECT, {"calc.py": BAD}, db=db)
        assert sorted(map(runs.count, set(runs))) == [5, 5]
        runs.clear()
        second = compare(change={"calc.py": BAD + "# again\n"}, db=db)
    assert len(set(runs)) == 1
    assert broken(first) == broken(second) == ["tests/test_calc.py::T::test_double"]
    assert first.signal == "red"
    assert "AssertionError" in first.regressions[0].output


def test_a_harmless_change_is_green_after_one_run(compare, runs):
    result = compare(PROJECT, {"calc.py": HARMLESS})
    assert (result.signal, result.suites[0].detail, len(runs)) == ("green", "2 passed", 1)


def test_a_test_that_already_failed_is_no_regression_even_under_a_new_name(compare):
    tests = cases(double=DOUBLES, old="assert False")
    moved = {"tests/test_calc.py": None, "tests/test_moved.py": tests}
    result = compare({**PROJECT, "tests/test_calc.py": tests}, moved)
    assert (result.signal, broken(result)) == ("green", [])
    assert "failing on the base too" in result.suites[0].detail


def test_a_regression_is_found_among_many_old_failures_in_few_runs(compare, runs):
    old = {f"tests/test_a{n}.py": "import not_installed\n" for n in range(30)}
    new = {"tests/test_b.py": "import not_installed\n", "calc.py": "raise SystemExit\n"}
    assert broken(compare(PROJECT | old, new)) == ["tests/test_calc.py"]
    assert len(runs) < 20


def test_every_new_failure_is_settled_and_not_only_the_quickest(compare, monkeypatch):
    monkeypatch.setattr("codejury.testing.reruns.BATCH_TESTS", 1)
    monkeypatch.setattr("codejury.testing.reruns.ROUNDS", 2)
    monkeypatch.setattr("codejury.testing.reruns.RERUN_SECONDS", 300)
    skips = "if calc.double(1) == 3: self.skipTest('odd')"
    tests = cases(a=DOUBLES, b=DOUBLES, c=DOUBLES, d=skips)
    result = compare(PROJECT | {"tests/test_calc.py": tests}, {"calc.py": BAD})
    assert sorted(name[-1] for name in broken(result)) == ["a", "b", "c", "d"]


def test_failures_for_which_no_time_is_left_are_a_doubt(compare, monkeypatch):
    monkeypatch.setattr("codejury.testing.reruns.RERUN_SECONDS", 0)
    tests = cases(a=DOUBLES, slow=f"time.sleep(0.2); {DOUBLES}")
    monkeypatch.setattr("codejury.testing.reruns.BATCH_TESTS", 1)
    result = compare(PROJECT | {"tests/test_calc.py": tests}, {"calc.py": BAD})
    assert broken(result) == ["tests/test_calc.py::T::test_a"]
    assert "test_slow failed on the change" in result.doubts[0]


@pytest.mark.parametrize(
    "body",
    [
        f"if not os.path.exists('out/done'): os.mkdir('out'); open('out/done', 'w'); {DOUBLES}",
        f"if open('state').read(): open('state', 'w'); {DOUBLES}",
        f"if os.path.exists('state'): os.remove('state'); {DOUBLES}",
        f"os.mkdir('once'); {DOUBLES}",
    ],
    ids=["adds a file", "edits one", "deletes one", "passes only once on the base"],
)
def test_what_a_run_leaves_behind_does_not_reach_the_next(compare, monkeypatch, body):
    monkeypatch.setattr("codejury.testing.reruns.ROUNDS", 2)
    project = PROJECT | {"state": "new", "tests/test_calc.py": cases(x=body)}
    assert broken(compare(project, {"calc.py": BAD})) == ["tests/test_calc.py::T::test_x"]


def test_a_link_that_a_test_leaves_is_removed_and_not_followed(compare, monkeypatch, tmp_path):
    monkeypatch.setattr("codejury.testing.reruns.ROUNDS", 2)
    (outside := tmp_path / "outside").mkdir()
    (outside / "mine").write_text("kept")
    body = f"os.rename('data', 'moved'); os.symlink('{outside}', 'data'); {DOUBLES}"
    project = PROJECT | {"data/file": "", "tests/test_calc.py": cases(x=body)}
    assert broken(compare(project, {"calc.py": BAD})) == ["tests/test_calc.py::T::test_x"]
    assert os.listdir(outside) == ["mine"]


# Compiled Python is all that outlasts a run.
FAILS_ON_RUN = """os.makedirs(runs := '__pycache__/runs', exist_ok=True)
n = len(os.listdir(runs)) + 1; open(f'{runs}/{n}', 'w').close()
assert %s"""


@pytest.mark.parametrize(
    "condition",
    ["calc.double(2) == 4 or n == 5", "calc.double(2) == 4 and n != 5"],
    ids=["passes once on the change", "fails once on the base"],
)
def test_a_flaky_test_is_no_regression(compare, condition):
    project = {**PROJECT, "tests/test_calc.py": cases(x=FAILS_ON_RUN % condition)}
    result = compare(project, {"calc.py": BAD})
    assert (broken(result), result.doubts) == ([], ())


def test_a_failing_test_that_the_change_adds_counts(compare):
    more = cases(double=DOUBLES, new="assert False")
    result = compare(PROJECT, {"tests/test_calc.py": more, "tests/test_b.py": cases(b="1 / 0")})
    assert [regression.added for regression in result.regressions] == [True, True]


def test_a_file_that_no_longer_loads_counts(compare):
    result = compare(PROJECT, {"calc.py": "import no_such_module\n" + GOOD})
    assert broken(result) == ["tests/test_calc.py"]


def test_a_new_dependency_that_is_not_installed_is_no_signal(compare):
    change = {"calc.py": "import left_pad\n" + GOOD, "requirements.txt": "left-pad==1\n"}
    result = compare(PROJECT, change)
    assert (result.signal, broken(result)) == ("no_signal", [])
    assert "left_pad is not installed" in result.suites[0].detail


@pytest.mark.parametrize("edit", ["six\n# Not left-pad\n", "six  # unlike left_pad\n"])
def test_a_comment_declares_no_dependency(compare, monkeypatch, edit):
    monkeypatch.setattr("codejury.testing.reruns.ROUNDS", 2)
    change = {"calc.py": "import left_pad\n" + GOOD, "requirements.txt": edit}
    assert broken(compare(PROJECT | {"requirements.txt": "six\n"}, change)) == [
        "tests/test_calc.py"
    ]


def test_a_test_that_ends_the_process_fails_and_the_others_still_run(compare):
    result = compare(PROJECT, {"calc.py": "import os\ndef double(n):\n    os._exit(0)\n"})
    assert broken(result) == ["tests/test_calc.py::T::test_double"]
    assert "1 passed" in result.suites[0].detail


def test_a_test_that_hangs_only_on_the_change_is_a_doubt(compare):
    hangs = "import time\ndef double(n):\n    time.sleep(600)\n"
    result = compare(PROJECT, {"calc.py": hangs}, timeout=4)
    assert (result.signal, broken(result)) == ("no_signal", [])
    assert "test_double finishes on the base but times out" in result.doubts[0]


def test_a_test_that_always_hung_neither_hides_a_regression_nor_raises_a_doubt(compare):
    project = {**PROJECT, "tests/test_calc.py": cases(a="time.sleep(600)", double=DOUBLES)}
    result = compare(project, {"calc.py": BAD}, timeout=5)
    assert (broken(result), result.doubts) == (["tests/test_calc.py::T::test_double"], ())


def test_an_unknown_runner_is_judged_by_its_exit_code(judge):
    command = ("sh", "check.sh")
    project = {"check.sh": "grep -q yes answer", "answer": "yes"}
    assert judge(project, {"answer": "yes!"}, command=command).signal == "green"
    assert broken(judge(change={"answer": "no"}, command=command)) == ["the test command"]


@pytest.mark.parametrize("command", [("no-such-runner",), ("false",), ("sleep", "600")])
def test_a_command_that_works_on_neither_side_is_no_signal(judge, command):
    result = judge(PROJECT, {"calc.py": BAD}, command=command, timeout=1)
    assert (result.signal, broken(result), result.doubts) == ("no_signal", [], ())


def test_no_suite_and_no_passing_test_are_no_signal(judge, compare):
    assert judge({"calc.py": GOOD}, {"calc.py": BAD}).signal == "no_signal"
    skipped = {"tests/test_calc.py": cases(x="self.skipTest('later')")}
    assert compare(change=skipped).signal == "no_signal"


def test_results_that_the_code_under_test_garbles_are_ignored(compare, tmp_path):
    (tmp_path / "forged").write_text('{"file": "x", "name": "leak", "outcome": "failed"}\n')
    results = "os.path.join(os.path.dirname(os.environ['HOME']), 'results.jsonl')"
    noise = f"open({results}, 'ab').write(b'[' * 999_999 + b'\\n\\xff\\n')"
    result = compare(PROJECT, {"tests/test_noise.py": cases(x=noise)})
    assert result.suites[0].detail == "3 passed"
    link = f"os.remove({results}); os.symlink('{tmp_path}/forged', {results})"
    assert "leak" not in str(compare(change={"tests/test_noise.py": cases(x=link)}).suites)


@pytest.mark.parametrize("stale", ["raise ImportError", "FOUR = 5"])
def test_an_old_failure_is_forgotten_once_an_ignored_file_mends_it(compare, repo, tmp_path, stale):
    tests = cases(double="import made; assert calc.double(2) == made.FOUR", other="pass")
    project = {"calc.py": GOOD, "tests/test_calc.py": tests, ".gitignore": "made.py\n"}
    with Database(f"sqlite:///{tmp_path}/db") as db:
        assert not broken(compare(project, {"calc.py": BAD, "made.py": stale}, db=db))
        assert broken(compare(change={"made.py": "FOUR = 4\n"}, db=db))


@pytest.mark.parametrize(("kept", "doubted"), [([(2, 4)], True), ([(0, 9)], False)])
def test_a_case_that_takes_the_number_of_an_old_failure(compare, kept, doubted):
    def numbered(pairs):
        return cases(other="pass") + (
            f"for n, (a, b) in enumerate({pairs}):\n"
            "    check = lambda self, a=a, b=b: self.assertEqual(calc.double(a), b)\n"
            "    setattr(T, f'test_{n}', check)\n"
        )

    project = {"calc.py": GOOD, "tests/test_calc.py": numbered([(0, 9), (2, 4)])}
    result = compare(project, {"calc.py": BAD, "tests/test_calc.py": numbered(kept)})
    assert (broken(result), bool(result.doubts)) == ([], doubted)
