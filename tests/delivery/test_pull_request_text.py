"""What every role is told of the project, and what the pull request then says."""

import asyncio

import pytest

from codejury.app.context import open_context
from codejury.report.escaping import markdown_text
from codejury.report.references import with_references
from codejury.store.approvals import Approvals

from fakes.crew import FIX, NEW_TEST, NOTHING, SCOPE, TICKET, command, deliver, edits, objection
from fakes.prover import ruling

CAST = {"path": "calc.py", "old": "return a + b", "new": "return int(a) + int(b)"}
CONVENTIONS = {
    "AGENTS.md": "Prefer okapis.\n",
    ".github/CONTRIBUTING.md": "Welcome, and thank you.\n\n"
    + "".join(f"Our history, part {n}, is a long one.\n\n" for n in range(300))
    + "You must add tests in the zebra style.\n",
    ".github/pull_request_template.md": "<!-- Be brief. -->\n## What\n\n- [ ] Add a yak entry\n",
    "changelog.d/12.change.md": "Llamas are faster.\n",
}


def test_every_role_gets_the_conventions_and_the_template_is_filled_in(crew, repo):
    repo.commit(CONVENTIONS)
    filled = "<!-- Be brief. -->\n## What\nIt adds. cc @everyone\n\n- [x] Add a yak entry"
    crew.script(qa=NOTHING | {"summary": "It adds.", "template": filled})
    body = deliver().json["pull_request"]["body"]
    for role in ("pm", "planner", "dev", "qa", "jury"):
        told = crew.to(role)[0].text
        assert all(word in told for word in ("okapis", "zebra", "yak", "changelog.d/")), role
        assert "part 200" not in told
    assert body.startswith("## What\n\nIt adds. cc @\u200beveryone\n\n- [ ] Add a yak entry\n")


def test_qas_warning_goes_back_once_and_no_retry_remark_describes_the_change(crew, repo):
    warning = {"findings": [objection("WARNING")["findings"][0] | {"confidence": 0.5}]}
    crew.script(
        dev=[edits(FIX), edits(CAST, summary="Apply the change with a unique quote")],
        qa=warning | {"summary": "Numbers are cast and added."},
    )
    done = deliver().json
    assert len(crew.to("dev")) == 2 and "Strings are joined" in crew.to("dev")[1].text
    message = repo.git("-C", done["workspace"], "log", "--format=%B", "main..")
    assert message == "Make add add\n\nNumbers are cast and added."
    assert done["pull_request"]["body"].startswith("Numbers are cast and added.")
    assert not any("unique quote" in request.text for request in crew.to("jury"))


def test_the_users_references_answers_and_assumptions_reach_the_pull_request(crew):
    crew.script(
        pm=[{"questions": ["Floats too?"]}, SCOPE | {"assumptions": ["No overflow"]}],
        dev=edits(FIX, summary="As in #3107. Closes #9, @bob."),
    )
    asked = deliver(request="Fix add, see #3107 and https://example.com/a_b for @ann").json
    body = command("revise", asked["run"], "Only whole numbers").json["pull_request"]["body"]
    assert "see #3107 and https://example.com/a_b for @ann" in body
    assert "As in #3107. Closes #\u200b9, @\u200bbob." in body
    assert all(text in body for text in ("Floats too?", "Only whole numbers", "No overflow"))
    assert all(text in crew.to("dev")[0].text for text in ("Only whole numbers", "No overflow"))


@pytest.mark.parametrize("forged", ["#310", "#31077", "https://example.com.evil.test", "@ann"])
def test_a_model_cannot_stretch_a_reference_that_the_user_wrote(forged):
    escaped = markdown_text(f"See {forged} now")
    assert with_references(escaped, "#3107 https://example.com @ann") == escaped


def test_a_declined_ticket_stays_on_the_record_and_reaches_no_model(crew, repo):
    crew.script(pm={"tickets": [TICKET, {"title": "Rename double", "acceptance": ["It is twice"]}]})
    run = command("deliver", "Fix add, and rename double").json["run"]
    command("deny", "TASK-102")
    (waiting,) = command("approve").json["approvals"]
    assert [ticket["key"] for ticket in waiting["payload"]] == ["TASK-101"]

    done = command("approve", run).json
    assert [bool(ticket["declined_by"]) for ticket in done["tickets"]] == [False, True]
    assert not any("rename double" in request.text.lower() for request in crew.requests[1:])
    assert "## Declined, and not built\n\n- Rename double" in done["pull_request"]["body"]
    with asyncio.run(open_context(repo.root)) as context:
        record = {
            (a.status, *(t["key"] for t in a.payload))
            for a in Approvals(context.db).list(status=None)
        }
    assert {("denied", "TASK-102"), ("approved", "TASK-101")} < record
    assert ("approved", "TASK-101", "TASK-102") not in record


def test_a_warning_about_what_was_asked_for_is_listed_and_not_sent_back(crew):
    [warning] = objection("WARNING")["findings"]
    crew.script(jury={"findings": [warning | {"testable": True}]})
    crew.script_prover(ruling("intended", quote="add() subtracts its arguments"))
    done = deliver().json
    assert len(crew.to("dev")) == 1 and "Strings are joined" in done["pull_request"]["body"]


def test_a_template_that_is_all_comment_is_not_filled_in(crew, repo):
    repo.commit({".github/pull_request_template.md": "<!--\nThank you!\n-->\n"})
    deliver()
    assert "filled in" not in crew.to("qa")[0].text


def test_the_planner_is_given_only_the_name_of_a_document(crew, repo):
    repo.commit({"GUIDE.md": "Sums of okapis.\n"})
    crew.script(pm={"tickets": [TICKET | {"targets": ["calc.py::add", "GUIDE.md"]}]})
    deliver()
    told = crew.to("planner")[0].text
    assert "return a - b" in told and "GUIDE.md" in told and "okapis" not in told


def test_qa_may_speak_of_errors_in_its_checks_but_may_not_refuse(crew):
    crew.script(qa='I cannot review this change.\n{"findings": []}')
    failed = deliver().json
    assert failed["review"]["outcome"] == "inconclusive"
    crew.script(qa=NOTHING | {"checks": ["It raises an error on line 2"], "summary": "Fix a bug."})
    assert command("build", failed["run"]).json["pull_request"]["body"].startswith("Fix a bug.")


BOXES = {
    "I have added tests that prove my fix is effective": "x",
    "New and existing unit tests pass locally with my changes": "x",
    "Documentation is changed or added": "x",
    "Added a changelog entry": " ",
    "Lint passes": " ",
    "No docs are needed": " ",
    "Tests pass on Windows": " ",
    "I have read the code of conduct": " ",
}


def test_a_box_stays_ticked_only_where_our_own_evidence_shows_it(tested, repo):
    repo.commit({"pull_request_template.md": "".join(f"- [ ] {box}\n" for box in BOXES)})
    ticked = "".join(f"- [x] {box}\n" for box in BOXES)
    tested.script(
        dev=edits(FIX, NEW_TEST, {"path": "README.md", "content": "It adds.\n"}),
        qa=NOTHING | {"summary": "It adds.", "template": ticked},
    )
    body = deliver().json["pull_request"]["body"]
    assert body.startswith("".join(f"- [{mark}] {box}\n" for box, mark in BOXES.items()))


def test_a_test_file_that_cannot_load_on_the_base_is_called_weak_evidence(tested):
    new = {"path": "calc.py", "append": "\n\ndef zero():\n    return 0\n"}
    test = "from calc import zero\n\n\ndef test_zero():\n    assert zero\n"
    tested.script(dev=edits(new, {"path": "test_zero.py", "content": test}))
    said = deliver().json["new_test"]
    assert said.startswith("No single test is shown to fail") and "ImportError" in said


def test_several_tickets_get_one_subject_and_a_commit_that_closes_only_what_was_named(crew, repo):
    summary = "Numbers are added, as they always should have been. " * 3 + "Fixes #7. Closes #9."
    crew.script(
        pm={"tickets": [TICKET, {"title": "Keep double", "acceptance": ["It is twice"]}]},
        qa=NOTHING | {"subject": "Mend the arithmetic.", "summary": summary},
    )
    done = deliver(request="Fix add. This closes #7").json
    assert done["pull_request"]["title"] == "Mend the arithmetic"
    lines = repo.git("-C", done["workspace"], "log", "--format=%B", "main..").splitlines()
    assert lines[0] == "Mend the arithmetic" and max(map(len, lines)) <= 72
    assert " ".join(lines[2:]) == summary.replace("#9", "issue 9")


@pytest.mark.parametrize("line", ["Fixes #", "Fixes #1", "Resolves: #9"])
def test_a_templates_closing_line_is_neither_left_dead_nor_doubled(crew, repo, forge, line):
    repo.commit({"pull_request_template.md": "Fixes #\n\n## What\n"})
    forge.adopt(repo)
    issue = forge.open_issue("add is wrong", "See calc.py.")
    crew.script(qa=NOTHING | {"template": f"{line}\n\n## What\nIt adds, as #1 asks."})
    body = deliver(request=forge.link(issue)).json["pull_request"]["body"]
    assert body.startswith("## What\n\nIt adds, as #1 asks.\n\nCloses #1\n")


def test_with_no_tests_run_nothing_is_listed_as_checked(crew):
    body = deliver().json["pull_request"]["body"]
    assert "## Checked" not in body and "No test file was added" in body.split("## Not checked")[1]


def commit_of(repo, done):
    return " ".join(repo.git("-C", done["workspace"], "log", "--format=%B", "main..").split())


CLAIMS = [
    "All tests pass.",
    "The existing test suite still\npasses on Python 3.11.",
    "`pytest -q` is green.",
    "I ran the linter.",
    "Ran mypy and ruff.",
    "Verified by hand.",
    "Manually tested with floats.",
    "The change has been reviewed.",
    "This is fully tested.",
    "We've confirmed that it works.",
    "QA approved it.",
    "It passes all checks.",
    "There are no regressions.",
    "\n\nTests: 12 passed.",
    "\n\n```\n3 passed in 0.1s\n```",
    "\n\nReviewed-by: Ann",
]
FACTS = (
    "A new test passes None to add. Signatures are now verified before use. "
    "Verified users may call it. The sign was not checked."
)


@pytest.mark.parametrize("writer", ["dev", "qa"])
def test_a_models_word_on_what_was_checked_is_left_out(crew, repo, writer):
    summary = f"It adds, and all 12 tests pass. {FACTS} {' '.join(CLAIMS)}"
    crew.script(**{writer: (edits(FIX) if writer == "dev" else NOTHING) | {"summary": summary}})
    done = deliver().json
    assert done["pull_request"]["body"].startswith(f"It adds. {FACTS}\n\n## Request")
    assert commit_of(repo, done) == f"Make add add It adds. {FACTS}"


def test_nor_does_it_reach_a_subject_or_a_template(crew, repo):
    template = "## What\n\n## How has this been tested?\n\n- [ ] All tests pass\n\n## Notes\n"
    repo.commit({"pull_request_template.md": template})
    filled = (
        "## What\nIt adds. Reviewed and verified.\n## How has this been tested?\nOn my laptop.\n"
        "- [x] All tests pass\n## Notes\n### CI is green\nNone."
    )
    crew.script(
        pm={"tickets": [TICKET, {"title": "Keep double", "acceptance": ["It is twice"]}]},
        qa=NOTHING | {"subject": "Mend the sum (fully tested)", "template": filled},
    )
    pull = deliver().json["pull_request"]
    assert pull["title"] == "Mend the sum"
    assert pull["body"].startswith(
        "## What\n\nIt adds.\n\n## How has this been tested?\n\n"
        "CodeJury's own results are listed below.\n\n- [ ] All tests pass\n## Notes\n\nNone.\n"
    )


def test_an_issue_that_the_user_only_mentioned_is_not_closed(crew, repo):
    url = "https://example.com/a/b/issues/4"
    closings = ["Fixes #1", "closing issue #1", "#2, #3", "Resolves: a/b#1", "Fixed GH-1"]
    closings += [f"Closes {url}", "fix #3"]
    summary = f"As #1 says. Fixes #1, closing issue #1. Fixes #2, #3. {'. '.join(closings[3:6])}."
    ticket = TICKET | {"title": "Sums: fix #3", "acceptance": ["It will fix #3"]}
    crew.script(pm={"tickets": [ticket]}, dev=edits(FIX, summary=summary))
    done = deliver(request=f"Make add add. See #1, #3 and {url} too. Closes #2").json
    pull = done["pull_request"]
    for text in (f"{pull['title']} {pull['body']}", commit_of(repo, done)):
        assert [closing for closing in closings if closing in text] == []
        assert "As #1 says" in text and "Fixes #2" in text


def test_an_issues_text_closes_no_other_issue(crew, repo, github):
    github.adopt(repo)
    issue = github.open_issue("add is wrong", "That also fixes #8.", author="guest")
    crew.script(dev=edits(FIX, summary="Fixes #1. Also fixes #8."))
    done = deliver(request=github.link(issue)).json
    for text in (done["pull_request"]["body"], commit_of(repo, done)):
        assert "Fixes #1" in text and "fixes #8" not in text
