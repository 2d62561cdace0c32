"""Runners whose results are read from what they print: Go's, Cargo's, and any other."""

import math
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator

import msgspec

from codejury.workspace.gate.layout import relative
from codejury.workspace.gate.runners.base import Event, Request, Runner
from codejury.workspace.process import Finished

WHOLE_COMMAND = "the test command"
_MAX_NAMED = 500  # tests on one command line
_CANNOT_START = (126, 127)
_GO_OUTCOMES = {"run": "started", "pass": "passed", "fail": "failed", "skip": "skipped"}
_CARGO_OUTCOMES = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}


class _GoEvent(msgspec.Struct, rename="pascal"):
    action: str
    package: str = ""
    test: str = ""
    output: str = ""
    elapsed: float = 0.0


def printed(done: Finished) -> str:
    return (done.stdout[-8000:] + b"\n" + done.stderr[-8000:]).decode(errors="replace")


def _go(request: Request) -> list[str]:
    suite, selection = request.suite, request.selection
    options = ["-json", "-count=1", f"-timeout={math.ceil(request.stall)}s"]
    folders = {posixpath.dirname(f) if f.endswith(".go") else f for f in selection.files}
    present = sorted(folder for folder in folders if any((request.folder / folder).glob("*.go")))
    args = list(suite.command.args or ["./..."])
    if present:
        args = [arg for arg in args if not arg.startswith(".")]
        args += (f"./{relative(folder, suite.path)}" for folder in present)
    if 0 < len(selection.tests) <= _MAX_NAMED and all(test.name for test in selection.tests):
        names = sorted({re.escape(test.name.partition("/")[0]) for test in selection.tests})
        args.append(f"-run=^({'|'.join(names)})$")
    return [*suite.command.start, *options, *args]


def _read_go(request: Request, done: Finished) -> Iterator[Event]:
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


def _cargo(request: Request) -> list[str]:
    command, selection = request.suite.command, request.selection
    at = command.args.index("--") if "--" in command.args else len(command.args)
    own, harness = list(command.args[:at]), list(command.args[at + 1 :])
    names = [test.name for test in selection.tests if test.name]
    doctests = any(" " in name for name in names)  # their names hold line numbers, which move
    if selection.insist:
        own += (f"--test={posixpath.basename(f).removesuffix('.rs')}" for f in selection.files)
    elif 0 < len(names) <= _MAX_NAMED and not doctests:
        harness += ["--exact", *names]
    return [*command.start, "--no-fail-fast", "--color=never", *own, "--", *harness]


def _read_cargo(request: Request, done: Finished) -> Iterator[Event]:
    text = done.stdout.decode(errors="replace")
    sections = re.split(r"(?m)^---- (.{1,500}) stdout ----$", text)
    said = dict(zip(sections[1::2], sections[2::2], strict=True))
    results = re.findall(r"(?m)^test (.{1,500}?) \.\.\. (ok|FAILED|ignored)\b", text)
    for label, outcome in results:
        name = re.sub(r" \(line \d+\)| - should panic$", "", label)
        output = said.get(label.removesuffix(" - should panic"), "").partition("\nfailures:\n")[0]
        yield Event(request.suite.path or ".", name, _CARGO_OUTCOMES[outcome], output)
    all_ended = len(re.findall(r"(?m)^running \d+ test", text)) == text.count("\ntest result: ")
    if not done.timed_out and all_ended and (not done.code or "\ntest result: FAILED" in text):
        yield Event("", "", "done")


def _read_exit_code(request: Request, done: Finished) -> Iterator[Event]:
    if not done.timed_out and done.code not in _CANNOT_START:
        outcome = "failed" if done.code else "passed"
        yield Event(request.suite.path, WHOLE_COMMAND, outcome, printed(done))
        yield Event("", "", "done")


GO = Runner(argv=_go, read=_read_go)
CARGO = Runner(argv=_cargo, read=_read_cargo, by_file=False)
OTHER = Runner(argv=lambda r: list(r.suite.command.start), read=_read_exit_code, by_file=False)
