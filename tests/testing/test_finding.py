"""How a project's suites are found in what it has written down. Nothing is run."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codejury.review.proving.blame import edits_of
from codejury.review.proving.callers import find_callers
from codejury.testing.commands import commands_of
from codejury.testing.compare import find_suites
from codejury.testing.covering import find_coverage
from codejury.testing.scripts import Scripts

UNIT = "import unittest\n"
NODE = {"index.js": "", "test/a.test.js": "", "test/b/b.js": ""}


async def found(change, bench):
    return (await find_suites(change, change.head, bench.tests))[1]


async def coverage_of(change, bench):
    suites, edits = (await found(change, bench)).suites, await edits_of(change)
    callers = await find_callers(edits, suites, change.head)
    hints = [edit.names[0] for edit in edits if edit.names]
    [coverage] = (await find_coverage(suites, change, change.head, (), hints, callers)).values()
    return coverage


@pytest.fixture
def suites(judge):
    def run(project, changed, **tests):
        return judge(project, {changed: "\n\n"}, using=found, **tests).suites

    return run


def scripts(**named):
    return {
        "package.json": json.dumps({"scripts": {k.replace("_", ":"): v for k, v in named.items()}})
    }


def described(suite):
    command = suite.command
    return " ".join([*(f"{s} &&" for s in command.before), *command.start, *command.args])


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (scripts(test="pnpm lint && vitest run --typecheck", lint="x"), ["vitest run --typecheck"]),
        (
            scripts(
                test='pnpm run "/^test:.*/"', test_types="tsc --noEmit", test_spec="vitest run"
            ),
            ["vitest run"],
        ),
        (
            scripts(test="npm run lint && npm run unit && tsd", lint="eslint", unit="c8 borp")
            | {".borp.yaml": "files:\r\n  - 'test/*.test.js'\r\n"},
            ["node --test test/*.test.js"],
        ),
        (scripts(test="borp --timeout 90 a.js"), ["node --test --test-timeout=90 a.js"]),
        (scripts(pretest="tsc", test="cross-env A=1 jest"), ["tsc && jest"]),
        (scripts(test="pnpm vitest run"), ["vitest run"]),
        (scripts(test="react-scripts test"), ["react-scripts test"]),
        (scripts(test="jest && node e2e.js"), ["jest", "sh -c node e2e.js"]),
        (scripts(test="jest || true"), ["sh -c jest || true"]),
        (scripts(test="npm test"), ["sh -c npm test"]),
    ],
)
def test_wrappers_and_linters_are_seen_through(suites, files, expected):
    assert [described(suite) for suite in suites(NODE | files, "index.js")] == expected


def test_each_command_of_a_script_is_a_suite_with_its_own_files(suites):
    files = scripts(test="run-s test:*", test_a='borp -p "test/*.js"', test_b="borp test/b/*.js")
    assert [(suite.name, suite.tests) for suite in suites(NODE | files, "index.js")] == [
        ("test:a: node --test", ("test/a.test.js",)),
        ("test:b: node --test", ("test/b/b.js",)),
    ]


def test_a_root_that_lists_its_projects_is_their_one_suite(suites):
    files = scripts(test="vitest") | {"vitest.config.ts": 'test: { projects: ["packages/*"] }'}
    for folder in ("packages/a", "apps/b"):
        files |= {f"{folder}/package.json": files["package.json"], f"{folder}/a.test.ts": ""}
    [root] = suites(files, "packages/a/a.ts")
    assert (root.path, root.tests) == ("", ("packages/a/a.test.ts",))


def test_a_package_with_no_script_or_settings_is_tested_from_the_root(suites):
    files = scripts(test="vitest") | {"packages/b/vitest.config.ts": ""}
    for folder in ("packages/a", "packages/b"):
        files |= {f"{folder}/package.json": "{}", f"{folder}/a.test.ts": "import 'x' from 'vitest'"}
    assert [suite.path for suite in suites(files, "packages/a/a.ts")] == [""]
    assert [suite.path for suite in suites(None, "packages/b/a.ts")] == ["", "packages/b"]


WORKFLOW = """jobs:
  test:
    env: {DJANGO_SETTINGS_MODULE: ci, TOKEN: "${{ secrets.TOKEN }}"}
    steps:
      - run: pip install pytest
      - run: coverage run manage.py test --tag fast
"""
MAKEFILE = "PY ?= python3\n.PHONY: test lint\ntest: lint venv\n\t@$(PY) -m pytest --cov src -q\n"


@pytest.mark.parametrize(
    ("files", "command", "env"),
    [
        ({"Makefile": MAKEFILE + "lint:\n\tflake8\n"}, "python3 -m pytest -q", {}),
        (
            {"tox.ini": "[testenv]\nsetenv =\n  MODE = t\ncommands = python -m unittest\n"},
            "python",
            {"MODE": "t"},
        ),
        (
            {".github/workflows/ci.yml": WORKFLOW},
            "python manage.py test --tag fast",
            {"DJANGO_SETTINGS_MODULE": "ci"},
        ),
        (
            {"pytest.ini": "", "scripts/test.sh": "set -e\nMODE=t pytest tests/one\n"},
            "python -m pytest",
            {"MODE": "t"},
        ),
    ],
    ids=["make", "tox", "workflow", "script"],
)
def test_the_projects_own_command_is_read(suites, files, command, env):
    [suite] = suites({"calc.py": "", "tests/test_calc.py": UNIT} | files, "calc.py")
    assert (described(suite), suite.command.env) == (command, env)


def test_make_test_is_the_suite_where_no_runner_is_known(suites):
    [suite] = suites({"Makefile": "test: all\n\t./check $(FLAGS)\n", "calc.zig": ""}, "calc.zig")
    assert described(suite) == "make test"


def test_examples_and_fixtures_are_not_suites(judge):
    project = {"pyproject.toml": '[project]\nname = "calc"', "calc.py": "", "test_calc.py": UNIT}
    for folder in ("examples/a", "_examples/b", "testing/example_scripts/c", "src/fixtures-x/d"):
        project |= {f"{folder}/pyproject.toml": 'dependencies = ["calc"]', f"{folder}/a.py": ""}
    project["examples/a/test_a.py"] = "import calc\n"
    affected = judge(project, {"calc.py": "#"}, using=found)
    assert [(suite.name, suite.tests) for suite in affected.suites] == [
        ("unittest", ("test_calc.py",))
    ]
    assert affected.untested == ()


@pytest.mark.parametrize(
    ("path", "settings", "runs"),
    [
        ("README.md", "", False),
        ("docs/guide/why.rst", "", False),
        ("changelog.d/12.change.md", "", False),
        ("docs/guide/why.rst", "addopts = '--doctest-glob=*.rst'", True),
        ("calc/prompts/ask.md", "", True),
        ("tests/data/README.md", "", True),
        ("requirements/test.txt", "", True),
    ],
)
def test_prose_runs_nothing_unless_it_is_input(judge, path, settings, runs):
    project = {"pyproject.toml": settings, "calc/__init__.py": "", "tests/test_calc.py": UNIT}
    affected = judge(project, {path: "New."}, using=found)
    assert (affected.only_prose, bool(affected.suites)) == (not runs, runs)


def test_covering_tests_are_found_by_name_by_import_and_through_other_modules(judge):
    async def covering(change, bench):
        return (await coverage_of(change, bench)).files

    project = {"rates.py": "", "prices.py": "import rates\n", "tax.py": "", "test_tax.py": UNIT}
    project |= {"test_cart.py": "from prices import total\n", "test_else.py": UNIT}
    assert judge(project, {"prices.py": "import rates\n#"}, using=covering) == ("test_cart.py",)
    assert judge(project, {"rates.py": "#"}, using=covering) == ("test_cart.py",)
    assert judge(project, {"tax.py": "#"}, using=covering) == ("test_tax.py",)


def test_a_common_name_is_told_apart_by_its_folder(judge):
    async def covering(change, bench):
        return (await coverage_of(change, bench)).files

    project = scripts(test="node --test") | {"lib/core/util.js": "", "lib/cookies/util.js": ""}
    project |= {"test/cookie/a.js": "", "test/other.js": 'require("../lib/core/util")'}
    assert judge(project, {"lib/cookies/util.js": "//"}, using=covering) == ("test/cookie/a.js",)


HELPER = "export function restOf(a, b) {\n  return a %s b;\n}\n"
BARRELS = scripts(test="vitest") | {
    "src/core/util.ts": HELPER % "%",
    "src/core/rules.ts": (
        'import * as util from "./util.js";\nexport const StepRule = make((rule) => {\n'
        "  rule.check = (n) => util.restOf(n, rule.step) === 0;\n});\n"
    ),
    "src/core/api.ts": "export function _inSteps(step) {\n  return new StepRule(step);\n}\n",
    "src/index.ts": 'export { _inSteps as inSteps } from "./core/api.js";\n',
    "test/z.test.ts": 'import * as v from "@scope/valid";\nv.number().check(v.inSteps(2));\n',
    **{f"test/{n}.test.ts": 'import * as v from "@scope/valid";\nv.check();\n' for n in range(30)},
}


def test_a_helper_is_traced_to_its_tests_through_callers_index_files_and_aliases(judge):
    coverage = judge(BARRELS, {"src/core/util.ts": HELPER % "/"}, using=coverage_of)
    assert coverage.files == ("test/z.test.ts",)


def test_the_tests_of_callers_go_first_where_a_file_has_tests_of_its_own(judge):
    project = BARRELS | {"test/util.test.ts": 'import { restOf } from "../src/core/util.js";'}
    coverage = judge(project, {"src/core/util.ts": HELPER % "/"}, using=coverage_of)
    assert (coverage.files, next(iter(coverage.likely))) == (
        ("test/util.test.ts",),
        "test/z.test.ts",
    )


def test_a_callers_tests_cover_a_function_that_its_own_files_tests_never_name(judge):
    project = BARRELS | {"test/util.test.ts": 'import { other } from "../src/core/util.js";'}
    project["test/rules.test.ts"] = ""
    coverage = judge(project, {"src/core/util.ts": HELPER % "/"}, using=coverage_of)
    assert coverage.files == ("test/util.test.ts", "test/rules.test.ts")


def test_a_test_that_shares_rare_words_with_a_changes_caller_is_near_it(judge):
    caller = "export function build(rule) {\n  rule.leftover = util.restOf(1, 2);\n}\n"
    project = BARRELS | {"src/core/build.ts": caller, "test/y.test.ts": "expect(made.leftover);"}
    coverage = judge(project, {"src/core/util.ts": HELPER % "/"}, using=coverage_of)
    assert set(coverage.files) == {"test/y.test.ts", "test/z.test.ts"}


def test_a_go_package_is_never_split_between_two_runs(judge):
    project = {"go.mod": "module m\n", "a/a.go": "package a\n", "b/y_test.go": "package b\n"}
    project |= {"b/x_test.go": 'package b\nimport (\n\t"m/a"\n)\n', "c/c_test.go": "package c\n"}
    coverage = judge(project, {"a/a.go": "package a\n//"}, using=coverage_of)
    assert coverage.files == ("b/x_test.go", "b/y_test.go")


def test_a_stray_script_is_no_untested_package_when_data_changes(judge):
    project = {"calc.py": "", "test_calc.py": UNIT, "static/app.js": ""}
    affected = judge(project | {"tests/unity/a_spec.rb": ""}, {"data.csv": "1"}, using=found)
    assert ([suite.name for suite in affected.suites], affected.untested) == (["unittest"], ())
    assert judge(change={"static/app.js": "//"}, using=found).untested == ("",)


WORDS = "sh -c make npm run test tox borp coverage cd export A=1 && ; ' \" $X pytest -m . /".split()  # noqa: SIM905


@given(st.lists(st.sampled_from(WORDS), min_size=1, max_size=8))
def test_any_script_comes_down_to_some_command(words):
    text = " ".join(words)
    files = {"Makefile": f"test:\n\t{text}\n"} | scripts(test=text)
    for argv in (words, ["npm", "test"], ["make", "test"]):
        assert all(command.start for command in commands_of(argv, Scripts(files)))
