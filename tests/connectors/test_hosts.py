import asyncio
import os
import subprocess
import time

import pytest

from codejury.connectors.hosts.adapter import parse_event
from codejury.connectors.hosts.base import InlineComment, Topic, thread_of
from codejury.connectors.hosts.events import HostEvent
from codejury.connectors.http import ServiceError

from fakes.calling import call
from fakes.forge import PROJECT, TOKEN


def propose(title="Title", **fields):
    fields = {"branch": "topic", "base": "main", "title": title, "body": "Body"} | fields
    return lambda host: host.propose(**fields)


def test_a_branch_gets_one_pull_request_however_often_it_is_proposed(forge, topic):
    forge.adopt(topic)
    first = call(forge, propose(draft=True))
    assert first.draft
    second = call(forge, propose("Better", body="x" * (forge.max_body + 1)))
    assert (second.number, len(forge.pulls), forge.pulls[0].title) == (first.number, 1, "Better")
    assert forge.pulls[0].body.endswith("size limit.)")
    assert [pull.number for pull in call(forge, lambda host: host.open_pulls())] == [first.number]
    forge.pulls[0].state = "merged"
    assert call(forge, lambda host: host.pull(first.number)).state == "merged"


@pytest.mark.parametrize("status, effective", [(502, True), (0, True), (502, False)])
def test_a_post_that_may_have_landed_is_looked_for_before_it_is_resent(
    fake_forge, topic, status, effective
):
    fake_forge.adopt(topic)
    pull = fake_forge.open_pull("topic")
    fake_forge.write(pull, "dev", "Hello")
    fake_forge.fail("POST", "", status, effective=effective)
    comment = call(fake_forge, lambda host: host.say(Topic("pull", pull.number), "Hello"))
    assert [note.body for note in fake_forge.said] == [comment.body] == ["Hello"]


def test_a_plan_without_drafts_gets_the_word_in_the_title(github, topic):
    github.adopt(topic)
    github.fail("POST", "/pulls", 422, "Draft pull requests are not supported in this repository.")
    assert call(github, propose(draft=True)).title == "Draft: Title"


def test_lists_are_read_to_their_last_page(forge):
    forge.page_size = 2
    for n in range(5):
        forge.open_issue(f"Bug {n}", labels=("agent",))
    forge.open_issue("Unlabelled")
    found = call(forge, lambda host: host.labelled_issues("agent"))
    assert [issue.title for issue in found] == [f"Bug {n}" for n in range(5)]


def test_a_rate_limit_is_waited_out_but_a_missing_permission_is_not(github):
    issue = github.open_issue("Bug")
    github.fail("POST", "", 403, "You have exceeded a secondary rate limit", retry_after=1)
    started = time.monotonic()
    call(github, lambda host: host.say(Topic("issue", issue.number), "Hello"))
    assert time.monotonic() - started >= 1
    github.writers.clear()
    github.requests.clear()
    with pytest.raises(ServiceError, match="not accessible"):
        call(github, lambda host: host.say(Topic("issue", issue.number), "Again"))
    assert (len(github.notes), len(github.requests)) == (1, 1)


def test_a_rate_limit_that_lasts_says_when_to_come_back(github):
    reset = int(time.time()) + 1800
    github.fail("GET", "", 403, "Limit", x_ratelimit_remaining=0, x_ratelimit_reset=reset)
    with pytest.raises(ServiceError, match="Try again in 30 min"):
        call(github, lambda host: host.project())


def test_writes_are_spaced(github):
    topic = Topic("issue", github.open_issue("Bug").number)

    async def chatter(host):
        started = time.monotonic()
        await asyncio.gather(*(host.say(topic, str(n)) for n in range(3)))
        return time.monotonic() - started

    assert call(github, chatter, write_interval=0.2) >= 0.39


def test_a_private_project_without_a_token_names_the_variable(fake_forge):
    with pytest.raises(ServiceError, match=f"{fake_forge.kind.upper()}_TOKEN"):
        call(fake_forge, lambda host: host.project(), token=None)


def test_the_token_of_gh_is_used_when_none_is_set(github, tmp_path, monkeypatch):
    gh = tmp_path / "tools" / "gh"
    gh.parent.mkdir()
    gh.write_text(f'#!/bin/sh\n[ "$1 $2" = "auth token" ] && echo {TOKEN}\n')
    gh.chmod(0o755)
    monkeypatch.setenv("PATH", str(gh.parent))
    assert call(github, lambda host: host.me(), token=None) == "jury"


def test_a_redirect_to_another_origin_is_not_followed(github, gitlab):
    github.fail("GET", "", 301, location=f"{gitlab.url}/api/v4/user")
    with pytest.raises(ServiceError, match="301"):
        call(github, lambda host: host.project())
    assert not gitlab.requests


def test_a_renamed_repository_is_followed(github):
    github.fail("GET", "/issues/9", 301, location=f"{github.url}/api/v3/repos/{PROJECT}/issues/1")
    github.open_issue("Moved")
    assert call(github, lambda host: host.issue(9)).title == "Moved"


def test_an_apps_token_is_named_by_graphql_or_else_by_the_setting(github):
    github.login = "our-app[bot]"
    github.writers.add(github.login)
    assert call(github, lambda host: host.me()) == "our-app[bot]"
    elsewhere = {"graphql_url": f"{github.url}/nothing"}
    assert call(github, lambda host: host.me(), **elsewhere) == "github-actions[bot]"
    assert call(github, lambda host: host.me(), login="x[bot]", **elsewhere) == "x[bot]"


def test_push_rights_are_known_before_pushing(forge):
    assert call(forge, lambda host: host.project()).can_push is True
    forge.writers.remove("jury")
    assert call(forge, lambda host: host.project()).can_push is False


def test_only_the_exact_name_of_a_writer_can_write(fake_forge, topic):
    fake_forge.adopt(topic)
    pull = fake_forge.open_pull("topic")
    for name in ("maintainer", "maintain", "guest"):
        fake_forge.write(pull, name, "Hello")

    async def ask(host):
        return [await host.can_write(c.author) for c in await host.comments(Topic("pull", 1))]

    assert call(fake_forge, ask) == [True, False, False]


def test_git_pushes_with_the_token_in_its_environment(fake_forge, topic):
    push = ["git", "push", "-q", fake_forge.clone_url, "topic"]
    env = os.environ | {"GIT_TERMINAL_PROMPT": "0"}
    assert subprocess.run(push, env=env, capture_output=True).returncode != 0
    subprocess.run(push, env=env | call(fake_forge, lambda host: host.git_env()), check=True)
    assert fake_forge.sha("topic") == topic.git("rev-parse", "HEAD")


def test_one_bad_place_does_not_lose_the_other_comments(forge, topic):
    forge.adopt(topic)
    number = forge.open_pull("topic").number
    added, unchanged, outside = (
        InlineComment(path="a.txt", old_path="a.txt", first=n, last=n, old_line=old, body=str(n))
        for n, old in ((5, None), (31, 31), (18, 18))
    )

    async def review(host):
        comments = [added, outside, unchanged]
        return await host.post_review(await host.pull(number), "Body", comments, blocking=False)

    assert call(forge, review) == [outside]
    assert [note.line for note in forge.inline] == [5, 31]


def set_status(number, verdict):
    async def action(host):
        pull = await host.pull(number)
        await host.set_status(pull, verdict, "x" * 300, pull.url)

    return action


def test_ci_status_names_failed_jobs_and_ignores_our_own(fake_forge, topic):
    fake_forge.adopt(topic)
    call(fake_forge, set_status(fake_forge.open_pull("topic").number, "REJECT"))
    for jobs, expected in [
        ({}, "none"),
        ({"a": "success", "b": "skipped"}, "passing"),
        ({"a": "skipped"}, "none"),
        ({"a": "success", "b": "cancelled"}, "none"),
        ({"a": "pending", "b": "cancelled"}, "pending"),
        ({"a": "pending", "b": "failure"}, "failing"),
    ]:
        fake_forge.jobs[fake_forge.sha("topic")] = jobs
        status = call(fake_forge, lambda host: host.ci_status("topic"))
        assert status.state == expected
    assert [job.name for job in status.failed] == ["b"]


@pytest.mark.parametrize("conclusion", ["stale", "action_required", "one of next year"])
def test_a_check_that_did_not_pass_is_no_pass(github, topic, conclusion):
    github.adopt(topic)
    github.jobs[github.sha("main")] = {"a": "success", "b": conclusion}
    assert call(github, lambda host: host.ci_status("main")).state == "none"


def test_a_status_joins_the_pipeline_that_gates_the_merge_request(gitlab, topic):
    topic.git("switch", "-qc", "merged", "main")
    topic.git("merge", "-q", "--no-ff", "-m", "Merge", "topic")
    gitlab.adopt(topic)
    number = gitlab.open_pull("topic").number
    for branch, ref, expected in [
        ("topic", "refs/merge-requests/1/head", ("topic", 5)),
        ("merged", "refs/merge-requests/1/merge", ("merged", 5)),
        ("main", "topic", ("topic", None)),  # that of an earlier push
    ]:
        gitlab.pipelines[number] = {"id": 5, "project_id": 7, "sha": gitlab.sha(branch), "ref": ref}
        call(gitlab, set_status(number, "REJECT"))
        status = gitlab.statuses[-1]
        assert (status["sha"], status.get("pipeline_id")) == (gitlab.sha(expected[0]), expected[1])


def heard(forge, event):
    found = parse_event(forge.kind, *event)
    return [found] if isinstance(found, HostEvent) else found and call(forge, found.events)


def test_a_failed_job_leads_to_its_pull_request_and_the_end_of_its_log(forge, topic):
    forge.adopt(topic)
    pull = forge.open_pull("topic")
    log = "passed\n" * 50_000 + "10%\r100%\r\n\x1b[31mFAILED\x1b[0m test_sum\n"
    [event] = heard(forge, forge.fail_ci(pull, log))
    assert (event.topic.number, event.failed_commit) == (pull.number, forge.sha("topic"))
    [job] = call(forge, lambda host: host.ci_status(event.failed_commit)).failed
    text = call(forge, lambda host: host.job_log(job))
    assert text.endswith("passed\n100%\nFAILED test_sum") and len(text) < 70_000
    forge.logs.clear()  # it has expired
    assert call(forge, lambda host: host.job_log(job)) == job.summary


def test_what_people_say_on_a_pull_request_is_heard_and_read_in_order(forge, topic):
    forge.adopt(topic)
    pull = forge.open_pull("topic")
    ours = forge.write(pull, "jury", "<!-- codejury:finding x -->", path="a.txt", line=5)
    body = forge.review(pull, "dev", "Please rename it.")
    reply = forge.write(pull, "dev", "Why?", ours)
    bot = forge.write(pull, "coverage[bot]", "93%")
    comments = call(forge, lambda host: host.comments(Topic("pull", pull.number)))
    assert [c.body for c in comments] == [n.body for n in (ours, body, reply, bot)]
    assert [c.by_bot for c in comments] == [False, False, False, True]
    assert thread_of(comments[2], comments) == [comments[0], comments[2]]
    for note, comment in ((body, comments[1]), (reply, comments[2])):
        assert [event.comment for event in heard(forge, forge.comment_event(note))] == [comment.id]
    chat = forge.write(forge.open_issue("Bug"), "dev", "Me too.")
    assert heard(forge, forge.comment_event(chat))  # it may answer the PM
    assert not any(heard(forge, forge.comment_event(note)) for note in (ours, bot))


def test_a_reply_that_lacks_a_field_is_named_as_the_hosts_fault(forge):
    forge.fail("GET", "/(pulls|merge_requests)/1$", 200, {"message": "Hello"})
    with pytest.raises(ServiceError, match=r"has no '(number|iid)'"):
        call(forge, lambda host: host.pull(1))


@pytest.mark.parametrize(
    "reply", [None, 7, [], [7], {"number": 1, "iid": 1, "title": 7}, {"number": [], "iid": []}]
)
def test_a_reply_of_another_type_is_named_as_the_hosts_fault(fake_forge, reply):
    fake_forge.fail("GET", "", 200, reply, times=9)
    for action in (lambda host: host.pull(1), lambda host: host.ci_status("main")):
        with pytest.raises(ServiceError, match="Check the API's address"):
            call(fake_forge, action)
