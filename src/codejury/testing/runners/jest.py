"""Jest."""

import re
from collections.abc import Sequence
from pathlib import PurePath

from codejury.testing.runners.base import (
    Clues,
    Runner,
    RunRequest,
    SplitCommand,
    TestCommand,
)
from codejury.testing.runners.clues import is_named_as_test, is_set_up

_SWITCHES = ("-i", "--runInBand", "--ci", "--coverage", "--verbose", "--silent", "--forceExit")


def _recognise(program: str, words: list[str]) -> SplitCommand | None:
    if program in ("react-scripts", "craco", "react-app-rewired") and words[1:2] == ["test"]:
        return words[:2], words[2:]
    programs = [PurePath(word).stem for word in words]
    if program not in ("jest", "node") or "jest" not in programs:
        return None
    at = programs.index("jest") + 1
    return words[:at], words[at:]


def _detect(clues: Clues) -> list[str] | None:
    return ["jest"] if is_set_up("jest", clues) else None


def _patterns(args: Sequence[str]) -> list[str]:
    """The words that select test files. One after a bare option may be that option's value."""
    patterns, is_value = [], False
    for arg in args:
        if arg.startswith("-"):
            is_value = "=" not in arg and arg not in _SWITCHES
        elif not is_value:
            patterns.append(arg)
    return patterns


def _takes(command: TestCommand, file: str) -> bool:
    if not (is_named_as_test(file) or "__tests__/" in file):
        return False
    patterns = [pattern.removeprefix("./") for pattern in _patterns(command.args)]
    # What looks like more than a path is left for Jest to match.
    plain = all(re.fullmatch(r"[\w./@-]+", pattern) for pattern in patterns)
    return not (patterns and plain) or any(p.lower() in f"/{file}".lower() for p in patterns)


def _argv(request: RunRequest) -> list[str]:
    command, files = request.suite.command, request.files
    args = [arg for arg in command.args if not arg.startswith(("--watch", "--bail"))]
    if not any(arg.startswith(("--runInBand", "--maxWorkers", "-i", "-w")) for arg in args):
        args.append(f"--maxWorkers={request.workers}")
    present = [file for file in files if (request.folder / request.suite.path / file).is_file()]
    if present:  # they would be taken for paths too
        args = [arg for arg in args if arg not in _patterns(command.args)]
    return [
        *command.start,
        *(["--runTestsByPath", *present] if present else ()),
        *args,
        *("--ci", "--bail=0", "--passWithNoTests", "--no-watchman", "--coverage=false"),
        f"--reporters={request.view.scratch / 'jest.cjs'}",
    ]


RUNNER = Runner(
    name="jest",
    language="javascript",
    recognise=_recognise,
    detect=_detect,
    argv=_argv,
    takes=_takes,
    hooks=("jest.cjs", "write.cjs"),
)
