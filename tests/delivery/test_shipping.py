import pytest

from fakes.crew import CALC, FIX, REQUEST, TICKET, command, deliver, edits, objection
from support import Repo

LIVE = {"DEMO_MODE": "false"}
CAST = {"path": "calc.py", "old": "return a + b", "new": "return int(a) + int(b)"}


@pytest.fixture
def hosted(crew, repo, github):
    github.adopt(repo)
    return github


@pytest.fixture
def bare(crew, repo, tmp_path):
    """Git, run in a real bare origin on no host."""
    repo.git("clone", "-q", "--bare", ".", str(tmp_path / "origin.git"))
    repo.git("remote", "add", "origin", "../origin.git")
    return lambda *args: repo.git("-C", str(tmp_path / "origin.git"), *args)


def test_an_issue_becomes_one_pull_request_that_closes_it(crew, repo, forge):
    forge.adopt(repo)
    issue = forge.open_issue("add is wrong", "Ask @everyone <b>now</b>\n/close")
    done = deliver(request=forge.link(issue), **LIVE).json
    (pull,) = forge.pulls
    assert (done["status"], done["pr_url"]) == ("shipped", forge.link(pull))
    assert forge.sha(done["branch"]) == done["commit"] and pull.draft
    wanted = (
        "Closes #1",
        "add is wrong",
        "add(2, 3) is 5",
        "No tests ran",
        "ACCEPT",
        "model calls",
    )
    assert all(text in pull.body for text in wanted)
    assert not any(text in pull.body for text in ("@everyone", "<b>", "\n/close"))


def test_a_dry_run_pushes_nothing_until_ship_which_calls_no_model(crew, hosted):
    dry = deliver().json
    assert (hosted.requests, hosted.has_branch(dry["branch"])) == ([], False)
    calls = len(crew.requests)
    for _ in range(2):
        assert command("ship", dry["run"]).json["status"] == "shipped"
    assert (len(crew.requests), len(hosted.pulls)) == (calls, 1)
    assert hosted.pulls[0].body == dry["pull_request"]["body"]


def test_push_rights_are_checked_before_anything_is_spent(crew, hosted):
    hosted.writers.clear()
    refused = deliver(**LIVE)
    assert (refused.code, crew.requests) == (2, [])
    assert "may not push" in refused.stderr


def test_a_rejected_change_opens_no_pull_request_and_keeps_its_branch(crew, hosted):
    crew.script(jury=objection(), dev=[edits(FIX), {"summary": "I disagree."}])
    failed = deliver(**LIVE)
    assert (failed.code, hosted.pulls, hosted.has_branch(failed.json["branch"])) == (1, [], False)
    assert "+    return a + b" in failed.json["diff"] and failed.json["workspace"]


def test_a_pull_request_whose_answer_was_lost_is_not_opened_twice(crew, hosted):
    hosted.fail("POST", "/pulls$", 502, effective=True)
    assert deliver(**LIVE).json["status"] == "shipped"
    assert len(hosted.pulls) == 1


def test_a_refused_pull_request_is_not_shipped_and_ship_tries_again(crew, hosted):
    hosted.fail("POST", "/pulls$", 403, "Resource not accessible")
    failed = deliver(**LIVE)
    assert (failed.code, failed.json["status"]) == (1, "gave_up")
    assert command("ship", failed.json["run"]).json["pr_url"] == hosted.link(hosted.pulls[0])


def test_open_real_pr_off_pushes_the_branch_alone(crew, hosted):
    done = deliver(OPEN_REAL_PR="false", **LIVE).json
    assert (hosted.has_branch(done["branch"]), hosted.pulls, done["pr_url"]) == (True, [], None)


def test_revise_continues_the_pull_request_on_top_of_a_persons_commit(crew, hosted, repo):
    first = deliver(**LIVE).json
    repo.git("fetch", "-q", str(hosted.bare), f"{first['branch']}:{first['branch']}")
    repo.git("checkout", "-q", first["branch"])
    theirs = repo.commit({"NOTES": "by hand\n"})
    hosted.receive(repo)
    crew.script(dev=edits(CAST))
    done = command("revise", first["run"], "Cast them", **LIVE).json
    assert (len(hosted.pulls), hosted.sha(f"{first['branch']}~1")) == (1, theirs)
    assert hosted.sha(first["branch"]) == done["commit"] and "Cast them" in hosted.pulls[0].body


def test_a_push_that_is_refused_is_never_forced(crew, bare, repo):
    dry = deliver().json
    repo.git("checkout", "-q", "-b", dry["branch"])
    theirs = repo.commit({"other": "work\n"})
    repo.git("push", "-q", "origin", dry["branch"])
    failed = command("ship", dry["run"]).json
    assert (failed["status"], bare("rev-parse", dry["branch"])) == ("gave_up", theirs)


def test_a_base_that_moved_harmlessly_is_noted(crew, bare, repo):
    dry = deliver().json
    repo.commit({"other": "work\n"})
    repo.git("push", "-q", "origin", "main")
    done = command("ship", dry["run"]).json
    assert (done["status"], bare("rev-parse", dry["branch"])) == ("shipped", dry["commit"])
    assert any("main has moved" in note for note in done["notes"])


def test_a_base_that_now_conflicts_stops_shipping_until_it_is_merged_in(crew, bare, repo):
    dry = deliver().json
    moved = repo.commit({"calc.py": CALC.replace("a - b", "(a - b)")})
    repo.git("push", "-q", "origin", "main")
    failed = command("ship", dry["run"]).json
    assert (failed["status"], failed["commit"]) == ("gave_up", dry["commit"])
    assert "conflicts with this change in calc.py" in failed["message"]

    crew.script(dev=edits({"path": "calc.py", "content": CALC.replace("a - b", "(a + b)")}))
    done = command("build", dry["run"], **LIVE).json
    assert "<<<<<<<" in crew.to("dev")[1].text
    assert (done["status"], bare("merge-base", "main", dry["branch"])) == ("shipped", moved)


def test_commits_that_the_user_has_not_pushed_are_not_published(crew, bare, repo):
    repo.commit({"private": "thoughts\n"})
    dry = deliver().json
    failed = command("ship", dry["run"]).json
    assert "unpushed" in failed["message"] and not bare("branch", "--list", dry["branch"])


def test_a_clone_url_needs_no_checkout_and_commits_carry_gits_identity(
    crew, hosted, tmp_path, monkeypatch
):
    Repo(tmp_path / "elsewhere")
    (tmp_path / "home/.gitconfig").write_text("[user]\nname = Ada\nemail = ada@example.com\n")
    monkeypatch.chdir(tmp_path)
    done = deliver("--repo", hosted.clone_url, **LIVE).json
    assert hosted.git("log", "-1", "--format=%an", done["branch"]) == "Ada"


def test_each_approved_ticket_reaches_jira_once(crew, jira):
    crew.script(pm={"tickets": [TICKET | {"title": "Long " * 80}, {"title": "Second"}]})
    jira.faults = [(429, False)]
    run = command("scope", REQUEST).json["run"]
    assert jira.issues == []
    command("approve", run)
    assert command("build", run).json["status"] == "dry_run"
    assert [issue["summary"][:6] for issue in jira.issues] == ["Long L", "Second"]
    assert [card["jira_key"] for card in command("tickets").json["tickets"]] == ["SHOP-1", "SHOP-2"]


def test_a_server_that_is_not_jira_is_reported_and_stops_nothing(crew, jira):
    jira.answer = lambda *_: (200, {"hello": "world"})
    done = deliver()
    assert done.json["status"] == "dry_run" and "Check JIRA_BASE_URL" in done.stderr


def test_a_jira_answer_that_was_lost_is_searched_for_and_never_resent(crew, jira):
    jira.faults, jira.searchable = [(504, True)], False
    run = command("scope", REQUEST).json["run"]
    for _ in range(2):
        assert "not confirmed in Jira" in command("approve", run).stderr
    jira.searchable = True
    assert "TASK-101 is SHOP-1" in command("approve", run).stderr
    assert len(jira.issues) == 1


def test_a_refusal_by_jira_names_the_field_and_undoes_no_approval(crew, jira):
    jira.faults = [(400, False)]
    run = command("scope", REQUEST).json["run"]
    approved = command("approve", run)
    assert "Sprint is required" in approved.stderr and approved.json["tickets"][0]["approved_by"]
    command("approve", run)
    assert len(jira.issues) == 1


def test_a_shallow_checkout_can_deliver(crew, bare, repo, tmp_path):
    repo.git("clone", "-q", "--depth=1", f"file://{tmp_path}/origin.git", str(tmp_path / "shallow"))
    done = deliver("--repo", tmp_path / "shallow", **LIVE).json
    assert (done["status"], bare("rev-parse", done["branch"])) == ("shipped", done["commit"])


def test_unfinished_edits_and_a_moved_base_both_survive_a_revision(crew, repo):
    run = deliver().json["run"]
    crew.script(dev=edits({"path": "half.txt", "content": "half\n"}, unfinished=True))
    assert command("revise", run, "More", DEV_MAX_ROUNDS="1").json["status"] == "gave_up"
    repo.commit({"other": "work\n"})
    crew.script(dev=edits(CAST))
    done = command("build", run).json
    changed = repo.git("-C", done["workspace"], "diff", "--name-only", "main")
    assert (done["status"], changed.split()) == ("dry_run", ["calc.py", "half.txt"])
