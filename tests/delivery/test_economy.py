"""What a delivery runs and sends, and what it leaves out."""

import pytest

from codejury.testing.coverage_tables import without_coverage

from fakes.crew import AIMED_PLAN, FIX, PLAN, deliver, edits
from fakes.provider import tool_call
from support import require

ISTANBUL = """\
----------|---------|----------|---------|---------|-------------------
File      | % Stmts | % Branch | % Funcs | % Lines | Uncovered Line #s
----------|---------|----------|---------|---------|-------------------
 calc.js  |    3.57 |        0 |       0 |    4.25 | 9-98
----------|---------|----------|---------|---------|-------------------
"""
COVERAGE_PY = "Name      Stmts   Miss  Cover\n-----\ncalc.py   4      1    75%\n-----\n"


def test_a_suite_that_is_not_waited_for_runs_once_and_earns_no_fast_path(tested, repo):
    repo.commit({f"test_far_{n}.py": "def test_far():\n    assert True\n" for n in range(3)})
    tested.script(planner=AIMED_PLAN)
    done = deliver(TESTS_WAIT="0")
    assert done.stderr.count("1 covering test file") == 1
    assert done.json["review"]["outcome"] == "accepted"
    assert "3 more test files did not finish" in done.json["pull_request"]["body"]


def test_a_tree_that_failed_is_not_tested_again(tested):
    tested.script(dev=[edits({"path": "calc.py", "old": "a * 2", "new": "a * 3"}), edits()])
    failed = deliver(MAX_REVISION_ROUNDS="0")
    assert "its tests or checks do not pass" in failed.json["message"]
    assert failed.stderr.count("with the base") == 1


def test_a_new_export_does_not_make_every_test_a_covering_one(tested, repo):
    idle = "import shop\n\n\ndef test_it():\n    assert shop\n"
    repo.commit({"shop/__init__.py": "", **{f"test_part_{n}.py": idle for n in range(12)}})
    repo.commit({f"shop/part_{n}.py": "import shop\n" for n in range(12)})
    test = "import shop\n\n\ndef test_okapi():\n    assert shop.okapi()\n"
    new = {"path": "shop/__init__.py", "append": "def okapi():\n    return 1\n"}
    tested.script(
        planner={"steps": [{"path": new["path"], "change": "Add."}], "test_files": ["test_new.py"]},
        dev=edits(new, {"path": "test_new.py", "content": test}),
    )
    assert "1 covering test file" in deliver(TESTS_WAIT="0").stderr


def test_dev_gets_the_firm_rules_once_and_only_the_passages_to_edit(crew, repo):
    rule = "Don't update the version number. Maintainers do so when preparing the release."
    chatter = "".join(f"Run the tests and lint with tox, way {n}:\n\n" for n in range(60))
    old = "".join(f"## 1.{n}\n\n### Added\n\n- Feature {n}, {'long ' * 30}\n\n" for n in range(30))
    filler = "Some words about something else.\n" * 100
    repo.commit(
        {
            "CONTRIBUTING.md": f"{chatter}Update the docs:\n\n- README\n- typings\n\n{rule}\n",
            ".github/pull_request_template.md": f"Thanks for your contribution!\n\n{rule}\n",
            "README.md": f"import giraffe\n{filler}It subtracts.\n{filler}",
            "CHANGELOG.md": f"# Changelog\n\n{old}",
        }
    )
    steps = [
        {"path": "README.md", "symbols": ["It subtracts."], "change": "Mend."},
        {"path": "CHANGELOG.md", "symbols": ["### Added"], "change": "Add."},
    ]
    crew.script(planner={"steps": steps})
    deliver()
    told = crew.to("dev")[0].text
    assert all(rule in crew.to(role)[0].text for role in ("pm", "planner", "dev"))
    assert told.count(rule) == 1 and "Update the docs: - README - typings" in told
    assert "Feature 0," in told
    assert not any(junk in told for junk in ("tox", "Thanks", "giraffe", "Feature 6,"))


def test_qa_is_told_the_callers_of_what_changed_and_not_of_what_was_planned(crew, repo):
    uses = "from calc import add, double\n\n\ndef total():\n    return add(1, 2)\n"
    repo.commit({"cart.py": f"{uses}\n\ndef twice():\n    return double(1)\n"})
    crew.script(planner={"steps": [PLAN["steps"][0] | {"symbols": ["double"]}]}, dev=edits(FIX))
    deliver()
    callers = crew.to("qa")[0].text.partition("# Callers of what changed")[2].partition("\n#")[0]
    assert callers.strip() == "- add: cart.py::total"


def test_a_long_grep_says_where_the_rest_is(crew, repo):
    repo.commit({"a.py": f"okapi = '{'x' * 80}'\n" * 40, "z.md": "\nAn okapi.\n"})
    crew.script(planner=[tool_call("kb", verb="grep", query="okapi"), PLAN])
    deliver()
    rest = crew.to("planner")[1].text.rpartition("[Cut.")[2]
    assert "snippet PATH:FROM-TO" in rest and "z.md:2" in rest


@pytest.mark.parametrize("table", [ISTANBUL, COVERAGE_PY])
def test_a_coverage_table_is_shown_only_if_it_was_asked_for(table):
    output = f"{table}FAIL calc\n  > 7 | expect(a)\n"
    assert without_coverage(output, "npm test") == "FAIL calc\n  > 7 | expect(a)\n"
    assert without_coverage(output, "npm test -- --coverage") == output


def test_the_key_of_a_fake_server_is_there_for_the_tests_and_no_other_is(tested, repo):
    kept = "dummyserver/certs/server.key"
    removed = ("deploy/server.key", "deploy/test-server/tls.key", "dummyserver/.env")
    repo.commit(dict.fromkeys((kept, *removed), "made up\n"))
    tested.script(dev=[edits(FIX, run=["find . -type f"], unfinished=True), edits()])
    deliver(DEV_RUN_TESTS="false")
    listed = tested.to("dev")[1].text.partition("$ find")[2]
    assert kept in listed and not any(path in listed for path in removed)


OLD_RELEASES = "".join(f"## 0.{n}\n\n- Feature {n}, {'long ' * 30}\n\n" for n in range(30))
CHANGELOG = f"# Changes\n\n## Unreleased\n\nNothing yet.\n\n{OLD_RELEASES}Nothing yet.\n"
ENTRY = {"path": "CHANGELOG.md", "old": "Nothing yet.", "new": "- Sums add."}
WITH_ENTRY = {"steps": [*PLAN["steps"], {"path": "CHANGELOG.md", "change": "Add an entry."}]}


def test_a_quote_means_the_only_place_that_dev_was_shown(crew, repo):
    repo.commit({"CHANGELOG.md": CHANGELOG})
    crew.script(planner=WITH_ENTRY, dev=edits(FIX, ENTRY))
    diff = deliver().json["diff"]
    assert len(crew.to("dev")) == 1 and " ## Unreleased\n \n-Nothing yet.\n+- Sums add." in diff


def test_after_a_lookup_it_is_refused_and_the_retry_holds_only_that_file(crew, repo):
    repo.commit({"CHANGELOG.md": CHANGELOG})
    look = tool_call("kb", verb="read", query="CHANGELOG.md:120-")
    crew.script(planner=WITH_ENTRY, dev=[look, edits(FIX, ENTRY), edits()])
    deliver()
    retry = crew.to("dev")[2].text
    assert "more than one place" in retry and "Add an entry." in retry
    assert "calc.py (modified) [omitted]" in retry and "Use a plus." not in retry


def test_sections_on_other_subjects_give_only_their_firm_rules(crew, repo):
    rule, firm = "Please add tests and docs.", "Never edit the generated stubs."
    guide = f"Guide\n=====\n\n{rule}\n\nWriting documentation\n-----\n\nUse double quotes.\n\n"
    repo.commit({"CONTRIBUTING.rst": f"{guide}Releases\n-----\n\nUpdate the docs.\n\n{firm}\n"})
    deliver()
    told = crew.to("dev")[0].text
    assert f"{rule}\n{firm}" in told and "double quotes" not in told


def test_the_base_is_compiled_before_dev_has_answered(crew, repo):
    require("bwrap")
    require("cmake")
    project = "project(p C)\nenable_testing()\nadd_executable(t t.c)\nadd_test(NAME t COMMAND t)\n"
    lists = f"cmake_minimum_required(VERSION 3.10)\n{project}"
    repo.commit({"CMakeLists.txt": lists, "t.c": "int main(void) { return 0; }\n"})
    crew.script(planner={"steps": [{"path": "t.c", "change": "Mend."}]}, dev=edits())
    assert "building the base" in deliver().stderr  # Dev changes nothing, so no gate runs
