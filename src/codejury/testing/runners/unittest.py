"""Python's `unittest`."""

import re

from codejury.testing.runners.base import (
    Clues,
    Runner,
    RunRequest,
    SplitCommand,
)
from codejury.testing.runners.clues import python_module_at


def _recognise(program: str, words: list[str]) -> SplitCommand | None:
    at = python_module_at("unittest", program, words)
    return (words[:at], words[at + 2 :]) if at else None


def _detect(clues: Clues) -> list[str] | None:
    needs_pytest = re.search(rb"(?m)^(import pytest|from pytest|(async )?def test)", clues.sample)
    return (
        ["python", "-m", "unittest"] if b"unittest" in clues.sample and not needs_pytest else None
    )


def _argv(request: RunRequest) -> list[str]:
    command = request.suite.command
    args = () if request.selection.insist else command.args
    return [*command.start, "-m", "codejury_unittest", *args]


RUNNER = Runner(
    name="unittest",
    language="python",
    recognise=_recognise,
    detect=_detect,
    argv=_argv,
    hooks=("codejury_unittest.py",),
    skips=True,
    serial=True,
    in_order=True,
    clean_exits=(0, 5),  # 5: it counted no tests
)
