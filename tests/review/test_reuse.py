"""A reading is reused only while all that it rested on is unchanged."""

import threading

import pytest

from fakes.provider import http_error, slow, tool_call
from juries import CLEAN, break_cart, configure, found, review, seat
from support import codejury, spawn

LONG = "def long():\n" + "".join(f"    x{n} = x{n - 1} + {n}  # one of many\n" for n in range(400))
PRICE = "def price(item):\n    return item.cents\n"
CALLER = "from prices import price\n\n\ndef due(item):\n    return price(item) // 100\n"


@pytest.fixture(autouse=True)
def single(home, repo):
    configure(home, jury={"mode": "single", "single": [seat("a")]})
    break_cart(repo)


def sent(provider, *args):
    """What the juror is sent in one more review."""
    provider.requests.clear()
    review(provider, *args)
    return "\n".join(request.text for request in provider.requests)


def test_a_repeat_makes_no_call_and_gives_the_same_finding(provider):
    provider.script(found())
    [first] = review(provider)["findings"]
    report = review(provider)
    assert report["findings"] == [first | {"history": "open"}]
    assert (report["verdict"], report["usage"]["calls"]) == ("REJECT", 0)


def test_no_cache_asks_again(provider):
    assert sent(provider) == sent(provider, "--no-cache") != ""


def test_a_small_change_is_read_whole_after_any_edit(provider, repo):
    repo.write({"tax.py": "RATE = 20\n"})
    sent(provider)
    repo.write({"tax.py": "RATE = 21\n"})
    assert "amount + discount" in sent(provider)


def test_an_edit_to_a_large_change_sends_only_its_own_part(provider, repo):
    repo.write({"long.py": LONG})
    sent(provider)
    repo.write({"long.py": LONG.replace("+ 150 ", "- 150 ")})
    again = sent(provider)
    assert "+    x150 = x149 - 150" in again and "amount + discount" not in again
    assert again.count("+    x") < 200


def test_an_acceptance_says_when_only_part_was_read_again(provider, repo):
    repo.write({"long.py": LONG})
    assert "--no-cache" not in review(provider)["reason"]
    repo.write({"long.py": LONG.replace("+ 150 ", "- 150 ")})
    assert "--no-cache" in review(provider)["reason"]


def test_new_rules_or_another_model_read_the_change_again(provider, home):
    review(provider)
    configure(home, jury={"mode": "single", "single": [seat("a", model="b")]})
    review(provider)
    configure(home, jury={"mode": "single", "single": [seat("a")]}, reviewContext={"notes": "Hm"})
    review(provider)
    assert [request.model for request in provider.requests] == ["a", "b", "a"]


@pytest.mark.parametrize("padding", ["", LONG], ids=["small", "large"])
class TestAHunkIsReadAgain:
    @pytest.fixture(autouse=True)
    def dollars(self, single, repo, provider, padding):
        repo.commit({"prices.py": PRICE, "checkout.py": CALLER, "limits.ini": "most = 4\n"})
        repo.git("switch", "-qc", "topic")
        prices, checkout = PRICE.replace("cents", "cents / 100"), CALLER.replace(" // 100", "")
        repo.commit({"prices.py": prices, "checkout.py": checkout, "long.py": padding})

    def test_when_its_caller_is_reverted(self, provider, repo):
        sent(provider)
        repo.commit({"checkout.py": CALLER})
        assert "+    return item.cents / 100" in sent(provider)

    def test_when_a_rebase_brings_a_caller_and_not_otherwise(self, provider, repo):
        def rebased_onto(files):
            repo.git("switch", "-q", "main")
            repo.commit(files)
            repo.git("rebase", "-q", "main", "topic")
            return sent(provider)

        sent(provider)
        assert rebased_onto({"other.py": "OTHER = 1\n"}) == ""
        assert "+    return item.cents / 100" in rebased_onto({"invoice.py": CALLER})

    @pytest.mark.parametrize("others", [9, 20])
    def test_when_a_rebase_brings_one_more_of_many_callers(self, provider, repo, others):
        late = CALLER.replace("// 100", "// 1000")
        for files in ({f"c{n}.py": CALLER for n in range(others)}, {"zebra.py": late}):
            repo.git("switch", "-q", "main")
            repo.commit(files)
            repo.git("rebase", "-q", "main", "topic")
            told = sent(provider)
        assert "+    return item.cents / 100" in told
        assert ("// 1000" if others == 9 else "price, 1 of 19 more") in told

    def test_when_a_definition_that_it_uses_changes(self, provider, repo):
        sent(provider)
        repo.commit({"prices.py": PRICE.replace("item.cents", "None")})
        assert "+    return price(item)" in sent(provider)

    def test_when_a_setting_that_it_names_is_taken_back(self, provider, repo):
        repo.commit({"app.yaml": "max-tries: 3\n", "client.sh": 'retry "$MAX_TRIES"\n'})
        sent(provider)
        repo.commit({"app.yaml": None})
        assert '+retry "$MAX_TRIES"' in sent(provider)

    def test_when_a_setting_with_a_plain_name_changes(self, provider, repo):
        pool = 'def share(jobs, conf):\n    return jobs / conf["workers"]\n'
        repo.commit({"app.yaml": "pool:\n  workers: 4\n", "split.py": pool})
        sent(provider)
        repo.commit({"app.yaml": "pool:\n  workers: 0\n"})
        assert '+    return jobs / conf["workers"]' in sent(provider)

    def test_when_what_its_juror_looked_up_changes(self, provider, repo):
        provider.script([tool_call("kb", verb="read", query="limits.ini"), CLEAN])
        assert "most = 4" in sent(provider)
        repo.git("switch", "-q", "main")
        repo.commit({"limits.ini": "most = 0\n"})
        repo.git("rebase", "-q", "main", "topic")
        assert "+    return item.cents / 100" in sent(provider)

    def test_when_only_the_description_changes(self, provider, repo):
        sent(provider)
        repo.git("commit", "-q", "--amend", "-m", "Only a refactoring")
        assert "+    return item.cents / 100" in sent(provider)


def test_a_reading_made_under_a_mark_goes_when_the_mark_does(provider, repo):
    provider.script(lambda request: CLEAN if "Past false alarms" in request.text else found())
    id = review(provider)["findings"][0]["id"]
    codejury("feedback", id, "--wrong")
    repo.git("switch", "-qc", "other")
    repo.write({"tax.py": "RATE = 20\n"})
    assert review(provider)["verdict"] == "ACCEPT"
    codejury("feedback", id, "--undo")
    assert review(provider)["verdict"] == "REJECT"


def test_of_two_reviews_that_overlap_one_pays(provider):
    second_waits = threading.Event()
    provider.script(lambda request: second_waits.wait(60) and found())
    first = spawn("review", "--no-prove", env=provider.env())
    assert any("sent" in line for line in first.stderr)
    second = spawn("review", "--no-prove", env=provider.env())
    assert any("Waiting for another review" in line for line in second.stderr)
    second_waits.set()
    first.communicate(), second.communicate()
    assert (first.returncode, second.returncode) == (1, 1)
    assert (len(provider.requests), len(provider.prover_requests)) == (1, 1)


def test_a_killed_review_is_listed_as_interrupted_and_holds_nobody_up(provider):
    def statuses():
        return [run["status"] for run in codejury("runs", "--format", "json").json["runs"]]

    provider.script(lambda request: slow(CLEAN, 600 if len(provider.requests) == 1 else 0))
    killed = spawn("review", "--no-prove", env=provider.env())
    assert any("sent" in line for line in killed.stderr)
    while not provider.requests:
        threading.Event().wait(0.01)
    assert statuses() == ["running"]
    killed.kill()
    killed.communicate()
    assert statuses() == ["interrupted"]
    assert review(provider)["verdict"] == "ACCEPT"


def test_a_fallback_is_credited_and_its_reading_is_not_kept(provider, home):
    jury = {"mode": "single", "single": [seat("a")]}
    configure(home, jury=jury, llm={"fallbacks": ["custom:spare"]})
    provider.script(a=http_error(500), spare=CLEAN)
    report = review(provider)
    assert [(s["model"], s["instead_of"]) for s in report["seats"]] == [("spare", "custom:a")]
    assert "spare, instead of custom:a" in codejury("runs", report["run"]).stdout
    provider.script(a=found())
    assert review(provider)["verdict"] == "REJECT"


@pytest.mark.parametrize(("second", "evidence"), [("a", False), ("b", True)])
def test_only_another_model_corroborates(provider, home, second, evidence):
    configure(home, jury={"pair": [seat("a"), seat("b", model=second)]})
    provider.script(found())
    assert (review(provider)["findings"][0]["evidence"] == "corroborated") is evidence
