"""What a juror is shown, and what it gets when it asks for more."""

import json

import pytest

from fakes.provider import tool_call
from juries import CLEAN, finding, found, review

LONG = "import math\nimport os\n\n\ndef long(n):\n" + "".join(
    f"    n += {n}  # the step numbered {n}, which is spelt out at some length\n"
    for n in range(150)
)
LONG += "    return n\n"
FILES = {
    "app/long.py": LONG,
    "app/util/text.py": "\n\n\n\ndef shout(t):\n    loud = t.upper()\n    return loud\n",
    "private/plan.py": "loud = 'the plan'\n",
    ".reviewignore": "private/\n",
    ".env": "TOKEN=abcdef\n",
    ".gitignore": "node_modules\n",
    "package.json": "{}",
}


@pytest.fixture
def asked(repo, provider):
    repo.commit(FILES)
    repo.write({"app/long.py": LONG.replace("return n", "return math.floor(n)")})
    repo.write({"node_modules/pad/index.js": "exports.pad = 1;\n", "node_modules/pad/.npmrc": "x"})

    def ask(verb, query, **more):
        provider.script([tool_call("kb", verb=verb, query=query, **more), CLEAN])
        review(provider, "--mode", "single", env=provider.env())
        return provider.requests[-1].body["messages"][-1]["content"]

    return ask


def test_a_changed_function_comes_whole_with_its_imports_and_the_budget(asked, provider):
    asked("list", ".")
    first = provider.requests[0].text
    assert all(f"numbered {n}," in first for n in range(150))
    assert ("1 import math" in first, "import os" in first) == (True, False)
    assert "you have 8 lookups" in first


def test_the_budget_grows_with_the_change(asked, repo, provider):
    repo.write({"more.py": "".join(f"value_{n} = {n}\n" for n in range(1100))})
    asked("list", ".")
    assert "you have 24 lookups" in provider.requests[0].text


def test_a_long_range_comes_line_for_line(asked):
    numbered = [f"{n} {line}" for n, line in enumerate(LONG.split("\n"), 1)]
    assert asked("read", "app/long.py:6-150").split("\n")[1:] == numbered[5:150]


@pytest.mark.parametrize(
    ("verb", "query", "more", "wanted"),
    [
        ("old", "app/long.py:156-156", {}, "156     return n"),
        ("old", "long", {}, "156     return n"),
        ("read", "shout", {}, "5 def shout(t):\n6     loud = t.upper()\n7     return loud"),
        ("grep", "upper", {"path": "app"}, "5 def shout(t):\n6:    loud = t.upper()\n7     return"),
        ("list", "app", {}, "long.py\nutil/ (1)"),
        ("library", "pad", {}, "index.js"),
        ("library", "pad/index.js", {}, "1 exports.pad = 1;"),
    ],
)
def test_it_gets_what_it_asks_for(asked, verb, query, more, wanted):
    assert wanted in asked(verb, query, **more)


@pytest.mark.parametrize(
    ("verb", "query", "refusal"),
    [
        ("old", "private/plan.py", "no such file"),
        ("old", ".env", "no such file"),
        ("grep", "the plan", "Nothing found"),
        ("list", "private", "no such folder"),
        ("library", "../private/plan.py", "No installed library"),
        ("library", "pad/.npmrc", "No installed library"),
    ],
)
def test_ignored_and_secret_files_stay_out_of_reach(asked, verb, query, refusal):
    assert refusal in asked(verb, query)


def test_a_finding_that_names_an_ignored_file_brings_none_of_it_out(asked, provider):
    provider.script(found(finding(path="private/plan.py", quote="loud =")))
    report = review(provider, "--mode", "single", env=provider.env())
    assert report["verdict"] == "NEEDS_HUMAN" and "the plan" not in str(report)


@pytest.mark.parametrize(("verb", "query"), [("read", "a.ipynb"), ("grep", "people|Ada")])
def test_a_notebook_is_looked_up_without_its_outputs(asked, repo, verb, query):
    cell = {"cell_type": "code", "outputs": [{"text": ["Ada Lovelace"]}], "source": ["people()"]}
    repo.write({"a.ipynb": json.dumps({"cells": [cell], "nbformat": 4}, indent=1)})
    answer = asked(verb, query)
    assert "people()" in answer and "Lovelace" not in answer
