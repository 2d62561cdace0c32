"""The prover, through the command line: its experiments, its rulings and their limits."""

import json
import re
import sys

import pytest

from codejury.domain.experiments import Execution
from codejury.review.proving.verification import telling_line

from fakes.experiments import BROKEN, CALC, CLAIM, DOUBLES, FIX, HALVES, script
from fakes.prover import asked_about, ruling
from fakes.provider import http_error, tool_call
from juries import configure, seat
from support import codejury, require


def test_it_reads_runs_sees_both_outputs_and_tries_again(tried, provider):
    report, finding = tried(
        tool_call("kb", verb="old", query="calc.py:5-6"),
        tool_call("experiment", **script("import calculator")),
        tool_call("experiment", **DOUBLES, fix=FIX),
        ruling("uphold", experiment=2),
    )
    told = [r.body["messages"][-1]["content"] for r in provider.prover_requests[1:]]
    assert "6     return 2 * n" in told[0]
    assert "No module named 'calculator'" in told[1]
    assert "On the base it passed.\nWith the fix it passed." in told[2]
    proof = finding["proof"]
    assert (report["verdict"], proof["result"], proof["fix_verified"]) == ("REJECT", "proved", True)
    assert proof["summary"] == "AssertionError: got 6, wanted 4"
    assert finding["replacement"] == "    return n + n"


@pytest.mark.parametrize(
    ("testable", "flags", "experiment", "outcome"),
    [
        (True, (), DOUBLES, ("REJECT", "CRITICAL", True)),
        (True, (), None, ("ACCEPT", "WARNING", True)),
        (True, ("--no-prove",), None, ("ACCEPT", "WARNING", False)),
        (False, (), DOUBLES, ("ACCEPT", "WARNING", False)),
    ],
)
def test_a_testable_warning_is_checked_and_only_proof_makes_it_block(
    tried, provider, testable, flags, experiment, outcome
):
    report, finding = tried(
        ruling("uphold", severity="CRITICAL", experiment=experiment),
        claims=[{"severity": "WARNING", "testable": testable}],
        flags=flags,
    )
    assert (report["verdict"], finding["severity"], bool(provider.prover_requests)) == outcome


def test_jurors_and_prover_begin_with_the_same_bytes(tried, provider):
    tried(ruling("uphold"))
    juror, prover = provider.requests[0], provider.prover_requests[0]
    assert juror.body["tools"] == prover.body["tools"]
    shared = juror.text.partition("You are a juror")[0]
    assert "return 3 * n" in shared
    assert prover.text.startswith(shared)


def test_a_prover_on_a_command_line_runs_experiments_too(project, provider, home, tmp_path):
    (tmp_path / "agent.py").write_text(
        "import json, re, sys\ntext = sys.stdin.read()\n"
        "id = re.search(r'## (F-\\w+)', text)[1]\n"
        "ruling = {'rulings': [{'id': id, 'decision': 'uphold', 'experiment': 1}]}\n"
        f"call = {{'lookups': [{{'name': 'experiment', 'arguments': {DOUBLES!r}}}]}}\n"
        "print(json.dumps(ruling if 'got 6, wanted 4' in text else call))\n"
    )
    command = [sys.executable, "-S", str(tmp_path / "agent.py")]
    configure(home, llm={"backends": {"own": command}})
    provider.script({"findings": [CLAIM]})
    env = provider.env() | {"PROVER_PROVIDER": "own"}
    [finding] = codejury("review", "--format", "json", env=env).json["findings"]
    assert finding["proof"]["result"] == "proved"


@pytest.mark.parametrize(
    ("files", "quote", "experiment"),
    [
        (
            {"calc.c": "int twice(int n) {\n  return 2 * n;\n}\n"},
            "return 3 * n;",
            {
                "files": {"t.c": '#include "calc.c"\nint main(void) { return twice(2) != 4; }\n'},
                "command": "cc t.c -o t && ./t",
            },
        ),
        (
            {"calc.sh": "twice() { n=$1; echo $((2 * n)); }\n"},
            "$((3 * n))",
            {"command": ["sh", "-c", '. ./calc.sh; test "$(twice 2)" = 4']},
        ),
    ],
    ids=["C", "shell"],
)
def test_an_experiment_needs_no_known_runner(tried, project, files, quote, experiment):
    require("cc")
    project.commit(files)
    [(path, text)] = files.items()
    project.write({path: text.replace("2 * n", "3 * n")})
    claim = {"path": path, "quote": quote}
    _, finding = tried(ruling("uphold", experiment=experiment), claims=[claim])
    assert finding["proof"]["result"] == "proved"


def test_new_code_is_proved_by_passing_with_the_jurors_suggestion(tried, project):
    project.write({"calc.py": CALC + "\n\ndef twice(n):\n    return 3 * n\n"})
    experiment = script("from calc import twice\nassert twice(2) == 4\n")
    claim = {"line": 10, "suggestion": "return n + n"}
    _, finding = tried(ruling("uphold", experiment=experiment), claims=[claim])
    assert (finding["proof"]["result"], finding["proof"]["fix_verified"]) == ("proved", True)


def test_a_fix_that_fails_the_experiment_is_sent_back_and_never_called_verified(tried, provider):
    wrong = [FIX[0] | {"new": "4 * n"}]
    _, finding = tried(ruling("uphold", experiment=DOUBLES, fix=wrong))
    proof = finding["proof"]
    assert (proof["result"], proof["fix_verified"], proof["edits"]) == ("proved", False, [])
    assert "got 8, wanted 4" in provider.prover_requests[1].text


@pytest.mark.parametrize(
    ("experiment", "why"),
    [
        ({"command": ["sh", "-c", "! grep -q '3 \\* n' calc.py"]}, "only looks at files"),
        (script("import calc\nassert '3 * n' not in open('calc.py').read()"), "source text"),
        (script("import calc, inspect\nassert '2 * n' in inspect.getsource(calc)"), "source text"),
        (script(f"assert open('calc.py').read() == {CALC!r}"), "source text"),
        (script("import os\nassert not os.path.exists('extra.py')"), "source text or files"),
        (script("raise SystemExit(1)", "Calc.py"), "may only add new ones"),
        (script("pass", "../out.py"), "inside the repository"),
        (script("import nowhere"), "on both sides: ModuleNotFoundError"),
    ],
)
def test_these_prove_nothing_and_the_report_says_why(tried, project, experiment, why):
    project.write({"extra.py": "x = 1\n"})
    _, finding = tried(ruling("uphold", experiment=experiment))
    assert finding["proof"]["result"] == "inconclusive"
    assert why in finding["proof"]["summary"]


def test_a_retry_sends_only_what_differs(tried, provider):
    wrong = script(DOUBLES["files"]["check.py"].replace("double", "twice"))
    edit = {"path": "check.py", "old": "twice", "content": "double"}
    _, finding = tried(
        tool_call("experiment", **wrong, fix=FIX),
        tool_call("experiment", extends=1, files=[edit | {"old": "thrice"}]),
        ruling("uphold", experiment={"extends": 7}),
        ruling("uphold", experiment={"extends": 1, "files": [edit]}),
    )
    assert "stands 0 times in check.py" in provider.prover_requests[2].text
    assert "there is no experiment 7" in provider.prover_requests[3].text
    assert (finding["proof"]["experiment"], finding["proof"]["fix_verified"]) == (DOUBLES, True)


@pytest.mark.parametrize(("named", "calls"), [(0, 1), (1, 2)])
def test_a_duplicate_shares_the_proof_of_the_finding_that_it_names(tried, provider, named, calls):
    def answer(request):
        ids = asked_about(request)
        return {
            "rulings": [
                {"id": ids[0], "decision": "uphold", "experiment": DOUBLES, "fix": FIX},
                {"id": ids[1], "decision": "duplicate", "same_as": ids[named]},
            ]
        }

    other = {"line": 5, "quote": "def double(n):\n    return 3 * n", "title": "Misnamed"}
    report, _ = tried(answer, ruling("uphold", experiment=DOUBLES), claims=[{}, other])
    assert [f["proof"]["result"] for f in report["findings"]] == ["proved"] * 2
    assert len(provider.prover_requests) == calls
    assert codejury("fix", "--yes").code == 0
    assert [codejury("reproduce", f["id"]).code for f in report["findings"]] == [0, 0]


def second_is_a_duplicate(**first):
    def answer(request):
        ids = asked_about(request)
        copy = next(id for id in ids if f"{id} CRITICAL calc.py:1" in request.text)
        [original] = set(ids) - {copy}
        shared = {"id": copy, "decision": "duplicate", "same_as": original}
        return {"rulings": [{"id": original, **first}, shared]}

    return answer


ELSEWHERE = {"line": 1, "quote": CALC.partition("\n")[0], "title": "Misnamed"}


@pytest.mark.parametrize(("then", "verdict"), [("uphold", "REJECT"), ("fixed", "ACCEPT")])
def test_a_shared_experiment_that_passes_closes_only_its_own_finding(
    tried, project, provider, then, verdict
):
    tried(second_is_a_duplicate(decision="uphold", experiment=DOUBLES), claims=[{}, ELSEWHERE])
    project.write({"calc.py": CALC.replace("2 * n", "n + n")})
    provider.script({"findings": []})
    provider.script_prover(ruling(then, quote="return n + n"))
    report = codejury("review", "--mode=single", "--format=json", env=provider.env()).json
    assert report["verdict"] == verdict and len(asked_about(provider.prover_requests[-1])) == 1


@pytest.mark.parametrize(
    "milder",
    [{"decision": "dismiss", "quote": CLAIM["quote"]}, {"decision": "uphold", "severity": "nit"}],
    ids=["dismissed", "rated lower"],
)
def test_a_duplicate_in_another_place_is_not_cleared_with_its_original(tried, milder):
    report, _ = tried(second_is_a_duplicate(**milder), ruling("uphold"), claims=[{}, ELSEWHERE])
    assert [f["line"] for f in report["findings"] if f["status"] == "blocking"] == [1]


def test_it_is_given_what_the_juror_looked_up_about_the_finding(project, provider):
    project.commit({"calc.py": CALC, "price.c": "int rate = 7;\n", "other.h": "int rate = 8;\n"})
    project.write({"calc.py": BROKEN})
    provider.script(
        [
            tool_call("kb", verb="read", query="other.h"),
            tool_call("kb", verb="grep", query="rate = 7", path="{price,none}.{c,h}"),
            {"findings": [CLAIM | {"body": "The rate is wrong."}]},
        ]
    )
    codejury("review", "--mode", "single", "--no-prove", env=provider.env())
    told = provider.prover_requests[0].text
    assert ("int rate = 7;" in told, "int rate = 8;" in told) == (True, False)


def test_a_fix_that_breaks_a_covering_test_is_sent_back_and_is_not_verified(
    tried, project, provider
):
    test = (
        "import unittest, calc\nclass T(unittest.TestCase):\n"
        "    def test_zero(self): self.assertEqual(calc.double(0), 0)\n"
    )
    project.commit({"calc.py": CALC, "test_calc.py": test})
    project.write({"calc.py": BROKEN})
    _, finding = tried(ruling("uphold", experiment=DOUBLES, fix=[FIX[0] | {"new": "4"}]))
    assert (finding["proof"]["result"], finding["proof"]["fix_verified"]) == ("proved", False)
    first, again = (request.text for request in provider.prover_requests)
    assert "The project runs its tests by: python -m " in first
    assert "test_zero" in again.partition("The fix breaks these tests")[2]


def test_experiments_share_the_bases_build_and_cannot_write_to_it(
    tried, project, provider, tmp_path
):
    require("cmake")
    recipe = (
        "cmake_minimum_required(VERSION 3.10)\nproject(calc NONE)\nenable_testing()\n"
        "add_custom_target(all_ ALL touch built)\nadd_test(NAME t COMMAND true)\n"
    )
    project.commit({"calc.py": CALC, "CMakeLists.txt": recipe, "calc.c": "int n = 2 * 1;\n"})
    project.write({"calc.c": "int n = 3 * 1;\n"})
    (results := tmp_path / "ci.xml").write_text('<testsuite><testcase name="t"/></testsuite>')

    def look(request):
        folder = re.search(r"cmake --build (\S+)", request.text)[1]
        command = f"cmake --version; cd {folder}; echo has $(ls built poison); touch poison"
        return tool_call("experiment", command=f"{command} {len(provider.prover_requests)}")

    claim = {"path": "calc.c", "line": 1, "quote": "3 * 1"}
    tried(look, look, ruling("uphold"), claims=[claim], flags=("--junit", str(results)))
    assert provider.prover_requests[2].text.count("has built\n") == 2


def test_the_same_review_again_asks_nothing(tried):
    timed = script(f"import time\nprint(time.time())\n{DOUBLES['files']['check.py']}")
    answers = tool_call("experiment", **timed), ruling("uphold", experiment=1)
    tried(*answers)
    report, finding = tried(*answers)
    assert (report["usage"]["calls"], finding["proof"]["result"]) == (0, "proved")


def test_a_fault_that_the_base_has_too_is_questioned_and_can_be_dismissed(tried, provider):
    old = script("import calc\ncalc.double(None)\n")
    fix = [FIX[0] | {"new": "n and 3 * n"}]
    report, _ = tried(ruling("uphold", experiment=old, fix=fix), ruling("dismiss"))
    assert "in the same way on the base" in provider.prover_requests[1].text
    assert report["verdict"] == "ACCEPT"


def test_a_dismissal_is_reused_only_while_no_file_changes(tried, project):
    project.write({"guard.py": "assert n == 0, 'only zero'\n"})
    dismissal, agreement = ruling("dismiss", quote="assert n == 0"), ruling("uphold")
    assert [tried(answer)[0]["verdict"] for answer in (dismissal, agreement)] == ["ACCEPT"] * 2
    project.write({"guard.py": "assert n == 0 or True\n"})
    assert tried(agreement)[0]["verdict"] == "REJECT"


@pytest.mark.parametrize(("call", "verdict"), [("half", "NEEDS_HUMAN"), ("double", "ACCEPT")])
def test_a_line_inside_a_statement_must_be_reached_too(tried, project, call, verdict):
    project.write({"calc.py": CALC.replace("2 * n", "sum([\n        n,\n        n + 0,\n    ])")})
    answer = ruling("dismiss", experiment=script(f"import calc\ncalc.{call}(1)\n"))
    assert tried(answer, claims=[{"quote": "n + 0,", "line": 8}])[0]["verdict"] == verdict


@pytest.mark.parametrize(
    ("output", "line"),
    [
        ("not ok 1\n  expected: 'a'\n  actual: 'b'\n# fail 1", "expected: 'a' actual: 'b'"),
        ("assertion `l == r` failed\n  left: 1\n right: 2\nnote: x", "failed left: 1 right: 2"),
        ("--- FAIL: TestX\n    x_test.go:8: got 0, want 16\nFAIL", "x_test.go:8: got 0, want 16"),
        ('Note: x\nException in thread "main" a.BException: no\n\tat T', "a.BException: no"),
    ],
)
def test_the_line_that_shows_the_fault_holds_what_was_got_and_wanted(output, line):
    assert telling_line(Execution(1, output)).endswith(line)


def test_a_broken_experiment_is_sent_back_with_its_output(tried, provider):
    broken, sound = (ruling("uphold", experiment=e) for e in (script("def ("), DOUBLES))
    assert tried(broken, sound)[1]["proof"]["result"] == "proved"
    assert "SyntaxError" in provider.prover_requests[1].text


def test_a_missing_program_is_named_and_costs_no_further_call(tried, provider):
    _, finding = tried(ruling("uphold", experiment={"command": ["no-such-compiler", "x"]}))
    assert "no-such-compiler is not installed" in finding["proof"]["summary"]
    assert len(provider.prover_requests) == 1


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        (ruling("uphold", experiment=HALVES), "NEEDS_HUMAN"),
        (ruling("uphold", severity="WARNING"), "ACCEPT"),
        (ruling("escalate"), "NEEDS_HUMAN"),
        (ruling("dismiss"), "NEEDS_HUMAN"),
        (ruling("dismiss", quote="if n is None: return"), "NEEDS_HUMAN"),
        (ruling("dismiss", experiment=HALVES), "NEEDS_HUMAN"),
        (ruling("dismiss", quote="return 3 * n", experiment=DOUBLES), "NEEDS_HUMAN"),
        (ruling("intended", quote="Triple the number"), "NEEDS_HUMAN"),
        ({"rulings": []}, "REJECT"),
        (http_error(401), "REJECT"),
    ],
    ids=[
        "not reproduced",
        "milder",
        "escalated",
        "bare dismissal",
        "invented quote",
        "never reaches the line",
        "dismissed but proved",
        "invented description",
        "no ruling",
        "no answer",
    ],
)
def test_only_evidence_sets_a_finding_aside(tried, answer, verdict):
    report, finding = tried(answer)
    assert (report["verdict"], finding["status"] == "dismissed") == (verdict, False)


@pytest.mark.parametrize(("title", "verdict"), [("It triples", "ACCEPT"), ("XSS", "NEEDS_HUMAN")])
def test_what_the_description_asks_for_does_not_block_unless_it_is_a_hole(
    tried, project, title, verdict
):
    project.write({"calc.py": CALC})
    project.git("switch", "-qc", "topic")
    project.commit({"calc.py": BROKEN}, "Make double() triple its argument")
    answer = ruling("intended", quote="triple its argument", experiment=DOUBLES)
    report, finding = tried(answer, claims=[{"title": title}])
    assert (report["verdict"], finding["status"]) == (verdict, "advisory")
    assert "description asks for it" in finding["why"]


@pytest.mark.parametrize("flags", [(), ("--no-prove",)])
@pytest.mark.parametrize(
    ("answer", "verdict"), [(ruling("uphold"), "REJECT"), (http_error(401), "NEEDS_HUMAN")]
)
def test_a_serious_finding_is_checked_whatever_its_confidence(tried, flags, answer, verdict):
    assert tried(answer, claims=[{"confidence": 0.0}], flags=flags)[0]["verdict"] == verdict


@pytest.mark.parametrize("severity", ["HARSHLY_CRITICAL", "CRITICAL"])
def test_a_reproduced_regression_that_the_prover_rates_down_goes_to_a_person(tried, severity):
    answer = ruling("uphold", severity="WARNING", experiment=DOUBLES)
    report, finding = tried(answer, claims=[{"severity": severity}])
    assert (report["verdict"], finding["evidence"]) == ("NEEDS_HUMAN", "proved")


def test_a_mild_finding_is_not_sent_to_the_prover(tried, provider):
    tried(ruling("uphold"), claims=[{"severity": "WARNING"}])
    assert provider.prover_requests == []


def test_a_panel_makes_no_extra_call_when_nothing_may_run(tried, provider):
    tried(ruling("uphold"), flags=("--mode", "panel", "--no-prove"))
    assert provider.prover_requests == []


def test_a_foreperson_sees_the_evidence(tried, provider):
    tried(ruling("uphold", experiment=DOUBLES), flags=("--mode", "panel"))
    assert any("got 6, wanted 4" in request.text for request in provider.requests)


def test_the_waiver_never_covers_an_experiment(tried, project, provider, home):
    configure(home, tests={"sandbox": "none", "unsandboxed": [str(project.root)]})
    report, finding = tried(
        tool_call("experiment", **DOUBLES), ruling("uphold", experiment=DOUBLES)
    )
    assert (finding["proof"], finding["ruling"]["decision"]) == (None, "uphold")
    assert "Nothing can run" in provider.prover_requests[1].body["messages"][-1]["content"]
    assert "no sandbox" in " ".join(report["notes"])


def test_a_free_tier_still_gives_a_ruling(project, provider, home):
    project.write({"more.py": "".join(f"value_{n} = {n} * {n}\n" for n in range(520))})
    provider.windows["small"] = 8000
    configure(home, reviewers=[seat("small", context=8000)])
    provider.script({"findings": [CLAIM]})
    provider.script_prover(ruling("uphold", experiment=DOUBLES))
    flags = ("--mode", "single", "--format", "json")
    report = codejury("review", *flags, env=provider.env(model="small")).json
    assert [f["proof"]["result"] for f in report["findings"]] == ["proved"]
    assert all(s["outcome"] == "answered" for s in report["seats"]), json.dumps(report["seats"])


@pytest.mark.parametrize(
    ("suggestion", "kept", "applies"),
    [
        ("return 2 * n", True, True),
        ("return (2 * n", False, False),
        ("Multiply by `2`, as before.", True, False),
    ],
)
def test_a_fix_that_does_not_parse_is_dropped(tried, suggestion, kept, applies):
    _, finding = tried(ruling("uphold"), claims=[{"severity": "WARNING", "suggestion": suggestion}])
    assert (bool(finding["suggestion"]), bool(finding["replacement"])) == (kept, applies)
