import json

from codejury.workers import strangers, webhooks

from fakes.desk import module
from fakes.forge import SECRET


def test_past_the_allowance_only_writers_comments_are_queued(fake_forge, repo, office, monkeypatch):
    monkeypatch.setattr(strangers, "UNCHECKED_PER_HOUR", 1)
    forge = fake_forge
    repo.commit({"a.txt": "Old.\n"})
    repo.git("switch", "-qc", "topic")
    repo.commit({"new.txt": "New.\n"})
    forge.adopt(repo)
    pull = forge.open_pull("topic")

    def deliver(event):
        headers, body = forge.webhook(event)
        headers = {name.lower(): value for name, value in headers.items()}
        return office.do(webhooks.receive, forge.kind, headers, body, json.loads(body)).status

    def comment(author):
        return deliver(forge.comment_event(forge.write(pull, author, "/codejury review")))

    assert [comment("guest"), comment("guest")] == ["queued", "ignored"]
    assert [comment("dev"), deliver(forge.push_event(pull))] == ["queued", "queued"]
    monkeypatch.setattr(strangers, "open_host", None)
    assert comment("guest") == "ignored"


def test_a_queued_job_logs_what_the_host_refused(hub, office, monkeypatch):
    monkeypatch.setenv("GITHUB_WEBHOOK_SECRET", SECRET)
    name, payload = hub.forge.push_event(hub.open({"new.py": module("")}))
    hub.forge.fail("POST", "/statuses/", 403, "Resource not accessible")
    headers, body = {"x-github-event": name}, json.dumps(payload).encode()
    run = office.do(webhooks.receive, "github", headers, body, payload).run
    office.work()
    assert office.notices(run).count("The commit status could not be set") == 1
