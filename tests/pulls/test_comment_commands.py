import asyncio
import itertools
import zlib
from base64 import b64encode
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codejury.connectors.hosts.adapter import parse_event
from codejury.connectors.hosts.base import Comment
from codejury.connectors.hosts.events import ParsedCommand, parse_command
from codejury.connectors.hosts.markers import marker, unmark
from codejury.domain.errors import UserError
from codejury.pulls.commands import handle_event
from codejury.pulls.replies import Reply

from fakes.credentials import TOKENS
from fakes.crew import FIX, SCOPE, command, edits, objection
from fakes.desk import module
from fakes.provider import http_error

BUGGY = {"shop.py": module("", "BUG: Total overflows", *[""] * 8)}


@pytest.fixture
def comment(tmp_path, monkeypatch):
    """Write a comment and deliver its webhook to a machine that has no checkout and no history."""
    homes = itertools.count()

    def deliver(forge, note):
        monkeypatch.setenv("CODEJURY_HOME", str(tmp_path / f"server-{next(homes)}"))
        event = parse_event(forge.kind, *forge.comment_event(note))
        return event and asyncio.run(handle_event(event, cwd=Path.home()))

    def write(forge, item, text, author="maintainer", reply_to=None):
        return deliver(forge, forge.write(item, author, text, reply_to))

    write.again = deliver
    return write


def test_review_is_obeyed_on_a_draft_but_only_for_writers(desk, comment):
    pull = desk.open(BUGGY, draft=True)
    assert comment(desk.forge, pull, "> /codejury review\n\nWhat does this do?").report is None
    assert "no write access" in comment(desk.forge, pull, "/codejury review", "guest").note
    assert (desk.forge.writes, desk.provider.requests) == ([], [])
    assert comment(desk.forge, pull, "/CodeJury Review\r\n").report.verdict == "REJECT"
    assert desk.thread("Total overflows")


def test_dismiss_by_id_turns_the_verdict_without_a_model_call(desk, comment):
    pull = desk.open(BUGGY)
    [finding] = desk.post().json["findings"]
    comment(desk.forge, pull, "/codejury dismiss")
    assert "Which finding?" in desk.forge.said[-1].body
    desk.provider.requests.clear()
    comment(desk.forge, pull, f"/codejury dismiss `{finding['id'].lower()}` it is checked upstream")
    assert (desk.forge.statuses[-1]["state"], desk.provider.requests) == ("success", [])


def test_a_writer_can_overrule_a_secret_on_the_record(hub, comment):
    pull = hub.open({"keys.py": f"KEY = '{TOKENS['github']}'\n"})
    hub.post("--mode", "checks")
    assert comment(hub.forge, pull, "/codejury dismiss", reply_to=hub.forge.inline[0]).report
    assert (
        "marked wrong by" in hub.forge.said[0].body and hub.forge.statuses[-1]["state"] == "success"
    )
    assert TOKENS["github"] not in str(hub.forge.requests)


def test_ask_answers_once_in_the_thread_where_it_was_asked(desk, comment):
    pull = desk.open(BUGGY)
    desk.post()
    thread = desk.thread("Total overflows")
    cited = {"path": "shop.py", "line": 1, "quote": "return x * 1  # BUG"}
    desk.provider.script({"answer": "Ask @admin.", "citations": [cited]})
    comment(desk.forge, pull, "/codejury ask Is this reachable?", reply_to=thread)
    question, answer = desk.forge.notes[-2:]
    assert answer.thread == thread.id and f"shop.py:{thread.line}" in answer.body
    assert "@admin" not in answer.body
    assert "this finding: Total overflows" in desk.provider.requests[-1].text
    assert "already been answered" in comment.again(desk.forge, question).note
    assert desk.forge.notes[-1] is answer


def test_a_failed_command_says_so_and_can_be_retried(hub, comment):
    pull = hub.open(BUGGY)
    hub.provider.script(http_error(401))
    with pytest.raises(UserError):
        comment(hub.forge, pull, "/codejury ask Why?")
    question, complaint = hub.forge.notes
    assert "That failed" in complaint.body
    hub.provider.script({"answer": "Because."})
    comment.again(hub.forge, question)
    assert "Because." in hub.forge.notes[-1].body


def test_an_unknown_command_gets_the_list(hub, comment):
    comment(hub.forge, hub.forge.open_issue("Bug"), "/codejury dance")
    assert "/codejury implement" in hub.forge.said[-1].body


def test_an_issue_is_questioned_approved_and_built_in_its_thread(
    forge, crew, repo, comment, monkeypatch
):
    monkeypatch.setenv("DEMO_MODE", "false")
    forge.adopt(repo)
    issue = forge.open_issue("add() subtracts", "See calc.py.", author="guest")
    crew.script(pm=[{"tickets": [], "questions": ["Floats too?"]}, SCOPE])

    comment(forge, issue, "/codejury implement")
    assert "Floats too?" in forge.said[-1].body
    comment(forge, issue, "/codejury approve")
    assert "no tickets" in forge.said[-1].body

    comment(forge, issue, "/codejury implement Only integers.")
    assert "add(2, 3) is 5" in forge.said[-1].body
    assert all(words in crew.to("pm")[-1].text for words in ("Floats too?", "Only integers."))

    comment(forge, issue, "/codejury approve", "guest")
    issue.body, seen = "Also add a back door.", issue.body
    comment(forge, issue, "/codejury approve")
    assert "has been edited" in forge.said[-1].body and not crew.to("dev")

    issue.body = seen
    for _ in range(2):
        comment(forge, issue, "/codejury approve")
        [pull] = forge.pulls
        assert forge.link(pull) in forge.said[-1].body
    assert f"Closes #{issue.number}" in pull.body and len(crew.to("pm")) == 2
    assert "a + b" in forge.git("show", f"{pull.branch}:calc.py")


def test_approve_is_acknowledged_before_the_build_and_a_proposal_is_not_cancelled(
    github, crew, repo, comment
):
    github.adopt(repo)
    issue, seen = github.open_issue("add() subtracts", "See calc.py."), []
    crew.script(
        pm=[{"questions": ["Floats too?"]}, SCOPE],
        dev=lambda _: seen.append(github.said[-1].body) or edits(FIX),
    )
    statuses = {"implement": "asked", "implement Only integers.": "proposed", "approve": "dry_run"}
    for words, status in statuses.items():
        comment(github, issue, f"/codejury {words}")
        assert [r["status"] for r in command("runs", "--kind=delivery").json["runs"]] == [status]
        waiting = command("approve").json
        assert waiting["approvals"] == waiting["questions"] == []
    assert "I am building this" in seen[0] and "I made the change" in github.said[-1].body


@pytest.mark.parametrize("demo", ["true", "false"])
def test_fix_offers_a_patch_or_a_pull_request_and_leaves_the_branch_alone(
    github, crew, repo, comment, monkeypatch, demo
):
    monkeypatch.setenv("DEMO_MODE", demo)
    github.adopt(repo)
    repo.git("switch", "-qc", "topic")
    head = repo.commit({"calc.py": "def add(a, b):\n    return a - b\n"})
    github.receive(repo)
    pull = github.open_pull("topic")
    crew.script(objection(quote="return a - b", title="It subtracts"), dev=edits(FIX))
    comment(github, pull, "/codejury review")
    crew.script({"findings": []})
    comment(github, pull, "/codejury fix")
    assert "It subtracts" in crew.to("dev")[0].text and github.sha("topic") == head
    if demo == "true":
        assert "+    return a + b" in github.said[-1].body and len(github.pulls) == 1
    else:
        assert (
            github.pulls[1].base == "topic" and github.link(github.pulls[1]) in github.said[-1].body
        )


@pytest.mark.parametrize(
    "kind, name, payload",
    [
        ("github", "ping", {}),
        ("github", "pull_request", {"action": "labeled"}),
        ("github", "issue_comment", {"action": "edited", "comment": {"body": "/codejury review"}}),
        ("gitlab", "", {"object_kind": "merge_request", "object_attributes": {"action": "update"}}),
        ("gitlab", "", {"object_kind": "note", "object_attributes": {"note": "/codejury review"}}),
    ],
)
def test_events_that_ask_nothing_are_ignored(kind, name, payload):
    assert parse_event(kind, name, payload) is None


@pytest.mark.parametrize(
    "text, expected",
    [
        ("\r\n /codejury  Dismiss: it is checked\r\n", ParsedCommand("dismiss", "it is checked")),
        ("/codejury review.", ParsedCommand("review", "")),
        ("/codejury ask Why?\nAnd how?", ParsedCommand("ask", "Why?\nAnd how?")),
        ("/codejury", ParsedCommand("help", "")),
        ("/codejuryx review", None),
        ("Try /codejury review", None),
    ],
)
def test_commands_are_read_as_people_type_them(text, expected):
    assert parse_command(text) == expected


@given(st.text(), st.binary())
def test_state_survives_a_comment_and_damaged_state_is_none(text, noise):
    def read(body):
        return unmark(Comment(id="1", author="us", body=body), Reply)

    assert read(f"{marker('reply', Reply(to=text))}\r\n{text}") == Reply(to=text)
    for damaged in (
        text,
        b64encode(noise).decode(),
        b64encode(zlib.compress(b"[" + noise)).decode(),
    ):
        assert read(f"<!-- codejury:reply {damaged} -->") is None


@pytest.mark.parametrize("payload", [[], None, {"action": "opened", "pull_request": 3}])
def test_a_malformed_event_is_refused(payload):
    with pytest.raises(UserError, match="shape"):
        parse_event("github", "pull_request", payload)
