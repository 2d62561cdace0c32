import json

import pytest

from fakes.provider import http_error
from juries import (
    BUG,
    CART,
    CLEAN,
    break_cart,
    configure,
    finding,
    found,
    ids,
    review,
    seat,
    statuses,
)


@pytest.fixture(autouse=True)
def single(home, repo):
    configure(home, jury={"mode": "single", "single": [seat("a")]})
    break_cart(
        repo, {"shop.py": "import cart\n\nprice = cart.total([1], 0)\n", ".env": "A=hidden\n"}
    )


@pytest.mark.parametrize(
    ("fields", "place"),
    [
        ({"line": 7}, ("cart.py", 3, 3)),
        ({"line": None}, ("cart.py", 3, 3)),
        ({"quote": "return   amount+discount"}, ("cart.py", 3, 3)),
        ({"quote": f"3+    {BUG}"}, ("cart.py", 3, 3)),
        ({"quote": f"```python\n{BUG}\n```"}, ("cart.py", 3, 3)),
        ({"quote": f"def total(prices, discount):\n    ...\n    {BUG}"}, ("cart.py", 1, 3)),
        ({"quote": f"-    return amount - discount\n+    {BUG}"}, ("cart.py", 3, 3)),
        ({"quote": "sum(prices)", "line": 8}, ("cart.py", 9, 9)),
        ({"path": "b/cart.py"}, ("cart.py", 3, 3)),
        ({"quote": "return amount - discount"}, ("cart.py", 3, 3)),
        ({"path": "shop.py", "line": 1, "quote": "cart.total([1], 0)"}, ("shop.py", 3, 3)),
    ],
)
def test_a_finding_moves_to_its_quote(provider, fields, place):
    provider.script(found(finding(**fields)))
    (only,) = review(provider)["findings"]
    assert (only["path"], only["line"], only["end_line"], only["status"]) == (*place, "blocking")


@pytest.mark.parametrize(
    "fields",
    [
        {"quote": "os.system(x)"},
        {"quote": ""},
        {"path": "../cart.py"},
        {"path": ".env", "quote": "A="},
    ],
)
def test_an_invented_quote_is_dismissed_and_a_mild_one_costs_no_repair(provider, fields):
    provider.script(found(finding(severity="WARNING", **fields)))
    report = review(provider)
    assert (report["verdict"], statuses(report)) == ("ACCEPT", ["dismissed"])
    assert "quote" in report["findings"][0]["why"]
    assert len(provider.requests) == 1


INVENTED = found(finding(quote="os.system(x)"))


@pytest.mark.parametrize(
    ("second", "verdict", "status"),
    [
        (found(), "REJECT", "blocking"),
        (found(finding(severity="WARNING")), "REJECT", "blocking"),
        (found(finding(title="A discount raises the total")), "REJECT", "blocking"),
        (INVENTED, "NEEDS_HUMAN", "dismissed"),
        (CLEAN, "NEEDS_HUMAN", "dismissed"),
        (http_error(500), "NEEDS_HUMAN", "dismissed"),
        (lambda request: CLEAN | {"cleared": ids(request)}, "ACCEPT", "dismissed"),
    ],
)
def test_a_serious_finding_gets_one_repair(provider, second, verdict, status):
    provider.script([INVENTED, second])
    report = review(provider)
    assert (report["verdict"], statuses(report), len(provider.requests)) == (verdict, [status], 2)


def test_a_serious_finding_about_something_else_is_no_repair(provider):
    other = finding(quote="if not prices:", title="Empty basket gives zero", body="Hides None.")
    provider.script([INVENTED, found(other)])
    assert statuses(review(provider)) == ["blocking", "dismissed"]


def test_a_juror_cannot_withdraw_the_gravest_kind(provider):
    gravest = found(finding(quote="os.system(x)", severity="HARSHLY_CRITICAL"))
    provider.script([gravest, lambda request: CLEAN | {"cleared": ids(request)}])
    assert review(provider)["verdict"] == "NEEDS_HUMAN"


def test_what_a_juror_adds_while_withdrawing_counts(provider):
    other = finding(quote="eval(y)", title="Empty basket gives zero", body="Hides None.")
    provider.script([INVENTED, lambda request: found(other) | {"cleared": ids(request)}])
    assert review(provider)["verdict"] == "NEEDS_HUMAN"


def test_two_findings_that_run_together_do_not_read_as_the_second(provider):
    both = json.dumps(found(finding(), finding(title="Vague name", severity="SUGGESTION")))
    provider.script(both.replace("}, {", ", "))
    report = review(provider)
    blocking = [f["title"] for f in report["findings"] if f["status"] == "blocking"]
    assert (report["verdict"], blocking) == ("REJECT", [finding()["title"]])


def test_another_slight_finding_is_no_repair_of_a_serious_one(provider):
    provider.script(
        [INVENTED, found(finding(title="This name could be clearer", severity="SUGGESTION"))]
    )
    assert review(provider)["verdict"] == "NEEDS_HUMAN"


@pytest.mark.parametrize(
    ("quote", "suggestion", "replacement"),
    [
        (BUG, "return amount - discount", "    return amount - discount"),
        (BUG, "```py\n    return amount\n```", "    return amount"),
        ("amount + discount", "amount - discount", "    return amount - discount"),
        ("return amount +", "return amount -", "    return amount - discount"),
        (BUG, "if amount:\n    return 1", "    if amount:\n        return 1"),
        (BUG, "x = 1\n    return x", "    x = 1\n    return x"),
    ],
)
def test_a_suggestion_becomes_whole_lines(provider, quote, suggestion, replacement):
    provider.script(found(finding(quote=quote, suggestion=suggestion)))
    assert review(provider)["findings"][0]["replacement"] == replacement


def test_an_id_survives_the_code_moving(provider, repo):
    provider.script(found())
    before = review(provider)["findings"][0]
    repo.git("checkout", "-qb", "other")
    repo.write(
        {"cart.py": "import os\n\n\n" + CART.replace("amount - discount", "amount + discount")}
    )
    after = review(provider, "--no-cache")["findings"][0]
    assert (after["id"], after["line"]) == (before["id"], 6)
