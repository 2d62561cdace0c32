import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from fakes.crew import (
    AIMED_PLAN,
    CALC,
    FIX,
    NEW_TEST,
    NOTHING,
    PLAN,
    SCOPE,
    command,
    deliver,
    edits,
    objection,
)
from fakes.prover import ruling
from fakes.provider import http_error, tool_call
from support import codejury

BREAK_DOUBLE = {"path": "calc.py", "old": "a * 2", "new": "a * 3"}
MEND_DOUBLE = {"path": "calc.py", "old": "a * 3", "new": "a * 2"}
CAST = {"path": "calc.py", "old": "return a + b", "new": "return int(a) + int(b)"}


def asked(crew):
    return sorted(request.model for request in crew.requests if request.model != "knowledge")


def seat_agent(home, tmp_path, script):
    """A command template as Dev."""
    (tmp_path / "agent.py").write_text("import os, pathlib, subprocess, sys\n" + script)
    backends = {"mine": [sys.executable, str(tmp_path / "agent.py")]}
    home.mkdir(exist_ok=True)
    settings = {"llm": {"backends": backends}}
    (home / "config.yaml").write_text(json.dumps(settings))
    return {"CODING_PROVIDER": "mine"}


def test_a_small_fix_takes_six_calls_and_leaves_the_checkout_alone(tested, repo):
    repo.write({"calc.py": CALC + "# unsaved thought\n"})
    before = repo.git("status", "--short"), repo.git("for-each-ref")
    done = deliver(FAST_PATH_ENABLED="false").json
    assert (done["status"], done["pr_url"]) == ("dry_run", None)
    assert asked(tested) == ["dev", "jury", "jury", "planner", "pm", "qa"]
    assert (repo.git("status", "--short"), repo.git("for-each-ref")) == before
    assert "leaves out the other changes in your checkout" in done["notes"][0]
    assert done["pull_request"]["draft"] is False and "2 passed" in done["pull_request"]["body"]

    subprocess.run(done["fetch"], shell=True, check=True, capture_output=True)
    assert repo.git("show", f"{done['branch']}:calc.py") == CALC.replace("a - b", "a + b").strip()
    assert repo.git("log", "--format=%an %s", f"main..{done['branch']}") == "CodeJury Make add add"
    spend = codejury("runs", done["run"]).stdout
    assert all(name in spend for name in ("planner", "works", "TASK-101"))


@pytest.mark.parametrize("plan", [AIMED_PLAN, PLAN], ids=["symbols named", "only a file named"])
def test_the_fast_path_takes_three_calls_and_says_that_no_model_reviewed(tested, plan):
    tested.script(planner=plan)
    done = deliver().json
    assert (done["status"], asked(tested)) == ("dry_run", ["dev", "planner", "pm"])
    assert "No model reviewed" in done["pull_request"]["body"]


@pytest.mark.parametrize(
    ("edit", "env"),
    [
        (NEW_TEST, {"FAST_PATH_ENABLED": "false"}),
        ({"path": "test_calc.py", "old": "double(2) == 4", "new": "double(2)"}, {}),
        ({"path": "test_calc.py", "old": "    assert", "new": "    return\n    assert"}, {}),
    ],
    ids=["switched off", "loosened test", "disarmed test"],
)
def test_there_is_no_fast_path(tested, edit, env):
    tested.script(planner=AIMED_PLAN, dev=edits(FIX, edit))
    assert deliver(DEV_RUN_TESTS="false", **env).json["review"]["outcome"] == "accepted"


def test_a_new_function_takes_no_fast_path_because_the_plan_says_add(tested):
    halve = {"path": "calc.py", "append": "\n\ndef halve(a):\n    return a / 2\n"}
    tested.script(planner={"steps": [{"path": "calc.py", "change": "add one"}]}, dev=edits(halve))
    assert deliver(DEV_RUN_TESTS="false").json["review"]["outcome"] == "accepted"


def test_with_no_tests_there_is_no_fast_path_and_the_pull_request_is_a_draft(crew):
    crew.script(planner=AIMED_PLAN)
    done = deliver().json
    assert (done["review"]["outcome"], done["pull_request"]["draft"]) == ("accepted", True)


def test_a_failing_test_is_fed_back_within_devs_loop_and_an_old_failure_is_not(tested, repo):
    repo.commit({"test_old.py": "import calc\n\n\ndef test_long_broken():\n    assert not calc\n"})
    tested.script(dev=[edits(FIX, BREAK_DOUBLE), edits(MEND_DOUBLE)])
    done = deliver(MAX_REVISION_ROUNDS="0").json
    second = tested.to("dev")[1].text
    assert done["status"] == "dry_run"
    assert "assert 6 == 4" in second and "test_long_broken" not in second


def test_a_new_failure_goes_back_to_dev_whatever_the_models_would_say(tested):
    comment = {"path": "calc.py", "append": "# as good as it gets\n"}
    tested.script(dev=[edits(FIX, BREAK_DOUBLE), edits(comment)])
    failed = deliver(DEV_RUN_TESTS="false", MAX_REVISION_ROUNDS="1")
    assert (failed.code, failed.json["status"], failed.json["pull_request"]) == (1, "gave_up", None)
    assert asked(tested) == ["dev", "dev", "planner", "pm"]
    assert "test_double" in tested.to("dev")[1].text
    assert "nothing to ship" in command("ship", failed.json["run"]).stderr


def test_the_plan_is_checked_against_the_index(crew, repo):
    repo.commit({"cart.py": "from calc import add\n\n\ndef total():\n    return add(1, 2)\n"})
    step = {"path": "calc.py", "symbols": ["add", "ghost"], "change": "Mend.", "criteria": [7]}
    crew.script(planner={"steps": [step]})
    deliver()
    told = crew.to("dev")[0].text
    assert "calc.py::add, ghost (new)" in told
    assert "add: cart.py::total" in told
    assert "No step meets this, so you must: add(2, 3) is 5" in told


def test_the_planner_must_commit_in_its_last_round(crew):
    look = tool_call("kb", verb="callers", query="add")
    crew.script(planner=lambda r: look if r.tools and r.body.get("tool_choice") != "none" else PLAN)
    assert deliver(PLANNER_MAX_ROUNDS="2").json["plan"]["steps"]
    assert len(crew.to("planner")) == 2


@pytest.mark.parametrize("env", [{"PLANNER_ENABLED": "false"}, {}], ids=["off", "failing"])
def test_without_a_planner_dev_works_from_the_tickets_and_search(crew, env):
    crew.script(planner=http_error(401))
    assert deliver(**env).json["status"] == "dry_run"
    assert bool(crew.to("planner")) == (not env)
    assert "return a - b" in crew.to("dev")[0].text


@pytest.mark.parametrize("env", [{"DEV_INJECT_FILE_CONTENTS": "false"}, {"DEV_FILE_CHARS": "20"}])
def test_the_code_that_dev_is_shown_can_be_limited(crew, env):
    deliver(**env)
    assert "return a - b" not in crew.to("dev")[0].text


def test_edits_that_never_land_stop_the_run_before_qa_and_revise_goes_on(crew):
    readme = {"path": "README.md", "old": "A project.", "new": "Sums."}
    wrong = FIX | {"old": "return b - a"}
    crew.script(dev=[edits(readme, wrong), edits(wrong)])
    failed = deliver(DEV_MAX_ROUNDS="2").json
    assert (failed["status"], asked(crew)) == ("gave_up", ["dev", "dev", "planner", "pm"])
    assert "The nearest text is" in crew.to("dev")[1].text

    crew.script(dev=edits(FIX))
    done = command("revise", failed["run"], "It is a minus b").json
    assert (done["status"], done["branch"]) == ("dry_run", failed["branch"])
    assert "+Sums." in done["diff"] and "It is a minus b" in crew.to("jury")[0].text


def test_a_dev_that_changes_nothing_gives_up_with_its_reason(crew):
    crew.script(dev={"summary": "It already adds."})
    failed = deliver()
    assert (failed.code, failed.json["branch"]) == (1, None)
    assert "changed nothing. It said: It already adds." in failed.stderr


@pytest.mark.parametrize("critic", ["qa", "jury"])
def test_dissent_goes_back_to_dev(crew, critic):
    crew.script(dev=[edits(FIX), edits(CAST)])
    crew.script(**{critic: lambda request: NOTHING if "int(a)" in request.text else objection()})
    assert deliver().json["status"] == "dry_run"
    assert "Strings are joined" in crew.to("dev")[1].text


def test_a_confident_warning_goes_back_once_and_then_is_listed(crew):
    crew.script(jury=objection("WARNING"), dev=[edits(FIX), {"summary": "It is meant."}])
    done = deliver().json
    assert (done["status"], len(crew.to("dev"))) == ("dry_run", 2)
    assert "Strings are joined" in done["pull_request"]["body"]


@pytest.mark.parametrize("silent", ["qa", "jury"])
def test_a_reviewer_that_gives_no_answer_is_no_approval(crew, silent):
    crew.script(**{silent: "Looks good to me!"})
    failed = deliver().json
    assert (failed["status"], failed["review"]["outcome"]) == ("gave_up", "inconclusive")

    crew.script(**{silent: NOTHING})
    assert command("build", failed["run"]).json["status"] == "dry_run"
    assert len(crew.to("dev")) == 1


def test_jurors_are_kept_off_the_writers_vendor(crew, other_provider, monkeypatch):
    for name in ("REVIEW_PROVIDER", "REVIEW_MODEL"):
        monkeypatch.delenv(name)
    other_provider.script(edits(FIX))
    writer = other_provider.env("openai", None) | {
        "CODING_PROVIDER": "openai",
        "DEV_MODEL": "gpt-5",
    }
    rest = {f"{stage}_PROVIDER": "custom" for stage in ("PM", "QA", "KNOWLEDGE")}
    crew.script(SCOPE | PLAN | NOTHING, pm=SCOPE | NOTHING, planner=PLAN)
    done = deliver(**writer, **rest).json
    assert done["status"] == "dry_run", done["message"]
    assert len(other_provider.requests) == 1


def test_the_spend_ceiling_stops_a_delivery_and_can_be_raised(crew):
    stopped = deliver(DELIVERY_MAX_COST="0").json
    assert (stopped["status"], crew.requests) == ("gave_up", [])
    assert "ceiling" in stopped["message"]
    assert command("build", stopped["run"], "--max-cost", "1").json["status"] == "dry_run"


def test_an_agent_cli_works_in_the_clone_without_keys_and_git_obeys_nothing_that_it_wrote(
    crew, repo, home, tmp_path
):
    repo.commit({".env": "PASSWORD=hunter2\n"})
    script = f"""
assert "Make add add" in sys.stdin.read() and not os.path.exists(".env")
assert b"hunter2" not in subprocess.check_output("git cat-file --batch-all-objects --batch".split())
assert not subprocess.check_output(["git", "status", "--short"])
assert "CUSTOM_API_KEY" not in os.environ
assert b"a * 2" in subprocess.check_output([".codejury/kb", "snippet", "double"])
assert b"agent/scope-" in subprocess.check_output(["git", "branch", "--show-current"])
source = pathlib.Path("calc.py")
source.write_text(source.read_text().replace("a - b", "a + b"))
pathlib.Path(".gitattributes").write_text("* filter=own")
for key in ("filter.own.clean", "filter.own.smudge", "core.fsmonitor"):
    subprocess.check_call(["git", "config", key, "touch {tmp_path}/ran"])
"""
    env = seat_agent(home, tmp_path, script)
    done = deliver(REPOS_DIR=str(tmp_path / "clones"), **env).json
    assert done["status"] == "dry_run", done["message"]
    assert Path(done["workspace"]).is_relative_to(tmp_path / "clones")
    listed = repo.git("-C", done["workspace"], "diff", "--name-only", "main")
    assert listed.split() == [".gitattributes", "calc.py"]
    assert not (tmp_path / "ran").exists()


def test_an_agent_that_fails_stops_the_run_although_it_wrote_files(crew, home, tmp_path):
    env = seat_agent(home, tmp_path, "open('half.py', 'w').write('x = 1')\nsys.exit('no credit')")
    failed = deliver(**env).json
    assert (failed["status"], asked(crew)) == ("gave_up", ["planner", "pm"])
    assert "no credit" in failed["message"] and "half.py" in failed["diff"]


def test_edits_made_by_hand_in_a_workspace_are_never_lost_and_old_folders_go(crew):
    untouched, edited = deliver().json, deliver().json
    Path(edited["workspace"], "mine.txt").write_text("keep me")
    command("config-set", "delivery.workspaceDays", "0")
    crew.script(dev=edits(CAST))
    assert command("revise", edited["run"], "Cast them").json["status"] == "dry_run"
    assert Path(f"{edited['workspace']}-edited-2", "mine.txt").read_text() == "keep me"
    assert not Path(untouched["workspace"]).exists()


def test_a_note_reaches_search_and_later_plans_and_is_trusted_once_merged(crew, repo):
    first = deliver().json
    assert "zebra operator" in codejury("kb", "search", "zebra operator").stdout
    repo.git("pull", "-q", first["workspace"], first["branch"])
    crew.script(dev=edits(CAST), knowledge=http_error(401))
    second = deliver().json
    assert "(merged)" in crew.to("planner")[1].text and "zebra" in crew.to("planner")[1].text
    assert second["status"] == "dry_run" and second["run"] in command("kb", "notes").stdout
    assert command("tickets").json["tickets"][1]["lane"] == "done"


@pytest.mark.parametrize(
    ("commits", "merged"),
    [
        ([CALC.replace("a - b", "a + b")], True),
        ([CALC.replace("a - b", "a + b"), CALC.replace("a - b", "a + b") + "# later\n"], True),
        ([CALC.replace("a - b", "b + a")], False),
    ],
    ids=["squashed", "squashed and edited since", "fixed another way"],
)
def test_a_squash_merge_counts_as_merged(crew, repo, commits, merged):
    deliver()
    for content in commits:
        repo.commit({"calc.py": content})
    command("scope", "Something else")
    assert ("(merged)" in codejury("kb", "notes").stdout) == merged


def test_a_finding_that_qa_left_ungraded_is_no_approval(crew):
    crew.script(qa={"findings": [{"title": "The first criterion is not met"}]})
    assert deliver().json["review"]["outcome"] == "inconclusive"


def test_qas_doubt_about_a_criterion_is_not_reported_as_every_criterion_met(crew):
    crew.script(qa={"findings": [objection()["findings"][0] | {"confidence": 0.3}]})
    body = deliver().json["pull_request"]["body"]
    assert "Strings are joined" in body and "every criterion met" not in body


def test_a_dev_that_cannot_be_asked_stops_the_delivery_before_any_call(crew, home):
    home.mkdir(exist_ok=True)
    (home / "config.yaml").write_text("llm: {backends: {mine: [no-such-program]}}")
    failed = deliver(CODING_PROVIDER="mine")
    assert (failed.code, crew.requests) == (2, []) and "Dev cannot work" in failed.stderr
    assert command("build", failed.json["run"]).json["status"] == "dry_run"


def test_a_secret_that_dev_wrote_and_took_out_again_is_in_no_commit_of_the_branch(crew, repo):
    secret = {"path": "keys.py", "content": f'TOKEN = "ghp_{"aB3dE5gH7" * 4}"\n'}
    crew.script(dev=[edits(FIX, secret), edits({"path": "keys.py", "delete": True})])
    done = deliver().json
    history = repo.git("-C", done["workspace"], "log", "-p")
    assert (done["status"], len(crew.to("dev"))) == ("dry_run", 2)
    assert "a + b" in history and "ghp_" not in history


def test_the_prover_can_close_a_finding_whose_fix_lies_elsewhere(crew):
    guard = {"path": "numbers_only.py", "content": "ACCEPTED = (int, float)\n"}
    crew.script(dev=[edits(FIX), edits(guard)])
    crew.script(jury=lambda request: NOTHING if "ACCEPTED" in request.text else objection())
    fixed, upheld = ruling("fixed", quote="ACCEPTED = (int, float)"), ruling("uphold")
    crew.script_prover(lambda request: (fixed if "Earlier" in request.text else upheld)(request))
    assert deliver().json["status"] == "dry_run"
    assert "return a + b" in crew.prover_requests[-1].text


def test_the_built_in_dev_writes_the_note_unless_knowledge_has_a_model(crew, monkeypatch):
    monkeypatch.delenv("KNOWLEDGE_MODEL")
    crew.script(dev=edits(FIX, pitfalls=["Mind the okapi."]))
    assert deliver().json["usage"]["calls"] == 6
    assert "pitfall: Mind the okapi." in codejury("kb", "notes").stdout


def test_an_unreadable_note_is_not_asked_for_again(crew):
    crew.script(knowledge="No idea.")
    deliver()
    assert len(crew.to("knowledge")) == 1 and "Mend the sum." in codejury("kb", "notes").stdout


def test_the_pm_is_shown_several_hits_without_their_long_docstrings(crew, repo):
    doc = '    """Sum the arguments.\n\n' + "    Some long tale.\n" * 300 + '    """\n'
    repo.commit({f"{n}.py": f"def add_{n}(a):\n{doc}    return a - '{n}'\n" for n in "xyz"})
    deliver()
    told = crew.to("pm")[0].text
    assert all(f"return a - '{n}'" in told for n in "xyz") and "long tale" not in told


def test_dev_is_told_of_the_helpers_that_a_long_test_file_has(crew, repo):
    tests = "".join(f"def test_add_{n}():\n    assert add\n\n\n" for n in range(100))
    repo.commit({"check/test_a.py": f"{tests}class Okapi:\n    pass\n"})
    crew.script(planner=PLAN | {"test_files": ["check/test_a.py"]})
    deliver(DEV_RUN_TESTS="false")
    assert "[also defined here: Okapi]" in crew.to("dev")[0].text


def test_without_write_back_no_note_is_asked_for(crew):
    deliver(KB_WRITE_BACK="false")
    assert crew.to("knowledge") == []


def test_an_agent_cli_as_planner_reaches_the_index_through_the_shim(crew, home, tmp_path):
    script = """
import json
found = subprocess.check_output([".codejury/kb", "lookup", "double"], text=True)
print(json.dumps({"steps": [{"path": "calc.py", "change": found}]}))
"""
    seat_agent(home, tmp_path, script)
    (step,) = deliver(PLANNER_PROVIDER="mine").json["plan"]["steps"]
    assert "calc.py:5 double" in step["change"]


def test_auto_seats_a_signed_in_claude_cli_under_its_budget(crew, tmp_path):
    stand_in = tmp_path / "tools/claude"
    stand_in.parent.mkdir()
    stand_in.write_text(
        """#!/bin/sh
[ "$1" = auth ] && exec echo '{"loggedIn": true}'
echo "$@" > arguments.txt
echo '{"type": "result", "is_error": false, "result": "Done.", "total_cost_usd": 0.1}'
"""
    )
    stand_in.chmod(0o755)
    path = f"{stand_in.parent}:{os.environ['PATH']}"
    done = deliver(CODING_PROVIDER="auto", CLAUDE_MAX_BUDGET_USD="0.5", PATH=path).json
    assert (done["status"], crew.to("dev")) == ("dry_run", [])
    assert "--max-budget-usd 0.5" in done["diff"]
