"""`go test`."""

import math
import posixpath
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator

import msgspec

from codejury.domain.paths import relative
from codejury.testing.runners.base import (
    MAX_NAMED_TESTS,
    Clues,
    Event,
    Runner,
    RunRequest,
    SplitCommand,
)
from codejury.workspace.process import Finished

_GO_OUTCOMES = {"run": "started", "pass": "passed", "fail": "failed", "skip": "skipped"}
# Where a missing module stops the build, the standard library is still most of what takes time.
_BUILD = r""""$@" && exit
used=$(go list -e -deps -test -f '{{if .Standard}}{{.ImportPath}}{{end}}' PACKAGES)
cd "$TMPDIR" && mkdir standard && cd standard && go mod init standard || exit
{
  echo 'package standard'
  echo "$used" | grep -v -e internal -e vendor -e ' ' -e '^$' | sed 's/.*/import _ "&"/'
} > standard_test.go
go test"""


class _GoEvent(msgspec.Struct, rename="pascal"):
    action: str
    package: str = ""
    test: str = ""
    output: str = ""
    elapsed: float = 0.0


def _recognise(program: str, words: list[str]) -> SplitCommand | None:
    return (words[:2], words[2:]) if program == "go" and words[1:2] == ["test"] else None


def _detect(clues: Clues) -> list[str] | None:
    return ["go", "test"]


def _argv(request: RunRequest) -> list[str]:
    suite, selection = request.suite, request.selection
    options = ["-json", "-count=1", f"-timeout={math.ceil(request.stall)}s"]
    folders = {posixpath.dirname(f) if f.endswith(".go") else f for f in selection.files}
    present = sorted(folder for folder in folders if any((request.folder / folder).glob("*.go")))
    args = list(suite.command.args or ["./..."])
    if present:
        args = [arg for arg in args if not arg.startswith(".")]
        args += (f"./{relative(folder, suite.path)}" for folder in present)
    if 0 < len(selection.tests) <= MAX_NAMED_TESTS and all(test.name for test in selection.tests):
        names = sorted({re.escape(test.name.partition("/")[0]) for test in selection.tests})
        args.append(f"-run=^({'|'.join(names)})$")
    return [*suite.command.start, *options, *args]


def _build(request: RunRequest) -> list[str]:
    argv = _argv(request)
    packages = shlex.join(word for word in argv if word.startswith("."))
    return ["sh", "-c", _BUILD.replace("PACKAGES", packages), "sh", *argv, "-exec=true"]


def _read(request: RunRequest, done: Finished) -> Iterator[Event]:
    module = next((p for p in request.suite.packages if p.language == "go"), None)
    prefix, root = (module.name, module.path) if module else ("", "")
    said: dict[tuple[str, str], list[str]] = defaultdict(list)
    built, explained, timed_out = done.stderr.decode(errors="replace"), set(), set()
    for line in done.stdout.splitlines():
        if unbuilt := re.match(rb"FAIL\t(\S+) \[\w+ failed\]", line):  # before Go 1.24
            event = _GoEvent("fail", unbuilt[1].decode(errors="replace"))
        else:
            try:
                event = msgspec.json.decode(line, type=_GoEvent)
            except (ValueError, RecursionError):
                continue
        folder = posixpath.normpath(posixpath.join(root, f"./{event.package.removeprefix(prefix)}"))
        said[folder, event.test].append(event.output)
        if event.output.startswith("panic: test timed out"):
            timed_out.add(folder)
        if event.action not in _GO_OUTCOMES or folder in timed_out:
            continue
        outcome, output = _GO_OUTCOMES[event.action], ""
        if outcome == "failed":
            if not event.test and folder in explained:
                continue
            explained.add(folder)
            output = "".join(said[folder, event.test])
            output += "" if event.test else "".join(said[root or ".", ""]) + built
        yield Event(folder, event.test, outcome, output, event.elapsed)
    if timed_out:
        yield Event("", "", "stalled")
    elif not done.timed_out and (explained or not done.code):
        yield Event("", "", "done")


RUNNER = Runner(
    name="go test",
    language="go",
    recognise=_recognise,
    detect=_detect,
    argv=_argv,
    read=_read,
    build=_build,
)
