"""What is particular to Gitea, against the real server."""

import pytest

from codejury.connectors.hosts.adapter import parse_event

from fakes.calling import call
from fakes.desk import marked_lines, module
from fakes.gitea import REPO

BUGGY = {"shop.py": module("", "BUG: Total overflows", *[""] * 8)}


def test_a_request_for_changes_stands_until_a_writers_thumbs_down(tea):
    def objections():
        reviews = tea.forge.call("GET", f"{REPO}/pulls/1/reviews")
        return [review["dismissed"] for review in reviews if review["state"] == "REQUEST_CHANGES"]

    tea.open(BUGGY)
    config = "hosts: {request_changes: true}"
    assert (tea.post(config=config).code, objections()) == (1, [False])
    tea.forge.downvote(tea.thread("Total overflows"), "guest")
    assert (tea.post(config=config).code, objections()) == (1, [False])
    tea.forge.downvote(tea.thread("Total overflows"), "maintainer")
    assert (tea.post(config=config).code, objections()) == (0, [True])


def test_an_account_that_may_not_ask_who_writes_obeys_only_those_named(tea):
    tea.forge.allow("jury", "write")
    pull = tea.open(BUGGY)
    tea.post()
    tea.forge.write(pull, "maintainer", "/codejury dismiss", tea.thread("Total overflows"))
    refused = tea.post()
    assert refused.code == 1 and "GITEA_WRITERS" in refused.stderr
    assert tea.post(env={"GITEA_WRITERS": "dev, Maintainer"}).code == 0


def test_a_reply_dismisses_one_of_two_findings_on_a_line(tea):
    def twice(request):
        found = marked_lines(request)["findings"]
        other = {"title": "Unrelated injection risk", "body": "Input reaches a shell unquoted."}
        return {"findings": [*found, *(finding | other for finding in found)]}

    tea.provider.script(twice)
    pull = tea.open(BUGGY)
    tea.post("--mode", "single")
    first, second = [note for note in tea.forge.notes if note.path]
    tea.forge.write(pull, "maintainer", "/codejury dismiss", first)
    findings = tea.post("--mode", "single").json["findings"]
    [standing] = [finding for finding in findings if finding["status"] == "blocking"]
    assert standing["title"] in second.body


def test_a_command_in_a_review_is_heard_and_actions_is_not_taken_for_github(tea):
    pull = tea.open(BUGGY, draft=True)
    job = {"GITEA_ACTIONS": "true", "GITHUB_API_URL": tea.forge.env["GITEA_API_URL"]}
    tea.ci(tea.forge.push_event(pull), env=job)
    assert [status["state"] for status in tea.forge.statuses] == ["pending"]
    command = tea.forge.write(pull, "dev", "/codejury review", path="shop.py", line=1)
    assert tea.ci(tea.forge.comment_event(command), env=job).code == 1
    assert tea.thread("Total overflows")


def test_a_job_of_actions_has_an_event_that_we_read_and_a_log(tea):
    workflow = "on: pull_request\njobs: {tests: {runs-on: linux, steps: [{run: pytest}]}}\n"
    pull = tea.open({".gitea/workflows/ci.yml": workflow})
    context = tea.forge.run_actions_job("collected 1 item\nFAILED test_sum")
    assert parse_event("gitea", context["event_name"], context["event"]).topic.number == pull.number

    async def read_log(host):
        [event] = await parse_event("gitea", *tea.forge.failure_event()).events(host)
        [job] = (await host.ci_status(event.failed_commit)).failed
        return await host.job_log(job)

    # Only an owner may list runs. Anyone else gets what the status says.
    wanted = {"name": "owner", "scopes": ["read:repository"]}
    owners = tea.forge.call("POST", "/users/root/tokens", wanted)["sha1"]
    assert call(tea.forge, read_log, owners) == "collected 1 item\nFAILED test_sum"
    assert call(tea.forge, read_log, tea.forge.env["GITEA_TOKEN"]).startswith("Failing after")


def test_a_pass_hides_no_failure_of_the_same_name_in_another_workflow(tea):
    def state():
        return call(tea.forge, lambda host: host.ci_status(sha), tea.forge.env["GITEA_TOKEN"]).state

    sha = tea.forge.sha(tea.open(BUGGY).branch)
    assert state() == "none"
    tea.forge.report(sha, "CI / tests", "failure", "first.yml")
    tea.forge.report(sha, "CI / tests", "success", "second.yml")
    assert state() == "failing"
    for number in range(50):  # which moves the failure to the second page
        tea.forge.report(sha, f"job {number}", "success")
    assert state() == "failing"
    tea.forge.report(sha, "CI / tests", "success", "first.yml")
    assert state() == "passing"


@pytest.mark.parametrize(
    "remark", ["Failing after 3s", "Has been cancelled", "Cancelled after 3s", "Canceled after 3s"]
)
def test_a_cancelled_job_is_no_failure_in_any_versions_words(remark):
    payload = {
        "repository": {"full_name": "acme/shop"},
        "sha": "a" * 40,
        "context": "CI / tests (pull_request)",
        "state": "failure",
        "description": remark,
        "target_url": "/acme/shop/actions/runs/1/jobs/1",
    }
    assert bool(parse_event("gitea", "status", payload)) == remark.startswith("Failing")


def test_forgejo_tells_of_a_failed_run_and_not_of_a_status():
    run = {"repository": {"full_name": "acme/shop"}, "commit_sha": "a" * 40}
    failed = parse_event("gitea", "action_run_failure", {"action": "failure", "run": run})
    assert (failed.project, failed.commit) == ("acme/shop", "a" * 40)
    assert parse_event("gitea", "action_run_success", {"action": "success", "run": run}) is None
