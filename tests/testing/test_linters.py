"""Each linter of the table, really run in the sandbox."""

import os

import pytest

from codejury.testing.linters import find_checks, lint
from codejury.testing.packages import find_packages

from support import codejury, require, unavailable


async def linted(change, bench):
    packages = await find_packages(change.head)
    results = [await lint(change, bench, packages, c) for c in await find_checks(change, packages)]
    return [(d.linter, d.path, d.line, d.code) for _, found in filter(None, results) for d in found]


def test_only_the_python_diagnostics_that_a_change_adds_are_kept(judge, our_python):
    settings = '[tool.ruff.lint]\nselect = ["F401"]\n[tool.mypy]\nno_site_packages = true\n'
    old = "import os\nx: int = 'a'\n"
    change = {"app.py": "import sys\ny: int = 'b'\n" + old}
    assert judge({"pyproject.toml": settings, "app.py": old}, change, using=linted) == [
        ("ruff", "app.py", 1, "F401"),
        ("mypy", "app.py", 2, "assignment"),
    ]


def test_a_type_checker_that_an_old_error_stops_is_not_green(repo, our_python):
    require("bwrap")
    settings = "[tool.mypy]\nno_site_packages = true\n"
    repo.commit({"pyproject.toml": settings, "app.py": "import old\n", "old.py": "print 1\n"})
    repo.write({"app.py": "import old\ny: int = 'b'\n"})
    report = codejury("review", "--mode", "checks", "--format", "json").json
    [mypy] = [suite for suite in report["tests"] if suite["name"] == "mypy"]
    assert mypy["signal"] == "no_signal" and "old.py:1" in mypy["detail"]


def test_only_the_javascript_diagnostics_that_a_change_adds_are_kept(judge, node_modules):
    project = {
        "package.json": "{}",
        "tsconfig.json": '{"compilerOptions": {"types": [], "lib": ["es5"]}}',
        "eslint.config.mjs": 'export default [{ rules: { "no-debugger": "error" } }];',
        "lib.ts": "export const f = (n: number) => n;\n",
        "use.ts": 'import { f } from "./lib";\nf(1);\nconst old: string = 1;\n',
        "a.js": "debugger;\n",
    }
    change = {"lib.ts": "export const f = (n: string) => n;\n", "a.js": "debugger;\n\ndebugger;\n"}
    assert judge(project, change, using=linted) == [
        ("tsc", "use.ts", 2, "TS2345"),
        ("eslint", "a.js", 3, "no-debugger"),
    ]


GO = "package till\n\nfunc Old(a int) { a = a }\n"
GO_MODULE = {"api/go.mod": "module example.com/api\n\ngo 1.19\n", "api/till/till.go": GO}
GO_CHANGE = {"api/till/till.go": GO + "\nfunc New(b int) { b = b }\n"}
RUST = "pub fn old() -> u8 {\n    return 1;\n}\n"
FLOW = "on: push\njobs:\n  a:\n    runs-on: ours\n    steps:\n      - run: echo\n"
RULE = "{id: no-eval, pattern: eval(...), message: Parse it, languages: [python], severity: ERROR}"
# The program, a project with an old complaint, a change that adds one, and where that is.
CASES = {
    "go vet": (
        "go",
        GO_MODULE | {"Makefile": "lint:\n\t$(GO) vet ./...\n"},
        GO_CHANGE,
        ("api/till/till.go", 5, "error"),
    ),
    "golangci-lint": (
        "golangci-lint",
        GO_MODULE | {".golangci.yml": 'version: "2"\nlinters: {default: none, enable: [govet]}\n'},
        GO_CHANGE,
        ("api/till/till.go", 5, "govet"),
    ),
    "clippy": (
        "cargo",
        {
            "Cargo.toml": '[workspace]\nmembers = ["till"]\n',
            "till/Cargo.toml": '[package]\nname = "till"\nversion = "0.1.0"\n',
            "till/src/lib.rs": RUST,
            ".github/workflows/ci.yml": "jobs: {a: {steps: [{run: cargo clippy}]}}\n",
        },
        {"till/src/lib.rs": RUST + RUST.replace("old", "new")},
        ("till/src/lib.rs", 5, "clippy::needless_return"),
    ),
    "rubocop": (
        "rubocop",
        {
            ".rubocop.yml": "AllCops: {DisabledByDefault: true}\nSecurity/Eval: {Enabled: true}\n",
            "app.rb": "eval(a)\n",
        },
        {"app.rb": "eval(a)\neval(b)\n"},
        ("app.rb", 2, "Security/Eval"),
    ),
    "shellcheck": (
        "shellcheck",
        {".shellcheckrc": "disable=SC2164\n", "bin/run.sh": "#!/bin/sh\nrm $1\n"},
        {"bin/run.sh": "#!/bin/sh\nrm $1\ncd a\nrm $2\n"},
        ("bin/run.sh", 4, "SC2086"),
    ),
    "actionlint": (
        "actionlint",
        {".github/actionlint.yaml": "self-hosted-runner: {labels: [ours]}\n"},
        {".github/workflows/ci.yml": FLOW + "        if: ${{ nothing.here }}\n"},
        (".github/workflows/ci.yml", 7, "expression"),
    ),
    "semgrep": (
        "semgrep",
        {".semgrep/rules.yml": f"rules: [{RULE}]\n", "app.py": "eval(a)\n"},
        {"app.py": "eval(a)\neval(b)\n", "notes.txt": "eval(c)\n"},
        ("app.py", 2, "no-eval"),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_linter_reports_only_the_complaint_that_the_change_adds(judge, monkeypatch, name):
    program, project, change, complaint = CASES[name]
    if program == "cargo":
        cargo = os.environ.get("CODEJURY_TEST_CARGO") or unavailable("no Rust toolchain")
        monkeypatch.setenv("PATH", os.path.dirname(cargo), prepend=os.pathsep)
    require(program)
    assert judge(project, change, using=linted) == [(name, *complaint)]


def test_an_installed_linter_that_the_project_does_not_use_is_not_run(judge):
    require("shellcheck")
    project = {"Makefile": "# One day: shellcheck\nall:\n", "run.sh": "#!/bin/sh\n"}
    assert judge(project, {"run.sh": "#!/bin/sh\nrm $1\n"}, using=linted) == []
