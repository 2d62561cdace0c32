"""A suite's first run on a change: its covering tests to their end, then others for a while."""

import asyncio
import math
import posixpath
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from codejury.domain.events import Emit, Progress, Stage
from codejury.domain.plurals import counted
from codejury.testing.covering import FEW, Coverage
from codejury.testing.durations import Durations
from codejury.testing.environment import CORES
from codejury.testing.results import (
    WHOLE,
    SuiteRun,
    TestId,
    TestResult,
    TestSelection,
)
from codejury.testing.runners.base import MAX_NAMED_TESTS
from codejury.testing.running import ReadySuite

STAGE = "tests"
_SHARE_SECONDS = 2  # less work than this isn't worth starting a runner for
_BYTES_A_SECOND, _LOADING_SECONDS = 10_000, 0.3  # to guess how long a test file takes
_COMPILED_SPEED = 5  # so many times quicker
_ANY_CHANCE = 1e-5  # of a file that shows no sign of reaching the change
_HANG_FACTOR, _HANG_SECONDS = 10, 10  # so much longer than its whole file took before


class FirstRun:
    def __init__(
        self,
        head: ReadySuite,
        coverage: Coverage,
        hints: Sequence[str],
        slots: asyncio.Semaphore,
        emit: Emit,
    ) -> None:
        self.head, self.coverage, self._slots, self._emit = head, coverage, slots, emit
        self._hints = tuple(hints)
        self._complete = False
        self._end = math.inf  # of the time for covering tests
        self.run = SuiteRun()
        self.covered = True  # the covering tests came to their end
        self.cut = False  # the others did not
        self.asked: list[str] = []  # files that were handed to a run which ended
        suite = head.suite
        self._durations = Durations(head.copy.test_env.kept, suite)
        self._stall = head.copy.test_env.tests.timeout / 2
        known, wait = self._durations.known, head.copy.test_env.tests.wait
        self._first, self._near = coverage.files, list[str]()
        if head.runner.build:  # a start can take all of the wait, so one run does what it can
            timed = sorted(known.keys() & suite.tests, key=self._promise, reverse=True)
            self._first += tuple(self._quick([*coverage.near, *timed], wait, _COMPILED_SPEED))
        elif not suite.secondary:  # after the covering tests, of which one may be broken
            self._near += self._quick(coverage.near, wait / (2 if coverage.guessed else 4))
        covering = set(self._first)
        self._others = [file for file in suite.tests if file not in covering]
        rest = sum(known.get(file, math.inf) for file in self._others)
        # One run does, where files can't be told apart or the others aren't worth a second.
        in_one = not head.runner.by_file or rest <= min(_SHARE_SECONDS, wait / 2)
        self._whole = in_one and not suite.secondary
        # Checking types takes a core for long at each start, so it is done once, beside the others.
        self._types = self._whole or not self._first

    def _quick(self, files: Iterable[str], seconds: float, speed: float = 1) -> Iterator[str]:
        """As many as fit in that time, beside the covering ones."""
        for file in (file for file in dict.fromkeys(files) if file not in self.coverage.files):
            guess = self.coverage.near.get(file, 0) / _BYTES_A_SECOND / speed
            cost = self._durations.known.get(file, guess) + _LOADING_SECONDS / speed
            if cost <= seconds and not file.endswith(".go"):  # Go would run its whole package
                seconds -= cost
                yield file

    @property
    def order(self) -> TestSelection:
        """Selects again what has been run so far."""
        whole = self._complete or not self.head.runner.by_file
        files = () if whole else tuple(self.asked) or self._first
        return self._selection(self._first, files=files)

    @property
    def idle(self) -> bool:
        """It has nothing to say, and nobody asked for it by name."""
        suite = self.head.suite
        return not self.run.files() and (suite.secondary or not suite.configured)

    @property
    def unreached(self) -> list[str]:
        seen = {*self.run.files(), *self.asked}
        left = (file for file in self._others if self.cut and file not in seen)
        return [file for file in left if (posixpath.dirname(file) or ".") not in seen]

    @property
    def has_others(self) -> bool:
        return not self._whole

    async def run_covering(self, deadline: float) -> None:
        self._end = deadline
        files = (*self._first, *(self._others if self._whole else ()))
        if self._whole or (files and not self.head.suite.secondary):
            what = "all its tests" if self._whole else counted(len(files), "covering test file")
            self._emit(Stage(STAGE, "started", f"{self.head.suite.name}: {what}"))
            self.run = await self._run(files, deadline, everything=self._whole)
            self.covered = not self.run.having("unfinished")
            await asyncio.to_thread(self._durations.save, self.run)

    async def run_others(self, deadline: float, last_call: float) -> None:
        """Likeliest and quickest first. The nearest have until `last_call`, and time to start."""
        if self._whole or (WHOLE in self.run.results and not self.run.passes()):
            return
        if not self.run.types_left_out:
            await self._run_others(deadline, last_call)
            return
        files = self._type_checked() if last_call < self._end else ()
        selection = TestSelection(files=files, only_types=True)
        types, _ = await asyncio.gather(
            self._one(selection, self._end), self._run_others(deadline, last_call)
        )
        self.run.absorb(types)
        self.covered &= not types.having("unfinished")
        self.cut |= bool(files)

    def _type_checked(self) -> tuple[str, ...]:
        """The tests of the packages that hold covering ones, or nothing if that is all of them."""
        suite, covering = self.head.suite, set(self._first)
        near = {f for p in suite.packages if not covering.isdisjoint(p.files) for f in p.files}
        files = tuple(file for file in suite.tests if file in near)
        if files == suite.tests:
            return ()
        return files if 0 < len(files) <= MAX_NAMED_TESTS else self._first

    async def _run_others(self, deadline: float, last_call: float) -> None:
        name, waiting = self.head.suite.name, sorted(self._others, key=self._promise, reverse=True)
        start = max(self.run.seconds - sum(r.seconds for r in self.run.results.values()), 0)
        if not self.run.types_left_out:  # else, the check needs the cores
            deadline = min(max(deadline, time.monotonic() + 2 * start), last_call)
        left = max(deadline - time.monotonic(), 0)
        what = counted(len(waiting), "other test file") if self.head.runner.by_file else "the rest"
        self._emit(Stage(STAGE, "started", f"{name}: {what}, for up to {left:.0f} s"))
        others, runner = SuiteRun(), self.head.runner
        # pytest loads every file before it runs one, and other runners have their own order.
        tight = sum(map(self._durations.of, waiting)) > left * CORES / 4
        gradual = tight and runner.by_file and not runner.in_order
        most = max(FEW, 2 * CORES) if gradual else len(waiting)
        near = self._near
        while True:
            if near:
                batch, until, near = near, last_call + 2 * start, []
            else:
                size = self._fitting(waiting, deadline - time.monotonic())
                batch, until, most = waiting[: min(size, most)], deadline, most * 3
            waiting = [file for file in waiting if file not in batch]
            others.absorb(await self._run(batch, until, everything=not waiting))
            stopped = others.results.get(WHOLE)
            if stopped or not waiting or time.monotonic() >= deadline:
                break
        self.cut = bool(waiting or (stopped and stopped.outcome == "unfinished"))
        hanging = set(filter(lambda test: self._hangs(test, others), others.having("unfinished")))
        await asyncio.to_thread(self._durations.save, others)
        for test in set(others.having("unfinished")) - hanging:
            del others.results[test]
        self.run.absorb(others)

    async def run_likeliest(self, deadline: float) -> None:
        """One file, to its end."""
        if files := sorted(self._others, key=self._promise, reverse=True)[:1]:
            self.run.absorb(await self._run(files, deadline, everything=False))

    def _promise(self, file: str) -> float:
        """The chance that it catches something, for each second that it takes."""
        return (self.coverage.likely.get(file, 0) + _ANY_CHANCE) / (self._durations.of(file) + 1)

    def _hangs(self, test: TestId, run: SuiteRun) -> bool:
        before = self._durations.known.get(test.file)
        usual = self._stall if before is None else max(_HANG_FACTOR * before, _HANG_SECONDS)
        return test != WHOLE and run.results[test].seconds >= min(usual, self._stall)

    def _fitting(self, files: Sequence[str], seconds: float) -> int:
        """How many to hand over at once."""
        runner = self.head.runner
        if not runner.by_file:
            return len(files)
        spent = accumulate(map(self._durations.of, files[:MAX_NAMED_TESTS]))
        return max(CORES, sum(total <= seconds * CORES for total in spent))

    async def _run(self, files: Sequence[str], deadline: float, *, everything: bool) -> SuiteRun:
        """`everything`: and whatever else the project's own settings find, that has not yet run."""
        runner, env = self.head.runner, self.head.copy.test_env
        worth = int(sum(map(self._durations.of, files)) / _SHARE_SECONDS)
        unknown = sum(file not in self._durations.known for file in files)
        count = min(CORES, max(worth, unknown // 2, 1))
        shared = runner.serial and env.sandbox.private_loopback
        groups = self._durations.shares(files, count) if shared and files else [list(files)]
        selections = [self._selection(group, files=tuple(group)) for group in groups]
        done = [*self.asked, *(file for group in groups[1:] for file in group)]
        if everything and (runner.skips or not done):
            selections[0] = self._selection(groups[0], skip=tuple(map(TestId, done)))
        elif everything and len(groups) == 1 and self.run.seconds < _SHARE_SECONDS:
            selections[0] = self._selection(groups[0])  # repeating so little is the surer way
        total, began = SuiteRun(), time.monotonic()
        runs = await asyncio.gather(*(self._one(each, deadline) for each in selections))
        for group, run in zip(groups, runs, strict=True):
            total.absorb(run)
            self.asked += group if WHOLE not in run.results else ()
        self._complete = everything and not total.having("unfinished")
        total.seconds = time.monotonic() - began
        self._emit(Progress(self.head.suite.name, len(self.asked), len(self.head.suite.tests) or 1))
        return total

    def _selection(
        self, first: Sequence[str], files: tuple[str, ...] = (), skip: tuple[TestId, ...] = ()
    ) -> TestSelection:
        return TestSelection(
            files=files, skip=skip, first=tuple(first), hints=self._hints, types=self._types
        )

    async def _one(self, selection: TestSelection, deadline: float) -> SuiteRun:
        async with self._slots:
            if (left := deadline - time.monotonic()) <= 0:
                return SuiteRun({WHOLE: TestResult("unfinished")})
            return await self.head.run(selection, left, stall=self._stall)
