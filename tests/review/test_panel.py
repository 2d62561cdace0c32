import pytest

from fakes import prover
from fakes.provider import http_error
from juries import (
    CART,
    CLEAN,
    break_cart,
    configure,
    finding,
    found,
    ids,
    review,
    rulings,
    seat,
    statuses,
)
from support import codejury, require

FOREPERSON = {"JURY_SYNTHESIS_PROVIDER": "custom", "JURY_SYNTHESIS_MODEL": "fore"}
PANEL = [seat("a", persona="builtin:logic"), seat("b", persona="team/strict.md", brief="Mind VAT.")]


@pytest.fixture(autouse=True)
def panel(home, repo, provider):
    configure(home, jury={"mode": "panel", "panel": PANEL, "pair": [seat("p"), seat("q")]})
    break_cart(repo, {"team/strict.md": "Trust no rounding.\n"})


def test_each_specialist_has_its_brief_and_a_clean_panel_needs_no_foreperson(provider):
    assert review(provider, env=FOREPERSON)["verdict"] == "ACCEPT"
    assert "logic errors" in provider.to("a")[0].text
    assert "Trust no rounding.\nMind VAT." in provider.to("b")[0].text
    assert len(provider.requests) == 2


def test_each_mode_keeps_its_own_roster(provider):
    assert [s["id"] for s in review(provider, "--mode", "pair")["seats"]] == ["p", "q"]


def test_the_default_panel_is_four_specialists(provider, home):
    configure(home)
    seats = review(provider, "--mode", "panel", env=provider.env())["seats"]
    assert [s["id"] for s in seats] == ["correctness", "reliability", "security", "architecture"]
    assert len({request.text for request in provider.requests}) == 4


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        (rulings("uphold"), "REJECT"),
        (rulings("dismiss"), "ACCEPT"),
        (rulings("escalate"), "NEEDS_HUMAN"),
        ({"rulings": [{"id": "F-00000000", "decision": "dismiss"}]}, "REJECT"),
        ("It all looks fine.", "REJECT"),
    ],
)
def test_the_foreperson_rules_on_opinions_without_the_diff(provider, answer, verdict):
    provider.script(a=found(), fore=answer)
    assert review(provider, env=FOREPERSON)["verdict"] == verdict
    assert "amount = sum(prices)" not in provider.to("fore")[0].text


def test_a_failed_foreperson_falls_back_to_the_rule_and_the_report_says_so(provider):
    provider.script(a=found(), fore=http_error(500))
    report = review(provider, env=FOREPERSON)
    assert report["verdict"] == "REJECT"
    assert "foreperson did not answer" in " ".join(report["notes"])


def test_the_foreperson_merges_duplicates_but_cannot_lose_both(provider):
    def each_of_the_other(request):
        one, two = ids(request)
        pairs = ((one, two), (two, one))
        return {"rulings": [{"id": a, "decision": "uphold", "duplicate_of": b} for a, b in pairs]}

    other = finding(
        line=9, quote="return sum(prices) / len(prices)", title="Customers overpay", body=""
    )
    provider.script(a=found(), b=found(other), fore=each_of_the_other)
    report = review(provider, env=FOREPERSON)
    assert statuses(report) == ["blocking", "dismissed"]
    assert report["findings"][0]["reported_by"] == ["a", "b"]


@pytest.mark.parametrize("end", ["mended", "overruled"])
def test_a_duplicate_comes_back_when_its_original_goes(provider, repo, end):
    def merging(request):
        original, copy = sorted(
            ids(request), key=lambda id: f"{id} CRITICAL cart.py:9" in request.text
        )
        return {"rulings": [{"id": copy, "decision": "uphold", "duplicate_of": original}]}

    provider.script(a=[found(), CLEAN], b=[found(AVERAGE), CLEAN], fore=merging)
    original, copy = review(provider, env=FOREPERSON)["findings"]
    assert (original["line"], copy["status"]) == (3, "dismissed")
    provider.script_prover(prover.ruling("uphold"))
    for _ in range(2):
        repo.write({"NEWS.md": "News.\n"})
        assert statuses(review(provider, env=FOREPERSON)) == ["blocking", "dismissed"]
    if end == "mended":
        repo.write({"cart.py": CART.replace("amount - discount", "max(amount - discount, 0)")})
        said = {original["id"]: "fixed", copy["id"]: "uphold"}
        provider.script_prover({"rulings": [{"id": id, "decision": said[id]} for id in said]})
    else:
        codejury("feedback", original["id"], "--wrong")
    [left, *_] = review(provider, env=FOREPERSON)["findings"]
    assert (left["id"], left["status"]) == (copy["id"], "blocking")


def test_no_model_can_dismiss_a_checks_finding(provider, repo):
    repo.write({"broken.py": "def f(:\n"})
    provider.script(a=found(), fore=rulings("dismiss"))
    assert statuses(review(provider, env=FOREPERSON)) == ["blocking", "dismissed"]


def test_a_panel_needs_every_seat(provider):
    provider.script(b=http_error(500))
    assert review(provider, env=FOREPERSON)["verdict"] == "NEEDS_HUMAN"


def test_a_path_rule_seats_a_specialist_for_its_files_alone(provider, home, repo):
    rules = {"pathRules": {"auth/**": "builtin:security", "web/**": "builtin:tests"}}
    configure(home, jury={"mode": "panel", "panel": PANEL}, reviewContext=rules)
    repo.write({"auth/login.py": "ALLOW = True\n"})
    assert [s["id"] for s in review(provider)["seats"]] == ["a", "b", "paths:security"]
    (special,) = [r.text for r in provider.requests if "Your brief: security" in r.text]
    assert "ALLOW = True" in special
    assert "amount + discount" not in special


@pytest.mark.parametrize(
    ("seats", "cause"),
    [
        ([seat("a", persona="builtin:securty")], "builtin:securty"),
        ([seat("a"), seat("a")], "id 'a'"),
        ([seat("a", enabled=False)], "disabled"),
    ],
)
def test_a_mistaken_roster_is_refused_by_name(provider, home, seats, cause):
    configure(home, jury={"mode": "panel", "panel": seats})
    result = codejury("review", env=provider.env(model=None))
    assert (result.code, provider.requests) == (2, [])
    assert cause in result.stderr


AVERAGE = finding(line=9, quote="return sum(prices) / len(prices)", title="Overpaid", body="")


@pytest.mark.parametrize(
    ("severity", "on_the_original", "verdict"),
    [
        ("WARNING", {"decision": "uphold"}, "REJECT"),
        ("CRITICAL", {"decision": "dismiss", "duplicate_of": "COPY"}, "REJECT"),
        ("CRITICAL", {"decision": "dismiss"}, "ACCEPT"),
    ],
)
def test_a_dismissal_as_a_copy_loses_nothing(provider, severity, on_the_original, verdict):
    def answer(request):
        copy, original = ids(request)
        first = {"id": copy, "decision": "dismiss", "duplicate_of": original}
        second = {key: text.replace("COPY", copy) for key, text in on_the_original.items()}
        return {"rulings": [first, second | {"id": original}]}

    provider.script(a=found(), b=found(AVERAGE | {"severity": severity}), fore=answer)
    assert review(provider, env=FOREPERSON)["verdict"] == verdict


def test_two_rulings_on_one_finding_dismiss_nothing(provider):
    def both(request):
        return {"rulings": [{"id": ids(request)[0], "decision": d} for d in ("uphold", "dismiss")]}

    provider.script(a=found(), fore=both)
    assert review(provider, env=FOREPERSON)["verdict"] == "REJECT"


def test_a_finding_is_not_merged_into_an_intended_one(provider, repo):
    def one_intended(request):
        one, two = prover.asked_about(request)
        one, two = (two, one) if f"{one} CRITICAL cart.py:9" in request.text else (one, two)
        intended = {"id": two, "decision": "intended", "quote": "Take a plain average"}
        return {"rulings": [{"id": one, "decision": "uphold"}, intended]}

    def merging(request):
        copy, original = ids(request)
        return {"rulings": [{"id": copy, "decision": "uphold", "duplicate_of": original}]}

    require("bwrap")
    repo.git("switch", "-qc", "topic")
    repo.commit(message="Take a plain average")
    provider.script(a=found(), b=found(AVERAGE), fore=merging)
    provider.script_prover(one_intended)
    assert statuses(review(provider, "--prove", env=FOREPERSON)) == ["blocking", "advisory"]


def test_the_foreperson_cannot_dismiss_what_the_prover_left_to_a_person(provider):
    require("bwrap")
    provider.script(a=found(), fore=rulings("dismiss"))
    provider.script_prover(prover.ruling("escalate"))
    assert review(provider, "--prove", env=FOREPERSON)["verdict"] == "NEEDS_HUMAN"


def test_the_foreperson_cannot_close_an_open_finding_that_the_prover_upholds(provider, repo):
    require("bwrap")
    provider.script(a=found(), fore=rulings("uphold"))
    assert review(provider, "--prove", env=FOREPERSON)["verdict"] == "REJECT"
    repo.write({"README.md": "Reworded.\n"})
    provider.script(a=found(finding(body="It raises the price.")), fore=rulings("dismiss"))
    assert review(provider, "--prove", env=FOREPERSON)["verdict"] == "REJECT"
