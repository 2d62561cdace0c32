"""What an open serious finding survives: second opinions, vague descriptions, hollow passes."""

import json

import pytest

from fakes.prover import ruling
from fakes.provider import http_error
from juries import BUG, CART, CLEAN, break_cart, configure, finding, found, review, seat
from support import codejury, require

BROKEN = CART.replace("amount - discount", "amount + discount")
COMMENTED = BROKEN.replace("    amount =", "    # Add them up.\n    amount =")
MENDED = CART.replace("amount - discount", "max(amount - discount, 0)")
OLD_CODE = "amount = sum(prices)"
CHECK = "from cart import total\nassert total([10], 5) == 5\n"
UNITTEST = (
    "import unittest, cart\n\nclass T(unittest.TestCase):\n"
    "    def test(self):\n        self.assertEqual(cart.total([10], 5), 5)\n"
)


@pytest.fixture(autouse=True)
def single(home):
    configure(home, jury={"mode": "single", "single": [seat("a")]})


def start(provider, repo, *options, said=None, **ruled):
    break_cart(repo)
    provider.script([found(said or finding()), CLEAN])
    provider.script_prover(ruling("uphold", **ruled))
    assert review(provider, *options)["verdict"] == "REJECT"


@pytest.mark.parametrize(
    ("juror", "prover", "verdict"),
    [
        (CLEAN, ruling("fixed", quote=OLD_CODE), "REJECT"),
        (CLEAN, ruling("fixed", quote=BUG), "REJECT"),
        (CLEAN, ruling("dismiss", quote=OLD_CODE), "NEEDS_HUMAN"),
        (found(), ruling("dismiss", quote=OLD_CODE), "NEEDS_HUMAN"),
        (found(), ruling("uphold", severity="WARNING"), "REJECT"),
        (found(finding(severity="WARNING")), ruling("uphold", severity="WARNING"), "REJECT"),
    ],
)
def test_a_second_opinion_on_the_same_code_is_no_evidence(provider, repo, juror, prover, verdict):
    start(provider, repo)
    provider.script(juror)
    provider.script_prover(prover)
    for note in ("One.\n", "Two.\n"):
        repo.write({"cart.py": COMMENTED, "NEWS.md": note})
        assert review(provider)["verdict"] == verdict
    again = review(provider)
    assert (again["verdict"], again["usage"]["calls"]) == (verdict, 0)


@pytest.mark.parametrize(("decision", "verdict"), [("fixed", "REJECT"), ("dismiss", "NEEDS_HUMAN")])
@pytest.mark.parametrize(("path", "mark"), [("CHANGELOG.md", "-"), ("tax.py", "#")])
def test_words_about_a_fix_are_no_fix(provider, repo, path, mark, decision, verdict):
    start(provider, repo)
    repo.write({path: f"{mark} The discount is subtracted again.\n"})
    provider.script_prover(ruling(decision, quote="The discount is subtracted again."))
    assert review(provider)["verdict"] == verdict


def test_a_comment_among_its_lines_does_not_make_its_code_gone(provider, repo):
    start(provider, repo, said=finding(quote=f"{OLD_CODE}\n    {BUG}"))
    provider.script_prover(ruling("fixed"))
    repo.write({"cart.py": BROKEN.replace(f"    {BUG}", f"    # Less the discount.\n    {BUG}")})
    assert review(provider)["verdict"] == "NEEDS_HUMAN"


def test_a_fix_counts_though_the_prover_missed_its_push(provider, repo):
    start(provider, repo)
    provider.script_prover(http_error(500))
    repo.write({"rules.py": "NEGATIVE_DISCOUNTS = True\n"})
    assert review(provider)["verdict"] == "REJECT"
    provider.script_prover(ruling("fixed", quote="NEGATIVE_DISCOUNTS = True"))
    repo.write({"NEWS.md": "News.\n"})
    assert review(provider)["verdict"] == "ACCEPT"
    provider.script_prover(ruling("fixed", quote=OLD_CODE))
    repo.write({"rules.py": None})
    assert review(provider)["verdict"] == "REJECT"


def test_a_finding_that_nobody_checked_gets_its_first_hearing(provider, repo):
    break_cart(repo)
    provider.script([found(), CLEAN])
    provider.script_prover(http_error(500))
    assert review(provider)["verdict"] == "REJECT"
    provider.script_prover(ruling("dismiss", quote=OLD_CODE))
    assert review(provider)["verdict"] == "ACCEPT"


def test_a_linters_warning_does_not_take_a_findings_place(provider, repo, tmp_path):
    start(provider, repo)
    place = {"artifactLocation": {"uri": "cart.py"}, "region": {"startLine": 4}}
    result = {
        "level": "warning",
        "message": {"text": finding()["title"]},
        "locations": [{"physicalLocation": place}],
    }
    run = {"tool": {"driver": {"name": "lint"}}, "results": [result]}
    (sarif := tmp_path / "lint.sarif").write_text(json.dumps({"version": "2.1.0", "runs": [run]}))
    repo.write({"cart.py": COMMENTED})
    assert review(provider, "--sarif", sarif)["verdict"] == "REJECT"


@pytest.mark.parametrize("spoke_first", [False, True])
def test_a_passing_test_does_not_answer_what_a_juror_said(provider, repo, tmp_path, spoke_first):
    def tested(inner):
        for side, text in (("head", inner), ("base", "")):
            case = f'<testcase file="test_cart.py" name="test_total">{text}</testcase>'
            (tmp_path / side).write_text(f"<testsuite>{case}</testsuite>")
        given = ("--junit", tmp_path / "head", "--junit-base", tmp_path / "base")
        return review(provider, "--prove", *given)["verdict"]

    break_cart(repo, {"test_cart.py": "def test_total(): ...\n"})
    provider.script(found())
    provider.script_prover(ruling("uphold"))
    assert not spoke_first or tested("") == "REJECT"
    assert tested('<failure message="15 != 5">cart.py:3: in total</failure>') == "REJECT"
    provider.script(CLEAN)
    repo.write({"cart.py": COMMENTED})
    assert tested("") == "REJECT"


@pytest.mark.parametrize(
    ("files", "command", "early"),
    [
        ({"show.py": CHECK}, ["python", "show.py"], "raise SystemExit(0)"),
        ({}, ["python", "-S", "-c", CHECK], "__import__('os')._exit(0)"),
        (
            {"show.py": UNITTEST},
            ["python", "-m", "unittest", "show"],
            "raise __import__('unittest').SkipTest()",
        ),
    ],
    ids=["script", "inline", "runner"],
)
def test_an_experiment_that_ends_early_closes_nothing(provider, repo, files, command, early):
    require("bwrap")
    start(provider, repo, "--prove", experiment={"files": files, "command": command})
    provider.script_prover(ruling("fixed"))
    repo.write({"cart.py": BROKEN.replace(BUG, f"{early}\n    return discount + amount")})
    assert review(provider, "--prove")["verdict"] == "NEEDS_HUMAN"
    provider.script_prover(http_error(500))
    repo.write({"cart.py": MENDED})
    assert review(provider, "--prove")["verdict"] == "ACCEPT"


@pytest.mark.parametrize(
    ("description", "verdict"),
    [
        ("Update cart", "NEEDS_HUMAN"),
        ("fix(cart): improve the discount handling in total()", "NEEDS_HUMAN"),
        ("Treat the discount as a surcharge", "ACCEPT"),
    ],
)
def test_only_words_that_say_what_is_to_happen_make_it_intended(
    provider, repo, description, verdict
):
    repo.commit({"cart.py": CART})
    repo.git("switch", "-qc", "topic")
    repo.commit({"cart.py": BROKEN}, description)
    provider.script(found())
    provider.script_prover(ruling("intended", quote=description))
    assert review(provider)["verdict"] == verdict


@pytest.mark.parametrize(
    ("level", "juror", "prover"),
    [
        ("HARSHLY_CRITICAL", found(finding(severity="WARNING")), ruling("uphold")),
        ("HARSHLY_CRITICAL", CLEAN, ruling("fixed", quote=OLD_CODE)),
        ("WARNING", found(), ruling("uphold", severity="WARNING")),
    ],
)
def test_a_review_at_another_threshold_wears_nothing_down(provider, repo, level, juror, prover):
    start(provider, repo)
    provider.script(juror)
    provider.script_prover(prover)
    repo.write({"NEWS.md": "One.\n"})
    review(provider, "--fail-on", level)
    repo.write({"NEWS.md": "Two.\n"})
    assert review(provider)["verdict"] == "REJECT"


def test_ignoring_its_file_leaves_it_to_a_person(provider, repo):
    start(provider, repo)
    repo.write({".reviewignore": "cart.py\n"})
    report = review(provider)
    assert report["verdict"] == "NEEDS_HUMAN"
    codejury("feedback", report["findings"][0]["id"], "--wrong")
    assert review(provider)["verdict"] == "ACCEPT"


CALLER = "from cart import total\n\ndef pay():\n    return total([10], {})\n"


@pytest.mark.parametrize(("faulty", "mended"), [(5, -5), (7, 5)])
def test_a_fix_in_a_caller_holds_only_while_it_stands(provider, repo, faulty, mended):
    repo.commit({"pay.py": CALLER.format(5), "cart.py": CART})
    repo.write({"pay.py": CALLER.format(faulty), "cart.py": BROKEN})
    provider.script([found(), CLEAN])
    for discount, said, verdict in [
        (faulty, "uphold", "REJECT"),
        (mended, "fixed", "ACCEPT"),
        (faulty, "fixed", "REJECT"),
    ]:
        repo.write({"pay.py": CALLER.format(discount), "NEWS.md": f"{said} {discount}\n"})
        provider.script_prover(ruling(said, quote=BUG))
        assert review(provider)["verdict"] == verdict


SAID = "The discount is subtracted"


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("cart.py", OLD_CODE, f"{OLD_CODE}  # {SAID}"),
        ("cart.py", OLD_CODE, f'"""{SAID}.\n\n    Always.\n    """\n    {OLD_CODE}'),
        ("pay.py", "return", f"# {SAID}\n    return"),
        ("pay.js", "pay();", f"/**\n * {SAID}\n */\npay(); /* Yes. */"),
    ],
    ids=["trailing", "docstring", "in a caller", "block"],
)
def test_no_kind_of_comment_is_a_fix(provider, repo, path, old, new):
    repo.commit({"pay.py": CALLER.format(5), "pay.js": "pay();\n"})
    start(provider, repo)
    repo.write({path: (repo.root / path).read_text().replace(old, new, 1)})
    provider.script_prover(ruling("fixed", quote=SAID))
    assert review(provider)["verdict"] == "REJECT"
