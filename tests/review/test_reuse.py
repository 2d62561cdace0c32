import pytest

from fakes.provider import http_error
from juries import CART, CLEAN, break_cart, configure, finding, found, ids, review, seat


@pytest.fixture(autouse=True)
def first(home, repo, provider):
    configure(home, jury={"mode": "single", "single": [seat("a")]})
    break_cart(repo)
    provider.script(found())
    report = review(provider)
    provider.requests.clear()
    provider.script(CLEAN)
    return report["findings"][0]


def test_a_repeat_makes_no_call_and_gives_the_same_finding(provider, first):
    report = review(provider)
    assert [(f["id"], f["history"]) for f in report["findings"]] == [(first["id"], "open")]
    assert (report["verdict"], report["usage"]["calls"], provider.requests) == ("REJECT", 0, [])


def test_no_cache_asks_again(provider):
    assert review(provider, "--no-cache")["verdict"] == "ACCEPT"
    assert len(provider.requests) == 1


def test_an_edit_elsewhere_sends_only_itself_and_leaves_the_finding_open(provider, repo, first):
    repo.write({"tax.py": "RATE = 20\n"})
    provider.script(
        found(finding(path="tax.py", line=1, quote="RATE = 20", title="Not a fraction"))
    )
    report = review(provider)
    assert {f["path"]: f["history"] for f in report["findings"]} == {
        "cart.py": "open",
        "tax.py": "new",
    }
    (request,) = provider.requests
    assert "amount = sum(prices)" not in request.text
    assert first["id"] in request.text


def test_a_fix_elsewhere_clears_a_finding_for_as_long_as_it_stays(provider, repo, first):
    repo.write({"tax.py": "DISCOUNT = -5\n"})
    provider.script(lambda request: CLEAN | {"cleared": ids(request)})
    report = review(provider)
    assert (report["verdict"], [f["id"] for f in report["fixed"]]) == ("ACCEPT", [first["id"]])
    assert review(provider)["verdict"] == "ACCEPT"
    repo.write({"tax.py": None})
    assert review(provider)["verdict"] == "REJECT"


def test_mending_the_line_shows_the_finding_as_fixed(provider, repo, first):
    repo.write({"cart.py": CART.replace("amount - discount", "max(amount - discount, 0)")})
    report = review(provider)
    assert (report["verdict"], [f["id"] for f in report["fixed"]]) == ("ACCEPT", [first["id"]])


def test_a_finding_stands_while_its_juror_fails_to_read_the_hunk_again(provider, repo):
    repo.write({"cart.py": (repo.root / "cart.py").read_text().replace("= sum(", "= max(")})
    provider.script(http_error(500))
    report = review(provider)
    assert (report["verdict"], report["fixed"]) == ("REJECT", [])


def test_a_review_that_did_not_look_calls_nothing_fixed(provider, repo):
    repo.write({"tax.py": "RATE = 20\n"})
    assert review(provider, "--mode", "checks")["fixed"] == []
    review(provider)
    assert review(provider, "--path", "tax.py")["fixed"] == []


def test_new_rules_or_another_model_read_the_change_again(provider, repo, home):
    configure(home, jury={"mode": "single", "single": [seat("a", model="b")]})
    review(provider)
    configure(home, jury={"mode": "single", "single": [seat("a")]}, reviewContext={"notes": "Hm"})
    review(provider)
    assert [request.model for request in provider.requests] == ["b", "a"]


def test_a_hunk_is_read_again_when_a_definition_that_it_uses_changes(provider, repo):
    user = "from rates import rate\n\n\ndef tax(x):\n    return x * rate()\n"
    repo.write({"rates.py": "def rate():\n    return 0.2\n", "tax.py": user})
    review(provider)
    repo.write({"rates.py": "def rate():\n    return None\n"})
    review(provider)
    assert "+    return x * rate()" in provider.requests[-1].text


@pytest.mark.parametrize("glance", [("--mode", "checks"), ("--path", "tax.py")])
def test_a_review_that_did_not_look_leaves_the_finding_for_the_next(provider, repo, first, glance):
    repo.write({"tax.py": "RATE = 20\n"})
    review(provider, *glance)
    repo.write({"cart.py": CART})
    assert [finding["id"] for finding in review(provider)["fixed"]] == [first["id"]]


def test_an_edit_in_a_long_new_function_sends_only_its_own_part(provider, repo):
    steps = [f"    step_{n} = advance(step_{n - 1}, {n})  # one of many\n" for n in range(300)]
    repo.write({"long.py": "def long():\n" + "".join(steps)})
    review(provider)
    steps[150] = "    step_150 = None\n"
    repo.write({"long.py": "def long():\n" + "".join(steps)})
    review(provider)
    sent = provider.requests[-1].text
    assert "+    step_150 = None" in sent and sent.count("+    step_") < 60


def test_a_hunk_is_read_again_when_a_guard_added_above_it_is_taken_back(provider, repo):
    body = "".join(f"    step_{n} = {n}\n" for n in range(20))
    repo.commit({"share.py": f"def share(n):\n{body}    return 0\n"})
    repo.write({"share.py": f"def share(n):\n    n = n or 1\n{body}    return 1 / n\n"})
    review(provider)
    provider.requests.clear()
    repo.write({"share.py": f"def share(n):\n{body}    return 1 / n\n"})
    review(provider)
    assert "+    return 1 / n" in provider.requests[0].text


def test_a_finding_that_silence_would_drop_is_shown_however_many_are_open(provider, repo):
    lines = [f"LIMIT_{n} = {n}" for n in range(40)]
    repo.write({"limits.py": "\n".join(lines) + "\n", "tax.py": "RATE = 20\n"})
    many = [finding(path="limits.py", line=n, quote=q, title=q) for n, q in enumerate(lines, 1)]
    provider.script(found(*many, finding(path="tax.py", line=1, quote="RATE = 20", title="Huge")))
    review(provider)
    repo.write({"tax.py": "RATE = 20\nFLOOR = 0\n"})
    provider.script(CLEAN)
    review(provider)
    assert "tax.py:1 Huge" in provider.requests[-1].text
