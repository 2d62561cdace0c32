"""A small project with a bug, and a scripted model in each role of a delivery."""

import pytest

from support import codejury, require

CALC = "def add(a, b):\n    return a - b\n\n\ndef double(a):\n    return a * 2\n"
TESTS = "from calc import add, double\n\n\ndef test_double():\n    assert double(2) == 4\n"
REQUEST = "add() subtracts its arguments"

TICKET = {"title": "Make add add", "description": "It subtracts.", "acceptance": ["add(2, 3) is 5"]}
SCOPE = {"tickets": [TICKET], "questions": []}
PLAN = {"steps": [{"path": "calc.py", "change": "Use a plus."}]}
AIMED_PLAN = {"steps": [{"path": "calc.py", "symbols": ["add"], "change": "Use a plus."}]}
FIX = {"path": "calc.py", "old": "return a - b", "new": "return a + b"}
NEW_TEST = {"path": "test_calc.py", "append": "\n\ndef test_add():\n    assert add(2, 3) == 5\n"}
NOTHING = {"findings": []}
ROLES = ("pm", "planner", "dev", "qa", "knowledge")


def edits(*changes, **more):
    return {"summary": "Mend the sum.", "edits": list(changes), **more}


def objection(severity="CRITICAL", quote="return a + b", title="Strings are joined"):
    finding = {"path": "calc.py", "line": 2, "quote": quote, "severity": severity}
    return {"findings": [finding | {"title": title, "body": "add('1', '2')", "confidence": 0.9}]}


def deliver(*options, request=REQUEST, **env):
    return codejury("deliver", request, "--yes", "--format=json", *options, env=env)


def command(*args, **env):
    return codejury(*args, "--format=json", env=env)


@pytest.fixture
def crew(provider, repo, monkeypatch):
    """The provider, with a model named after each role, and `jury` for the jurors.

    The project has no tests, so that a delivery is quick; `tested` adds them.
    """
    repo.commit({"calc.py": CALC})
    variables = provider.env(model="jury") | {f"{role.upper()}_MODEL": role for role in ROLES}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    provider.script(
        NOTHING,
        pm=SCOPE,
        planner=PLAN,
        dev=edits(FIX),
        knowledge={"summary": "Signs matter.", "pitfalls": ["Check the zebra operator."]},
    )
    return provider


@pytest.fixture
def tested(crew, repo):
    require("bwrap")
    repo.commit({"test_calc.py": TESTS})
    crew.script(dev=edits(FIX, NEW_TEST))
    return crew
