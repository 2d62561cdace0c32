"""What the steward says of work that waits for a person, or that a person has stopped."""

import asyncio
import json
import signal

import pytest

from codejury.app.context import open_context
from codejury.domain.errors import UserError
from codejury.domain.stewardship import BACKLOG
from codejury.steward import intake, owner
from codejury.steward_service.actions import open_steward

from fakes.crew import CALC, FIX, command, edits
from fakes.provider import hang
from fakes.workers import until
from support import codejury, spawn


def inbox():
    return command("approve").json["approvals"]


def test_an_incident_lasts_until_the_branch_is_green(steward, staff, repo, github, culprit):
    def shown():
        now = steward("status")
        assert len(now["ladder"][0]["entries"]) == len(now["incidents"])
        return now["summary"]

    github.adopt(repo)
    steward.allow(fix_pr="allow")
    id = steward.tick()["picked"]["id"]
    assert "Incident" in shown() and "its fix is not pushed" in steward.tick()["result"]
    (waiting,) = inbox()
    assert command("approve", waiting["id"]).json["status"] == "shipped"
    assert github.link(github.pulls[0]) in shown() and inbox() == []

    steward("decline", id)
    steward.tick()
    assert "declined" in shown() and "Idle" not in shown() + codejury("steward", "tick").stdout
    repo.commit({"calc.py": CALC.replace("a - b", "a + b")})
    github.receive(repo)
    steward.tick()
    assert shown().startswith("Idle") and steward("status")["incidents"] == []


def test_a_question_is_in_the_inbox_until_it_is_answered_or_declined(steward, staff):
    staff.script(orchestrator={"judgement": "Unclear.", "question": "Which sum?"})
    first, second = steward.add("Fix the sum"), steward.add("Fix the other sum")
    steward.tick(), steward.tick()
    asked = {approval["subject"]: approval for approval in inbox()}
    assert asked[first]["payload"]["question"] == "Which sum?"
    assert "steward answer" in command("approve", asked[first]["id"]).stderr
    steward("answer", first, "The one in add")
    assert command("deny", asked[second]["id"]).json["state"] == "declined"
    assert inbox() == []


def test_cancelling_its_delivery_is_no_failure_and_queuing_that_again_is_refused(
    steward, staff, repo
):
    steward.allow(fix_pr="allow")
    staff.script(fixer=[hang(), edits(FIX)])
    id = steward.add("Fix the sum")
    with spawn("steward", "tick", "--format=json") as ticking:
        until(lambda: staff.to("fixer"))
        command("cancel", "TASK-101")
        done = json.loads(ticking.communicate()[0])
    assert (done["state"], done["failed"]) == ("declined", False)
    refused = pytest.raises(UserError, match=f"not queued.*retry {id}")
    with asyncio.run(open_context(repo.root)) as context, open_steward(context) as opened, refused:
        intake.add(opened, "Fix the sum", BACKLOG, next(iter(opened.places.items())))


def test_a_switch_of_mode_wakes_it_and_tick_now_undoes_no_pause(steward, staff, repo):
    steward.add("Fix the sum")
    steward.tick()
    with spawn("steward", "run", "--format=json") as running:
        try:
            assert json.loads(running.stdout.readline())["decision"] == "idle"
            steward.allow(fix_pr="ask")
            assert json.loads(running.stdout.readline())["decision"] == "asked"
        finally:
            running.send_signal(signal.SIGTERM)
    steward("pause")
    with asyncio.run(open_context(repo.root)) as context, open_steward(context) as opened:
        with pytest.raises(UserError, match="paused"):
            owner.tick_now(opened)
        assert opened.paused


def test_the_pms_question_about_the_stewards_work_is_in_the_inbox(steward, staff):
    staff.script(pm={"questions": ["Which module?"]})
    steward.allow(fix_pr="allow")
    steward.add("Add triple")
    run = steward.tick()["delivery"]
    assert [(q["run"], q["questions"]) for q in command("approve").json["questions"]] == [
        (run, ["Which module?"])
    ]
    assert f"waiting for you, in delivery {run}" in steward("status")["summary"]
    command("cancel", run)
    assert command("approve").json["questions"] == []
    assert "cancelled" in steward("status")["summary"]


def test_a_breakage_that_another_hid_for_a_while_is_not_fixed_twice(steward, staff, repo, culprit):
    steward.allow(fix_pr="allow")
    steward.tick()
    steward.allow("shadow")
    for text in (f"{CALC}def (\n", CALC):
        repo.commit({"calc.py": text})
        last = steward.tick()
    assert last["picked"] is None and "its fix is not pushed" in last["result"]
