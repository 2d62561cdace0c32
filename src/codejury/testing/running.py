"""Running one suite in one copy, past tests that hang or crash."""

import asyncio
import contextlib
import os
import posixpath
import re
import shutil
import stat
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from codejury.testing.environment import ScratchCopy
from codejury.testing.junit import BadReport, Locator, read_report, report_files
from codejury.testing.results import WHOLE, SuiteRun, TestId, TestResult, TestSelection, clip
from codejury.testing.runners.base import IN_SCRATCH, Event, Runner, RunRequest, Suite, printed
from codejury.testing.toolchains.base import Toolchain
from codejury.workspace.process import Finished

HOOKS = Path(__file__).parent / "hooks"
# The code under test can write what it likes, so this much is read and no more.
MAX_RESULT_BYTES = 64 << 20
MAX_EVENT_BYTES = 128 << 10
MAX_EVENTS = 400_000
MAX_RESTARTS = 5
_IMPORTED = "python"  # the hooks' folder, so that the temporary ones are not on the search path


class ReadySuite(Struct, frozen=True):
    """A suite, ready to run on one side of a change."""

    suite: Suite
    tools: Toolchain
    copy: ScratchCopy

    @property
    def runner(self) -> Runner:
        return self.suite.command.runner

    async def run(
        self, selection: TestSelection, timeout: float, stall: float | None = None
    ) -> SuiteRun:
        """A test that takes `stall` seconds is given up, and the others get their turn."""
        total, began = SuiteRun(), time.monotonic()
        for _ in range(MAX_RESTARTS):
            run = await self._once(selection, timeout - total.seconds, stall or timeout)
            total.results.pop(WHOLE, None)
            total.absorb(run)
            total.seconds = time.monotonic() - began
            rest = self.rest(selection, total) if run.interrupted else None
            if not rest or total.seconds >= timeout:
                if run.interrupted and not rest:
                    del total.results[WHOLE]
                break
            selection = rest
        return total

    async def rerun(self, selection: TestSelection, timeout: float) -> SuiteRun:
        """Without what earlier runs have left in the copy."""
        async with self.copy.as_new():
            return await self.run(selection, timeout)

    def rest(self, selection: TestSelection, done: SuiteRun) -> TestSelection | None:
        """What is left of a selection, as far as the runner can be told."""
        spent = [t for t, result in done.results.items() if t.name or result.outcome != "passed"]
        if selection.tests and set(spent).issuperset(selection.tests):
            return None
        if self.runner.skips:
            return structs.replace(selection, skip=(*selection.skip, *filter(any, spent)))
        seen = {test.file for test in done.results}
        files = selection.files or self.suite.tests
        left = tuple(
            f for f in files if f not in seen and (posixpath.dirname(f) or ".") not in seen
        )
        return structs.replace(selection, files=left) if left and self.runner.by_file else None

    async def build(self, selection: TestSelection, timeout: float) -> bool:
        """Compile what the selection needs, for the sake of the cache. False if time ran out."""
        if not (self.runner.build and (self.copy.folder / self.suite.path).is_dir()):
            return True
        with self.copy.scratch() as (scratch, view):
            request = RunRequest(self.suite, selection, view, self.copy.folder, timeout)
            argv = self._argv(self.runner.build(request))
            folder = self.suite.path
            done = await self.copy.run(argv, self.tools, scratch, cwd=folder, timeout=timeout)
        return not done.timed_out

    def _argv(self, argv: list[str]) -> list[str]:
        if not (steps := self.suite.command.before):
            return argv
        program = self.tools.programs.get(argv[0], argv[0])
        script = " && ".join(f"( {step} )" for step in steps)
        return ["sh", "-c", f'{script} && exec "$@"', "sh", program, *argv[1:]]

    def _reports(self, scratch: Path) -> tuple[Path, str | None]:
        pattern = self.suite.command.results or self.runner.reports
        return scratch if pattern == IN_SCRATCH else self.copy.folder / self.suite.path, pattern

    async def _once(self, selection: TestSelection, timeout: float, stall: float) -> SuiteRun:
        suite, runner = self.suite, self.runner
        if not (self.copy.folder / suite.path).is_dir():
            return SuiteRun()
        with self.copy.scratch() as (scratch, view):
            workers = self.copy.test_env.workers
            request = RunRequest(suite, selection, view, self.copy.folder, stall, workers)
            _prepare(scratch, runner, request)
            tools = self.tools
            if suite.language == "python":
                given = self.copy.test_env.tests.env.get("PYTHONPATH")
                path = os.pathsep.join(
                    filter(None, [given, tools.env["PYTHONPATH"], str(view.scratch / _IMPORTED)])
                )
                tools |= Toolchain(env={"PYTHONPATH": path})
            began, results = time.time(), scratch / "results.jsonl"
            argv = self._argv(runner.argv(request))
            root, pattern = self._reports(scratch)
            for stale in report_files(root, pattern):
                stale.unlink()
            running = self.copy.run(argv, tools, scratch, cwd=suite.path, timeout=timeout)
            done = await _unless_stalled(asyncio.create_task(running), results, stall)
            events = runner.read(request, done) if runner.read else _events(results)
            if pattern:
                events = _reported(root, pattern, done, request)
            quiet = time.time() - (_last_write(results) or began)
            return await asyncio.to_thread(_tally, events, done, request, quiet)


def _prepare(scratch: Path, runner: Runner, request: RunRequest) -> None:
    (scratch / "reports").mkdir()
    (scratch / _IMPORTED).mkdir()
    for hook in runner.hooks:
        shutil.copyfile(HOOKS / hook, scratch / (_IMPORTED if hook.endswith(".py") else "") / hook)
    selection, inside = request.selection, request.view.copy
    skip = [*selection.skip, *map(TestId, request.suite.inner)]
    chosen = {
        "files": [str(inside / file) for file in selection.files if runner.by_file],
        "first": [str(inside / file) for file in selection.first],
        "known": [str(inside / file) for file in request.suite.tests],
        "tests": [(str(inside / file), name) for file, name in selection.tests],
        "skip": [(str(inside / file), name) for file, name in skip],
        "hints": selection.hints,
        "types": selection.types,
        "only_types": selection.only_types,
        "workers": request.workers,
        "new_options": request.suite.new_options,
    }
    (scratch / "selection.json").write_bytes(msgspec.json.encode(chosen))


async def _unless_stalled(running: asyncio.Task[Finished], results: Path, stall: float) -> Finished:
    try:
        while not (await asyncio.wait([running], timeout=min(stall / 4, 1)))[0]:
            if (last := _last_write(results)) and time.time() - last >= stall:
                return Finished(-1, b"", b"", timed_out=True)
        return running.result()
    finally:
        running.cancel()
        await asyncio.wait([running])


def _last_write(file: Path) -> float | None:
    with contextlib.suppress(OSError):
        return file.lstat().st_mtime
    return None


def _reported(root: Path, pattern: str, done: Finished, request: RunRequest) -> Iterator[Event]:
    """The events of a run that wrote XML."""
    locator, found, left = Locator(request.suite.tests, request.suite.path), 0, MAX_RESULT_BYTES
    for file in report_files(root, pattern):
        try:
            with open(file, "rb", opener=_open_no_link) as stream:
                content = stream.read(left)
            left -= len(content)
            events = read_report(content, locator, tap=request.suite.command.runner.tap)
        except (OSError, BadReport) as error:
            yield Event("", "", "failed", f"error: {file.name} cannot be read: {error}")
            continue
        found += 1
        yield from events
    if not (found or done.code or done.timed_out) and request.suite.command.results:
        yield Event("", "", "failed", f"error: no file matches {pattern} (tests.results)")
    if not done.timed_out and (found or not done.code):
        yield Event("", "", "done")


def _events(file: Path) -> Iterator[Event]:
    try:
        if not stat.S_ISREG(file.lstat().st_mode):  # a link could lead out of the sandbox
            return
        stream = open(file, "rb", opener=_open_no_link)  # noqa: SIM115
    except OSError:
        return
    decoder = msgspec.json.Decoder(Event)
    with stream:
        for _ in range(MAX_EVENTS):
            if stream.tell() > MAX_RESULT_BYTES or not (line := stream.readline(MAX_EVENT_BYTES)):
                return
            with contextlib.suppress(ValueError, RecursionError):
                yield decoder.decode(line)


def _open_no_link(path: str, flags: int) -> int:
    """A process that is still dying could swap the file after it has been looked at."""
    return os.open(path, flags | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0))


def _tally(events: Iterable[Event], done: Finished, request: RunRequest, quiet: float) -> SuiteRun:
    run, ended, timed_out = SuiteRun(), False, done.timed_out
    started: set[TestId] = set()
    parts: dict[TestId, dict[str, str]] = defaultdict(dict)
    seen: Counter[tuple[TestId, str]] = Counter()  # subtests may share a label, and tests a name
    runner = request.suite.command.runner
    prefix = request.view.copy.as_posix()

    def tidy(text: str) -> str:
        return clip(re.sub(r"\x1b\[[\d;]*m", "", text).replace(f"{prefix}/", ""))

    for event in events:
        file = event.file.replace(os.sep, "/")
        test = TestId("" if file == prefix else file.removeprefix(f"{prefix}/"), event.name)
        match event.outcome:
            case "done":
                ended = True
            case "stalled":
                timed_out, quiet = True, 0  # its package ran out of time, perhaps not by its fault
            case "types left out":
                run.types_left_out = True
            case "started":
                started.add(test)
            case "passed" | "failed" | "skipped" as outcome:
                started.discard(test)
                output = tidy(event.output) if outcome != "passed" else ""
                run.record(test, TestResult(outcome, event.seconds or 0, output))
                if test.name and outcome == "failed":
                    repeat = seen[test, event.part]
                    parts[test][f"{event.part}#{repeat}" if repeat else event.part] = output
                seen[test, event.part] += outcome != "skipped"
            case _:
                started.discard(test)
    for test, failed in parts.items():
        run.results[test] = structs.replace(run.results[test], parts=failed)
    if not ended:
        last = TestResult("unfinished" if timed_out else "failed", quiet, tidy(printed(done)))
        for test in (*sorted(started), WHOLE):
            run.record(test, last)
        run.interrupted = bool(started)
    elif not (timed_out or done.code in runner.clean_exits or run.having("failed")):
        run.record(WHOLE, TestResult("failed", 0, tidy(printed(done))))
    return run
