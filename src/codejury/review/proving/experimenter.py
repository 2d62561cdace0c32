"""Running a review's experiments: a few at once, within one budget of time, with masked output."""

import asyncio
import contextlib
import os
import posixpath
import re
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable, Sequence

from msgspec.structs import replace

from codejury.domain.change import Change, FileChange, Tree
from codejury.domain.experiments import Execution, Experiment
from codejury.domain.findings import Edit
from codejury.domain.masking import is_secret_file
from codejury.review.findings.applying import AlreadyApplied, CannotApply
from codejury.review.findings.edits import with_edits
from codejury.review.proving.controls import refusal
from codejury.review.proving.own_words import ProverMasker
from codejury.review.run import RunContext
from codejury.testing.compare import compare
from codejury.testing.environment import TestEnvironment
from codejury.testing.experiments import malformed, run_experiment, time_limit
from codejury.testing.experiments_tools import Means, experiment_tools, find_means, suite_command
from codejury.testing.results import cause
from codejury.testing.toolchains.base import Toolchain
from codejury.testing.warming import warm_around
from codejury.workspace.trees import rewritten

AT_ONCE = min(4, max(2, os.cpu_count() or 1))
MAX_FIX_CHARS = 8000  # it has to fit in a pull request's comment
_BUILD_TOOL = r"\b(?:go (?:test|run|build|vet)|cargo|mvnw?|gradlew?|cmake|dotnet)\b"
_BROKEN_SHOWN = 3
_ADDRESSES = {"postgres": "at $DATABASE_URL", "redis": "at $REDIS_URL"}


class Experimenter:
    """`near` is always the finding's file, which chooses the environment in a monorepo."""

    def __init__(
        self,
        test_env: TestEnvironment,
        change: Change,
        head: Tree,
        context: RunContext,
        masker: ProverMasker,
        hidden: Callable[[str], bool] | None,
        covering: Sequence[str] = (),
    ) -> None:
        """`covering` are test files known to reach the change."""
        self._change, self._covering, self._emit = change, covering, context.emit
        self.budget = context.settings.prover.seconds
        self.head, self.base, self.masker = head, change.base, masker
        self.timeout = time_limit(test_env)
        self._test_env, self._hidden = test_env, hidden
        self._locks: dict[object, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._slots = asyncio.Semaphore(AT_ONCE)
        self._tools: dict[str, Toolchain] = {}
        self._means: dict[str, Means] = {}
        self._warmed: set[str] = set()
        self._results: dict[object, Execution] = {}
        self._broken: dict[str, str] = {}
        self._running, self._since, self._spent = 0, 0.0, 0.0
        self._building = 0.0

    @property
    def seconds(self) -> float:
        """For how long anything has been running. Waiting for a model does not count."""
        return self._spent + (time.monotonic() - self._since if self._running else 0)

    async def means(self, near: str) -> str:
        """What an experiment will find, in words for the prover."""
        tools = await self._toolchain(near)
        async with self._locks[key := repr(tools)]:
            if key not in self._means:
                self._means[key] = await find_means(self._test_env, self.head, tools)
        means = self._means[key]
        lines = [f"- Programs found: {', '.join(means.programs) or 'not known'}."]
        if servers := [f'"{name}" ({_ADDRESSES[name]})' for name in means.services]:
            lines.append(f"- `services` starts empty servers: {', '.join(servers)}.")
        if command := await suite_command(self._test_env, self.head, near):
            lines.append(f"- The project runs its tests by: {command[:400]}")
        if any(posixpath.basename(folder) == "target" for folder in tools.caches):
            lines.append("- `target/` may hold the base's classes, until Maven builds it again.")
        return "\n".join(lines)

    async def problem(self, experiment: Experiment) -> str | None:
        """Why it will not be run."""
        existing = {*await self.head.blobs(), *(await self.base.blobs() if self.base else ())}
        return malformed(experiment, existing) or refusal(experiment, existing)

    async def run(
        self, experiment: Experiment, tree: Tree, near: str, *, again: bool = False
    ) -> Execution:
        """The result of its first run on this tree, or of its second."""
        tools = await self._toolchain(near)
        async with self._locks[key := (experiment, tree.id, repr(tools), again)]:
            if key not in self._results:
                await self._warm(experiment, near)
                async with self._turn():
                    done = await run_experiment(
                        self._test_env, tree, experiment, tools=tools, again=again
                    )
                self._results[key] = replace(done, output=self.masker.mask_output(done.output))
        return self._results[key]

    async def fixed(self, edits: Sequence[Edit]) -> Tree:
        """The change with a fix in it. Raises `CannotApply`."""
        if sum(len(edit.old) + len(edit.new) for edit in edits) > MAX_FIX_CHARS:
            raise CannotApply(f"it is longer than {MAX_FIX_CHARS:,} characters")
        contents = await self.head.read({edit.path for edit in edits})
        for path in dict.fromkeys(edit.path for edit in edits):
            unseen = is_secret_file(path) or (self._hidden and self._hidden(path))
            if path not in contents or unseen:
                raise CannotApply(f"{path} is not a file of the project")
            try:
                own = (edit for edit in edits if edit.path == path)
                contents[path] = with_edits(contents[path], own, self.masker)
            except AlreadyApplied:
                raise CannotApply(f"{path} already reads that way") from None
        return rewritten(self.head, contents)

    async def broken_by(self, fixed: Tree, paths: Iterable[str]) -> str:
        """The covering tests that pass on the change and fail with a fix to these files."""
        async with self._locks[fixed.id]:
            if fixed.id not in self._broken:
                self._broken[fixed.id] = await self._regressions(fixed, paths)
        return self._broken[fixed.id]

    async def _regressions(self, fixed: Tree, paths: Iterable[str]) -> str:
        tests = self._test_env.tests
        if tests.junit:  # results are given in place of running the suites
            return ""
        files = tuple(FileChange(path, "modified") for path in dict.fromkeys(paths))
        fix = Change(files, "the fix", self.head, fixed, self._change.repository)
        test_env = replace(self._test_env, tests=replace(tests, timeout=self.timeout))
        try:
            async with self._turn(), asyncio.timeout(self.budget - self.seconds):
                found = await compare(fix, test_env, first=self._covering, wait=0)
        except TimeoutError:
            return ""
        shown = found.regressions[:_BROKEN_SHOWN]
        outputs = [self.masker.mask_output(regression.output) for regression in shown]
        lines = (f"{r.test}: {cause(output)}" for r, output in zip(shown, outputs, strict=True))
        return self.masker.mask_output("\n".join(lines)) if shown else ""

    @contextlib.asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        """A slot to run in, on the budget's clock."""
        async with self._slots:
            self._since = self._since if self._running else time.monotonic()
            self._running += 1
            try:
                yield
            finally:
                self._running -= 1
                self._spent += 0 if self._running else time.monotonic() - self._since

    async def _warm(self, experiment: Experiment, near: str) -> None:
        """Only the base is built, with no experiment in it. Each run gets a copy of the output."""
        if not re.search(_BUILD_TOOL, f"{experiment.command_line}\n{experiment.source}"):
            return
        async with self._locks["build"]:
            if (folder := posixpath.dirname(near)) not in self._warmed:
                self._warmed.add(folder)
                began = time.monotonic()
                if (left := self.budget / 2 - self._building) > 0:
                    await warm_around(self._test_env, self._change, near, left, self._emit)
                self._building += time.monotonic() - began

    async def _toolchain(self, near: str) -> Toolchain:
        if (folder := posixpath.dirname(near)) not in self._tools:
            self._tools[folder] = await experiment_tools(self._test_env, self.head, [near])
        return self._tools[folder]
