"""Tests that show no sign of reaching a change run while it is reviewed."""

import pytest

from fakes.crew import FIX, NEW_TEST, command, deliver, edits, objection

DISTANT = "def test_far():\n    assert vars(__import__('ca' + 'lc'))['dou' + 'ble'](3) == 6\n"
SQUARE = {"path": "calc.py", "old": "return a * 2", "new": "return a * a"}
DOUBLE = {"path": "calc.py", "old": "return a * a", "new": "return a * 2"}


@pytest.fixture
def crew_with_a_slip(tested, repo):
    repo.commit({"test_far.py": DISTANT})
    tested.script(dev=[edits(FIX, NEW_TEST, SQUARE), edits(DOUBLE)])
    return tested


def test_a_distant_failure_goes_back_to_dev_though_the_reviewers_are_content(crew_with_a_slip):
    done = deliver(FAST_PATH_ENABLED="false").json
    asked = [request.model for request in crew_with_a_slip.requests]
    assert [model for model in asked if model in ("dev", "qa")] == ["dev", "qa", "dev", "qa"]
    assert "assert 9 == 6" in crew_with_a_slip.to("dev")[1].text
    assert done["status"] == "dry_run" and "a * a" not in done["diff"]
    assert [suite["detail"] for suite in done["tests"]] == ["3 passed"]
    assert "Nothing blocks. 3 tests ran." in done["pull_request"]["body"]


@pytest.mark.parametrize("fast", [False, True])
def test_a_distant_failure_cannot_be_shipped(crew_with_a_slip, fast):
    failed = deliver(MAX_REVISION_ROUNDS="0", FAST_PATH_ENABLED=str(fast)).json
    assert failed["status"] == "gave_up" and "tests" in failed["message"]
    assert bool(crew_with_a_slip.to("qa")) != fast
    assert "nothing to ship" in command("ship", failed["run"]).stderr


def test_an_accepted_commit_ships_with_its_own_results_and_not_a_dropped_drafts(tested):
    breaking = edits({"path": "calc.py", "old": "return a + b", "new": "return a"})
    missing = edits({"path": "calc.py", "old": "nowhere", "new": ""})
    tested.script(jury=objection("WARNING"), dev=[edits(FIX, NEW_TEST), breaking, missing])
    done = deliver(FAST_PATH_ENABLED="false", DEV_MAX_ROUNDS="2").json
    assert done["status"] == "dry_run" and "return a + b" in done["diff"]
    assert [suite["signal"] for suite in done["tests"]] == ["green"]
