"""A small project with a bug, and experiments that a scripted prover runs on it."""

import pytest

from support import codejury, require

CALC = "def half(n):\n    return n / 2\n\n\ndef double(n):\n    return 2 * n\n"
BROKEN = CALC.replace("2 * n", "3 * n")
CLAIM = {
    "path": "calc.py",
    "line": 6,
    "quote": "return 3 * n",
    "severity": "CRITICAL",
    "title": "It triples",
}
FIX = [{"path": "calc.py", "old": "3 * n", "new": "n + n"}]


def script(code, path="check.py"):
    return {"files": {path: code}, "command": ["python", "-S", path]}


DOUBLES = script("import calc\ngot = calc.double(2)\nassert got == 4, f'got {got}, wanted 4'\n")
HALVES = script("import calc\nassert calc.half(2) == 1\n")


@pytest.fixture
def project(repo):
    require("bwrap")
    repo.commit({"calc.py": CALC})
    repo.write({"calc.py": BROKEN})
    return repo


@pytest.fixture
def tried(project, provider):
    """Review with a juror who makes the claim, and a prover who gives these answers in turn."""

    def run(*answers, flags=(), claims=({},), env=None):
        provider.script({"findings": [CLAIM | claim for claim in claims]})
        provider.script_prover(list(answers))
        flags = ("--mode", "single", "--format", "json", *flags)
        report = codejury("review", *flags, env=provider.env() | (env or {})).json
        return report, report["findings"][0]

    return run
