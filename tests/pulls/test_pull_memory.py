"""What a pull request's comments remember, for machines that keep nothing."""

import json

import pytest

from fakes import prover
from fakes.desk import module
from support import require, spawn

CLEAN = {"findings": []}
QUERY = "def rows(db):\n    name = Table.USERS\n    return db.run(name)  # BUG: SQL injection\n"
FROM_REQUEST = QUERY.replace("Table.USERS", "request.table")


def verdict(desk, *args):
    return desk.post(*args).json["verdict"]


def test_a_dismissal_lapses_with_its_code_and_can_be_given_again(hub):
    pull = hub.open({"query.py": QUERY})
    id = hub.post().json["findings"][0]["id"]
    hub.thread("SQL injection").downvoters.append("maintainer")
    assert verdict(hub) == "ACCEPT"
    hub.push({"query.py": FROM_REQUEST})
    assert verdict(hub) == verdict(hub) == "REJECT"
    hub.forge.write(pull, "maintainer", f"/codejury dismiss {id} the gateway checks it")
    assert verdict(hub) == "ACCEPT" and "the gateway checks it" in hub.summary.body


def test_removing_a_thumbs_down_undoes_its_dismissal(hub, tmp_path):
    def on_one_machine():
        return hub.post(env={"CODEJURY_HOME": str(tmp_path / "kept")}).json["verdict"]

    hub.open({"query.py": QUERY})
    hub.post()
    votes = hub.thread("SQL injection").downvoters
    votes.append("maintainer")
    assert on_one_machine() == "ACCEPT"
    votes[:] = ["guest"]
    assert verdict(hub) == on_one_machine() == "REJECT"
    assert not hub.thread("SQL injection").resolved
    votes.append("maintainer")
    assert verdict(hub) == "ACCEPT"
    votes.clear()
    assert verdict(hub) == "REJECT"


def test_unposted_reviews_keep_no_removed_vote_and_lose_no_finding(hub, provider, tmp_path):
    def unposted():
        return hub.review(env={"CODEJURY_HOME": str(tmp_path / "kept")}).json["verdict"]

    hub.open({"query.py": QUERY})
    hub.post()
    votes = hub.thread("SQL injection").downvoters
    votes.append("maintainer")
    assert unposted() == "ACCEPT"
    votes.clear()
    assert unposted() == "REJECT"
    votes.append("maintainer")
    hub.push({"shop.py": module("BUG: Wrong")})
    assert unposted() == "REJECT"
    provider.script(CLEAN)
    for note in ("One.\n", "Two.\n"):
        hub.push({"README.md": note})
        assert unposted() == "REJECT"


def test_a_bot_with_write_access_dismisses_nothing(hub):
    pull = hub.open({"query.py": QUERY})
    id = hub.post().json["findings"][0]["id"]
    hub.forge.writers.add("helper[bot]")
    hub.forge.write(pull, "helper[bot]", f"/codejury dismiss {id}")
    assert verdict(hub) == "REJECT"


def test_a_dismissal_does_not_cover_a_push_that_came_after_it(hub):
    hub.open({"query.py": QUERY})
    hub.post()
    hub.thread("SQL injection").downvoters.append("maintainer")
    hub.push({"query.py": FROM_REQUEST})
    assert verdict(hub) == "REJECT"


def test_an_experiment_outlives_the_machine_and_the_summary(hub, provider):
    require("bwrap")
    test = {"show.py": "import shop\nassert shop.step_1(0) == 28\n"}
    experiment = {"files": test, "command": ["python", "show.py"]}
    provider.script_prover(prover.ruling("uphold", experiment=experiment))
    shop = module(*[""] * 10)
    broken = shop.replace("return x * 1\n", "return x * 2  # BUG: Doubled\n")
    hub.open({"shop.py": broken})
    assert hub.post("--prove").json["findings"][0]["evidence"] == "proved"
    provider.script(CLEAN)
    provider.prover_requests.clear()
    hub.forge.notes.remove(hub.summary)
    hub.push({"shop.py": shop.replace("return x * 1\n", "return x * 3\n")})
    assert verdict(hub, "--prove") == "REJECT"
    hub.push({"shop.py": shop.replace("return x * 1\n", "return +x\n")})
    assert verdict(hub, "--prove") == "ACCEPT" and hub.thread("Doubled").resolved
    assert provider.prover_requests == []


def test_so_does_one_that_answered_an_objection(hub, provider):
    require("bwrap")
    shop = module(*[""] * 10)
    broken = shop.replace("return x * 1\n", "return x * 2  # BUG: Doubled\n")
    hub.open({"shop.py": broken})
    assert hub.post().json["findings"][0]["evidence"] != "proved"
    experiment = {"command": ["python", "-S", "-c", "import shop; assert shop.step_1(0) == 28"]}
    provider.script({"intent": "objection", "answer": "Noted."})
    provider.script_prover(prover.ruling("uphold", experiment=experiment))
    objection = hub.forge.write(hub.pull, "maintainer", "It cannot happen.", hub.thread("Doubled"))
    hub.hear(hub.forge.comment_event(objection), prove=True)
    provider.script(CLEAN)
    provider.prover_requests.clear()
    [finding] = hub.post("--prove").json["findings"]
    assert (finding["evidence"], finding["status"]) == ("proved", "blocking")
    hub.push({"shop.py": shop.replace("return x * 1\n", "return +x\n")})
    assert verdict(hub, "--prove") == "ACCEPT" and provider.prover_requests == []


def test_a_person_runs_the_experiment_of_a_comment_with_their_own_account(hub, provider, repo):
    require("bwrap")
    experiment = {"command": ["python", "-S", "-c", "import shop; assert shop.step_1(0) == 28"]}
    provider.script_prover(prover.ruling("uphold", experiment=experiment))
    broken = module(*[""] * 10).replace("return x * 1\n", "return x * 2  # BUG: Doubled\n")
    link = hub.forge.link(hub.open({"shop.py": broken}))
    id = hub.post("--prove").json["findings"][0]["id"]
    assert f"codejury reproduce {id} --pr" in hub.thread("Doubled").body
    repo.write({"shop.py": broken})
    assert hub.run("reproduce", id).code == 2
    for author, code in (("reviews[bot]", 1), ("maintainer", 1), ("stranger", 2)):
        for note in hub.forge.notes:
            note.author = author
        assert hub.run("reproduce", id, "--pr", link).code == code


def test_the_released_versions_comments_keep_findings_and_dismissals_but_no_reading(
    hub, provider, released
):
    def post_as_released():
        old = spawn("review", "--pr", link, "--post", "--no-prove", "--format=json", env=released)
        return json.loads(old.communicate()[0])

    link = hub.forge.link(hub.open({"query.py": QUERY, "shop.py": module("BUG: Wrong")}))
    post_as_released()
    hub.thread("SQL injection").downvoters.append("maintainer")
    post_as_released()
    hub.push({"README.md": "Reworded.\n"})
    provider.script(CLEAN)
    statuses = {f["title"]: f["status"] for f in hub.post().json["findings"]}
    assert statuses["Wrong"] == "blocking" and statuses.get("SQL injection") != "blocking"
    assert (
        all("db.run(name)" in request.text for request in provider.requests) and provider.requests
    )
    provider.script(
        {
            "findings": [
                {
                    "path": "query.py",
                    "quote": "return db.run(name)",
                    "title": "SQL injection",
                    "severity": "CRITICAL",
                }
            ]
        }
    )
    hub.push({"README.md": "Reworded again.\n"})
    statuses = {f["title"]: f["status"] for f in hub.post().json["findings"]}
    assert statuses["SQL injection"] == "dismissed"


def test_an_id_in_the_reason_for_a_dismissal_is_not_dismissed(hub):
    pull = hub.open({"query.py": QUERY, "more.py": module("MEH: Slow")})
    grave, mild = (finding["id"] for finding in hub.post().json["findings"])
    hub.forge.write(pull, "dev", f"/codejury dismiss a copy of {grave}", hub.thread("Slow"))
    hub.forge.write(pull, "dev", f"/codejury dismiss {mild} is wrong, but {grave} is real")
    assert [f["status"] for f in hub.post().json["findings"]] == ["blocking", "dismissed"]
    hub.forge.write(pull, "dev", f"/codejury dismiss `{mild}`, and `{grave}`: neither matters")
    assert verdict(hub) == "ACCEPT"


@pytest.mark.parametrize(("proved", "afterwards"), [(False, "REJECT"), (True, "NEEDS_HUMAN")])
def test_a_change_is_intended_only_while_the_description_says_so(hub, provider, proved, afterwards):
    require("bwrap")
    test = {"command": ["python", "-S", "-c", "import shop; assert shop.step_1(0) == 28"]}
    said = {"quote": "Double it on purpose", "experiment": test if proved else None}
    provider.script_prover(prover.ruling("intended", **said))
    broken = module(*[""] * 10).replace("return x * 1\n", "return x * 2  # BUG: Doubled\n")
    pull, flags = hub.open({"shop.py": broken}, "Steps", said["quote"]), ["--prove"] * proved
    assert verdict(hub, *flags) == "ACCEPT"
    provider.script(CLEAN)
    provider.script_prover(prover.ruling("uphold"))
    pull.body = "Only a refactoring."
    assert verdict(hub, *flags) == afterwards


def test_findings_that_another_run_posts_meanwhile_are_not_overwritten(hub, provider):
    def silent_while_the_other_posts(_):
        hub.forge.notes[:] = posted
        return CLEAN

    hub.open({"query.py": QUERY})
    hub.post()
    posted, hub.forge.notes = hub.forge.notes, []
    hub.push({"README.md": "Reworded.\n"})
    provider.script(silent_while_the_other_posts)
    assert verdict(hub) == "REJECT" and not hub.thread("SQL injection").resolved


def posted_by(hub, author):
    """A blocking finding that another account posted, and that the juror won't repeat."""
    hub.open({"query.py": QUERY})
    id = hub.post().json["findings"][0]["id"]
    for note in hub.forge.notes:
        note.author = author
    hub.provider.script(CLEAN)
    hub.push({"README.md": "Reworded.\n"})
    return id


@pytest.mark.parametrize("author", ["maintainer", "reviews[bot]"])
def test_findings_posted_with_another_token_stay_open_until_fixed(hub, provider, author):
    posted_by(hub, author)
    assert verdict(hub) == "REJECT" and provider.requests
    assert verdict(hub) == "REJECT" and not provider.requests
    hub.push({"query.py": "def rows(db):\n    return db.users()\n"})
    assert verdict(hub) == verdict(hub) == "ACCEPT"


def test_a_strangers_copy_of_a_review_counts_for_nothing(hub):
    posted_by(hub, "stranger")
    assert verdict(hub) == "ACCEPT"


def test_a_review_whose_author_cannot_be_vouched_for_needs_a_person(hub):
    posted_by(hub, "somebody")
    hub.forge.fail("GET", "collaborators/somebody/permission", 403, times=100)
    report = hub.post().json
    [finding] = report["findings"]
    assert report["verdict"] == "NEEDS_HUMAN" and "SQL" not in str(finding)
    hub.forge.write(hub.pull, "maintainer", f"/codejury dismiss {finding['id']} It is forged.")
    assert verdict(hub) == verdict(hub) == "ACCEPT"


def test_a_dismissal_that_has_lapsed_is_not_revived_by_another_token(hub):
    hub.open({"query.py": QUERY})
    id = hub.post().json["findings"][0]["id"]
    hub.forge.write(hub.pull, "dev", f"/codejury dismiss {id} The name is a constant.")
    assert verdict(hub) == "ACCEPT"
    hub.push({"query.py": FROM_REQUEST})
    assert verdict(hub) == "REJECT"
    for note in hub.forge.notes:
        note.author = note.author if note.author == "dev" else "reviews[bot]"
    assert verdict(hub) == verdict(hub) == "REJECT"


def test_a_finding_comes_back_when_the_base_no_longer_holds_its_code(hub, provider, repo):
    pull = hub.open({"query.py": QUERY})
    assert verdict(hub) == "REJECT"
    provider.script(CLEAN)
    repo.git("branch", "stack")
    pull.base = "stack"
    for number in (1, 2):
        hub.push({"query.py": f"{QUERY}\n\nLIMIT = {number}\n"})
        assert verdict(hub) == "ACCEPT"
    pull.base = "main"
    assert verdict(hub) == verdict(hub) == "REJECT"
    assert not hub.thread("SQL injection").resolved
