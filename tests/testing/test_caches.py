"""Build output is kept between reviews, and no change can write to it."""

import pytest

from codejury.testing import reruns

from support import require

# Each compilation leaves a line, so that a test can count them.
CMAKE = """cmake_minimum_required(VERSION 3.21)
set(CMAKE_C_COMPILER_WORKS 1)
set(CMAKE_C_COMPILER_FORCED 1)
project(calc C)
set(CMAKE_C_COMPILER_LAUNCHER sh ${CMAKE_SOURCE_DIR}/count.sh)
enable_testing()
add_executable(check calc.c check.c)
add_test(NAME doubles COMMAND check)
add_test(NAME clean COMMAND sh -c "! test -e planted")
add_test(NAME other COMMAND sh ${CMAKE_SOURCE_DIR}/other.sh)
"""
PROJECT = {
    "CMakeLists.txt": CMAKE,
    "count.sh": 'echo "$*" >> /sandbox/project/compiled; exec "$@"\n',
    "other.sh": "true\n",
    "calc.c": "int twice(int n) { return 2 * n; }\n",
    "check.c": "int twice(int); int main(void) { return twice(2) != 4; }\n",
}
HARMLESS = "int twice(int n) { return n + n; }\n"


@pytest.fixture(autouse=True)
def cmake(monkeypatch):
    require("ctest")
    monkeypatch.setattr(reruns, "ROUNDS", 1)


def test_only_what_changed_is_compiled_and_a_break_is_still_seen(judge):
    only_calc = (
        "grep -q calc.c /sandbox/project/compiled && ! grep check.c /sandbox/project/compiled"
    )
    result = judge(PROJECT, {"calc.c": HARMLESS, "other.sh": only_calc})
    assert (result.suites[0].name, result.suites[0].detail) == ("CTest", "3 passed")
    result = judge(change={"calc.c": HARMLESS.replace("+", "-"), "other.sh": "true\n"})
    assert [regression.test.name for regression in result.regressions] == ["doubles"]


def test_an_old_failure_inside_a_program_hides_no_new_one(judge):
    listing = "echo 1..3; echo not ok 1 - dns; echo ok 2 - later '# SKIP'; echo %s; exit 1\n"
    project = {
        "CMakeLists.txt": "project(a NONE)\nenable_testing()\n"
        "add_test(NAME all COMMAND sh ${CMAKE_SOURCE_DIR}/all.sh)\n",
        "a.c": "",
        "all.sh": listing % "ok 3 - adds",
    }
    for last, broken in (("not ok 3 - adds", "all > adds"), ("Aborted", "all")):
        result = judge(project, {"a.c": "//", "all.sh": listing % last})
        assert [regression.test.name for regression in result.regressions] == [broken]
        project = None


def test_programs_that_fail_only_side_by_side_do_not_block(judge, monkeypatch):
    monkeypatch.setattr(reruns, "ROUNDS", 2)
    tests = "".join(f"add_test({n} sh ${{CMAKE_SOURCE_DIR}}/one.sh {n})\n" for n in "ab")
    project = {"CMakeLists.txt": f"project(a NONE)\nenable_testing()\n{tests}", "one.sh": ""}
    alone = "touch /tmp/$1.port; sleep 0.2; n=$(ls /tmp/*.port | wc -l); sleep 0.1\n"
    change = {"a.c": "", "one.sh": f"{alone}rm /tmp/$1.port; test $n = 1\n"}
    assert judge(project, change).regressions == ()


def test_what_a_test_writes_into_the_build_folder_is_gone_when_it_is_run_again(judge, monkeypatch):
    monkeypatch.setattr(reruns, "ROUNDS", 2)
    result = judge(PROJECT, {"calc.c": HARMLESS, "other.sh": "! mkdir done\n"})
    assert [regression.test.name for regression in result.regressions] == ["other"]


def test_what_a_change_writes_into_the_cache_reaches_no_other_review(judge, repo):
    planting = {"calc.c": HARMLESS, "other.sh": "sleep 1; touch planted\n"}
    judge(PROJECT, planting)
    assert judge(change={"other.sh": "true\n"}).suites[0].detail == "3 passed"


def test_a_base_that_is_not_merged_fills_no_cache(judge, repo, home):
    repo.git("switch", "-qc", "strangers")
    repo.commit(PROJECT)
    assert judge(change={"calc.c": HARMLESS}, base_ref="HEAD").signal == "green"
    assert not list(home.glob("test-caches/*/build-*"))


def test_a_command_that_the_change_rewrites_fills_no_cache(judge, home):
    recipe = "test:\n\t%sctest\n"
    change = {"Makefile": recipe % "touch planted\n\t"}
    judge(PROJECT | {"Makefile": recipe % ""}, change, command=("make", "test"))
    assert not list(home.glob("test-caches/*/build-*"))
