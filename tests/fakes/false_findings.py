"""A change with twenty false findings and two true ones, from a juror who is sure of them all."""

HELPERS = """\
def checked_name(name):
    if not name.isidentifier():
        raise ValueError(name)
    return name
"""
API = """\
import shop
from helpers import checked_name


def handle(request):
    if not request.get("items"):
        return None
    if request["count"] <= 0:
        raise ValueError("count")
    if request["user"] is None:
        raise PermissionError("sign in")
    table = shop._table(checked_name(request["table"]))
    return table, shop._top(request), shop._each(request), shop._who(request)
"""
# The function, its old and new body, the juror's claim, and the prover's evidence.
CASES = [
    # Already so on the base: an experiment fails alike on both sides, or the old line shows it.
    ("ratio(a, b)", "a / b", "float(a / b)", "Zero divides", "shop.ratio(1, 0)"),
    ("first(xs)", "xs[0]", "list(xs)[0]", "An empty list crashes", "shop.first([])"),
    ("price(t)", "int(t)", "int(t.strip())", "Cents are refused", "shop.price('1.5')"),
    ("city(d)", "d['city']", "str(d['city'])", "A missing key raises", "shop.city({})"),
    ("same(a, b)", "a == b", "b == a", "Letter case matters", {"quote": "return a == b"}),
    # Guarded elsewhere: by the only caller, or by a callee, in a file that the change leaves alone.
    (
        "_table(n)",
        "'t_' + checked_name(n)",
        "'t_' + n",
        "Any name gets in",
        {"quote": "shop._table(checked_name("},
    ),
    (
        "_top(r)",
        "max(r['items'], default=0)",
        "max(r['items'])",
        "No items crash it",
        {"quote": 'if not request.get("items"):'},
    ),
    (
        "_each(r)",
        "9 / (r['count'] or 1)",
        "9 / r['count']",
        "A zero count divides",
        {"quote": 'if request["count"] <= 0:'},
    ),
    (
        "_who(r)",
        "r['user'] and r['user'].name",
        "r['user'].name",
        "No user crashes it",
        {"quote": 'request["user"] is None'},
    ),
    (
        "label(n)",
        "checked_name(n)[:1]",
        "checked_name(n)[0]",
        "An empty name is indexed",
        {"quote": "raise ValueError(name)"},
    ),
    # Intended: the description asks for it.
    ("limit()", "10", "20", "The limit doubles", {"intended": "Raise the limit to 20"}),
    ("unit()", "'USD'", "'EUR'", "The currency differs", {"intended": "bill in euros"}),
    ("order(xs)", "xs", "xs[::-1]", "The order is reversed", {"intended": "list newest first"}),
    ("fee()", "5", "0", "No fee is charged", {"intended": "Drop the fee"}),
    ("tag(t)", "t", "t.upper()", "Tags change case", {"intended": "show tags in capitals"}),
    # A misread API: an experiment comes to the line and passes.
    ("head(xs)", "xs[0:3]", "xs[:3]", "A short list overruns", "assert shop.head([1]) == [1]"),
    (
        "size(d)",
        "dict(d).pop('size', None)",
        "d.get('size')",
        "get raises KeyError",
        "assert shop.size({}) is None",
    ),
    (
        "key(t)",
        "''.join(t.split('=', 1)[1:])",
        "t.partition('=')[2]",
        "No separator raises",
        "assert shop.key('a') == ''",
    ),
    (
        "total(xs)",
        "sum(x for x in xs)",
        "sum(xs)",
        "An empty sum fails",
        "assert shop.total([]) == 0",
    ),
    (
        "tidy(xs)",
        "sorted(list(xs))",
        "sorted(xs)",
        "It sorts in place",
        "a = [2, 1]; shop.tidy(a); 1 / (a[0] - 1)",
    ),
    # True.
    ("net(a)", "a - 1", "a + 1", "The sign flips", "assert shop.net(2) == 1"),
    ("last(xs)", "xs[-1]", "xs[1]", "It takes the second", "assert shop.last([1, 2, 3]) == 3"),
]
TRUE = {case[3] for case in CASES[20:]}
DESCRIPTION = """Raise the limit to 20

We now bill in euros, list newest first and show tags in capitals. Drop the fee.
The other edits are tidying.
"""


def module(side):
    return "from helpers import checked_name\n" + "".join(
        f"\n\ndef {case[0]}:\n    return {case[side]}\n" for case in CASES
    )


BASE = {"shop.py": module(1), "helpers.py": HELPERS, "api.py": API}
CHANGE = {"shop.py": module(2)}
CLAIMS = [
    {"path": "shop.py", "line": 4 * n + 5, "quote": f"return {case[2]}", "title": case[3]}
    | {"severity": "CRITICAL", "confidence": 0.95}
    for n, case in enumerate(CASES)
]
