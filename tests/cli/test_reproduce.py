"""What a person or an agent does with a proved finding: read it, run it, fix it."""

import asyncio

import mcp
import pytest

from codejury.mcp_server.server import build_server

from fakes.prover import ruling
from juries import CART, break_cart, configure, found
from support import codejury, require

TEST = "from cart import total\n\ngot = total([9], 1)\nassert got == 8, f'got {got}, wanted 8'\n"
EXPERIMENT = {"files": {"tests/test_total.py": TEST}, "command": "python -S -m tests.test_total"}
FIX = [
    {"path": "cart.py", "old": "def total(", "new": "from sums import less\n\n\ndef total("},
    {"path": "cart.py", "old": "amount + discount", "new": "less(amount, discount)"},
    {"path": "sums.py", "old": "# Sums\n", "new": "# Sums\nless = lambda a, b: a - b\n"},
]


@pytest.fixture
def proved(repo, provider):
    require("bwrap")
    break_cart(repo, {"sums.py": "# Sums\r\n"})
    provider.script(found())
    provider.script_prover(ruling("uphold", experiment=EXPERIMENT, fix=FIX))
    report = codejury("review", "--mode", "single", "--format", "json", env=provider.env()).json
    return report["findings"][0]["id"]


def test_it_fails_until_the_verified_fix_is_applied(proved, repo):
    failing = codejury("reproduce", proved)
    assert (failing.code, "got 10, wanted 8" in failing.stdout) == (1, True)
    assert codejury("fix", "--yes", "--with-tests").code == 0
    assert (repo.root / "tests/test_total.py").read_text() == TEST
    assert (repo.root / "sums.py").read_bytes() == b"# Sums\r\nless = lambda a, b: a - b\r\n"
    passing = codejury("reproduce", proved[:6], "--format", "json")
    assert (passing.code, passing.json["result"]) == (0, "passes")
    again = codejury("fix", "--yes", "--format", "json").json["fixes"]
    assert [fix["status"] for fix in again] == ["already_applied"]


def test_a_fix_across_files_is_applied_whole_or_not_at_all(proved, repo):
    before = (repo.root / "cart.py").read_text()
    repo.write({"sums.py": "# Rewritten\n"})
    assert (codejury("fix", "--yes").code, (repo.root / "cart.py").read_text()) == (2, before)


def test_its_files_can_be_written_out_but_over_nothing(proved, repo, home):
    configure(home, tests={"sandbox": "none"})
    refused = codejury("reproduce", proved)
    assert (refused.code, "--write" in refused.stderr) == (2, True)
    assert "python -S -m tests.test_total" in codejury("reproduce", proved, "--write", "out").stdout
    assert (repo.root / "out/tests/test_total.py").read_text() == TEST
    repo.write({"tests/test_total.py": "mine"})
    assert codejury("reproduce", proved, "--write", ".").code == 2
    assert (repo.root / "tests/test_total.py").read_text() == "mine"


def test_an_unknown_finding_is_bad_input(repo):
    done = codejury("reproduce", "F-00000000")
    assert (done.code, "codejury runs" in done.stderr) == (2, True)


@pytest.mark.parametrize("format", ["text", "markdown"])
def test_the_report_leads_with_the_line_that_shows_it_and_then_the_fix(proved, provider, format):
    text = codejury("review", "--mode", "single", "--format", format, env=provider.env()).stdout
    parts = ("The discount is added", "got 10, wanted 8", "less(amount", "Verified fix", "Proof")
    places = [text.index(part) for part in parts]
    assert places == sorted(places)


def test_an_agent_runs_experiments_over_mcp(proved, repo):
    async def session():
        async with mcp.Client(build_server(repo.root)) as client:
            own = {"files": {"t.py": TEST}, "command": ["python", "-S", "t.py"]}
            both = await client.call_tool("experiment", own)
            repo.write({"cart.py": CART})
            fixed = await client.call_tool("reproduce", {"finding": proved})
            return both.structured_content, fixed.structured_content

    both, fixed = asyncio.run(session())
    assert (both["on_change"]["passed"], both["on_base"]["passed"]) == (False, True)
    assert fixed["execution"]["passed"]


def test_a_time_out_that_the_review_did_not_meet_is_not_the_fault(proved, repo, home):
    configure(home, tests={"timeout": 0.2})
    repo.write({"cart.py": "import signal\nsignal.pause()\n"})
    done = codejury("reproduce", proved)
    assert (done.code, "timed out" in done.stdout) == (3, True)
