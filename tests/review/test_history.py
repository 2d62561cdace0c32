"""A finding stays open until evidence closes it, and a closure lasts while its code does."""

import json
import os

import pytest

from fakes import prover
from fakes.provider import http_error
from juries import BUG, CART, CLEAN, break_cart, configure, finding, found, review, seat
from support import Repo, codejury, require, spawn

BROKEN = CART.replace("amount - discount", "amount + discount")
COMMENTED = BROKEN.replace("    amount =", "    # Add them up.\n    amount =")
MENDED = CART.replace("amount - discount", "max(amount - discount, 0)")
GUARD = "assert discount <= 0, 'a discount is negative'"
EXPERIMENT = {
    "files": {"show.py": "from cart import total\nassert total([10], 5) == 5\n"},
    "command": ["python", "show.py"],
}


@pytest.fixture(autouse=True)
def single(home):
    configure(home, jury={"mode": "single", "single": [seat("a")]})


@pytest.fixture
def first(repo, provider):
    """The id of a finding about which the juror says nothing from now on."""
    break_cart(repo)
    provider.script([found(), CLEAN])
    return review(provider)["findings"][0]["id"]


def outcome(report):
    return report["verdict"], [finding["id"] for finding in report["fixed"]]


@pytest.mark.parametrize("options", [(), ("--no-cache",)])
def test_silence_closes_nothing(provider, repo, first, options):
    repo.write({"cart.py": COMMENTED})
    report = review(provider, *options)
    assert outcome(report) == ("REJECT", [])
    assert [(f["id"], f["line"], f["history"]) for f in report["findings"]] == [(first, 4, "open")]


def test_nor_does_a_milder_word_from_a_juror(provider, repo, first):
    repo.write({"cart.py": COMMENTED})
    provider.script(found(finding(severity="SUGGESTION")))
    assert outcome(review(provider)) == outcome(review(provider)) == ("REJECT", [])


@pytest.mark.parametrize("move", ["branch -m renamed", "switch -q --detach"])
def test_a_finding_follows_its_work_to_another_branch(provider, repo, move):
    repo.commit({"cart.py": CART})
    repo.git("switch", "-qc", "topic")
    repo.commit({"cart.py": BROKEN})
    provider.script([found(), CLEAN])
    review(provider)
    repo.git(*move.split())
    repo.commit({"cart.py": COMMENTED})
    assert outcome(review(provider)) == ("REJECT", [])
    repo.git("switch", "-qc", "other", "main")
    repo.commit({"other.py": "OTHER = 1\n"})
    assert outcome(review(provider)) == ("ACCEPT", [])


def test_a_finding_outlasts_a_fetch_that_moves_the_base(provider, repo):
    repo.commit({"cart.py": CART})
    repo.git("switch", "-qc", "theirs")
    repo.commit({"NEWS.md": "Theirs.\n"})
    repo.git("switch", "-qc", "topic", "main")
    repo.commit({"cart.py": BROKEN})
    provider.script([found(), CLEAN])
    review(provider)
    repo.git("update-ref", "refs/remotes/origin/main", "theirs")
    repo.commit({"cart.py": COMMENTED})
    report = review(provider)
    assert (report["change"], report["verdict"]) == ("changes since origin/main", "REJECT")


def test_a_finding_in_staged_work_outlasts_its_commit(provider, repo):
    repo.commit({"cart.py": CART})
    repo.git("switch", "-qc", "topic")
    repo.commit({"NEWS.md": "Ours.\n"})
    provider.script([CLEAN, found(), CLEAN])
    review(provider)
    repo.write({"cart.py": BROKEN})
    repo.git("add", "-A")
    id = review(provider, "--staged")["findings"][0]["id"]
    repo.commit({"cart.py": COMMENTED})
    assert outcome(review(provider)) == ("REJECT", [])
    repo.commit({"cart.py": MENDED})
    assert outcome(review(provider)) == ("ACCEPT", [id])
    assert outcome(review(provider)) == ("ACCEPT", [])


def test_a_finding_follows_its_code_out_of_a_file_that_is_restored(provider, repo, first):
    repo.write({"cart.py": CART, "till.py": BROKEN.partition("\n\n")[0] + "\n"})
    report = review(provider)
    assert [(f["id"], f["path"]) for f in report["findings"]] == [(first, "till.py")]
    assert report["verdict"] == "REJECT"


@pytest.mark.parametrize("decision", ["fixed", "dismiss"])
def test_a_misquoted_finding_needs_a_person_until_quoted_code_closes_it(provider, repo, decision):
    def after(note, ruling):
        provider.script_prover(ruling)
        repo.write({"NEWS.md": note})
        return review(provider)["verdict"]

    break_cart(repo)
    provider.script([found(finding(quote="return add(amount, discount)")), CLEAN])
    assert review(provider)["verdict"] == "NEEDS_HUMAN"
    assert after("One.\n", prover.ruling("uphold")) == "NEEDS_HUMAN"
    assert review(provider)["verdict"] == "NEEDS_HUMAN"
    assert after("Two.\n", prover.ruling("fixed", quote="")) == "NEEDS_HUMAN"
    repo.write({"cart.py": MENDED})
    assert after("Three.\n", prover.ruling(decision, quote="max(amount - discount, 0)")) == "ACCEPT"
    assert after("Four.\n", http_error(500)) == "ACCEPT"
    repo.write({"cart.py": BROKEN})
    assert after("Five.\n", http_error(500)) == "NEEDS_HUMAN"


def test_reading_alone_never_closes_a_misquoted_finding_of_the_gravest_kind(provider, repo):
    break_cart(repo)
    provider.script([found(finding(quote="wipe(cart)", severity="HARSHLY_CRITICAL")), CLEAN])
    provider.script_prover(prover.ruling("dismiss", quote="amount = sum(prices)"))
    for note in ("One.\n", "Two.\n", "Three.\n"):
        repo.write({"NEWS.md": note})
        assert review(provider)["verdict"] == "NEEDS_HUMAN"


def test_an_empty_list_beside_an_error_is_no_approval(provider, repo):
    break_cart(repo)
    provider.script({"findings": [], "error": "The diff could not be read."})
    assert review(provider)["verdict"] == "NEEDS_HUMAN"


def test_a_finding_follows_its_file(provider, repo, first):
    repo.write({"cart.py": None, "shop/basket.py": BROKEN})
    report = review(provider)
    assert [(f["id"], f["path"]) for f in report["findings"]] == [(first, "shop/basket.py")]


def test_a_finding_on_an_unchanged_caller_outlasts_an_edit_elsewhere(provider, repo):
    break_cart(repo, {"till.py": "import cart\n\nDUE = cart.total([1], 1)\n"})
    repo.write({"CHANGELOG.md": "Chnaged.\n"})
    provider.script([found(finding(path="till.py", quote="DUE = cart.total([1], 1)")), CLEAN])
    review(provider)
    repo.write({"CHANGELOG.md": "Changed.\n"})
    assert outcome(review(provider)) == ("REJECT", [])


def test_however_many_are_open_none_is_lost(provider, repo):
    lines = [f"LIMIT_{n} = {n}" for n in range(30)]
    repo.write({"limits.py": "\n".join(lines) + "\n"})
    many = [finding(path="limits.py", line=n, quote=q, title=q) for n, q in enumerate(lines, 1)]
    provider.script([found(*many), CLEAN])
    review(provider)
    repo.write({"limits.py": "# Limits.\n" + "\n".join(lines) + "\n"})
    report = review(provider)
    assert report["reason"].startswith("30 blocking findings") and report["fixed"] == []


def test_the_prover_closes_it_on_seeing_the_old_and_new_code(provider, repo, first):
    repo.write({"cart.py": MENDED})
    assert outcome(review(provider)) == ("ACCEPT", [first])
    asked = provider.prover_requests[-1].text
    assert "return amount + discount" in asked and "max(amount - discount, 0)" in asked
    assert (report := review(provider))["usage"]["calls"] == 0
    assert outcome(report) == ("ACCEPT", [])


@pytest.mark.parametrize(("code", "verdict"), [(COMMENTED, "REJECT"), (MENDED, "NEEDS_HUMAN")])
def test_a_prover_that_fails_closes_nothing(provider, repo, first, code, verdict):
    repo.write({"cart.py": code})
    provider.script_prover(http_error(500))
    assert outcome(review(provider)) == (verdict, [])


@pytest.mark.parametrize("decision", ["fixed", "dismiss"])
def test_it_is_open_again_once_the_guard_that_closed_it_goes(provider, repo, first, decision):
    repo.write({"guard.py": f"def check(discount):\n    {GUARD}\n", "README.md": "Guarded.\n"})
    provider.script_prover(prover.ruling(decision, quote=GUARD))
    assert review(provider)["verdict"] == "ACCEPT"
    provider.script_prover(http_error(500))
    repo.write({"README.md": "Well guarded.\n"})
    assert review(provider)["verdict"] == "ACCEPT"
    repo.write({"guard.py": None})
    assert review(provider)["verdict"] == "REJECT"


def test_taking_back_the_change_closes_it_with_no_ruling(provider, repo, first):
    provider.script_prover(http_error(500))
    repo.write({"cart.py": CART})
    assert outcome(review(provider)) == ("ACCEPT", [first])


@pytest.mark.parametrize(("ruled", "verdict"), [("uphold", "REJECT"), ("fixed", "ACCEPT")])
def test_code_that_may_have_moved_and_changed_goes_to_the_prover(
    provider, repo, first, ruled, verdict
):
    provider.script_prover(prover.ruling(ruled))
    repo.write({"cart.py": CART, "till.py": "def due(net, off):\n    return net + off\n"})
    assert review(provider)["verdict"] == verdict


def test_code_that_still_stands_is_not_fixed_on_the_provers_bare_word(provider, repo, first):
    provider.script_prover(prover.ruling("fixed"))
    repo.write({"cart.py": COMMENTED})
    assert outcome(review(provider)) == ("REJECT", [])


@pytest.mark.parametrize(
    ("again", "ruled"),
    [
        ({"severity": "WARNING", "testable": True}, {"decision": "uphold"}),
        ({"title": "The discount is not rounded"}, {"decision": "dismiss", "quote": BUG}),
    ],
    ids=["milder", "another claim"],
)
def test_a_ruling_on_todays_claim_does_not_close_the_earlier_one(
    provider, repo, first, again, ruled
):
    def answer(request):
        earlier = "# Earlier findings" in request.text
        return prover.ruling(**({"decision": "uphold"} if earlier else ruled))(request)

    require("bwrap")
    provider.script(found(finding(**again)))
    provider.script_prover(answer)
    repo.write({"cart.py": COMMENTED})
    report = review(provider, "--prove")
    assert [(f["id"], f["status"]) for f in report["findings"]] == [(first, "blocking")]


UNROUNDED = finding(title="The total is not rounded", body="A discount leaves fractions of a cent.")


def test_a_finding_is_not_lost_in_another_that_takes_its_place(provider, repo, first):
    def answer(request):
        return prover.ruling("uphold" if "raises the price" in request.text else "fixed")(request)

    provider.script([found(UNROUNDED), CLEAN])
    repo.write({"cart.py": COMMENTED})
    assert [(f["id"], f["title"]) for f in review(provider)["findings"]] == [
        (first, UNROUNDED["title"])
    ]
    provider.script_prover(answer)
    repo.write({"cart.py": BROKEN.replace("amount + discount", "round(amount + discount)")})
    assert review(provider)["verdict"] == "REJECT"


class TestWorkThatMoves:
    """The juror falls silent, and the prover upholds whatever it is asked about."""

    ADDED = CART + "\n\ndef refund(prices):\n    audit(prices)\n    return 0\n"

    def start(self, provider, repo, *options, code=BROKEN, **said):
        repo.commit({"cart.py": CART})
        repo.git("switch", "-qc", "topic")
        repo.commit({"cart.py": code})
        provider.script([found(finding(**said)), CLEAN])
        provider.script_prover(prover.ruling("uphold"))
        assert review(provider, *options)["verdict"] == "REJECT"

    def rebase(self, repo):
        repo.git("switch", "-q", "main")
        repo.commit({"NEWS.md": "Theirs.\n"})
        repo.git("rebase", "-q", "main", "topic")

    def test_amended(self, provider, repo):
        self.start(provider, repo, "--commit", "HEAD")
        repo.write({"cart.py": BROKEN.replace("amount + discount", "discount + amount")})
        repo.git("commit", "-qa", "--amend", "--no-edit")
        assert review(provider, "--commit", "HEAD")["verdict"] == "REJECT"

    def test_rebased_and_reworded(self, provider, repo):
        self.start(provider, repo, code=CART + "wipe(every_table)\n", quote="wipe(every_table)")
        self.rebase(repo)
        repo.commit({"cart.py": CART + "wipe(tables=every_table)\n"})
        assert review(provider)["verdict"] == "REJECT"

    def test_rebased_where_the_base_has_the_same_line(self, provider, repo):
        self.start(provider, repo, code=self.ADDED, quote="return 0", line=14)
        self.rebase(repo)
        repo.commit({"cart.py": self.ADDED.removesuffix("0\n") + "None\n"})
        assert review(provider)["verdict"] == "REJECT"

    def test_merged(self, provider, repo):
        self.start(provider, repo)
        repo.git("branch", "-f", "main", "topic")
        repo.commit({"cart.py": COMMENTED})
        assert outcome(review(provider)) == ("ACCEPT", [])

    def test_edited_and_reviewed_while_the_first_review_runs(self, provider, repo):
        def slow(request):
            provider.script(CLEAN)
            repo.write({"cart.py": COMMENTED})
            spawn("review", "--no-prove", env=provider.env(model=None)).communicate()
            return found()

        break_cart(repo)
        provider.script(slow)
        assert review(provider)["verdict"] == "REJECT" and len(provider.requests) == 2
        assert review(provider)["verdict"] == "REJECT"

    def test_stashed_across_a_pull_and_taken_to_a_new_branch(self, provider, repo, first):
        provider.script_prover(prover.ruling("uphold"))
        repo.git("stash", "-q")
        repo.commit({"NEWS.md": "Theirs.\n"})
        assert review(provider)["verdict"] == "ACCEPT"
        repo.write({"cart.py": COMMENTED})
        assert review(provider)["verdict"] == "REJECT"
        repo.git("switch", "-qc", "topic")
        repo.write({"NEWS.md": "Ours.\n"})
        assert review(provider)["verdict"] == "REJECT"


@pytest.mark.parametrize("glance", [("--mode", "checks"), ("--path", "tax.py")])
def test_a_review_that_did_not_look_leaves_the_finding_for_the_next(provider, repo, first, glance):
    repo.write({"tax.py": "RATE = 20\n"})
    assert outcome(review(provider, *glance)) == ("ACCEPT", [])
    assert outcome(review(provider)) == ("REJECT", [])


def test_what_was_committed_is_not_held_against_the_next_change(provider, repo, first):
    repo.commit()
    repo.write({"cart.py": BROKEN + "\n\nEMPTY = ()\n"})
    assert outcome(review(provider)) == ("ACCEPT", [])


def test_undoing_a_mark_opens_a_finding_that_no_juror_repeats(provider, repo, first):
    codejury("feedback", first, "--wrong")
    repo.write({"cart.py": COMMENTED})
    assert review(provider)["verdict"] == "ACCEPT"
    codejury("feedback", first, "--undo")
    assert review(provider)["verdict"] == "REJECT"


def test_what_the_released_version_read_vouches_for_nothing(provider, repo, released):
    break_cart(repo)
    provider.script(found())
    old = spawn("review", "--no-prove", "--format", "json", env=provider.env() | released)
    [before] = json.loads(old.communicate()[0])["findings"]
    provider.requests.clear()
    provider.script(CLEAN)
    repo.git("remote", "add", "origin", "git@example.com:a/b")
    report = review(provider)
    assert len(provider.requests) == 1
    assert [(f["id"], f["status"]) for f in report["findings"]] == [(before["id"], "blocking")]


class TestProved:
    @pytest.fixture
    def proved(self, repo, provider):
        require("bwrap")
        break_cart(repo)
        provider.script([found(), CLEAN])
        provider.script_prover(prover.ruling("uphold", experiment=EXPERIMENT))
        [first] = review(provider, "--prove")["findings"]
        assert first["evidence"] == "proved"
        provider.prover_requests.clear()
        provider.script_prover(prover.ruling("fixed"))
        return first["id"]

    def test_its_experiment_alone_closes_it_and_opens_it_again(self, provider, repo, proved):
        repo.write({"cart.py": BROKEN.replace("amount + discount", "discount + amount")})
        assert outcome(review(provider, "--prove")) == ("REJECT", [])
        repo.write({"cart.py": MENDED})
        assert outcome(review(provider)) == ("NEEDS_HUMAN", [])
        assert outcome(review(provider, "--prove")) == ("ACCEPT", [proved])
        assert outcome(review(provider, "--prove")) == ("ACCEPT", [])
        repo.write({"cart.py": COMMENTED})
        assert outcome(review(provider, "--prove")) == ("REJECT", [])
        assert provider.prover_requests == []

    @pytest.mark.parametrize(("ruled", "verdict"), [("uphold", "REJECT"), ("fixed", "ACCEPT")])
    def test_its_experiment_closes_no_other_claim(self, provider, repo, proved, ruled, verdict):
        provider.script([found(UNROUNDED), CLEAN])
        repo.write({"cart.py": COMMENTED})
        assert len(review(provider, "--prove")["findings"]) == 1
        provider.script_prover(prover.ruling(ruled))
        repo.write({"cart.py": MENDED})
        assert outcome(review(provider, "--prove")) == (verdict, [proved])

    def test_a_person_can_overrule_it(self, provider, proved):
        codejury("feedback", proved, "--wrong", "--reason", "a surcharge is wanted")
        report = review(provider, "--prove")
        assert report["verdict"] == "ACCEPT"
        assert report["findings"][0]["why"].endswith(": a surcharge is wanted")
        codejury("feedback", proved, "--undo")
        assert review(provider, "--prove")["findings"][0]["evidence"] == "proved"


def test_a_failed_test_that_does_not_run_again_is_not_fixed(provider, repo, tmp_path):
    def tested(**outcomes):
        for side, results in (("head", outcomes), ("base", dict.fromkeys(outcomes, ""))):
            cases = (
                f'<testcase file="test_cart.py" name="{name}">{inner}</testcase>'
                for name, inner in results.items()
            )
            (tmp_path / side).write_text(f"<testsuite>{''.join(cases)}</testsuite>")
        given = ("--junit", tmp_path / "head", "--junit-base", tmp_path / "base")
        return review(provider, "--prove", *given)

    break_cart(repo, {"test_cart.py": "def test_total(): ...\ndef test_average(): ...\n"})
    [first] = tested(test_total='<failure message="15 != 5"/>', test_average="")["findings"]
    repo.write({"cart.py": COMMENTED})
    report = tested(test_average="")
    assert outcome(report) == ("REJECT", []) and "was not checked" in str(report["notes"])
    repo.write({"cart.py": MENDED})
    assert outcome(tested(test_total="", test_average="")) == ("ACCEPT", [first["id"]])


@pytest.mark.parametrize("moved", [False, True], ids=["in place", "moved"])
def test_a_finding_outlasts_any_change_of_origin(provider, repo, first, moved, monkeypatch):
    steps = ("add origin git@example.com:a/b", "set-url origin git@example.com:c/d", "rm origin")
    for number, step in enumerate(steps):
        repo.git("remote", *step.split())
        repo.write({"NEWS.md": f"Step {number}.\n"})
        if moved:
            repo.root = repo.root.rename(repo.root.with_name(f"moved-{number}"))
            monkeypatch.chdir(repo.root)
        assert outcome(review(provider)) == ("REJECT", [])
    repo.write({"cart.py": MENDED})
    assert outcome(review(provider)) == ("ACCEPT", [first])


def test_a_finding_made_under_a_passing_origin_is_kept(provider, repo):
    break_cart(repo)
    provider.script([CLEAN, found(), CLEAN])
    review(provider)
    repo.git("remote", "add", "origin", "git@example.com:a/b")
    assert review(provider, "--no-cache")["verdict"] == "REJECT"
    repo.git("remote", "rm", "origin")
    assert review(provider, "--no-cache")["verdict"] == "REJECT"


def test_another_project_in_the_same_folder_inherits_nothing(provider, repo, first):
    repo.root.rename(repo.root.with_name("old"))
    other = Repo(repo.root)
    other.commit({"cart.py": CART, "README.md": "Another shop.\n"})
    other.write({"cart.py": BROKEN})
    os.chdir(other.root)
    assert outcome(review(provider, "--no-cache")) == ("ACCEPT", [])
