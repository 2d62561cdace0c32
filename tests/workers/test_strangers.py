import json

from codejury.workers import strangers, webhooks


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
