import pytest

from fakes.crew import command
from support import codejury, spawn


@pytest.fixture
def asked(steward, staff):
    """The id of an approval to run a command."""

    def ask(code=""):
        steward.configure(steward={"workers": {"roll": steward.worker(code)}})
        steward.allow(deploy="ask")
        steward.add("Roll back", "p0", "--worker=roll")
        return steward.tick()["approval"]

    return ask


def test_a_yes_runs_the_stored_action_once(steward, asked):
    id = asked()
    assert steward.tick()["decision"] == "idle"
    assert [a["id"] for a in command("approve").json["approvals"]] == [id]
    steward.configure(steward={"workers": {"roll": steward.worker("sys.exit(9)")}})
    assert command("approve", id).json["state"] == "done"
    assert (command("approve", id).code, steward.tick()["decision"]) == (2, "idle")
    assert len(steward.runs) == 1


def test_a_request_shows_the_exact_command_which_the_red_team_has_seen(steward, staff):
    worker = {"command": ["rollback", "--to", "last good"], "action_class": "deploy"}
    llm = steward.settings["llm"] | {"think_on_tick": False}
    steward.configure(steward={"workers": {"roll": worker}}, llm=llm)
    steward.allow(deploy="ask")
    steward.add("Roll back", "p0", "--worker=roll")
    said = codejury("steward", "tick").stdout
    assert "Run `rollback --to 'last good'`" in said and "The red team passed it" in said


def test_status_names_what_was_declined(steward, asked):
    id = command("deny", asked()).json["id"]
    said = codejury("steward", "status").stdout
    assert "1 declined" in said and f"Declined {id}" in said


def test_what_was_declined_is_never_proposed_again(steward, asked, repo):
    command("deny", asked())
    repo.commit({"more.txt": "more"})
    steward.allow(deploy="allow")
    steward.add("roll  back", "p1", "--worker=roll")
    assert (steward.tick()["decision"], steward.runs) == ("idle", [])


def test_an_approval_expires_when_its_base_moves(steward, asked, repo):
    first = asked()
    repo.commit({"more.txt": "more"})
    late = codejury("approve", first)
    assert (late.code, steward.runs) == (2, []) and "base has moved" in late.stderr
    assert steward.tick()["approval"] not in (first, None)


def test_a_yes_given_during_a_pause_expires_too(steward, asked, repo):
    first = asked()
    steward("pause")
    command("approve", first)
    repo.commit({"more.txt": "more"})
    steward("resume")
    assert (steward.tick()["decision"], steward.runs) == ("asked", [])


@pytest.mark.parametrize(("mode", "value"), [("shadow", "ask"), ("active", "deny")])
def test_a_yes_does_not_outrank_settings_that_have_been_tightened(steward, asked, mode, value):
    id = asked()
    steward.allow(mode, deploy=value)
    assert command("approve", id).json["decision"] in ("proposed", "denied")
    assert steward.runs == []


def test_a_command_that_failed_is_not_run_again(steward, asked, later):
    done = command("approve", asked("sys.exit('No such cluster')")).json
    assert done["state"] == "failed" and "No such cluster" in done["result"]
    later(100)
    assert (steward.tick()["decision"], len(steward.runs)) == ("idle", 1)


def test_a_command_cut_short_by_a_crash_is_not_run_again(steward, asked):
    with spawn("approve", asked("import os; os.kill(os.getppid(), 9)")) as approving:
        assert approving.wait() == -9
    done = steward.tick()
    assert (done["decision"], len(steward.runs)) == ("idle", 1)
    assert "may have taken effect" in done["warnings"][0] and "1 given up" in done["result"]
    assert "may have taken effect" in codejury("steward", "status").stdout
    assert [episode["outcome"] for episode in steward.episodes()] == ["idle", "failed", "asked"]


def test_a_command_sees_only_the_secrets_that_it_is_given(steward, staff):
    printing = "import os; print(os.getenv('CUSTOM_API_KEY'), os.environ['KUBE'])"
    worker = steward.worker(printing, env={"KUBE": "${env:CLUSTER}"})
    steward.configure(steward={"workers": {"roll": worker}})
    steward.allow(deploy="allow")
    steward.add("Roll back", "p0", "--worker=roll")
    result = steward.tick(CLUSTER="open-sesame-1")["result"]
    assert "succeeded. None " in result and "open-sesame-1" not in result
