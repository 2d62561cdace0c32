import random
import re
import subprocess
from contextlib import closing

import pytest

from codejury.connectors.hosts.markers import marker, unmark
from codejury.pulls.state import SummaryState
from codejury.store.database import Database
from codejury.store.runs import Runs

from fakes.desk import marked_lines, module
from fakes.provider import http_error
from support import codejury

OVERFLOW, ROUNDING, NAMING = "BUG: Total overflows", "BUG: Cents get rounded", "MEH: Vague naming"


def shop(**marks):
    return {"shop.py": module(*(marks.get(f"f{n}", "") for n in range(10)))}


def titles(result, status="blocking"):
    return sorted(f["title"] for f in result.json["findings"] if f["status"] == status)


def test_one_pull_request_from_opening_to_its_last_fix(desk):
    forge, repo = desk.forge, desk.repo
    forge.page_size = 2
    if forge.kind == "github":
        forge.use_actions_token()
    marks = {"f1": OVERFLOW, "f4": ROUNDING, "f7": NAMING}
    desk.open(shop(**marks))

    opened = desk.post()
    assert (opened.code, titles(opened)) == (1, ["Cents get rounded", "Total overflows"])
    assert (len(forge.inline), len(forge.said)) == (3, 1)
    thread = desk.thread("Total overflows")
    assert re.search(r"```suggestion\S*\n    return x \* 1 \+ 1\n```", thread.body)
    assert shop(**marks)["shop.py"].split("\n")[thread.line - 1].endswith(OVERFLOW)

    desk.push({"notes.py": "SIZE = 1\n"})
    assert titles(desk.post()) == titles(opened)
    assert desk.provider.requests

    repo.git("switch", "-q", "main")
    repo.commit({"shop.py": "import os\n\n\n" + shop()["shop.py"], "old.py": "x = 1  # BUG: Old\n"})
    repo.git("switch", "-q", "topic")
    repo.git("merge", "-q", "--no-edit", "main")
    desk.push()
    assert (titles(desk.post()), desk.provider.requests) == (titles(opened), [])

    repo.git("reset", "-q", "--soft", "main")
    repo.commit({}, "Squashed")
    desk.push()
    assert (titles(desk.post()), desk.provider.requests) == (titles(opened), [])

    forge.write(desk.pull, "maintainer", "/codejury dismiss", desk.thread("Cents get rounded"))
    assert (titles(desk.post()), desk.provider.requests) == (["Total overflows"], [])
    assert desk.thread("Cents get rounded").resolved

    desk.push({"shop.py": "import os\n\n\n" + shop(**marks | {"f1": ""})["shop.py"]})
    assert desk.post().json["verdict"] == "ACCEPT"
    assert thread.resolved and "Fixed as of" in thread.body
    assert not desk.thread("Vague naming").resolved
    assert (len(forge.inline), len(forge.said)) == (3, 1)
    assert "ACCEPT" in desk.summary.body and "marked wrong by maintainer" in desk.summary.body
    states = [status["state"] for status in forge.statuses]
    assert (len(states), states[-1], len(set(states))) == (6, "success", 2)
    assert forge.statuses[-1]["sha"] == forge.sha("topic")


@pytest.mark.parametrize("writes", [0, 1, 2, 3])
def test_posting_that_dies_at_any_write_is_completed_by_the_next_run(desk, writes):
    desk.open(shop(f1=OVERFLOW, f7=NAMING))
    desk.forge.fail("POST", "", 401, "Bad credentials", skip=writes, times=99)
    for method in ("PUT", "PATCH"):
        desk.forge.fail(method, "", 401, "Bad credentials", times=99)
    first = desk.post("--mode", "single")
    assert titles(first) == ["Total overflows"]
    assert first.code == (1 if len(desk.forge.inline) == 2 else 2)

    desk.forge.recover()
    assert desk.post("--mode", "single").code == 1
    assert desk.thread("Total overflows") and desk.thread("Vague naming") and desk.summary
    assert bool(desk.provider.requests) == (writes == 0)


@pytest.mark.parametrize(("refused", "ending"), [(False, "done"), (True, "failed")])
def test_a_run_is_not_done_until_its_comments_are_posted(hub, monkeypatch, refused, ending):
    def run():
        with closing(Database(f"sqlite:///{hub.home}/codejury.db")) as db:
            return Runs(db).list()[0]

    answer, while_posting = hub.forge.answer, set()

    def watch(request):
        if hub.provider.requests and request.method == "POST":
            while_posting.add(run().status)
        return answer(request)

    hub.open(shop(f1=OVERFLOW))
    monkeypatch.setattr(hub.forge, "answer", watch)
    hub.forge.fail("POST", "/(comments|reviews)$", 401, times=99 * refused)
    hub.post("--mode", "single")
    assert while_posting == {"running"}
    assert (run().status, run().verdict) == (ending, "REJECT")


def test_server_errors_and_rate_limits_neither_lose_nor_double_a_comment(desk):
    desk.open(shop(f1=OVERFLOW, f7=NAMING))
    desk.forge.fail("POST", "/(comments|notes)$", 429, "secondary rate limit", retry_after=0)
    desk.forge.fail("POST", "/(reviews|discussions)$", 502, effective=True)
    assert desk.post().code == 1
    assert (len(desk.forge.inline), len(desk.forge.said)) == (2, 1)


def test_without_post_nothing_is_written_and_the_jury_gets_the_linked_issue(desk):
    issue = desk.forge.open_issue("Totals are off", "Carts over 100 items wrap around.")
    desk.open(shop(f1=OVERFLOW), "Mend totals", f"Uses wide sums, like #99. Fixes #{issue.number}.")
    assert desk.run("review", "--pr", desk.pull.number, "--no-prove").code == 1
    for words in ("Mend totals", "Uses wide sums", "Carts over 100 items"):
        assert words in desk.provider.requests[0].text
    assert desk.forge.writes == []


@pytest.mark.parametrize("checkout", ["none", "behind", "shallow"])
def test_missing_commits_are_fetched_without_touching_the_checkout(hub, checkout, monkeypatch):
    folder = hub.folder / "elsewhere"
    folder.mkdir()
    if checkout != "none":
        depth = ["--depth=1"] if checkout == "shallow" else []
        subprocess.run(["git", "clone", "-q", *depth, hub.forge.bare.as_uri(), folder], check=True)
        subprocess.run(["git", "-C", folder, "remote", "set-url", "origin", hub.forge.clone_url])
    hub.open(shop(f1=OVERFLOW))
    before = {path: path.stat().st_mtime_ns for path in folder.rglob("*")}
    monkeypatch.chdir(folder)
    assert titles(hub.review()) == ["Total overflows"]
    assert {path: path.stat().st_mtime_ns for path in folder.rglob("*")} == before


def test_a_base_that_is_no_longer_a_tip_is_fetched_from_an_old_server(hub, monkeypatch):
    hub.open(shop(f1=OVERFLOW))
    old_tip, sha = hub.forge.sha("main"), hub.forge.sha
    hub.repo.git("switch", "-q", "main")
    hub.push({"later.py": "x = 1\n"})
    monkeypatch.setattr(hub.forge, "sha", lambda ref: old_tip if ref == "main" else sha(ref))
    monkeypatch.chdir(hub.folder)
    hub.repo.git("config", "--global", "protocol.version", "0")
    assert titles(hub.review()) == ["Total overflows"]


def test_five_minor_comments_go_inline_and_later_pushes_add_none(desk):
    words = ["Apples", "Bolts", "Coins", "Doors", "Eggs", "Forks", "Gates"]
    marks = {f"f{n}": f"MEH: {word}" for n, word in enumerate(words)}
    desk.open(shop(**marks))
    desk.post()
    assert len(desk.forge.inline) == 5
    assert "About Gates." in desk.summary.body and "About Apples." not in desk.summary.body

    desk.push(shop(**marks, f7="NIT: Hats", f8="MEH: Ink", f9=OVERFLOW))
    for _ in range(2):
        desk.post()
        assert len(desk.forge.inline) == 6 and desk.thread("Total overflows")
        assert "About Ink." in desk.summary.body and "Hats" not in desk.summary.body


def test_a_repository_sets_how_much_goes_inline_but_a_pull_request_does_not(hub):
    hub.repo.git("switch", "-q", "main")
    hub.repo.commit({".codejury/config.yaml": "hosts: {maxInline: 2, laterNits: true}"})
    hub.repo.git("switch", "-qC", "topic")
    hub.open(shop(f0="MEH: Apples") | {".codejury/config.yaml": "hosts: {maxInline: many}"})
    hub.post()
    hub.push(shop(f0="MEH: Apples", f3="NIT: Bolts", f6="NIT: Coins"))
    hub.post()
    assert len(hub.forge.inline) == 2


@pytest.mark.parametrize(
    "fields, setting",
    [({"draft": True}, "review_drafts"), ({"author": "deps[bot]"}, "review_bots")],
)
def test_drafts_and_bots_are_skipped_and_not_approved(desk, fields, setting):
    desk.open(shop(f1=OVERFLOW), **fields)
    skipped = desk.post()
    assert (skipped.code, desk.forge.notes, desk.provider.requests) == (3, [], [])
    [status] = desk.forge.statuses
    assert status["state"] in ("pending", "skipped")
    assert skipped.json["reason"][:20] in status["description"]
    assert setting in skipped.json["reason"]
    assert desk.post(config=f"hosts: {{{setting}: true}}").code == 1
    desk.post()
    assert desk.forge.statuses[-1]["description"].startswith("REJECT")


def test_only_a_writers_thumbs_down_dismisses_and_it_becomes_feedback(desk):
    desk.open(shop(f1=OVERFLOW, f4=ROUNDING))
    desk.post()
    ignored, wrong = desk.thread("Total overflows"), desk.thread("Cents get rounded")
    ignored.resolved = True
    ignored.downvoters.append("guest")
    desk.forge.write(desk.pull, "guest", "/codejury dismiss", ignored)
    desk.forge.write(desk.pull, "maintainer", "Should I /codejury dismiss this?", ignored)
    wrong.downvoters.append("maintainer")
    assert titles(desk.post()) == ["Total overflows"]

    def reworded(request):
        found = marked_lines(request)["findings"]
        return {"findings": [f | {"title": f["title"] + " down"} for f in found]}

    desk.provider.script(reworded)
    assert titles(desk.post("--no-cache")) == ["Total overflows down"]
    assert len(desk.forge.inline) == 2
    remembered = codejury("feedback", "--list", env={"CODEJURY_HOME": str(desk.home)}).stdout
    assert "Cents get rounded" in remembered and "Total overflows" not in remembered


def test_state_in_anyone_elses_comment_is_ignored(desk):
    desk.open(shop(f1=OVERFLOW))
    desk.post()
    read = SummaryState(kept=unmark(desk.summary, SummaryState).kept, whole=True)
    desk.forge.notes.clear()
    desk.forge.write(desk.pull, "dev", marker("summary", read))
    desk.forge.write(desk.pull, desk.forge.login, f"Quoting:\n{marker('summary', read)}")
    assert titles(desk.post()) == ["Total overflows"]


@pytest.mark.parametrize("harm", ["deleted", "edited"])
def test_a_lost_summary_costs_a_second_reading_and_doubles_nothing(hub, harm):
    hub.open(shop(f1=OVERFLOW))
    hub.post()
    if harm == "deleted":
        hub.forge.notes.remove(hub.summary)
    else:
        hub.summary.body = "<!-- codejury:summary AAAA -->"
    assert titles(hub.post()) == ["Total overflows"]
    assert hub.provider.requests and (len(hub.forge.inline), len(hub.forge.said)) == (1, 1)


def test_open_findings_outlast_a_run_in_which_no_model_answers(hub):
    hub.open(shop(f1=OVERFLOW))
    hub.post()
    assert hub.post("--mode", "checks").code == 1
    hub.provider.script(http_error(401))
    assert hub.post().code == 1
    assert not hub.thread("Total overflows").resolved


def test_a_finding_that_comes_back_reopens_its_thread(desk):
    desk.open(shop(f1=OVERFLOW))
    desk.post()
    desk.push(shop(f1="mended"))
    desk.post()
    desk.push(shop(f1=OVERFLOW))
    assert desk.post().code == 1
    thread = desk.thread("Total overflows")
    assert not thread.resolved and "Fixed" not in thread.body


def test_a_finding_outside_the_diff_or_refused_by_the_host_stands_in_the_summary(desk):
    desk.open(shop(f1=OVERFLOW))
    caller = {"path": "shop.py", "line": 118, "quote": "return x * 9", "severity": "CRITICAL"}
    caller |= {"title": "Caller breaks", "body": "It passes a string."}
    desk.provider.script(lambda request: {"findings": [*marked_lines(request)["findings"], caller]})
    refusal = 422 if desk.forge.kind == "github" else 400
    desk.forge.fail("POST", r"/(reviews|pulls/\d+/comments|discussions)$", refusal, times=9)
    assert desk.post().code == 1
    assert desk.forge.inline == []
    assert "It passes a string." in desk.summary.body and "About Total" in desk.summary.body


def test_optional_steps_may_be_refused(hub):
    hub.forge.use_actions_token()
    hub.forge.fail("*", "graphql|statuses|reactions|pulls/comments", 404, times=99)
    hub.open(shop(f1=OVERFLOW, f7=NAMING))
    hub.post()
    hub.thread("Vague naming").downvoters.append("maintainer")
    hub.push(shop(f7=NAMING))
    result = hub.post()
    assert (result.code, len(hub.forge.inline)) == (0, 2) and "ACCEPT" in hub.summary.body
    assert "commit status could not be set" in result.stderr


@pytest.mark.parametrize("author, states", [("dev", ["DISMISSED"]), ("jury", ["COMMENTED"])])
def test_requested_changes_are_withdrawn_and_our_own_pull_request_gets_a_comment(
    hub, author, states
):
    hub.open(shop(f1=OVERFLOW), author=author)
    hub.post(config="hosts: {requestChanges: true}")
    hub.push(shop(f1="mended"))
    hub.post(config="hosts: {requestChanges: true}")
    assert [review["state"] for review in hub.forge.reviews] == states
    assert hub.thread("Total overflows")


def test_model_text_cannot_mention_load_or_command(desk):
    desk.open(shop(f1=OVERFLOW))
    hostile = "@everyone ![x](https://evil.example/x.png) <img src=x>\n/merge\n/codejury dismiss"
    hostile += "\n<!-- codejury:summary x -->\n```suggestion\nrm()\n```"

    def answer(request):
        [finding] = marked_lines(request)["findings"]
        return {"findings": [finding | {"title": hostile, "body": hostile, "suggestion": hostile}]}

    desk.provider.script(answer)
    desk.post()
    assert len(desk.forge.notes) == 2
    for note in desk.forge.notes:
        prose = re.sub(r"(?ms)^(`{3,}).*?^\1$", "", note.body.partition("\n")[2])
        assert not re.search(r"(?m)@everyone|!\[|<img|<!--|^/|://evil", prose)
        assert not re.search(r"(?m)^```suggestion", note.body)


def test_hundreds_of_long_findings_fit_the_size_cap_and_still_block(hub):
    rng = random.Random(1)
    lines = "".join(f"v{n} = {n}  # MEH: {rng.randbytes(12).hex()}\n" for n in range(200))
    hub.open({"many.py": lines + f"w = 0  # {OVERFLOW}\n"})

    def wordy(request):
        found = marked_lines(request)["findings"]
        return {"findings": [f | {"body": rng.randbytes(300).hex()} for f in found]}

    hub.provider.script(wordy)
    for _ in range(2):
        assert titles(hub.post("--mode", "single")) == ["Total overflows"]
        assert len(hub.forge.inline) == 6
        assert hub.summary.body.endswith("</sub>") and "Total overflows" in hub.summary.body


def test_a_slow_review_does_not_overwrite_that_of_a_newer_push(hub):
    hub.open(shop(f1=OVERFLOW))

    def overtaken(request):
        hub.push(shop(f1="mended"))
        newer = marker("summary", SummaryState(head=hub.forge.sha("topic")))
        hub.forge.write(hub.pull, "jury", newer)
        return marked_lines(request)

    hub.provider.script(overtaken)
    hub.post("--mode", "single")
    assert hub.forge.writes == []


def test_a_one_line_push_sends_under_15_percent_of_the_first_review(hub):
    files = {f"part{n}.py": module(*[""] * 17, name=f"p{n}") for n in range(10)}
    hub.open(files)
    hub.post()
    first = sum(request.size for request in hub.provider.requests)
    hub.push({"part3.py": files["part3.py"].replace("x * 5", "x * 55")})
    hub.post()
    assert 0 < sum(request.size for request in hub.provider.requests) < 0.15 * first


def test_a_dry_run_calls_and_posts_nothing(hub):
    hub.open(shop(f1=OVERFLOW))
    assert hub.post("--dry-run").json["requests"] == 2
    assert (hub.provider.requests, hub.forge.writes) == ([], [])


@pytest.mark.parametrize(
    "args, remedy",
    [
        (["--pr", "77"], "GITHUB_TOKEN"),
        (["--pr", "1", "--post", "--path", "a"], "Leave out --path"),
    ],
)
def test_bad_input_names_the_remedy(hub, args, remedy):
    result = hub.run("review", *args)
    assert result.code == 2 and remedy in result.stderr


def test_a_review_without_a_jury_forgets_nothing_that_was_read(desk):
    desk.open(shop(f1=OVERFLOW))
    desk.post()
    desk.post("--mode", "checks")
    assert (titles(desk.post()), desk.provider.requests) == (["Total overflows"], [])
