import asyncio
import json

import pytest

from codejury.app.context import open_context
from codejury.store.hooked_projects import HookedProjects
from codejury.store.jobs import Jobs
from codejury.workers import jobs, webhooks, worker
from codejury.workers.catching_up import catch_up_when_due

from fakes.desk import module
from fakes.forge import SECRET
from fakes.workers import until


@pytest.fixture
def server(hub, db_url, monkeypatch, tmp_path):
    """A function that lets the interval pass, looks, and gives the pull requests it queued."""
    monkeypatch.setenv("GITHUB_WEBHOOK_SECRET", SECRET)
    monkeypatch.setenv("DATABASE_URL", db_url)

    async def look(webhook=None, *, due=True, take=True):
        with await open_context(tmp_path, project_file=False) as context:
            if webhook:
                name, payload = webhook
                headers, body = {"x-github-event": name}, json.dumps(payload).encode()
                await webhooks.receive(context, "github", headers, body, payload)
            if due:
                context.db.execute("DELETE FROM leases")
            await catch_up_when_due(context)
            queued = Jobs(context.db).undispatched(10)
            numbers = [jobs.order_of(context, job.run).event.topic.number for job in queued]
            for job in queued if take else ():
                Jobs(context.db).withdraw(job.id)
            return numbers

    return lambda *args, **options: asyncio.run(look(*args, **options))


def test_a_push_that_no_webhook_told_of_is_queued_once(hub, server, monkeypatch):
    forge = hub.forge
    hub.repo.git("branch", "old")
    heard = hub.open({"new.py": module("")})
    forge.open_pull("old", "Open since before the webhook")
    assert server() == [] and not forge.requests
    assert server(forge.push_event(heard)) == [heard.number]

    hub.push({"new.py": module("", "")})
    draft = forge.open_pull("topic", draft=True)
    assert server(due=False) == []
    assert (server(), server()) == ([heard.number, draft.number], [])
    draft.draft = False
    forge.fail("GET", "/pulls$", 401, "Bad credentials")
    assert (server(), server()) == ([], [draft.number])

    draft.state = "closed"
    hub.push({"new.py": module("", "", "")})
    with monkeypatch.context() as changed:
        changed.setenv("CATCH_UP_MINUTES", "0")
        assert server() == []
    assert server(forge.push_event(heard), take=False) == server() == [heard.number]
    hub.post()
    assert server() == []


def test_a_worker_keeps_looking_after_a_failure_and_reviews_what_was_missed(
    hub, office, monkeypatch
):
    monkeypatch.setenv("GITHUB_WEBHOOK_SECRET", SECRET)
    monkeypatch.setenv("CATCH_UP_MINUTES", "0.001")
    monkeypatch.setattr(worker, "_CHORE_SECONDS", 0.1)
    forge, hooked = hub.forge, HookedProjects(office.context.db)
    hooked.hear("github", forge.project_name)
    office.do(catch_up_when_due)
    hub.open({"new.py": module("BUG: Wrong sum")})
    forge.fail("GET", "/pulls$", 401, "Bad credentials")
    faults = [RuntimeError("Another chore broke")]

    async def prune(context):
        if faults:
            raise faults.pop()

    monkeypatch.setattr(worker, "prune_when_due", prune)
    office.work(lambda: until(lambda: forge.inline))
    assert ["Wrong sum" in note.body for note in forge.inline] == [True]
