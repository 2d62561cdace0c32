"""Vitest."""

import re

from codejury.testing.runners.base import (
    Clues,
    Runner,
    RunRequest,
    SplitCommand,
)
from codejury.testing.runners.clues import is_named_as_test, is_set_up

_MODES = ("run", "watch", "dev", "--watch", "--run")


def _recognise(program: str, words: list[str]) -> SplitCommand | None:
    if program != "vitest":
        return None
    return [words[0], "run"], [word for word in words[1:] if word not in _MODES]


def _detect(clues: Clues) -> list[str] | None:
    imported = re.search(rb"""from ["']vitest["']""", clues.sample)
    return ["vitest"] if imported or is_set_up("vitest", clues) else None


def _argv(request: RunRequest) -> list[str]:
    command, reporter = request.suite.command, request.view.scratch / "vitest.mjs"
    files = [file.removeprefix("./") for file in request.files]
    # A threshold of coverage would fail any run of a part of the suite.
    args = [arg for arg in command.args if not arg.startswith("--coverage")]
    ours = (f"--reporter={reporter}", "--passWithNoTests", "--coverage.enabled=false")
    return [*command.start, *files, *args, *ours]


RUNNER = Runner(
    name="vitest",
    language="javascript",
    recognise=_recognise,
    detect=_detect,
    argv=_argv,
    takes=lambda command, file: is_named_as_test(file),
    in_order=True,
    hooks=("vitest.mjs", "write.cjs"),
)
