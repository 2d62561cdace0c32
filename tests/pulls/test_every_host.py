"""What holds on every host, driven by its own events. Gitea is the real server."""

import asyncio
import os
from pathlib import Path

from codejury.app.context import open_context
from codejury.connectors.hosts.adapter import parse_event
from codejury.connectors.hosts.base import Address, Topic, thread_of
from codejury.connectors.hosts.locating import events_of, open_host
from codejury.connectors.hosts.markers import marker, unmark

from fakes.crew import deliver
from fakes.desk import module
from fakes.forge import HOSTS, SECRET

OVERFLOW, ROUNDING, NAMING = "BUG: Total overflows", "BUG: Cents get rounded", "MEH: Vague naming"


def shop(**marks):
    return {"shop.py": module(*(marks.get(f"f{n}", "") for n in range(10)))}


def blocking(handled):
    [report] = [each.report for each in handled]
    return sorted(f.title for f in report.findings if f.status == "blocking")


def on_host(forge, action):
    """`action` is given the connected host and the context."""

    async def run():
        with await open_context(Path.home()) as context:
            address = Address(forge.kind, forge.project_name)
            async with open_host(address, context.settings.hosts, os.environ) as host:
                return await action(host, context)

    return asyncio.run(run())


def test_a_pull_request_is_opened_pushed_to_force_pushed_dismissed_and_fixed(any_desk):
    desk, forge, repo = any_desk, any_desk.forge, any_desk.repo
    forge.page_size = 2
    marks = {"f1": OVERFLOW, "f4": ROUNDING, "f7": NAMING}
    both = ["Cents get rounded", "Total overflows"]
    pull = desk.open(shop(**marks))
    assert blocking(desk.hear(forge.push_event(pull))) == both
    assert (len(forge.inline), len(forge.said)) == (3, 1)
    line = desk.thread("Total overflows").line
    assert shop(**marks)["shop.py"].split("\n")[line - 1].endswith(OVERFLOW)

    desk.push({"notes.py": "SIZE = 1\n"})
    assert blocking(desk.hear(forge.push_event(pull))) == both
    assert desk.provider.requests

    repo.git("reset", "-q", "--soft", "main")
    repo.commit({}, "Squashed")
    desk.push()
    assert (blocking(desk.hear(forge.push_event(pull))), desk.provider.requests) == (both, [])

    forged = forge.write(pull, "guest", "/codejury dismiss", desk.thread("Total overflows"))
    assert "no write access" in desk.hear(forge.comment_event(forged))[0].note
    command = forge.write(pull, "maintainer", "/codejury dismiss", desk.thread("Cents get rounded"))
    assert blocking(desk.hear(forge.comment_event(command))) == ["Total overflows"]
    assert desk.provider.requests == []
    dismissed = desk.thread("Cents get rounded")
    assert "Dismissed" in dismissed.body and dismissed.resolved == forge.resolves

    desk.push(shop(**marks | {"f1": ""}))
    assert desk.hear(forge.push_event(pull))[0].report.verdict == "ACCEPT"
    fixed = desk.thread("Total overflows")
    assert "Fixed as of" in fixed.body and fixed.resolved == forge.resolves
    assert not desk.thread("Vague naming").resolved
    assert (len(forge.inline), len(forge.said)) == (3, 1)
    assert "ACCEPT" in desk.summary.body and "Overruled" in desk.summary.body
    last = {status["sha"]: status["state"].lower()[:4] for status in forge.statuses}
    assert last.pop(forge.sha("topic")) == "succ" and set(last.values()) == {"fail"}


def test_a_thread_is_read_and_answered_and_only_our_own_state_counts(any_desk):
    desk, forge = any_desk, any_desk.forge
    pull = desk.open(shop(f1=OVERFLOW))
    assert desk.post().code == 1
    summary = desk.summary
    forge.write(pull, "dev", summary.body.replace("REJECT", "Forged"))
    question = forge.write(pull, "dev", "Why is that?", desk.thread("Total overflows"))
    failure = forge.fail_ci(pull, "FAILED test_sum")

    async def converse(host, context):
        async def heard(event):
            found = parse_event(forge.kind, *event)
            return await events_of(found, context.settings.hosts, context.env)

        topic = Topic("pull", pull.number)
        [event] = await heard(forge.comment_event(question))
        [asked] = [c for c in await host.comments(topic) if c.id == event.comment]
        assert await host.can_write(asked.author) and not asked.by_bot
        # As much state as a summary may hold, in text that doesn't compress.
        state = [os.urandom(host.max_body // 3 // 2).hex()]
        reply = await host.say(topic, f"{marker('reply', state)}\n\nBecause.", asked.thread)
        finding, _, answer = thread_of(asked, await host.comments(topic))
        assert (answer.id, answer.author) == (reply.id, await host.me())
        assert unmark(answer, list[str]) == state
        assert (finding.path, finding.inline) == ("shop.py", True)
        assert finding.url.startswith(forge.link(pull))

        [job] = (await host.ci_status(forge.sha("topic"))).failed
        assert "FAILED test_sum" in await host.job_log(job)
        if forge.kind != "bitbucket_dc":  # which has no webhook for it
            [event] = await heard(failure)
            assert (event.topic, event.failed_commit) == (topic, forge.sha("topic"))

    on_host(forge, converse)
    desk.push(shop())
    assert desk.post().code == 0
    assert desk.summary.id == summary.id and "ACCEPT" in desk.summary.body


def test_a_delivery_opens_one_pull_request(any_forge, crew, repo):
    any_forge.adopt(repo)
    delivered = deliver(DEMO_MODE="false")
    [pull] = any_forge.pulls
    assert delivered.json["pr_url"] == any_forge.link(pull)
    assert "a + b" in any_forge.git("show", f"{pull.branch}:calc.py")

    async def propose_again(host, context):
        body = "x" * (host.max_description + 2000)
        again = await host.propose(branch=pull.branch, base="main", title="Better", body=body)
        assert [each.number for each in await host.open_pulls()] == [again.number]
        await host.set_status(await host.pull(again.number), None, "Skipped", again.url)
        assert (await host.ci_status(pull.branch)).state == "none"

    on_host(any_forge, propose_again)
    [pull] = any_forge.pulls
    assert pull.title == "Better" and pull.body.endswith("size limit.)")


def test_only_a_signed_webhook_is_queued_and_only_once(site, repo, request):
    repo.git("switch", "-qc", "topic")
    repo.commit({"new.py": "SIZE = 1\n"})
    for kind in HOSTS:
        forge = request.getfixturevalue(kind)
        forge.receive(repo)
        note = forge.write(forge.open_pull("topic"), "guest", "/codejury help")
        headers, body = forge.webhook(forge.comment_event(note))
        headers = {name: value for name, value in headers.items() if name != "Host"}
        answers = []
        for secret in ("another secret", SECRET, SECRET):
            setting = {f"{kind.upper()}_WEBHOOK_SECRET": secret}
            site.admin.patch("/api/settings", json=setting).raise_for_status()
            reply = site.stranger.post(f"/api/webhooks/{kind}", content=body, headers=headers)
            answers.append(reply.json()["status"] if reply.is_success else reply.status_code)
        assert answers == [401, "queued", "duplicate"], kind
