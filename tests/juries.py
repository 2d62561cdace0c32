"""Small changes, rosters and replies for tests of whole reviews."""

import json
import re

from support import codejury

CART = """\
def total(prices, discount):
    amount = sum(prices)
    return amount - discount


def average(prices):
    if not prices:
        return 0
    return sum(prices) / len(prices)
"""
BUG = "return amount + discount"
CLEAN = {"findings": []}


def break_cart(repo, files=None):
    """Commit the cart and any other files, then turn its discount into a surcharge."""
    repo.commit({"cart.py": CART, **(files or {})})
    repo.write({"cart.py": CART.replace("amount - discount", "amount + discount")})


def finding(**fields):
    usual = {
        "path": "cart.py",
        "line": 3,
        "quote": BUG,
        "severity": "CRITICAL",
        "title": "The discount is added to the total",
        "body": "A discount of 5 raises the price by 5.",
        "confidence": 0.9,
    }
    return usual | fields


def found(*findings):
    return {"findings": list(findings or [finding()])}


def seat(id, **fields):
    """A seat whose model is named like it, so that a test can script it."""
    return {"id": id, "provider": "custom", "model": id, **fields}


def configure(home, **settings):
    home.mkdir(parents=True, exist_ok=True)
    settings = {"errorHandling": {"maxRetries": 0}, **settings}
    (home / "config.yaml").write_text(json.dumps(settings))


def review(provider, *args, env=None):
    """The JSON report, with the exit status as `exit`."""
    env = provider.env(model=None) | (env or {})
    result = codejury("review", "--format", "json", "--no-prove", *args, env=env)
    return result.json | {"exit": result.code}


def ids(request):
    return list(dict.fromkeys(re.findall(r"F-[0-9a-f]{8}", request.text)))


def stances(stance, reason="So I read it."):
    return lambda request: {
        "stances": [{"id": id, "stance": stance, "reason": reason} for id in ids(request)]
    }


def rulings(decision, reason="So I rule."):
    return lambda request: {
        "rulings": [{"id": id, "decision": decision, "reason": reason} for id in ids(request)]
    }


def statuses(report):
    return [finding["status"] for finding in report["findings"]]
