"""The boxes of a pull-request template. One stays ticked only if our own evidence shows it."""

import re
from collections.abc import Collection

from codejury.delivery.conventions import CHANGELOG, FRAGMENT
from codejury.delivery.new_tests import SHOWN
from codejury.domain.deliveries import Delivery
from codejury.domain.report import NOT_WAITED_FOR, SuiteReport
from codejury.languages.paths import is_test_file, role_of

_TICKED = r"(?m)^([ \t>]*(?:(?:[-*+]|\d+[.)])[ \t]+)?)\[[xX]\](.*)"
_UNTICKED = _TICKED.replace("[xX]", " ")
# What a box can claim, as the words that claim it.
_CLAIMS = {
    "tests": r"tests?|suite|unit",
    "passing": r"pass(es|ed|ing)?|green|r[au]n|succeeds?|existing",
    "added": r"add(s|ed)?|includ\w+|updat\w+|changed|new|writ\w+|wrote",
    "proof": r"proves?|effective|works|cover\w*",
    "docs": r"docs?|document\w*|readme",
    "changelog": r"change-?log|news|fragment|entry",
    "lint": r"lint\w*",
    "format": r"format\w*",
}
_FILLER = (
    "a all an and any applicable appropriate are been change changes code corresponding feature "
    "fix for has have i if in is it locally made my necessary needed of or pr relevant that the "
    "this to ve was were where with"
)


def with_true_boxes(template: str, delivery: Delivery, changed: Collection[str]) -> str:
    logged = {p for p in changed if re.fullmatch(CHANGELOG, p) or re.fullmatch(FRAGMENT, p)}
    facts = {
        "tests pass": _clean(delivery.tests),
        "tests added": any(map(is_test_file, changed)),
        "proof": SHOWN in delivery.new_test,
        "docs": any(role_of(path) == "doc" for path in changed if path not in logged),
        "changelog": bool(logged),
        "lint": _clean(delivery.checks),
        "format": _clean(delivery.formats),
    }

    def box(found: re.Match[str]) -> str:
        needs = _needs(found[2])
        return found[0] if needs and all(map(facts.get, needs)) else f"{found[1]}[ ]{found[2]}"

    return re.sub(_TICKED, box, template)


def with_ticks_kept(body: str, earlier: str) -> str:
    """A box that we never tick was ticked by a person."""
    theirs = {_words(label) for _, label in re.findall(_TICKED, earlier) if not _needs(label)}
    return re.sub(_UNTICKED, lambda m: f"{m[1]}[x]{m[2]}" if _words(m[2]) in theirs else m[0], body)


def _words(label: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[\w-]+", label.lower()))


def _needs(label: str) -> set[str]:
    """The facts that make a label true. None do, if any of its words means something else."""
    claims = set()
    for word in set(_words(label)).difference(_FILLER.split()):
        if not (meant := {name for name, words in _CLAIMS.items() if re.fullmatch(words, word)}):
            return set()
        claims |= meant
    if "tests" in claims:
        claims |= {"tests pass"} if "passing" in claims else set()
        claims |= {"tests added"} if "added" in claims or "passing" not in claims else set()
    return claims - {"tests", "passing", "added"}


def _clean(reports: tuple[SuiteReport, ...]) -> bool:
    """Green alone forgives what was wrong before, and what was not waited for."""
    partly = rf"{re.escape(NOT_WAITED_FOR)}|on the base too|flaky|unformatted before"
    return bool(reports) and all(
        report.signal == "green" and not re.search(partly, report.detail) for report in reports
    )
