"""Telling a regression from a flaky test, an old failure and a suite that is merely slow."""

import asyncio
import hashlib
import re
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from itertools import accumulate

from msgspec import Struct, field, structs

from codejury.domain.change import Change
from codejury.languages.paths import is_test_file
from codejury.store.base_results import BaseVerdict
from codejury.testing.likeness import family, kind_of_failure, new_parts
from codejury.testing.plan import renames
from codejury.testing.results import (
    WHOLE,
    SuiteRun,
    TestId,
    TestResult,
    TestSelection,
    cause,
    is_type_check,
)
from codejury.testing.running import ReadySuite
from codejury.testing.setup_failures import SetupFailures, missing
from codejury.testing.stopped import stopped
from codejury.testing.tap import INSIDE
from codejury.testing.withheld import swayed_by

ROUNDS = 5
MIN_ROUNDS = 2  # enough, once the time for reruns is spent
RERUN_SECONDS = 15
QUICK_SECONDS = 1.5  # tests this quick are rerun among their neighbours, on which they may depend
BATCH_SECONDS = 3
BATCH_TESTS = 200
MAX_HANGS = 3
_LEAST_BUDGET = 30
_HANG_SECONDS = 60
_STOPPED_SECONDS = 120
_ASSERTION = r"(?i)assert|expect|fail|printed nothing"


class RerunResults(Struct):
    """What became of the tests that failed or did not finish on the change."""

    regressions: dict[TestId, TestResult] = field(default_factory=dict)
    added: set[TestId] = field(default_factory=set)  # of those, the ones that the base lacks
    old: list[TestId] = field(default_factory=list)  # they fail on the base too
    setup_failures: set[str] = field(default_factory=set)  # why failures were not held against it
    flaky: list[TestId] = field(default_factory=list)
    hanging: list[TestId] = field(default_factory=list)  # they finish on the base only
    unsettled: list[TestId] = field(default_factory=list)  # time ran out before both sides spoke
    renumbered: list[TestId] = field(default_factory=list)  # the base's failure may be another case
    withheld: list[TestId] = field(default_factory=list)  # they depend on a variable of `.env`
    why_withheld: str = ""


class Reruns:
    def __init__(
        self,
        head: ReadySuite,
        base: Callable[[], Awaitable[ReadySuite]],
        run: SuiteRun,
        *,
        order: TestSelection,
        change: Change,
        setup_failures: SetupFailures,
        withheld: dict[str, str],
        known: dict[str, BaseVerdict],
        budget: float,
    ) -> None:
        """`known` holds the base's results by test, and is added to."""
        self._head, self._base, self._run, self._order = head, base, run, order
        self._renames, self._setup_failures = renames(change), setup_failures
        self._known, self._stall = known, budget / 2
        self._change, self._budget = change, max(budget, _LEAST_BUDGET)
        self._withheld = withheld
        # Tests that fail on the base too, but in other subtests: that result, and the new ones.
        self._partly_old: dict[TestId, tuple[TestResult, dict[str, str]]] = {}
        self.found = RerunResults()

    async def settle(self, idle: list[TestId]) -> RerunResults:
        """`idle` are tests that did not run on the change, and may have on the base."""
        unfinished = [test for test in self._run.having("unfinished") if test != WHOLE]
        stuck = self._run.results.get(WHOLE)
        if stuck and stuck.outcome == "unfinished" and stuck.seconds >= self._stall / 2:
            unfinished = unfinished or [WHOLE]
        for test in unfinished[:MAX_HANGS]:
            if not self.found.hanging:
                await self._settle_hang(test)

        failed = self._run.having("failed")
        self.found.old = [test for test in failed if self._known_of(test) == "fails"]
        await self._settle_batches([test for test in failed if self._known_of(test) != "fails"])
        await self._doubt_renumbered()
        await self._drop_withheld(await self._settle_stopped(idle))
        return self.found

    async def _settle_batches(self, suspects: list[TestId]) -> None:
        """Once the change is known to break a test, the others get little time."""
        found, began = self.found, time.monotonic()
        soon, screened, extra = began + RERUN_SECONDS, False, False
        while suspects and time.monotonic() < began + self._budget:
            batch, rest = self._quickest(suspects)
            if not found.regressions:
                soon = time.monotonic() + RERUN_SECONDS
            elif self._cost(batch[0]) > RERUN_SECONDS or (extra and time.monotonic() > soon):
                break
            extra, suspects = bool(found.regressions), rest
            await self._settle_failures(batch, soon)
            if suspects and not screened and (found.old or not found.regressions):
                suspects, screened = await self._not_old(suspects), True
            await self._drop_setup_failures(batch)
            await self._drop_renamed(batch)
            await self._drop_withheld(batch)
        found.unsettled += suspects

    async def _not_old(self, suspects: list[TestId]) -> list[TestId]:
        """Where much was failing already, one run of the base clears it all."""
        selection = structs.replace(self._alone(suspects), types=self._needs_types(suspects))
        seconds = RERUN_SECONDS if self.found.regressions else self._budget
        base = await self._on_base(selection, seconds)
        return [test for test in suspects if not self._is_old(test, base)]

    def _is_old(self, test: TestId, base: SuiteRun) -> bool:
        before = self._result(self._as_on_base(test), base)
        if not before or before.outcome != "failed":
            return False
        edited = any(file.path == test.file for file in self._change.files)
        if new := new_parts(self._run.results[test], before, edited=edited):
            self._partly_old[test] = before, new
            return False
        self.found.old.append(test)
        self._known[self._failure_key(test)] = "fails"
        return True

    def _known_of(self, test: TestId) -> BaseVerdict | None:
        return self._known.get(self._failure_key(test))

    def _failure_key(self, test: TestId) -> str:
        """A failure of another kind is compared afresh, since its cause may be new too."""
        result = self._run.results[test]
        return _key(test, kind_of_failure(result.output), *sorted(result.parts or ()))

    async def _doubt_renumbered(self) -> None:
        """Cases may be named by position, so removing one that failed gives the next its name."""
        found = self.found
        cut = {file.path for file in self._change.files if any(file.removed())}
        numbered = [t for t in found.old if t.file in cut and family(t.name) != t.name]
        if not numbered:
            return
        selection = TestSelection(files=tuple(sorted({test.file for test in numbered})))
        base = await self._on_base(selection, self._budget)
        present = set(map(self._as_on_base, self._run.results))
        shrunk = {(t.file, family(t.name)) for t in base.passes() if t not in present}
        for test in numbered:
            was = self._as_on_base(test)
            if (before := base.results.get(was)) and (was.file, family(was.name)) in shrunk:
                now = self._run.results[test]
                if kind_of_failure(before.output) != kind_of_failure(now.output):
                    found.old.remove(test)
                    found.renumbered.append(test)

    def _broken(self, tests: Sequence[TestId]) -> dict[TestId, TestResult]:
        return {t: self.found.regressions[t] for t in tests if t in self.found.regressions}

    async def _drop_setup_failures(self, batch: list[TestId]) -> None:
        found = self.found
        outputs = [self._run.results[test].output for test in found.old]
        lacking = missing("\n".join(outputs))
        # An assertion is a test's own, but any other error may be all that its neighbours share.
        shared = {c for c in map(kind_of_failure, outputs) if not re.search(_ASSERTION, c)}
        for test, result in self._broken(batch).items():
            added = test in found.added
            excuse = self._setup_failures.of(result.output, lacking, added=added)
            if not excuse and added and kind_of_failure(result.output) in shared:
                excuse = f"a new test fails as old ones do: {cause(result.output)}"
            if excuse:
                found.setup_failures.add(excuse)
                del found.regressions[test]

    async def _drop_withheld(self, tests: list[TestId]) -> None:
        """A failure that may come of a missing `.env` file is for a person to settle."""
        found, broken = self.found, self._broken(tests)
        if not (self._withheld and broken):
            return
        ran = [test for test in broken if test in self._run.results]
        selection = self._scope(ran) if len(ran) == len(broken) else self._order
        for test in await swayed_by(self._withheld, self._head, selection, broken, self._budget):
            names = ", ".join(list(self._withheld)[:5])
            found.why_withheld = f"the change uses {names} from a .env file, which tests don't see"
            found.setup_failures.add(f"{found.why_withheld}. Set tests.env")
            found.withheld.append(test)
            del found.regressions[test]

    async def _drop_renamed(self, batch: list[TestId]) -> None:
        """A test that the change adds may be one that failed before under another name."""
        found, edited = self.found, [f for f in self._change.files if any(f.removed())]
        new = [test for test in self._broken(batch) if test in found.added and test.name]
        files = [f.base_path for f in edited if is_test_file(f.base_path)]
        inline = not self._head.runner.by_file and edited
        if not (new and (files or inline)):
            return
        base = await (await self._base()).rerun(TestSelection(files=tuple(files)), self._budget)
        present = set(map(self._as_on_base, self._run.results))
        gone = (test for test in base.having("failed") if test not in present)
        causes = Counter(kind_of_failure(base.results[test].output) for test in gone)
        for test in new:
            if causes[kind := kind_of_failure(found.regressions[test].output)] > 0:
                causes[kind] -= 1
                found.old.append(test)
                del found.regressions[test]

    async def _settle_stopped(self, idle: list[TestId]) -> list[TestId]:
        """Gives those that ran on the base."""
        idle = [test for test in idle if self._known.get(_key(test)) != "idle"]
        if not idle:
            return []
        selection = structs.replace(TestSelection.of(idle), tests=tuple(t for t in idle if t.name))
        if not (self._head.runner.skips or all(test.name for test in idle)):
            selection = TestSelection()  # a file that is named is run, whatever the settings say
        base = await self._on_base(selection, _STOPPED_SECONDS)
        suspects = stopped(idle, base, SuiteRun())
        if not base.having("unfinished"):
            self._known |= {_key(test): "idle" for test in idle if test not in suspects}
        if not suspects:
            return []
        head = await self._head.rerun(selection, self._budget)
        for test, result in stopped(list(suspects), base, head).items():
            if excuse := self._setup_failures.of(result.output, set(), added=False):
                self.found.setup_failures.add(excuse)
            else:
                self.found.regressions[test] = result
        return list(suspects)

    def _result(self, test: TestId, run: SuiteRun) -> TestResult | None:
        """Where a test's name differs from run to run, that of the one which took its place."""
        if (result := run.of(test)) or not test.name:
            return result
        others = (t for t in run.results if t not in self._run.results and t.file == test.file)
        alike = [run.results[t] for t in others if family(t.name) == family(test.name)]
        return min(alike, key=lambda result: result.outcome != "failed", default=None)

    async def _settle_hang(self, test: TestId) -> None:
        if self._known.get(_key(test)) == "hangs":
            return
        selection = structs.replace(self._alone([test]), types=self._needs_types([test]))
        base = await self._on_base(selection, self._stall)
        before = base.of(self._as_on_base(test))
        if before and before.outcome == "unfinished":
            self._known[_key(test)] = "hangs"
        elif before or (test == WHOLE and base.results):
            enough = max(min(self._stall, _HANG_SECONDS), 2 * base.seconds + 1)
            if self._run.results[test].seconds < enough:  # the budget's end cut it short
                again = await self._head.rerun(selection, enough)
                self._run.results |= {t: r for t, r in again.results.items() if t != WHOLE}
                if not again.having("unfinished"):
                    return
            self.found.hanging.append(test)

    async def _settle_failures(self, suspects: list[TestId], deadline: float) -> None:
        """The run that raised the suspicion is the first of the change's five."""
        selection, found = self._scope(suspects), self.found
        folder = (await self._base()).copy.folder
        new_files = {t for t in suspects if not (folder / self._as_on_base(t).file).exists()}
        found.added |= new_files
        for round in range(1, ROUNDS + 1):
            unasked = [t for t in suspects if t not in found.added]
            unasked = [t for t in unasked if self._known_of(t) != "sound"]
            began = time.monotonic()
            base, head = await self._both(selection, base=bool(unasked), head=round > 1)
            cleared = {t for t in unasked if self._cleared_by_base(t, base)}
            if round > 1:
                cleared |= {
                    t for t in suspects if t not in cleared and self._cleared_by_head(t, head)
                }
            if cleared:
                suspects = [test for test in suspects if test not in cleared]
                selection = self._scope(suspects)
            next_end = 2 * time.monotonic() - began
            if not suspects or (round >= MIN_ROUNDS and next_end > deadline):
                break
        for test in suspects:
            if test == WHOLE and test in found.added:  # it may never have been able to start
                found.old.append(test)
                continue
            found.regressions[test] = self._run.results[test]
            if test in self._partly_old:
                output = next(iter(self._partly_old[test][1].values()))
                found.regressions[test] = structs.replace(found.regressions[test], output=output)
            elif round == ROUNDS and test not in found.added:
                self._known[self._failure_key(test)] = "sound"

    def _cleared_by_base(self, test: TestId, base: SuiteRun) -> bool:
        result = self._result(self._as_on_base(test), base)
        if result is None:
            if test.name or not base.results:
                self.found.added.add(test)
        elif result.outcome == "unfinished":
            self.found.unsettled.append(test)
            return True
        return self._is_old(test, base)

    def _cleared_by_head(self, test: TestId, head: SuiteRun) -> bool:
        result = self._result(test, head)
        if result and result.outcome == "failed":
            if test not in self._partly_old:
                return False
            # Labels may differ from run to run, and then only their number tells.
            (before, new), parts = self._partly_old[test], result.parts or {}
            if new.keys() & parts or len(parts) > len(before.parts or ()):
                return False
            self.found.old.append(test)
            return True
        unfinished = result and result.outcome == "unfinished"
        (self.found.unsettled if unfinished else self.found.flaky).append(test)
        return True

    async def _both(
        self, selection: TestSelection, *, base: bool, head: bool
    ) -> Sequence[SuiteRun]:
        async def on_base() -> SuiteRun:
            return await self._on_base(selection, self._budget) if base else SuiteRun()

        async def on_head() -> SuiteRun:
            return await self._head.rerun(selection, self._budget) if head else SuiteRun()

        if self._head.copy.test_env.sandbox.private_loopback:
            return await asyncio.gather(on_base(), on_head())
        return [await on_base(), await on_head()]

    async def _on_base(self, selection: TestSelection, timeout: float) -> SuiteRun:
        renamed = structs.replace(
            selection,
            files=tuple(self._renames.get(file, file) for file in selection.files),
            tests=tuple(map(self._as_on_base, selection.tests)),
        )
        base = await self._base()
        tests = tuple(self._renames.get(file, file) for file in base.suite.tests)
        suite = structs.replace(base.suite, tests=tests)
        return await structs.replace(base, suite=suite).rerun(renamed, timeout)

    def _as_on_base(self, test: TestId) -> TestId:
        return test._replace(file=self._renames.get(test.file, test.file))

    def _quickest(self, suspects: list[TestId]) -> tuple[list[TestId], list[TestId]]:
        """The next batch, and the rest."""
        ordered = sorted(suspects, key=self._cost)
        totals = accumulate(map(self._cost, ordered[:BATCH_TESTS]))
        size = max(1, sum(total <= BATCH_SECONDS for total in totals))
        batch = set(ordered[:size])
        if self._head.runner.tap:  # a program runs all of its tests or none
            programs = {test.name.partition(INSIDE)[0] for test in batch}
            batch = {test for test in ordered if test.name.partition(INSIDE)[0] in programs}
        return [t for t in ordered if t in batch], [t for t in ordered if t not in batch]

    def _cost(self, test: TestId) -> float:
        # A file that no longer loads takes no time on the change, and an unknown one on the base.
        return self._run.results[test].seconds if test.name else BATCH_SECONDS / 5

    def _scope(self, suspects: list[TestId]) -> TestSelection:
        return structs.replace(
            self._neighbours(suspects), types=self._needs_types(suspects), again=True
        )

    def _needs_types(self, tests: list[TestId]) -> bool:
        """Checking a project's types can take ten times as long as rerunning a test."""
        return any(is_type_check(test) or not test.file for test in tests)

    def _neighbours(self, suspects: list[TestId]) -> TestSelection:
        """The widest selection that is quick, since a failure can depend on what ran before."""
        results, files = self._run.results, {test.file for test in suspects}
        if WHOLE in suspects and self._run.passes():  # it failed at its end, for no test's sake
            return self._order
        if not all(test.name and test.file for test in suspects):
            return self._alone(suspects)
        if self._run.seconds < QUICK_SECONDS and not self._run.having("unfinished"):
            return self._order
        near = [result for test, result in results.items() if test.file in files]
        if sum(result.seconds for result in near) < QUICK_SECONDS and self._head.runner.by_file:
            return structs.replace(self._order, files=tuple(sorted(files)))
        return self._alone(suspects)

    def _alone(self, tests: list[TestId]) -> TestSelection:
        """Whether the runner starts at all shows on any one file."""
        some_file = next(iter(self._order.first or self._head.suite.tests), "")
        return TestSelection.of(TestId(some_file) if test == WHOLE else test for test in tests)


def _key(test: TestId, *parts: str) -> str:
    return hashlib.sha256(repr((*test, *parts)).encode()).hexdigest()[:32]
