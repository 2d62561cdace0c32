"""Dev's commands, and the formatters, linters and hooks that a project configures."""

import asyncio
import json
import threading
from pathlib import Path

import pytest

from codejury.testing import linters, shell

from fakes.crew import AIMED_PLAN, CALC, FIX, NEW_TEST, PLAN, deliver, edits
from fakes.provider import tool_call
from support import require

RUFF = "[tool.ruff.lint]\nselect = ['F']\n[tool.ruff.format]\n"


@pytest.fixture
def tools(our_python):
    require("bwrap")


def read(done, path):
    return Path(done["workspace"], path).read_text()


def test_a_slip_goes_back_to_dev_on_the_fast_path_and_formatting_costs_no_call(tested, repo, tools):
    require("ruff")
    repo.commit({"pyproject.toml": RUFF, "old.py": "import sys\nx=1\n"})
    slip = {"path": "calc.py", "old": "return a - b", "new": "unused = 1\n    return a+b"}
    tidy = {"path": "calc.py", "old": "    unused = 1\n", "new": ""}
    old = {"path": "old.py", "append": "y = 2\n"}
    tested.script(
        planner=AIMED_PLAN,
        dev=[edits(slip, NEW_TEST, old), edits(tidy, summary="Remove the import.")],
        knowledge={"summary": "Addition now adds."},
    )
    done = deliver().json
    second, body = tested.to("dev")[1].text, done["pull_request"]["body"]
    assert "calc.py:2: F841" in second and "old.py:1" not in second
    assert (done["review"]["outcome"], len(tested.to("dev"))) == ("fast_path", 2)
    assert read(done, "calc.py") == CALC.replace("a - b", "a + b")
    assert read(done, "old.py") == "import sys\nx=1\ny = 2\n"
    assert "ruff: nothing new; 1 on the base too" in body
    assert "unformatted before: old.py" in body
    assert "`test_calc.py::test_add` fails without this change" in body

    message = repo.git("-C", done["workspace"], "log", "--format=%B", "main..")
    assert message == "Make add add\n\nAddition now adds."
    assert body.startswith("Addition now adds.") and "Remove the import" not in body


def test_a_package_script_counts_only_what_is_new_and_a_missing_tool_is_named(crew, repo, tools):
    scripts = {
        "lint": "npm run lint:docs",
        "lint:docs": "! grep -n TODO *.md",
        "lint:fix": "exit 1",
        "test:types": "npm run test:types:js",
        "test:types:js": "no-such-checker",
    }
    repo.commit({"package.json": json.dumps({"scripts": scripts}), "OLD.md": "TODO one\n"})
    slip = {"path": "README.md", "append": "TODO two\n"}
    crew.script(dev=[edits(slip), edits({"path": "README.md", "old": "TODO", "new": "Part"})])
    done = deliver(DEV_RUN_TESTS="false").json
    second = crew.to("dev")[1].text
    assert "TODO two" in second and "TODO one" not in second
    assert [check["name"] for check in done["checks"]] == [
        "npm run lint:docs",
        "npm run test:types:js",
    ]
    unchecked = done["pull_request"]["body"].partition("## Not checked")[2]
    assert "test:types:js: not installed" in unchecked and "fails on the base too" in unchecked


def test_what_a_pre_commit_hook_fixes_is_kept_and_what_it_rejects_goes_back(crew, repo, tools):
    require("pre-commit")
    hooks = [
        {"id": "trim", "name": "trim", "language": "system", "entry": "sed -i 's/ *$//'"},
        {"id": "shout", "name": "no shouting", "language": "pygrep", "entry": "HEY"},
    ]
    config = json.dumps({"repos": [{"repo": "local", "hooks": hooks}]})
    repo.commit({".pre-commit-config.yaml": config + "\n"})
    slip = {"path": "notes.txt", "content": "HEY there   \n"}
    crew.script(dev=[edits(slip), edits({"path": "notes.txt", "old": "HEY", "new": "Hi"})])
    done = deliver().json
    assert "notes.txt:1:HEY there" in crew.to("dev")[1].text
    assert read(done, "notes.txt") == "Hi there\n"
    assert [(check["name"], check["signal"]) for check in done["checks"]] == [
        ("pre-commit", "green")
    ]


def test_dev_runs_commands_in_the_sandbox_and_keeps_only_the_projects_files(crew, repo, tools):
    repo.commit({".gitignore": "/build/\n", "gone.txt": "old\n"})
    generate = (
        "grep -c 'a + b' calc.py > made.txt; mkdir build; touch build/x .env; rm gone.txt; "
        f"ln -s {repo.root}/calc.py link"
    )
    look = f'echo "key=$CUSTOM_API_KEY."; ls {repo.root}'
    crew.script(dev=[edits(FIX, run=[look]), edits(run=[generate])])
    done = deliver().json
    second = crew.to("dev")[1].text
    assert "key=.\n" in second and "No such file" in second and "[exit code 2]" in second
    changed = repo.git("-C", done["workspace"], "diff", "--name-status", "--no-renames", "main")
    assert changed.split() == ["M", "calc.py", "D", "gone.txt", "A", "made.txt"]
    assert read(done, "made.txt") == "1\n"
    assert "No test file was added or changed" in done["pull_request"]["body"]


def test_a_credential_that_a_command_or_a_test_prints_does_not_reach_dev(tested, repo, tools):
    repo.commit({"conf.py": 'password = "kq7Zt4w!Rb"\n'})
    leaky = "\n\ndef test_login():\n    import conf\n    assert not conf.password\n"
    tested.script(
        dev=[
            edits(FIX, run=["cut -d= -f2 conf.py; false"]),
            edits({"path": "test_calc.py", "append": leaky}),
            edits({"path": "test_calc.py", "old": "not conf", "new": "conf"}),
        ]
    )
    deliver()
    _, after_command, after_test, *_ = (request.text for request in tested.to("dev"))
    assert '"MASKED_SECRET_' in after_command and "not 'MASKED_SECRET_" in after_test
    assert "kq7Zt4w" not in after_command + after_test


def test_a_new_test_that_passes_without_the_change_is_no_evidence(tested):
    idle = {"path": "test_calc.py", "append": "\n\ndef test_zero():\n    assert add(0, 0) == 0\n"}
    tested.script(dev=edits(FIX, idle))
    assert "No test in `test_calc.py` fails without" in deliver().json["pull_request"]["body"]


def test_three_lookups_and_an_ambiguous_quote_do_not_end_a_one_line_fix(crew, repo):
    repo.commit({"docs/a.txt": "one\ntwo\nthree\n", "docs/more/b.txt": ""})
    looks = [
        tool_call("kb", verb="read", query=q) for q in ("docs", "docs/a.txt:2-2", "../nowhere")
    ]
    vague = {"path": "calc.py", "old": "return a", "new": "return +a"}
    crew.script(dev=[*looks, edits(FIX, vague), edits()])
    done = deliver().json
    first, *_, answered, retry = (request.text for request in crew.to("dev"))
    assert done["status"] == "dry_run" and "a + b" in done["diff"]
    assert "You have 6 calls left" in first and "You have 2 calls left" in retry
    assert "a.txt more/" in answered and "lines 2-2 of 3:\ntwo" in answered
    assert "Edit 2, of calc.py, was refused" in retry and "lines 2, 6" in retry
    assert '"new":"return +a"' in retry


def test_a_long_plan_is_kept_whole_and_earns_more_calls(crew):
    crew.script(planner={"steps": [PLAN["steps"][0] | {"change": f"Part {n}."} for n in range(9)]})
    deliver()
    assert "at most 30" in crew.to("planner")[0].text
    assert all(text in crew.to("dev")[0].text for text in ("Part 8.", "You have 22 calls left"))


def test_what_a_linter_corrects_costs_no_call_and_old_complaints_stay(crew, repo, tools):
    require("ruff")
    rules = "[tool.ruff.lint]\npreview = true\nselect = ['F401', 'E231']\n"
    repo.commit({"pyproject.toml": rules, "old.py": "import sys\nx = (1,2)\n"})
    unused = {"path": "calc.py", "old": "def add", "new": "import os\ndef add"}
    crew.script(dev=edits(FIX, unused, {"path": "old.py", "append": "y = (3,4)\n"}))
    done = deliver().json
    assert (done["status"], len(crew.to("dev"))) == ("dry_run", 1)
    assert "import os" not in read(done, "calc.py")
    assert read(done, "old.py") == "import sys\nx = (1,2)\ny = (3, 4)\n"


def test_the_base_is_checked_once_however_often_dev_fails(crew, repo, tools, monkeypatch):
    trees, run = [], shell.run_commands

    def counting(test_env, tree, *rest):
        trees.append(tree.id)
        return run(test_env, tree, *rest)

    monkeypatch.setattr(shell, "run_commands", counting)
    repo.commit({"package.json": json.dumps({"scripts": {"lint": "! grep -n TODO *.md"}})})
    slips = [edits({"path": "a.md", "content": text}) for text in ("TODO\n", "TODO 2\n", "Done\n")]
    crew.script(dev=slips)
    assert deliver().json["status"] == "dry_run"
    assert (len(crew.to("dev")), len(trees)) == (3, 1)


def test_the_base_is_linted_while_dev_works_and_not_again(crew, repo, tools, monkeypatch):
    require("ruff")
    trees, linted, run = [], threading.Event(), linters._run

    async def noting(test_env, tree, *rest):
        trees.append(tree.id)
        found = await run(test_env, tree, *rest)
        asyncio.get_running_loop().call_soon(linted.set)
        return found

    monkeypatch.setattr(linters, "_run", noting)
    repo.commit({"ruff.toml": "lint.select = ['F']\n", "calc.py": f"import os\n{CALC}", "b.py": ""})
    steps = [*PLAN["steps"], {"path": "b.py", "change": "Perhaps."}]
    crew.script(planner={"steps": steps}, dev=lambda _: linted.wait(60) and edits(FIX))
    assert deliver().json["checks"][0]["detail"] == "nothing new; 1 on the base too"
    assert len(trees) == len(set(trees)) == 2
