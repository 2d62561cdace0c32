"""The benchmarks that users run against their own endpoint."""

import json
import subprocess
import sys
from pathlib import Path

from fakes.prover import ruling
from fakes.provider import http_error
from support import require

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"


def run(name, provider, *args):
    endpoint = ("--base-url", provider.env()["CUSTOM_BASE_URL"], "--model", "m")
    command = [sys.executable, BENCHMARKS / name, *args, *endpoint]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_users_own_case_is_reviewed_once_and_graded_once(repo, provider, tmp_path):
    require("bwrap")
    repo.commit({"calc.py": "def double(n):\n    return 2 * n\n"})
    repo.commit({"calc.py": "def double(n):\n    return 3 * n\n"})
    case = {"id": "a", "repo": str(repo.root), "base": "HEAD~", "head": "HEAD", "bug": "It triples"}
    (cases := tmp_path / "cases.jsonl").write_text(json.dumps(case))
    claim = {"path": "calc.py", "quote": "3 * n", "severity": "CRITICAL", "title": "Wrong factor"}

    def agrees(request):
        return request.text.partition("reported:\n")[2][:10]

    provider.script({"findings": [claim]}, grader=[http_error(500), agrees])
    experiment = {"command": ["python", "-S", "-c", "import calc; assert calc.double(1) == 2"]}
    provider.script_prover(ruling("uphold", experiment=experiment))
    args = (cases, tmp_path / "work", "--grader", "grader", "--flags=--mode single")
    failed, *later = (run("shipped.py", provider, *args) for _ in range(3))
    assert "the grader failed" in failed.stderr and "Traceback" not in failed.stderr
    assert all("| found | 1 |\n| proved | 1 |" in done.stdout for done in later)
    assert [request.model for request in provider.requests] == ["m", "grader", "grader"]


def test_a_prover_that_upholds_everything_is_shown_to_block_twenty_false_findings(provider):
    provider.script_prover(ruling("uphold"))
    assert "| blocking | 20 | 2 |" in run("false_findings.py", provider).stdout
