"""Node's own runner: `node --test`, and borp, which wraps it."""

import os
import re
from collections.abc import Sequence

from codejury.testing.runners.base import Clues, Runner, RunRequest, SplitCommand, TestCommand
from codejury.testing.runners.clues import matches_glob

_WITH_VALUES = (
    *("--import", "--require", "-r", "--loader", "--env-file", "--conditions"),
    *("--test-reporter", "--test-reporter-destination", "--test-concurrency", "--test-timeout"),
    *("--test-name-pattern", "--test-skip-pattern", "--test-shard"),
)
BORP_PATTERN = "**/*.test.{js,mjs,cjs}"
_BORP_WITH_VALUES = r"-[ctXir]|--(concurrency|timeout|coverage-exclude|ignore|reporter|lines)"


def _recognise(program: str, words: list[str]) -> SplitCommand | None:
    if program == "borp":
        return _from_borp(words[1:])
    if program not in ("node", "tsx") or "--test" not in words:
        return None
    at = words.index("--test") + 1
    return words[:at], words[at:]


def _from_borp(args: list[str]) -> SplitCommand:
    options, paths = [arg for arg in args if arg == "--expose-gc"], []
    for before, arg in zip(("", *args), args, strict=False):
        if before in ("-c", "--concurrency"):
            options.append(f"--test-concurrency={arg}")
        elif before in ("-t", "--timeout"):
            options.append(f"--test-timeout={arg}")
        elif arg.startswith("--pattern="):
            paths.append(arg.partition("=")[2])
        elif not (arg.startswith("-") or re.fullmatch(_BORP_WITH_VALUES, before)):
            paths.append(arg)
    return ["node", "--test"], [*options, *(paths or [BORP_PATTERN])]


def _detect(clues: Clues) -> list[str] | None:
    return ["node", "--test"] if b"node:test" in clues.sample else None


def _split(args: Sequence[str]) -> tuple[list[str], list[str]]:
    """The options, less any choice of reporter; and the paths."""
    options, paths = [], []
    for before, arg in zip(("", *args), args, strict=False):
        valued = before in _WITH_VALUES
        if not (arg.startswith("-") or valued):
            paths.append(arg)
        elif not (before if valued else arg).startswith(("--test-reporter", "--watch")):
            options.append(arg)
    return options, paths


def _takes(command: TestCommand, file: str) -> bool:
    patterns = _split(command.args)[1]
    return not patterns or any(matches_glob(file, pattern) for pattern in patterns)


def _argv(request: RunRequest) -> list[str]:
    command, folder = request.suite.command, request.folder / request.suite.path
    options, patterns = _split(command.args)
    if not any(option.startswith("--test-concurrency") for option in options):
        options.append(f"--test-concurrency={request.workers}")  # by default it spares a core
    files = [file for file in request.files if (folder / file).is_file()]
    if not files:  # as a shell, or a newer Node, would expand them
        files = [path for pattern in patterns for path in _expand(pattern, str(folder))]
    reporter = (request.view.scratch / "node.mjs").as_uri()
    return [*command.start, f"--test-reporter={reporter}", *options, *files]


def _expand(pattern: str, root: str) -> list[str]:
    found: list[str] = []
    for folder, inner, names in os.walk(root) if re.search(r"[*?{(]", pattern) else ():
        inner[:] = [name for name in inner if name != "node_modules" and name[0] != "."]
        paths = (os.path.relpath(os.path.join(folder, name), root) for name in names)
        found += (path for path in paths if matches_glob(path.replace(os.sep, "/"), pattern))
    return sorted(found) or [pattern]


RUNNER = Runner(
    name="node --test",
    language="javascript",
    recognise=_recognise,
    detect=_detect,
    argv=_argv,
    takes=_takes,
    hooks=("node.mjs", "write.cjs"),
)
