from pathlib import Path

from fakes.crew import CALC, FIX, command, edits, objection
from fakes.provider import hang
from fakes.workers import until
from support import codejury, require, spawn


def test_a_broken_main_is_proposed_then_asked_for_then_fixed_once(steward, staff, repo, culprit):
    def files():
        return {path: path.read_bytes() for path in repo.root.rglob("*") if path.is_file()}

    before, shadow = files(), steward.tick()
    assert (shadow["decision"], shadow["picked"]["rung"]) == ("proposed", "p0_active_incident")
    assert (
        shadow["picked"]["title"] == f"Commit {culprit[:12]} broke test_calc.py::test_add on main"
    )
    assert f"git revert {culprit[:12]}`" in shadow["result"] and not staff.to("pm")

    steward.allow(fix_pr="ask")
    approval = steward.tick()["approval"]
    assert (steward.tick()["decision"], staff.to("pm")) == ("idle", [])
    staff.script(fixer=[hang(), edits(FIX)])
    with spawn("approve", approval) as approving:
        try:
            until(lambda: staff.to("fixer"))
        finally:
            approving.kill()
    resumed = steward.tick()
    assert (resumed["decision"], resumed["state"]) == ("executed", "done")
    assert (steward.tick()["decision"], len(staff.to("pm"))) == ("idle", 1)
    assert files() == before


def test_in_active_mode_one_tick_ends_with_a_reviewed_fix(steward, staff, culprit):
    beside_the_point = {"path": "calc.py", "old": "a * 2", "new": "2 * a"}
    staff.script(fixer=[edits(beside_the_point), edits(FIX)])
    steward.allow(fix_pr="allow")
    done = steward.tick()
    assert (done["decision"], done["red_team"]) == ("executed", "survived")
    assert culprit[:12] in done["picked"]["title"] and "DEMO_MODE" in done["result"]
    assert "These tests must pass" in staff.to("fixer")[-1].text
    assert "return a + b" in staff.to("red_team")[-1].text
    fix = command("resume", done["delivery"]).json
    assert (fix["status"], fix["review"]["outcome"]) == ("dry_run", "accepted")
    assert steward("status")["spent_today"] > 0


def test_when_a_fix_fails_the_revert_is_built_tested_and_reviewed(steward, staff, culprit, later):
    staff.script(fixer=edits())
    steward.allow(fix_pr="allow")
    assert "That will revert the commit" in steward.tick()["result"]
    calls = len(staff.to("pm") + staff.to("fixer"))
    staff.script(jury=objection("WARNING"))
    later(1)
    done = steward.tick()
    assert (done["state"], len(staff.to("pm") + staff.to("fixer"))) == ("done", calls), done
    revert = command("resume", done["delivery"]).json
    assert (revert["status"], revert["review"]["outcome"]) == ("dry_run", "accepted")
    folder = Path(revert["workspace"])
    assert "a + b" in (folder / "calc.py").read_text() and (folder / "notes.txt").read_text() == "3"
    assert "return a + b" in staff.to("red_team")[-1].text


def test_a_revert_needs_leave_of_its_own_and_one_that_conflicts_gives_way_to_a_fix(
    steward, staff, repo, culprit, later
):
    repo.commit({"calc.py": CALC.replace("a - b", "a * b")})
    steward.allow(fix_pr="ask")
    fix = steward.tick()
    steward("revert", fix["picked"]["id"])
    assert codejury("approve", fix["approval"]).code == 2
    asked = steward.tick()
    assert f"Revert commit {culprit[:12]}" in asked["result"]
    assert "later changes conflict" in command("approve", asked["approval"]).json["result"]
    later(1)
    assert "Write a change" in steward.tick()["result"]
    assert codejury("steward", "revert", steward.add("Blames nothing")).code == 2


def test_a_flake_is_no_incident_until_it_recurs(steward, repo, tmp_path):
    """Out of the sandbox, so that the test can remember having failed."""
    steward.configure(tests={"sandbox": "none", "unsandboxed": [str(repo.root)]})
    jinx = tmp_path / "jinx"
    flaky = f"def test_a():\n    import os\n    if os.path.exists({str(jinx)!r}):\n"
    repo.commit({"test_a.py": f"{flaky}        assert os.remove({str(jinx)!r})\n"})
    jinx.touch()
    assert steward.tick()["decision"] == "idle"
    repo.commit({"notes.txt": "1"})
    jinx.touch()
    picked = steward.tick()["picked"]
    assert picked["rung"] == "p2_self_caused_regression" and "test_a" in picked["title"]


def test_a_test_that_always_fails_among_the_others_is_no_flake(steward, repo):
    require("bwrap")
    repo.commit({"test_b.py": "import os\ndef test_b(): assert not os.getenv('SOILED')\n"})
    commit = repo.commit({"test_a.py": "import os\ndef test_a(): os.environ['SOILED'] = '1'\n"})
    assert f"{commit[:12]} broke test_b.py" in steward.tick()["picked"]["title"]


def test_tests_that_never_passed_here_are_no_incident(steward, repo):
    require("bwrap")
    repo.commit({"test_a.py": "import zebra_not_installed\n"})
    done = steward.tick()
    assert done["decision"] == "idle" and "never passed" in done["warnings"][0]


def test_red_ci_names_the_first_failing_commit_and_goes_when_it_is_green(steward, repo, forge):
    require("bwrap")
    states = ("success", "failure", "failure", "pending")
    commits = [repo.commit({"calc.py": f"{CALC}# {n}\n"}) for n in range(len(states))]
    forge.adopt(repo)
    forge.jobs = {commit: {"build": state} for commit, state in zip(commits, states, strict=True)}
    steward.allow()
    assert f"{commits[1][:12]} broke CI" in steward.tick()["picked"]["title"]
    forge.jobs[commits[-1]] = {"build": "success"}
    assert steward.tick()["result"] == "There is nothing to do."
    assert command("approve").json["approvals"] == []
